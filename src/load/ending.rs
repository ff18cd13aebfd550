//! Ends an attempt: settles the load's status, and what must happen next.

use super::caller::Caller;
use super::journal::Journal;
use super::ledger::{Entry, Ledger, Name};
use super::publish::{drop_uncounted_rejects, store};
use super::{Next, Outcome, shares};
use crate::aws::Timestamp;
use crate::error::{Failure, FailureCode};
use crate::report::{Records, Report, Status};

const MAX_IDLE_ATTEMPTS: u32 = 3;

pub(super) enum Ending {
    Finished,
    Paused,
    ForWorkers,
    Cancelled,
    Failed(Failure),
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
    settling_until: Option<Timestamp>,
}

impl Headway {
    pub(super) fn of(entry: &Entry) -> Self {
        Self {
            counts: (entry.tally.records(), entry.plan.segments.len(), entry.plan.staged_runs()),
            settling_until: Some(entry.tally.settled_at).filter(|time| *time > Timestamp::now()),
        }
    }

    fn was_idle_until(&self, entry: &Entry) -> bool {
        entry.has_turn && self.counts == Self::of(entry).counts && self.settling_until != Some(entry.tally.settled_at)
    }
}

pub(super) fn execution_name(entry: &Entry) -> String {
    format!("{}-{}", entry.name.id, entry.attempts)
}

pub(super) async fn end(journal: &Journal, role: &Caller, mut ending: Ending, before: Headway) -> Outcome {
    let state = &mut *journal.lock().await;
    if let Some(lease) = state.lease.take_if(|lease| lease.is_lost) {
        return taken_over(&lease.ledger, &state.entry).await;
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
    if let Some(lease) = lease.filter(|lease| lease.is_lost) {
        return taken_over(&lease.ledger, entry).await;
    } else if checkpoint.is_err() {
        entry.tally = journal.progress.tally().clone();
    }
    let mut report = entry.to_report();
    match stored {
        Ok(()) => return Outcome { is_news: is_news && report.status != Status::Running, next, ..Outcome::of(report) },
        Err(error) if report.error.is_some() => report.warnings.push(format!("the report was not stored: {error}")),
        Err(error) if entry.closed => {
            report = report.failed(&error.within("the load is over, but its end was not stored"))
        }
        Err(error) => report = report.failed(&error),
    }
    Outcome { is_news, ..Outcome::of(report) }
}

async fn taken_over(ledger: &Ledger, entry: &Entry) -> Outcome {
    // This holder may have stored rejects after the next one had cleared up.
    if let Ok(Some(now)) = ledger.entry(&Name::load(&entry.name.id)).await
        && let Err(error) = drop_uncounted_rejects(ledger, &now).await
    {
        tracing::warn!(id = entry.name.id, %error, "some rejects may be stored twice");
    }
    let mut report = Report { status: Status::Running, error: None, code: None, retryable: false, ..entry.to_report() };
    report.warnings.push("another process has taken the load over".to_owned());
    Outcome { next: Next::Attempt { execution: None }, ..Outcome::of(report) }
}

async fn pause(ledger: &Ledger, entry: &mut Entry, role: &Caller, ending: &Ending, before: &Headway) -> Next {
    entry.idle_attempts = if before.was_idle_until(entry) { entry.idle_attempts + 1 } else { 0 };
    if entry.idle_attempts >= MAX_IDLE_ATTEMPTS {
        let cure = "allow each more time, give the table more capacity, or use riffle resume, which has no deadline";
        entry.fail(
            &FailureCode::NoProgress.because(format!("{MAX_IDLE_ATTEMPTS} attempts in a row got no further; {cure}")),
        );
        // Another retry would only be a fourth.
        entry.retryable = false;
        return Next::Nothing;
    }
    match (role, ending) {
        (Caller::Step { .. }, Ending::ForWorkers) => match shares::give_out(ledger, entry).await {
            Ok(shares) => return Next::Workers(shares),
            Err(error) => {
                entry.fail(&error);
                return Next::Nothing;
            }
        },
        (Caller::Event { has_state_machine: true, .. }, _) => entry.execution = Some(execution_name(entry)),
        _ => {}
    }
    Next::Attempt { execution: entry.execution.clone() }
}

fn conclude(entry: &mut Entry, ending: Ending) {
    let records = entry.tally.records();
    match ending {
        Ending::Finished => match entry.tally.to_report().verdict() {
            _ if records.pending > 0 => {
                entry.fail(
                    &FailureCode::RecordsUnaccounted
                        .because(format!("{} records were never confirmed; load the file anew", records.pending)),
                );
                entry.closed = true;
            }
            Err(error) if entry.name.share.is_none() => entry.fail(&error),
            verdict => {
                if records.read == 0 && entry.name.share.is_none() {
                    entry.tally.warn(None, "the file holds no records");
                }
                entry.status = verdict.unwrap_or(Status::LoadedWithRejects);
                entry.closed = true;
            }
        },
        Ending::Paused | Ending::ForWorkers => {
            let cure = "set a work bucket, so that it can be resumed";
            entry.fail(&FailureCode::Deadline.because(format!("the deadline came before the load finished; {cure}")));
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
