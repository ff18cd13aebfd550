//! Ends an attempt: moves the load's state on, carries out the effects, and stores the result.

use std::collections::VecDeque;

use super::announcer::Announcer;
use super::caller::Caller;
use super::journal::HeldEntry;
use super::ledger::{Entry, Ledger, Name, TAKEN_OVER};
use super::options::{AttemptResult, Next};
use super::publish::{drop_uncounted_rejects, store_and_release};
use super::shares::give_out_shares;
use super::state::{Continuation, Effect, Event};
use crate::aws::Timestamp;
use crate::error::{Failure, FailureCode};
use crate::order::Unfinished;
use crate::pipeline::{Reading, Tracker};
use crate::report::{Records, Report, Status};

/// Why an attempt is over.
pub(super) enum Ending {
    Finished,
    Paused,
    /// Workers can share what is left: the staged records, or the whole source.
    ForWorkers,
    Cancelled,
    Failed(Failure),
    /// A newer upload of the key was taken up before this one began.
    Stale,
    /// A newer upload of the key is about to be loaded, so this one must never resume.
    Overtaken,
    /// The object could not be opened, and a later try of the event loads it under another id.
    Retried,
    /// The load is about to be undone, so it must never resume.
    Undone,
}

/// Where a load stood when an attempt began, to tell whether the attempt got any further.
pub(super) struct StartingPoint {
    records: Records,
    unfinished: Unfinished,
    segments: usize,
    staged_runs: usize,
    comparison: Option<(Reading, u32)>,
    /// The attempt had to wait until this time, for earlier writes to settle.
    settling_until: Option<Timestamp>,
}

impl StartingPoint {
    pub(super) fn of(entry: &Entry, now: Timestamp) -> Self {
        Self {
            records: entry.tally.counts.records(),
            unfinished: entry.tally.checkpoint.unfinished.clone(),
            segments: entry.order.segments.len(),
            staged_runs: entry.order.staged_runs(),
            comparison: comparison_of(entry),
            settling_until: entry.is_settling(now).then_some(entry.tally.checkpoint.settled_at),
        }
    }

    /// Waiting for earlier writes to settle counts as progress, unless new writes went unanswered.
    fn got_further(&self, entry: &Entry) -> bool {
        self.records != entry.tally.counts.records()
            || self.unfinished != entry.tally.checkpoint.unfinished
            || self.segments != entry.order.segments.len()
            || self.staged_runs != entry.order.staged_runs()
            || self.comparison != comparison_of(entry)
            || self.settling_until == Some(entry.tally.checkpoint.settled_at)
    }
}

fn comparison_of(entry: &Entry) -> Option<(Reading, u32)> {
    entry.tally.checkpoint.comparison.as_ref().map(|comparison| (comparison.reading.clone(), comparison.joined))
}

pub(super) async fn end_attempt(
    mut held: HeldEntry,
    caller: &Caller,
    announcer: Option<&Announcer>,
    ending: Ending,
    start: StartingPoint,
) -> AttemptResult {
    if let Some(lease) = held.lease.as_ref().filter(|lease| lease.is_lost) {
        return taken_over(&lease.ledger, &held.entry).await;
    }
    // If its end cannot be stored, the load stays as it was.
    let could_resume = held.entry.can_resume();
    let is_ever_announced = !held.entry.is_share() && !matches!(ending, Ending::Overtaken | Ending::Undone);
    let updated = held.update_tally().await;
    let ending = updated.clone().map_or_else(Ending::Failed, |()| ending);
    let event = event_for(ending, &mut held, caller, &start);
    let (next, has_ended) = apply_with_effects(event, &mut held).await;
    let HeldEntry { mut entry, lease, tracker, .. } = held;
    let must_announce = is_ever_announced && has_ended;
    // This is saved together with the end, so that no crash can lose the announcement.
    entry.is_unannounced = must_announce && caller.announces(&entry) && entry.state().status() != Status::Ignored;
    let mut stored = Ok(false);
    if let Some(mut lease) = lease {
        stored = store_and_release(&mut lease, &mut entry, announcer).await;
        if lease.is_lost {
            return taken_over(&lease.ledger, &entry).await;
        }
    }
    if updated.is_err() {
        // The ledger keeps the older counts, which match its rejects. The caller is told the true ones.
        entry.tally = tracker.tally();
    }
    match stored {
        Ok(is_published) => AttemptResult {
            must_announce,
            is_published,
            next,
            can_resume: entry.can_resume(),
            ..AttemptResult::of(entry.to_report())
        },
        Err(failure) => AttemptResult {
            must_announce: is_ever_announced,
            can_resume: could_resume,
            ..AttemptResult::of(unstored_report(&entry, failure))
        },
    }
}

