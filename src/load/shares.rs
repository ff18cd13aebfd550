//! Gives workers ranges of bins to write or stretches of the source to stage, and collects their results.

use std::mem;

use futures::future::try_join_all;

use super::journal::{HeldEntry, LoadJournal};
use super::ledger::{Claim, Decision, Entry, Ledger, Name};
use super::state::Event;
use crate::error::{FailureCode, Result, internal};

/// Stores an entry for each worker, and gives their names. No worker starts before the load's own entry lists them.
pub(super) async fn give_out_shares(held: &mut HeldEntry) -> Result<Vec<String>> {
    let HeldEntry { entry, lease: Some(lease), stretches, .. } = held else {
        return Err(internal("workers need a work bucket"));
    };
    let writes = stretches.is_empty();
    let orders = if writes { entry.order.shares(&entry.tally.checkpoint.confirmed) } else { mem::take(stretches) };
    let names: Vec<String> = (1..=orders.len()).map(|number| format!("{}-{number:02}", entry.attempt_name())).collect();
    let mut shares: Vec<Entry> = names.iter().zip(orders).map(|(name, order)| entry.to_share(name, order)).collect();
    // Each worker counts only its own rejects, so writing workers split what is left of `max_rejects`. Staging workers
    // need not, as the total is checked before any write.
    let rejects_left =
        entry.settings.max_rejects.map(|most| most.saturating_sub(entry.tally.counts.records().rejected));
    for share in shares.iter_mut().filter(|_| writes) {
        share.settings.max_rejects = rejects_left.map(|left| left / names.len() as u64);
    }
    try_join_all(shares.iter().map(|share| lease.ledger.offer(share))).await?;
    entry.workers += shares.len() as u32;
    if !writes {
        entry.order.staging_workers += shares.len() as u32;
    }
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
    let has_staged = shares.iter().flatten().any(|share| share.order.stretch.is_some());
    let mut failures = Vec::new();
    for share in if has_staged { up_to_first_gap(shares) } else { shares.into_iter().flatten().collect() } {
        // A worker that has used up its part of `max_rejects` has not failed. The load's total decides that.
        failures.extend(share.state().failure().filter(|failure| failure.code != FailureCode::TooManyRejects).cloned());
        add_share(&mut held.entry, share);
    }
    let wants_workers = !has_staged || held.entry.settings.fan_out == Some(true);
    held.apply(Event::SharesCollected { failures, wants_workers });
    held.tracker.replace(held.entry.tally.clone());
    Ok(true)
}

/// The shares that staged a contiguous prefix: the leading finished ones, and the first unfinished one. The load reads
/// the rest itself.
fn up_to_first_gap(shares: Vec<Option<Entry>>) -> Vec<Entry> {
    let mut shares: Vec<Entry> = shares.into_iter().map_while(|share| share).collect();
    let done = shares.iter().take_while(|share| share.order.is_whole).count();
    shares.truncate(done + 1);
    shares
}

fn add_share(load: &mut Entry, mut share: Entry) {
    if let Some(comparison) = &mut load.tally.checkpoint.comparison {
        comparison.idle = comparison.idle.min(share.age);
    }
    load.reject_objects.append(&mut share.reject_objects);
    let order = share.order.clone();
    let counted_by_worker = share.tally.counts.read;
    load.add_tally_of(share);
    load.order.gather(order, load.tally.counts.read, counted_by_worker, load.settings.memory_bytes());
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
