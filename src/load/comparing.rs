//! Prepares an attempt at a load that compares: takes a mirror's turn, and decides whether to restart the comparison.

use tokio_util::sync::CancellationToken;

use super::journal::LoadJournal;
use super::ledger::{Entry, Ledger, Turn};
use crate::aws::Clients;
use crate::error::Result;
use crate::model::{ErasedKeys, Schema};
use crate::runtime::{sleep_unless_stopped, unless_stopped};

pub(super) struct Readying<'a> {
    pub(super) clients: &'a Clients,
    pub(super) journal: &'a LoadJournal,
    pub(super) stop: &'a CancellationToken,
}

impl Readying<'_> {
    pub(super) async fn run(&self, schema: &Schema) -> Result<()> {
        let entry = self.journal.entry().await;
        let is_writing = entry.order.may_have_been_sent();
        // A load that is all written may end even though a later mirror has begun.
        if !entry.settings.compares() || entry.is_all_written() {
            return Ok(());
        }
        let writes_before = match self.journal.ledger.as_ref().filter(|_| entry.settings.delete_missing) {
            Some(ledger) => self.wait_for_turn(ledger, &entry, schema, is_writing).await?,
            None => 0,
        };
        if entry.is_share() {
            return Ok(());
        }
        let is_usable = entry.tally.checkpoint.comparison.as_ref().is_some_and(|comparison| {
            let is_fresh = !comparison.is_outdated && comparison.idle < self.clients.timing.abandonment;
            is_fresh && (is_writing || comparison.writes_before == writes_before)
        });
        // An undo's staged writes may be of keys that have been erased since.
        let is_usable = is_usable && self.erased_keys(&entry).await?.is_empty();
        let entry = self.journal.lock().await.go_on_comparing((!is_usable).then_some(writes_before));
        if entry.order.is_comparing {
            if let Some(ledger) = &self.journal.ledger {
                // `gc` must find the entry comparing before it can rely on the hold.
                self.journal.checkpoint(None).await?;
                unless_stopped(self.stop, ledger.hold_values(&entry)).await?;
            }
            // A write of an earlier comparison must not land after its key has been read again.
            sleep_unless_stopped(self.stop, entry.left_to_settle(self.clients.clock.now())).await?;
        }
        Ok(())
    }

    /// The erased keys, which an undo must not restore. After `run`, any further erasure will see this undo.
    pub(super) async fn erased_keys(&self, entry: &Entry) -> Result<ErasedKeys> {
        match self.journal.ledger.as_ref().filter(|_| entry.settings.undoes.is_some()) {
            Some(ledger) => unless_stopped(self.stop, ledger.erased_keys(entry)).await,
            None => Ok(ErasedKeys::default()),
        }
    }

    /// Waits for the mirror's turn. Returns how many times a mirror of this scope has begun to write.
    async fn wait_for_turn(&self, ledger: &Ledger, entry: &Entry, schema: &Schema, will_write: bool) -> Result<u64> {
        loop {
            match unless_stopped(self.stop, ledger.take_turn(entry, schema, will_write)).await? {
                Turn::Taken(writes_before) => return Ok(writes_before),
                Turn::WithOther(id) => self.journal.lock().await.note_wait_for(&id),
            }
            sleep_unless_stopped(self.stop, ledger.timing.heartbeat()).await?;
        }
    }
}