fn event_for(ending: Ending, held: &mut HeldEntry, caller: &Caller, start: &StartingPoint) -> Event {
    let entry = &mut held.entry;
    let got_further = held.has_waited || !held.stretches.is_empty() || start.got_further(entry);
    let paused = |then| Event::Paused { got_further, then };
    match (ending, caller) {
        (Ending::Finished, _) if entry.is_share() => Event::Finished(entry.tally.share_verdict()),
        (Ending::Finished, _) => {
            if entry.tally.counts.read == 0 {
                entry.tally.diagnostics.warn(
                    None,
                    if entry.list.is_some() { "the files hold no records" } else { "the file holds no records" },
                );
            }
            // An attempt can exceed `max_rejects` and crash. The next may see no new reject, so check the total here.
            let tolerated = entry.settings.tolerate(entry.tally.counts.records().rejected);
            Event::Finished(entry.tally.verdict().and_then(|status| tolerated.map(|()| status)))
        }
        (Ending::Paused | Ending::ForWorkers, _) if held.lease.is_none() => {
            let cure = "set a work bucket, so that it can be resumed";
            failed(entry, FailureCode::Deadline.because(format!("the deadline came before the load finished; {cure}")))
        }
        (Ending::ForWorkers, Caller::Step { .. }) => paused(Continuation::Workers),
        (Ending::Paused | Ending::ForWorkers, Caller::Event { has_state_machine: true, .. }) => {
            paused(Continuation::NewExecution(entry.execution_name()))
        }
        (Ending::Paused | Ending::ForWorkers, _) => paused(Continuation::AsBefore),
        (Ending::Cancelled, _) => Event::Cancelled,
        (Ending::Failed(failure), _) => failed(entry, failure),
        (Ending::Stale, _) => Event::Stale,
        (Ending::Retried, _) => Event::Retried,
        (Ending::Overtaken, _) => Event::Overtaken,
        (Ending::Undone, _) => Event::Undone,
    }
}

fn failed(entry: &Entry, failure: Failure) -> Event {
    Event::Failed { failure, has_written: entry.has_written() }
}

/// Gives what the caller must do next, and whether the load's end is to be announced.
async fn apply_with_effects(event: Event, held: &mut HeldEntry) -> (Next, bool) {
    let mut next = Next::Nothing;
    let mut has_ended = false;
    let mut effects = VecDeque::from(held.apply(event));
    while let Some(effect) = effects.pop_front() {
        match effect {
            Effect::GiveOutShares => {
                let event = match give_out_shares(held).await {
                    Ok(shares) => Event::SharesGivenOut(shares),
                    Err(failure) => failed(&held.entry, failure),
                };
                effects.extend(held.apply(event));
            }
            Effect::StartWorkers => next = Next::Workers(held.entry.share_names()),
            Effect::Continue => next = Next::Attempt { execution: held.entry.state().execution().map(str::to_owned) },
            Effect::Announce => has_ended = true,
            // The entry has carried these out itself.
            Effect::Warn(_) | Effect::SettleUntil(_) => {}
        }
    }
    (next, has_ended)
}

/// The report of an attempt whose end could not be stored.
fn unstored_report(entry: &Entry, failure: Failure) -> Report {
    let mut report = entry.to_report();
    if entry.state().failure().is_some() {
        report.warnings.push(format!("the report was not stored: {failure}"));
        report
    } else if entry.state().is_closed() {
        report.failed(&failure.within("the load is over, but its end was not stored"))
    } else {
        report.failed(&failure)
    }
}

/// The result of a stopped attempt that ran out of time to save its end. To the next attempt, that looks like a crash.
pub(super) fn unsaved_stop(mut entry: Entry, tracker: &Tracker) -> AttemptResult {
    entry.tally = tracker.tally();
    let mut report = Report { status: Status::Cancelled, ..entry.to_report() };
    report.warnings.push("the stop took too long, so the latest progress and rejects may not be saved".to_owned());
    AttemptResult { can_resume: entry.can_resume(), ..AttemptResult::of(report) }
}

async fn taken_over(ledger: &Ledger, entry: &Entry) -> AttemptResult {
    // This holder may have stored rejects after the new holder had deleted the uncounted ones.
    if let Ok(Some(current)) = ledger.entry(&Name::load(&entry.name.id)).await
        && let Err(error) = drop_uncounted_rejects(ledger, &current).await
    {
        tracing::warn!(id = entry.name.id, %error, "some rejects may be stored twice");
    }
    let mut report = entry.to_report();
    report.warnings.push(TAKEN_OVER.to_owned());
    AttemptResult::unfinished(report)
}
