//! Ends an attempt: settles the load's status, saves it, stores the report and clears up.

use std::collections::HashSet;

use super::journal::Journal;
use super::{Next, Outcome, Role, shares};
use crate::aws::{Moment, Object};
use crate::error::{Error, Result};
use crate::ledger::{Entry, Lease, Ledger};
use crate::report::{Records, Report, Status};

const MAX_IDLE_ATTEMPTS: u32 = 3;

pub(super) enum Ending {
    Finished,
    Paused,
    ForWorkers,
    Cancelled,
    Failed(Error),
    /// A newer upload of the key was taken up before this one began.
    Stale,
    /// A newer upload of the key is about to be loaded, so this one must never resume.
    Overtaken,
}

/// What changes when a load gets further.
#[derive(PartialEq, Eq)]
pub(super) struct Headway {
    counts: (Records, usize, usize),
    /// The attempt began with a wait for writes to settle, which ends at this time.
    settling_until: Option<Moment>,
}

impl Headway {
    pub(super) fn of(entry: &Entry) -> Self {
        Self {
            counts: (entry.tally.records(), entry.plan.segments.len(), entry.plan.staged_runs()),
            settling_until: Some(entry.tally.settled_at).filter(|time| *time > Moment::now()),
        }
    }

    fn was_idle_until(&self, entry: &Entry) -> bool {
        entry.has_turn && self.counts == Self::of(entry).counts && self.settling_until != Some(entry.tally.settled_at)
    }
}

pub(super) fn execution_name(entry: &Entry) -> String {
    format!("{}-{}", entry.name.id, entry.attempts)
}

pub(super) async fn end(journal: &Journal, role: &Role, mut ending: Ending, before: Headway) -> Outcome {
    let state = &mut *journal.lock().await;
    if state.lease.as_ref().is_some_and(|lease| lease.is_lost) {
        return taken_over(&state.entry);
    }
    let checkpoint = state.take_checkpoint(&journal.progress).await;
    // Taken out, so that a reading thread that was left behind can save nothing more.
    let (entry, mut lease) = (&mut state.entry, state.lease.take());
    let is_news = entry.name.share.is_none() && !matches!(ending, Ending::Overtaken);
    if let Err(error) = &checkpoint {
        ending = Ending::Failed(error.clone());
    }
    let next = match (&ending, &lease) {
        (Ending::Paused | Ending::ForWorkers, Some(lease)) => pause(&lease.ledger, entry, role, &ending, &before).await,
        _ => {
            conclude(entry, ending);
            Next::Nothing
        }
    };
    let stored = match &mut lease {
        Some(lease) => store(lease, entry).await,
        None => Ok(()),
    };
    if checkpoint.is_err() {
        entry.tally = journal.progress.tally().clone();
    }
    let mut report = entry.to_report();
    match stored {
        Ok(()) => return Outcome { is_news: is_news && report.status != Status::Running, next, ..Outcome::of(report) },
        Err(_) if lease.as_ref().is_some_and(|lease| lease.is_lost) => return taken_over(entry),
        Err(error) if report.error.is_some() => report.warnings.push(format!("the report was not stored: {error}")),
        Err(error) if entry.closed => {
            report = report.failed(&error.within("the load is over, but its end was not stored"))
        }
        Err(error) => report = report.failed(&error),
    }
    Outcome { is_news, ..Outcome::of(report) }
}

fn taken_over(entry: &Entry) -> Outcome {
    let mut report = Report { status: Status::Running, error: None, retryable: false, ..entry.to_report() };
    report.warnings.push("another process has taken the load over".to_owned());
    Outcome { next: Next::Attempt { execution: None }, ..Outcome::of(report) }
}

