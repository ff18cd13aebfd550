//! What can happen to a load, and what must then be done.

use std::time::Duration;

use crate::aws::Timestamp;
use crate::error::{Failure, Result};
use crate::report::Status;

#[derive(Clone, Debug)]
pub(crate) enum Event {
    /// The holder's lease ran out after it may have sent writes. Those take up to `settling` to land.
    HolderCrashed {
        settling: Duration,
    },
    /// Another attempt begins. One from outside the state machine takes the load away from its execution.
    Resumed {
        keeps_execution: bool,
    },
    /// The loads of all earlier uploads of the same key are over.
    EarlierUploadsEnded {
        fan_out: bool,
    },
    /// The table would take more than one process can send.
    Outpaced,
    /// The workers' entries have been stored.
    SharesGivenOut(Vec<String>),
    /// The workers have stopped, and their counts are the load's. The failures are those of any that failed.
    SharesCollected {
        failures: Vec<Failure>,
        /// Whether workers are to write what is left, unless one has failed.
        wants_workers: bool,
    },
    /// The attempt has ended, and another is to follow.
    Paused {
        got_further: bool,
        then: Continuation,
    },
    /// Every write is confirmed, and the counts give this verdict.
    Finished(Result<Status>),
    Failed {
        failure: Failure,
        has_written: bool,
    },
    Cancelled,
    /// A newer upload of the key was taken up before this one began.
    Stale,
    /// A newer upload of the key is about to be loaded, so this stopped load must never resume.
    Overtaken,
    /// The object could not be opened, and a later try of the event loads it under another id.
    Retried,
    /// This stopped load is about to be undone, so it must never resume.
    Undone,
    /// The load takes this share back from its worker.
    Withdrawn,
}

/// Who continues the load after a pause.
#[derive(Clone, Debug)]
pub(crate) enum Continuation {
    /// The load's execution if it has one, and otherwise a retry of its event.
    AsBefore,
    NewExecution(String),
    Workers,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Warn(String),
    /// No key may be written again before this time, as an earlier write may still land.
    SettleUntil(Timestamp),
    /// Store an entry for each worker, and answer with `Event::SharesGivenOut`.
    GiveOutShares,
    /// Have a worker run each of the state's shares, and then make another attempt.
    StartWorkers,
    /// Make another attempt, through the state's execution if it has one.
    Continue,
    /// Publish the load's end.
    Announce,
}
