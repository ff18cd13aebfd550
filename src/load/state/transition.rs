//! The transition function.

use super::definition::{End, Stage, State, Work};
use super::event::{Continuation, Effect, Event};
use crate::aws::Timestamp;
use crate::error::{Failure, FailureCode, Result};
use crate::report::Status;

/// A load fails once this many attempts in a row have got no further.
const MAX_IDLE_ATTEMPTS: u32 = 3;

/// Returns the next state and the effects to carry out. An event that does not apply changes nothing.
pub(crate) fn transition(state: State, event: Event, now: Timestamp) -> (State, Vec<Effect>) {
    match (state, event) {
        (closed @ State::Closed(_), _) => (closed, Vec::new()),

        (running @ State::Running(_), Event::HolderCrashed { settling }) => {
            (running, vec![Effect::SettleUntil(now + settling)])
        }
        (State::Running(work @ Work { stage: Stage::Queued, .. }), Event::EarlierUploadsEnded { fan_out }) => {
            running_at(if fan_out { Stage::ForWorkers } else { Stage::Alone }, work, Vec::new())
        }
        (State::Running(work @ Work { stage: Stage::Alone, .. }), Event::Outpaced) => {
            running_at(Stage::ForWorkers, work, Vec::new())
        }
        (State::Running(work), Event::SharesGivenOut(shares)) => {
            running_at(Stage::WithWorkers(shares), work, vec![Effect::StartWorkers])
        }
        (State::Running(work), Event::Paused { got_further, then }) => pause(work, got_further, then),
        (State::Running(work), Event::Finished(verdict)) => (finish(work, verdict), vec![Effect::Announce]),
        (State::Running(_), Event::Stale) => (
            State::Closed(End::Ignored),
            vec![warn("a newer upload of the same key has been taken up"), Effect::Announce],
        ),
        (State::Running(_), Event::Withdrawn) => (State::Closed(End::Withdrawn), Vec::new()),

        (State::Failed(failure, _), Event::Withdrawn) => (State::Closed(End::Failed(failure)), Vec::new()),
        (State::Cancelled(_), Event::Withdrawn) => (State::Closed(End::Cancelled), Vec::new()),
        (stopped @ (State::Failed(..) | State::Cancelled(_)), Event::Overtaken) => {
            close_stopped(stopped, "a newer upload of the same key came")
        }
        (stopped @ (State::Failed(..) | State::Cancelled(_)), Event::Undone) => {
            close_stopped(stopped, "an undo has begun")
        }
        // A later upload ran out of time before it could close this stopped load.
        (stopped, Event::Paused { .. }) => (stopped, vec![Effect::Continue]),

        (_, Event::Retried) => (
            State::Closed(End::Ignored),
            vec![
                warn("the object could not be opened, and a later try of the event has taken it up"),
                Effect::Announce,
            ],
        ),
        (open, Event::Resumed { keeps_execution }) => (resume(open, keeps_execution), Vec::new()),
        (open, Event::SharesCollected { failures, wants_workers }) => collect(open, &failures, wants_workers),
        (
            State::Running(work) | State::Failed(_, work) | State::Cancelled(work),
            Event::Failed { failure, has_written },
        ) => (fail(work, failure, has_written), vec![Effect::Announce]),
        (State::Running(work) | State::Failed(_, work) | State::Cancelled(work), Event::Cancelled) => {
            (State::Cancelled(work), vec![Effect::Announce])
        }

        (unchanged, _) => (unchanged, Vec::new()),
    }
}

fn running_at(stage: Stage, work: Work, effects: Vec<Effect>) -> (State, Vec<Effect>) {
    (State::Running(Work { stage, ..work }), effects)
}

fn warn(text: &str) -> Effect {
    Effect::Warn(text.to_owned())
}

fn resume(state: State, keeps_execution: bool) -> State {
    // Idle attempts add up over automatic retries. A person who resumes the load starts the count anew.
    let is_automatic = state.is_running() || state.may_be_retried();
    let mut work = state.work().cloned().unwrap_or_default();
    if !is_automatic {
        work.idle_attempts = 0;
    }
    if !keeps_execution {
        work.execution = None;
    }
    State::Running(work)
}

/// After a worker fails, the load continues without workers. If the cause persists, the load hits it too, and fails
/// after a bounded number of retries.
fn collect(mut state: State, failures: &[Failure], wants_workers: bool) -> (State, Vec<Effect>) {
    if let State::Running(work) | State::Failed(_, work) | State::Cancelled(work) = &mut state {
        work.stage = if wants_workers && failures.is_empty() { Stage::ForWorkers } else { Stage::Alone };
    }
    let warning = |failure| Effect::Warn(format!("a worker failed, so the load went on alone: {failure}"));
    (state, failures.iter().map(warning).collect())
}

fn pause(mut work: Work, got_further: bool, then: Continuation) -> (State, Vec<Effect>) {
    // Waiting for an earlier upload is not being idle.
    let was_idle = !got_further && work.stage != Stage::Queued;
    work.idle_attempts = if was_idle { work.idle_attempts + 1 } else { 0 };
    if work.idle_attempts >= MAX_IDLE_ATTEMPTS {
        let cure = "allow each more time, give the table more capacity, or use riffle resume, which has no deadline";
        let failure =
            FailureCode::NoProgress.because(format!("{MAX_IDLE_ATTEMPTS} attempts in a row got no further; {cure}"));
        return (State::Failed(failure, work), vec![Effect::Announce]);
    }
    match then {
        Continuation::AsBefore => (State::Running(work), vec![Effect::Continue]),
        Continuation::NewExecution(name) => {
            (State::Running(Work { execution: Some(name), ..work }), vec![Effect::Continue])
        }
        Continuation::Workers => (State::Running(work), vec![Effect::GiveOutShares]),
    }
}

fn finish(work: Work, verdict: Result<Status>) -> State {
    match verdict {
        Ok(Status::Loaded) => State::Closed(End::Loaded),
        Ok(_) => State::Closed(End::LoadedWithRejects),
        // Nothing was written, so the load may start afresh under other rules.
        Err(failure) if failure.code == FailureCode::AllRejected => State::Failed(failure, work),
        Err(failure) => State::Closed(End::Failed(failure)),
    }
}

/// A bad file that has been partly written would fail the same way again, so its load is closed. So is a mirror that a
/// later one has overtaken. A load whose workers still have shares stays open, so that their counts can be collected.
fn fail(work: Work, failure: Failure, has_written: bool) -> State {
    let is_final = has_written || failure.code == FailureCode::MirrorOutOfOrder;
    if !failure.retryable && is_final && !matches!(work.stage, Stage::WithWorkers(_)) {
        State::Closed(End::Failed(failure))
    } else {
        State::Failed(failure, work)
    }
}

/// The load's end was announced when it stopped, so it is not announced again.
fn close_stopped(stopped: State, cause: &str) -> (State, Vec<Effect>) {
    let end = stopped
        .failure()
        .map_or(End::Cancelled, |failure| End::Failed(Failure { retryable: false, ..failure.clone() }));
    (State::Closed(end), vec![warn(&format!("{cause}, so the load can no longer be resumed"))])
}