async fn pause(ledger: &Ledger, entry: &mut Entry, role: &Role, ending: &Ending, before: &Headway) -> Next {
    entry.idle_attempts = if before.was_idle_until(entry) { entry.idle_attempts + 1 } else { 0 };
    if entry.idle_attempts >= MAX_IDLE_ATTEMPTS {
        let cure = "allow each more time, give the table more capacity, or use riffle resume, which has no deadline";
        entry.fail(&Error::Environment(format!("{MAX_IDLE_ATTEMPTS} attempts in a row got no further; {cure}")));
        // Another retry would only be a fourth.
        entry.retryable = false;
        return Next::Nothing;
    }
    match (role, ending) {
        (Role::Step { .. }, Ending::ForWorkers) => match shares::give_out(ledger, entry).await {
            Ok(shares) => return Next::Workers(shares),
            Err(error) => {
                entry.fail(&error);
                return Next::Nothing;
            }
        },
        (Role::Event { has_state_machine: true, .. }, _) => entry.execution = Some(execution_name(entry)),
        _ => {}
    }
    Next::Attempt { execution: entry.execution.clone() }
}

fn conclude(entry: &mut Entry, ending: Ending) {
    let Report { records, first_rejects, .. } = entry.tally.to_report();
    match ending {
        Ending::Finished => match first_rejects.first().filter(|_| entry.name.share.is_none()) {
            _ if records.pending > 0 => {
                entry.fail(&Error::Input(format!(
                    "{} records were never confirmed; load the file anew",
                    records.pending
                )));
                entry.closed = true;
            }
            Some(first) if records.rejected == records.read => entry.fail(&Error::Input(format!(
                "every record was rejected; the first, on line {}: {}",
                first.line, first.reason
            ))),
            _ => {
                if records.read == 0 && entry.name.share.is_none() {
                    entry.tally.warn(None, "the file holds no records");
                }
                entry.status = if records.rejected > 0 { Status::LoadedWithRejects } else { Status::Loaded };
                entry.closed = true;
            }
        },
        Ending::Paused | Ending::ForWorkers => {
            let cure = "set a work bucket, so that it can be resumed";
            entry.fail(&Error::Environment(format!("the deadline came before the load finished; {cure}")));
        }
        Ending::Cancelled => (entry.status, entry.error, entry.retryable) = (Status::Cancelled, None, false),
        Ending::Failed(error) => {
            entry.fail(&error);
            entry.closed = !entry.retryable && records.written > 0 && entry.shares.is_empty();
        }
        Ending::Stale => {
            entry.tally.warn(None, "a newer upload of the same key has been taken up");
            (entry.status, entry.closed) = (Status::Ignored, true);
        }
        Ending::Overtaken => {
            entry.tally.warn(None, "a newer upload of the same key came, so the load can no longer be resumed");
            (entry.retryable, entry.closed) = (false, true);
        }
    }
}

/// An entry that others may take is held until its report is stored, so that theirs come later.
async fn store(lease: &mut Lease, entry: &mut Entry) -> Result<()> {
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
    publish(ledger, entry).await.map(|()| Moment::now() > entry.worked_at + ledger.timing.lease)
}

async fn publish(ledger: &Ledger, entry: &Entry) -> Result<()> {
    let is_over = entry.status != Status::Running;
    if entry.name.share.is_none() {
        if is_over && entry.attempts > 1 {
            drop_uncounted_rejects(ledger, entry).await?;
        }
        let json =
            serde_json::to_vec_pretty(&entry.to_report()).map_err(|error| Error::Environment(error.to_string()))?;
        ledger.bucket.store(&Object::new(entry.name.report_key(), "application/json", json)).await?;
    }
    if is_over && let Err(error) = clear_up(ledger, entry).await {
        tracing::warn!(id = entry.name.id, %error, "what the load no longer needs was left to expire");
    }
    Ok(())
}

/// Those that an attempt stored just before it crashed, which the next one found again.
async fn drop_uncounted_rejects(ledger: &Ledger, entry: &Entry) -> Result<()> {
    // What the workers have counted is not in the entry yet.
    if !entry.shares.is_empty() {
        return Ok(());
    }
    let (prefix, counted) = (entry.name.rejects_prefix(), entry.rejects_keys().collect::<HashSet<_>>());
    let attempt_of = |key: &str| key.strip_prefix(&prefix)?.split('-').next()?.parse::<u32>().ok();
    let is_leftover = |key: &String| !counted.contains(key) && attempt_of(key).is_some_and(|it| it <= entry.attempts);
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
