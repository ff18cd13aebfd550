//! Keeps every undo from bringing the erased keys back.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};

use crate::aws::S3Bucket;
use crate::error::{FailureCode, Result};
use crate::load::{Entry, Ledger, Name};
use crate::model::{ErasedKeys, table_name};

pub(super) struct UndoGuard<'a> {
    /// `None` without a work bucket, in which case no undo can be found.
    ledger: Option<&'a Ledger>,
    table: &'a str,
    keys: &'a ErasedKeys,
    /// The ids of the loads that have a note of this erasure.
    noted: BTreeSet<String>,
}

impl<'a> UndoGuard<'a> {
    pub(super) fn new(ledger: Option<&'a Ledger>, table: &'a str, keys: &'a ErasedKeys) -> Self {
        Self { ledger, table, keys, noted: BTreeSet::new() }
    }

    /// Stores an erasure note for each load that may keep old items. It fails if a running undo may have missed its
    /// note.
    pub(super) async fn store_notes(&mut self) -> Result<()> {
        let Some(ledger) = self.ledger else { return Ok(()) };
        loop {
            let mut loads = self.settled_loads(ledger).await?;
            loads.retain(|load| load.settings.undo_time().is_some() || load.settings.undoes.is_some());
            loads.retain(|load| self.noted.insert(load.name.id.clone()));
            if loads.is_empty() {
                return Ok(());
            }
            for load in &loads {
                ledger.note_erasure(&load.name, self.keys).await?;
            }
        }
    }

    /// The table's loads that have a hold, once no write of an undo can land any more.
    async fn settled_loads(&self, ledger: &Ledger) -> Result<Vec<Entry>> {
        let loads = loads_of_table(ledger, ledger.loads_with_holds().await?, self.table).await?;
        for undo in loads.iter().filter(|load| load.settings.undoes.is_some()) {
            if undo.is_active() {
                let id = &undo.name.id;
                return Err(FailureCode::LedgerConflict.because(format!(
                    "undo {id} is running, and could bring the keys back; wait for its end, or riffle cancel {id}"
                )));
            }
            tokio::time::sleep(undo.left_to_settle(ledger.clock.now())).await;
        }
        Ok(loads)
    }
}

/// The entries of the given loads that write to the table. An unreadable entry fails the erasure, as its load might be
/// undone later.
pub(super) async fn loads_of_table(ledger: &Ledger, ids: Vec<String>, table: &str) -> Result<Vec<Entry>> {
    let read = |id: String| async move { ledger.entry(&Name::load(&id)).await };
    let entries: Vec<_> = stream::iter(ids).map(read).buffered(S3Bucket::CALLS_AT_ONCE).try_collect().await?;
    Ok(entries.into_iter().flatten().filter(|entry| table_name(entry.table()) == table_name(table)).collect())
}
