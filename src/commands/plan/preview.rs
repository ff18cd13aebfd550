//! Compares a sample of the writes with the items that the table has under their keys.

use std::collections::{BTreeMap, HashSet};

use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;

use crate::error::{Result, quoted};
use crate::model::{
    Action, Item, ItemWrite, MAX_ITEM_BYTES, Outcome, Schema, Value, is_tombstone, item_size, write_units,
};
use crate::report::Line;

const SAMPLED: usize = 100;
const READS_AT_ONCE: usize = 8;

#[derive(Clone, Default, Serialize)]
pub(crate) struct Preview {
    pub(crate) keys: usize,
    /// How many of the sampled keys have an item in the table.
    pub(crate) stored: usize,
    pub(crate) outcomes: BTreeMap<&'static str, usize>,
    /// An example of each outcome.
    pub(crate) changes: Vec<Change>,
    /// The sampled writes' cost, divided by what they would cost in an empty table.
    #[serde(skip)]
    pub(super) units_factor: f64,
}

#[derive(Clone, Serialize)]
pub(crate) struct Change {
    /// The record's file, in a plan for several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) source: Option<String>,
    pub(crate) line: u64,
    pub(crate) outcome: &'static str,
    pub(crate) reason: Option<String>,
    /// The stored item before and after the write.
    pub(crate) before: Option<Item>,
    pub(crate) after: Option<Item>,
}

/// The first writes in the write order, which are a fair sample, each with its record's line.
#[derive(Default)]
pub(super) struct Sample(Vec<(Line, ItemWrite)>);

impl Sample {
    pub(super) fn see(&mut self, write: &ItemWrite, line: impl FnOnce() -> Line) {
        if self.0.len() < SAMPLED {
            self.0.push((line(), write.clone()));
        }
    }

    pub(super) fn merge(&mut self, later: Self) {
        self.0.extend(later.0.into_iter().take(SAMPLED - self.0.len()));
    }

    /// `stored_item` gives the table's item under a key.
    pub(super) async fn preview(
        &self,
        schema: &Schema,
        stored_item: impl AsyncFn(&Item) -> Result<Option<Item>>,
    ) -> Result<Option<Preview>> {
        if self.0.iter().all(|(_, write)| write.action == Action::Put) {
            return Ok(None);
        }
        let try_out = async |(line, write): &(Line, ItemWrite)| {
            let item = write.to_item()?;
            let stored = stored_item(&schema.key_attributes(&item)).await?;
            Result::<_>::Ok(change(line, write, item, stored, schema))
        };
        let mut tried: Vec<_> = stream::iter(&self.0).map(try_out).buffered(READS_AT_ONCE).try_collect().await?;
        tried.sort_by_key(|(change, _)| (change.source.clone(), change.line));
        let units: u32 = tried.iter().map(|(_, units)| units).sum();
        let units_factor = f64::from(units) / f64::from(self.0.iter().map(|(_, write)| write.units).sum::<u32>());
        let mut preview = Preview { keys: tried.len(), units_factor, ..Preview::default() };
        let mut shown = HashSet::new();
        for (change, _) in tried {
            preview.stored += usize::from(change.before.is_some());
            *preview.outcomes.entry(change.outcome).or_default() += 1;
            if shown.insert(change.outcome) {
                preview.changes.push(change);
            }
        }
        Ok(Some(preview))
    }
}

/// What a write would do to the item `before`, and how many units it would cost.
fn change(line: &Line, write: &ItemWrite, item: Item, before: Option<Item>, schema: &Schema) -> (Change, u32) {
    let judged = write.action.judge(&item, before.as_ref());
    let is_live = |item: &Item| !is_tombstone(item);
    let applied = write.action.apply(item, before.clone()).filter(is_live);
    let before = before.filter(is_live);
    let (outcome, reason, lands) = match (judged, &before, &applied) {
        (Outcome::KeyRejected(why) | Outcome::WriteRejected(why), ..) => ("rejected", Some(why.to_string()), false),
        (Outcome::Skipped, ..) => ("skipped", None, false),
        (.., Some(after)) if schema.limited_size(after, item_size(after)) > MAX_ITEM_BYTES => {
            ("rejected", Some("the stored item would pass 400 KB".to_owned()), false)
        }
        _ if matches!(write.action, Action::PutIf(_)) => ("written if its condition holds", None, true),
        (_, Some(_), None) => ("deleted", None, true),
        (_, None, Some(_)) => ("created", None, true),
        (_, Some(before), Some(after)) if !before.is_same(after) => match retyped(before, after) {
            None => ("changed", None, true),
            reason => ("changed in type", reason, true),
        },
        _ => ("unchanged", None, true),
    };
    let after = if lands { applied } else { before.clone() };
    let larger = [&before, &after].into_iter().flatten().max_by_key(|item| item_size(*item));
    let units = match larger {
        Some(item) if lands => schema.write_units(item, item_size(item)),
        _ => write_units(larger.map_or(0, item_size).max(write.stats.bytes)),
    };
    let source = line.source.as_deref().map(str::to_owned);
    (Change { source, line: line.number, outcome, reason, before, after }, units)
}

/// Describes the first attribute whose type would change, as when a CSV cell with no `--type` replaces a number.
fn retyped(before: &Item, after: &Item) -> Option<String> {
    before.iter().find_map(|(name, old)| {
        let new =
            after.get(name).filter(|new| new.type_name() != old.type_name() && ![old, *new].contains(&&Value::Null))?;
        Some(format!("{} goes from {} to {}", quoted(name), old.type_name(), new.type_name()))
    })
}
