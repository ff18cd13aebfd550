//! Gives ranges of buckets to workers, and takes back what they did.

use futures::future::try_join_all;

use super::journal::Journal;
use super::ledger::{Claim, Entry, Ledger, Name, Verdict};
use crate::error::Result;

/// The caller saves the entry, and only then tells the workers.
pub(super) async fn give_out(ledger: &Ledger, entry: &mut Entry) -> Result<Vec<Name>> {
    let plans = entry.plan.shares(&entry.tally.settled).into_iter().zip(1..);
    let shares: Vec<Entry> =
        plans.map(|(plan, number)| entry.to_share(&format!("{}-{number:02}", entry.attempt_name()), plan)).collect();
    try_join_all(shares.iter().map(|share| ledger.offer(share))).await?;
    entry.shares = shares.iter().filter_map(|share| share.name.share.clone()).collect();
    entry.workers += shares.len() as u32;
    Ok(shares.into_iter().map(|share| share.name).collect())
}

/// Stops any worker that is still at work.
pub(super) async fn collect(ledger: &Ledger, journal: &Journal) -> Result<()> {
    let names = journal.lock().await.entry.share_names();
    let shares = try_join_all(names.iter().map(|name| close(ledger, name))).await?;
    let entry = &mut journal.lock().await.entry;
    for share in shares.into_iter().flatten() {
        if let Some(error) = share.error {
            // If the cause lasts, the load then meets it itself, and fails after a bounded number of retries.
            entry.wants_workers = false;
            journal.progress.tally().warn(None, &format!("a worker failed, so the load went on alone: {error}"));
        }
        journal.progress.tally().add_share(share.tally.clone());
        entry.tally.add_share(share.tally);
        entry.reject_objects.extend(share.reject_objects);
    }
    entry.shares.clear();
    Ok(())
}

async fn close(ledger: &Ledger, name: &Name) -> Result<Option<Entry>> {
    match ledger.claim(name, |share, _| if share.closed { Verdict::Leave } else { Verdict::AskToStop }).await? {
        Claim::Held(mut lease, mut share) => {
            share.closed = true;
            lease.release(&mut share).await?;
            ledger.bucket.delete(vec![share.marker_key()]).await?;
            Ok(Some(share))
        }
        Claim::Left(share) => Ok(Some(share)),
        Claim::Missing => Ok(None),
    }
}
