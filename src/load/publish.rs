//! Stores an attempt's report, and clears away what the load no longer needs.

use std::collections::HashSet;

use super::announcer::Announcer;
use super::ledger::{Entry, Lease, Ledger};
use crate::error::Result;
use crate::report::{Report, Status};

/// Saves the entry, stores its report and releases the lease. An open load keeps its lease until the report is stored,
/// so that the next holder's report comes later. Returns whether `announcer` has published the load's end.
pub(super) async fn store_and_release(
    lease: &mut Lease,
    entry: &mut Entry,
    announcer: Option<&Announcer>,
) -> Result<bool> {
    if !entry.state().is_closed() && !entry.is_share() {
        lease.renew(entry).await?;
        let published = match store_report(&lease.ledger, entry).await {
            Ok(()) => queue_end_and_clean_up(&lease.ledger, entry).await,
            failed => failed,
        };
        return lease.release(entry).await.and(published).map(|()| false);
    }
    lease.release(entry).await?;
    if !entry.is_share() {
        store_report(&lease.ledger, entry).await?;
    }
    let was_unannounced = entry.is_unannounced;
    // No further save is needed: once a closed load's marker is gone, its end counts as announced.
    if let Some(announcer) = announcer.filter(|_| was_unannounced)
        && announcer.publish(&entry.to_report()).await.is_ok()
    {
        clear_up(&lease.ledger, entry).await;
        return Ok(true);
    }
    queue_end_and_clean_up(&lease.ledger, entry).await?;
    if was_unannounced && let Err(error) = lease.release(entry).await {
        tracing::warn!(id = entry.name.id, %error, "the load's end may be announced twice");
    }
    Ok(false)
}

/// Stores the report and cleans up for a holder that saved the load's end and then died. Returns whether that holder
/// has been gone so long that it cannot have announced the end either.
pub(super) async fn publish_if_missing(ledger: &Ledger, entry: &Entry) -> Result<bool> {
    let status = entry.state().status();
    if status == Status::Running || entry.is_share() {
        return Ok(false);
    }
    let stored = ledger.bucket.read(&entry.name.report_key(), None).await?;
    let stored = stored.and_then(|stored| serde_json::from_slice::<Report>(&stored.body).ok());
    let is_current = |report: Report| {
        report.attempts > entry.attempts || (report.attempts == entry.attempts && report.status == status)
    };
    let is_missing = !stored.is_some_and(is_current);
    if is_missing {
        store_report(ledger, entry).await?;
    }
    let is_recovered = entry.is_unannounced && ledger.recover_end(&entry.name).await?;
    // Keep the marker while the end is unannounced, as the sweep finds the load by it.
    if is_recovered || (is_missing && !entry.is_unannounced) {
        clear_up(ledger, entry).await;
        return Ok(entry.age >= ledger.timing.lease);
    }
    Ok(false)
}

/// Adds an unannounced end to the outbox, and then cleans up unless the load is still running.
async fn queue_end_and_clean_up(ledger: &Ledger, entry: &mut Entry) -> Result<()> {
    ledger.hand_over_end(entry).await?;
    if !entry.state().is_running() {
        clear_up(ledger, entry).await;
    }
    Ok(())
}

async fn store_report(ledger: &Ledger, entry: &Entry) -> Result<()> {
    if !entry.state().is_running() && entry.attempts > 1 {
        drop_uncounted_rejects(ledger, entry).await?;
    }
    ledger.store_report(entry).await
}

/// Deletes the rejects that an attempt stored just before it crashed. The next attempt has stored them again.
pub(super) async fn drop_uncounted_rejects(ledger: &Ledger, entry: &Entry) -> Result<()> {
    // While workers have shares, the entry does not list their rejects yet.
    if !entry.state().shares().is_empty() {
        return Ok(());
    }
    let prefix = entry.name.rejects_prefix();
    let counted: HashSet<String> = entry.rejects_keys().collect();
    let attempt_of = |key: &str| key.strip_prefix(&prefix)?.split('-').next()?.parse::<u32>().ok();
    let last_ended = if entry.state().is_running() { entry.attempts.saturating_sub(1) } else { entry.attempts };
    let is_leftover =
        |key: &String| !counted.contains(key) && attempt_of(key).is_some_and(|attempt| attempt <= last_ended);
    let keys = ledger.bucket.list(&prefix).await?.into_iter().map(|object| object.key);
    ledger.bucket.delete(keys.filter(is_leftover).collect()).await
}

async fn clear_up(ledger: &Ledger, entry: &Entry) {
    let may_have_staged =
        !entry.is_share() && (entry.attempts > 1 || entry.order.staged_runs() > 0 || entry.settings.compares());
    if entry.state().is_closed()
        && may_have_staged
        && let Err(error) = delete_shares_and_runs(ledger, entry).await
    {
        tracing::warn!(id = entry.name.id, %error, "what the load no longer needs was left to expire");
    }
    if entry.settings.compares()
        && !entry.is_share()
        && let Err(error) = ledger.release_holds(Some(&entry.name.id)).await
    {
        tracing::warn!(id = entry.name.id, %error, "undo data that has expired was left for the sweep or gc");
    }
    ledger.unmark(vec![entry.marker_key()]).await;
}

async fn delete_shares_and_runs(ledger: &Ledger, entry: &Entry) -> Result<()> {
    for prefix in [entry.name.shares_prefix(), entry.name.staged_prefix()] {
        let keys = ledger.bucket.list(&prefix).await?.into_iter().map(|object| object.key);
        ledger.bucket.delete(keys.collect()).await?;
    }
    Ok(())
}
