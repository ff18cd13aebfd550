use std::time::Duration;

use super::definition::{Stage, State};
use super::event::{Continuation, Effect, Event};
use super::transition::transition;
use crate::aws::Timestamp;
use crate::error::{Failure, FailureCode};
use crate::report::Status;

const NOW: Timestamp = Timestamp(1000);

fn outage() -> Failure {
    FailureCode::NoAnswer.because("an outage")
}

fn bad_file() -> Failure {
    FailureCode::MalformedFile.because("a bad file")
}

fn idle_pause() -> Event {
    Event::Paused { got_further: false, then: Continuation::AsBefore }
}

fn begin() -> Event {
    Event::EarlierUploadsEnded { fan_out: false }
}

/// The state after the events, and the last one's effects.
fn after(events: impl IntoIterator<Item = Event>) -> (State, Vec<Effect>) {
    events.into_iter().fold((State::new(), Vec::new()), |(state, _), event| transition(state, event, NOW))
}

fn every_event() -> Vec<Event> {
    vec![
        Event::HolderCrashed { settling: Duration::from_secs(15) },
        Event::Resumed { keeps_execution: true },
        Event::Resumed { keeps_execution: false },
        begin(),
        Event::EarlierUploadsEnded { fan_out: true },
        Event::Outpaced,
        Event::SharesGivenOut(vec!["a".to_owned()]),
        Event::SharesCollected { failures: Vec::new(), wants_workers: true },
        Event::SharesCollected { failures: Vec::new(), wants_workers: false },
        Event::SharesCollected { failures: vec![outage()], wants_workers: true },
        idle_pause(),
        Event::Paused { got_further: true, then: Continuation::NewExecution("run".to_owned()) },
        Event::Paused { got_further: true, then: Continuation::Workers },
        Event::Finished(Ok(Status::Loaded)),
        Event::Finished(Ok(Status::LoadedWithRejects)),
        Event::Finished(Err(FailureCode::AllRejected.because("all"))),
        Event::Failed { failure: outage(), has_written: true },
        Event::Failed { failure: bad_file(), has_written: true },
        Event::Failed { failure: bad_file(), has_written: false },
        Event::Cancelled,
        Event::Stale,
        Event::Overtaken,
        Event::Retried,
        Event::Withdrawn,
    ]
}

pub(crate) fn reachable_states() -> Vec<State> {
    let mut states = vec![State::new()];
    let mut visited = 0;
    while let Some(state) = states.get(visited).cloned() {
        for event in every_event() {
            let (next, _) = transition(state.clone(), event, NOW);
            if !states.contains(&next) {
                states.push(next);
            }
        }
        visited += 1;
        // Idle attempts can grow without end, when retries and failures take turns.
        states.retain(|state| state.work().is_none_or(|work| work.idle_attempts <= 4));
    }
    states
}

#[test]
fn a_closed_load_never_changes_and_every_stop_of_a_running_load_is_announced() {
    let states = reachable_states();
    assert!(states.len() > 50 && states.iter().any(State::is_closed));
    for state in states {
        for event in every_event() {
            let (next, effects) = transition(state.clone(), event.clone(), NOW);
            if state.is_closed() {
                assert_eq!((&next, &effects), (&state, &Vec::new()), "{event:?}");
            }
            let has_stopped = state.status() == Status::Running && next.status() != Status::Running;
            assert!(!has_stopped || effects.contains(&Effect::Announce), "{state:?} {event:?}");
            assert!(!next.is_running() || !effects.contains(&Effect::Announce), "{state:?} {event:?}");
        }
    }
}

#[test]
fn only_a_bad_file_that_has_written_closes_a_failed_load() {
    let is_closed = |failure, has_written| after([begin(), Event::Failed { failure, has_written }]).0.is_closed();
    assert!(is_closed(bad_file(), true));
    assert!(!is_closed(bad_file(), false));
    assert!(!is_closed(outage(), true));
    let shared = Event::SharesGivenOut(vec!["a".to_owned()]);
    let (state, _) = after([begin(), shared, Event::Failed { failure: bad_file(), has_written: true }]);
    assert_eq!(state.shares(), ["a"]);
}

#[test]
fn the_third_idle_attempt_in_a_row_fails_the_load_until_a_person_resumes_it() {
    let idle_thrice = [begin(), idle_pause(), idle_pause(), idle_pause()];
    assert_eq!(after(idle_thrice.clone()).0.failure().map(|failure| failure.code), Some(FailureCode::NoProgress));
    assert!(after([idle_pause(), idle_pause(), idle_pause()]).0.is_running(), "it was waiting for an earlier upload");
    let resumed = idle_thrice.into_iter().chain([Event::Resumed { keeps_execution: false }, idle_pause()]);
    assert_eq!(after(resumed).1, [Effect::Continue]);
}

#[test]
fn a_load_goes_on_alone_after_a_worker_has_failed() {
    let collect = |failures| {
        after([
            begin(),
            Event::Outpaced,
            Event::SharesGivenOut(vec!["a".to_owned()]),
            Event::SharesCollected { failures, wants_workers: true },
        ])
    };
    assert_eq!(collect(Vec::new()).0.stage(), Some(&Stage::ForWorkers));
    let (state, effects) = collect(vec![outage()]);
    assert_eq!(state.stage(), Some(&Stage::Alone));
    assert_eq!(effects, [Effect::Warn("a worker failed, so the load went on alone: an outage".to_owned())]);
}

#[test]
fn a_crashed_holders_writes_get_time_to_land() {
    let (_, effects) = after([begin(), Event::HolderCrashed { settling: Duration::from_secs(15) }]);
    assert_eq!(effects, [Effect::SettleUntil(Timestamp(16_000))]);
}
