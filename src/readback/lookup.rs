//! Reads the items under given keys.

use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{StreamExt, stream};

use super::pace::{Cost, ReadPace};
use crate::aws::{CallError, CallErrorKind};
use crate::error::Result;
use crate::model::Item;

/// The most keys that BatchGetItem takes.
const MAX_BATCH_KEYS: usize = 100;
const BATCHES_AT_ONCE: usize = 4;

/// What the table has under some keys.
#[derive(Default)]
pub(crate) struct Found {
    /// How many keys were looked up.
    pub(crate) keys: usize,
    pub(crate) items: Vec<Item>,
    pub(crate) read_units: f64,
}

/// Looks up distinct keys, and gives what it finds for one batch after another, in the order of the keys.
pub(crate) fn look_up(pace: &Arc<ReadPace>, keys: Vec<Item>) -> BoxStream<'static, Result<Found>> {
    let pace = Arc::clone(pace);
    let sizing = Arc::clone(&pace);
    let mut keys = keys.into_iter();
    let batches = std::iter::from_fn(move || {
        let batch = Vec::from_iter(keys.by_ref().take(sizing.fitting_items(MAX_BATCH_KEYS, 1.0)));
        (!batch.is_empty()).then_some(batch)
    });
    stream::iter(batches).map(move |batch| look_up_batch(Arc::clone(&pace), batch)).buffered(BATCHES_AT_ONCE).boxed()
}

/// A key has no item only once an answer has it neither among its items nor among its unprocessed keys.
async fn look_up_batch(pace: Arc<ReadPace>, mut keys: Vec<Item>) -> Result<Found> {
    let mut found = Found { keys: keys.len(), ..Found::default() };
    while !keys.is_empty() {
        let read = |count: usize| {
            let asked = &keys[keys.len() - count..];
            let pace = &pace;
            async move {
                let answer = pace.clients.tables.get_batch(&pace.table, asked).await?;
                let items = count.saturating_sub(answer.unprocessed.len());
                if items == 0 {
                    let why = format!("table {} left every key of a read unprocessed", pace.table);
                    return Err(CallError::new(CallErrorKind::Throttled, why));
                }
                let cost = Cost { units: answer.read_units, items, item_units: answer.read_units / items as f64 };
                Ok(((count, answer), cost))
            }
        };
        let (count, answer) = pace.send(keys.len(), 1.0, read).await?;
        keys.truncate(keys.len() - count);
        keys.extend(answer.unprocessed);
        found.items.extend(answer.items);
        found.read_units += answer.read_units;
    }
    Ok(found)
}
