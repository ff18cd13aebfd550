//! Gives ranges of bins to workers, and takes back what they did.

use futures::future::try_join_all;

use super::journal::{HeldEntry, LoadJournal};
use super::ledger::{Claim, Decision, Entry, Ledger, Name};
use super::state::Event;
use crate::error::{FailureCode, Result, internal};

/// Stores an entry for each worker, and gives their names. No worker starts before the load's own entry lists them.
pub(super) async fn give_out_shares(held: &mut HeldEntry) -> Result<Vec<String>> {
    let HeldEntry { entry, lease: Some(lease), .. } = held else { return Err(internal("workers need a work bucket")) };
    let orders = entry.order.shares(&entry.tally.checkpoint.confirmed);
    let names: Vec<String> = (1..=orders.len()).map(|number| format!("{}-{number:02}", entry.attempt_name())).collect();
    let mut shares: Vec<Entry> = names.iter().zip(orders).map(|(name, order)| entry.to_share(name, order)).collect();
    // Each worker counts only its own rejects, so they divide those that the load may still have.
    let rejects_left =
        entry.settings.max_rejects.map(|most| most.saturating_sub(entry.tally.counts.records().rejected));
    for share in &mut shares {
        share.settings.max_rejects = rejects_left.map(|left| left / names.len() as u64);
    }
    try_join_all(shares.iter().map(|share| lease.ledger.offer(share))).await?;
    entry.workers += shares.len() as u32;
    Ok(names)
}

/// Stops any worker that is still at work, and adds every worker's tally to the load's. It comes first in an attempt.
/// Returns whether the load had workers.
pub(super) async fn collect_shares(journal: &LoadJournal) -> Result<bool> {
    let names = journal.entry().await.share_names();
    let Some(ledger) = journal.ledger.as_ref().filter(|_| !names.is_empty()) else { return Ok(false) };
    let shares = try_join_all(names.iter().map(|name| withdraw(ledger, name))).await?;
    // The tallies and the state must change in the same checkpoint, or a share could be added twice.
    let mut held = journal.lock().await;
    let mut failures = Vec::new();
    for share in shares.into_iter().flatten() {
        // A worker that has used up its part of `max_rejects` has not failed. The load's total decides that.
        failures.extend(share.state().failure().filter(|failure| failure.code != FailureCode::TooManyRejects).cloned());
        if let Some(comparison) = &mut held.entry.tally.checkpoint.comparison {
            comparison.idle = comparison.idle.min(share.age);
        }
        held.entry.tally.add_share(share.tally);
        held.entry.reject_objects.extend(share.reject_objects);
    }
    held.apply(Event::SharesCollected(failures));
    held.tracker.replace(held.entry.tally.clone());
    Ok(true)
}

/// Closes a share, so that no worker writes for it again. `None` if its entry is gone.
async fn withdraw(ledger: &Ledger, name: &Name) -> Result<Option<Entry>> {
    let decide = |share: &Entry, _| if share.state().is_closed() { Decision::Leave } else { Decision::AskToStop };
    match ledger.claim(name, decide).await? {
        Claim::Held(mut lease, mut share) => {
            share.apply(Event::Withdrawn, ledger.clock.now());
            lease.release(&mut share).await?;
            ledger.bucket.delete(vec![share.marker_key()]).await?;
            Ok(Some(share))
        }
        Claim::Left(share) => Ok(Some(share)),
        Claim::Missing => Ok(None),
    }
}
