//! Makes an attempt's end known, and clears away what the load no longer needs.

use std::collections::HashSet;

use super::ledger::{Entry, Lease, Ledger};
use crate::aws::Timestamp;
use crate::error::{Result, internal};
use crate::model::Object;
use crate::report::{Report, Status};

/// An entry that others may take is held until its report is stored, so that theirs come later.
pub(super) async fn store(lease: &mut Lease, entry: &mut Entry) -> Result<()> {
    if entry.closed || entry.name.share.is_some() {
        lease.release(entry).await?;
        return publish(&lease.ledger, entry).await;
    }
    lease.renew(entry).await?;
    let published = publish(&lease.ledger, entry).await;
    lease.release(entry).await.and(published)
}

/// Does what a holder left undone after it saved a load's end. True if it had also told no one.
pub(super) async fn catch_up(ledger: &Ledger, entry: &Entry) -> Result<bool> {
    if entry.status == Status::Running || entry.name.share.is_some() {
        return Ok(false);
    }
    let stored = ledger.bucket.read(&entry.name.report_key(), None).await?;
    let stored = stored.and_then(|(json, _)| serde_json::from_slice::<Report>(&json).ok());
    if stored.is_some_and(|report| {
        report.attempts > entry.attempts || (report.attempts, report.status) == (entry.attempts, entry.status)
    }) {
        return Ok(false);
    }
    publish(ledger, entry).await.map(|()| Timestamp::now() > entry.worked_at + ledger.timing.lease)
}

async fn publish(ledger: &Ledger, entry: &Entry) -> Result<()> {
    let is_over = entry.status != Status::Running;
    if entry.name.share.is_none() {
        if is_over && entry.attempts > 1 {
            drop_uncounted_rejects(ledger, entry).await?;
        }
        let json = serde_json::to_vec_pretty(&entry.to_report()).map_err(internal)?;
        ledger.bucket.store(&Object::new(entry.name.report_key(), "application/json", json)).await?;
    }
    if is_over && let Err(error) = clear_up(ledger, entry).await {
        tracing::warn!(id = entry.name.id, %error, "what the load no longer needs was left to expire");
    }
    Ok(())
}

/// Those that an attempt stored just before it crashed, which the next one found again.
pub(super) async fn drop_uncounted_rejects(ledger: &Ledger, entry: &Entry) -> Result<()> {
    // What the workers have counted is not in the entry yet.
    if !entry.shares.is_empty() {
        return Ok(());
    }
    let (prefix, counted) = (entry.name.rejects_prefix(), entry.rejects_keys().collect::<HashSet<_>>());
    let attempt_of = |key: &str| key.strip_prefix(&prefix)?.split('-').next()?.parse::<u32>().ok();
    let last_ended = entry.attempts.saturating_sub((entry.status == Status::Running).into());
    let is_leftover = |key: &String| !counted.contains(key) && attempt_of(key).is_some_and(|it| it <= last_ended);
    let keys = ledger.bucket.list(&prefix).await?.into_iter().map(|object| object.key);
    ledger.bucket.delete(keys.filter(is_leftover).collect()).await
}

async fn clear_up(ledger: &Ledger, entry: &Entry) -> Result<()> {
    if entry.closed && entry.name.share.is_none() && (entry.attempts > 1 || entry.plan.staged_runs() > 0) {
        for prefix in [entry.name.shares_prefix(), entry.name.staged_prefix()] {
            let keys = ledger.bucket.list(&prefix).await?.into_iter().map(|object| object.key);
            ledger.bucket.delete(keys.collect()).await?;
        }
    }
    ledger.bucket.delete(vec![entry.marker_key()]).await
}
