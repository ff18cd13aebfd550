//! The kinds of caller that can claim a load, and when each may take it.

use super::ledger::{Decision, Entry, Holder};
use super::state::{State, Work};
use crate::aws::{Timestamp, Timing};
use crate::error::Failure;
use crate::pipeline::Tally;

#[derive(Clone, Debug, Default)]
pub(crate) enum Caller {
    /// A person, through the command or the library.
    #[default]
    Command,
    /// An S3 event, which may be a repeated or a stale one.
    Event {
        upload: Option<Upload>,
        has_state_machine: bool,
    },
    /// A step of this execution of the state machine.
    Step {
        execution: String,
    },
    /// The load of a later upload of the same key, which cannot start before this one is over.
    LaterUpload,
    /// A retry of the event that has opened the object, which this load failed to open.
    Retry,
    Canceller,
    /// An undo, which first closes the load if it is stopped but still resumable.
    Undo,
    /// Fails a load whose execution has given up. With no execution named, it fails one that has long been idle.
    Reaper {
        execution: Option<String>,
        failure: Failure,
    },
}

/// What an event says of its object. A sample event may have made it up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Upload {
    pub(crate) e_tag: String,
    pub(crate) sequencer: String,
    /// It was made by a copy, or by a multipart upload, which is how a large object is copied.
    pub(crate) may_be_copy: bool,
}

impl Caller {
    pub(super) fn has_state_machine(&self) -> bool {
        matches!(self, Self::Event { has_state_machine: true, .. } | Self::Step { .. })
    }

    pub(super) fn may_bring_copy(&self) -> bool {
        matches!(self, Self::Event { upload: Some(Upload { may_be_copy: true, .. }), .. })
    }

    /// Whether the load's end is announced. A `riffle load` is announced only if the Lambda function ends it.
    pub(super) fn announces(&self, entry: &Entry) -> bool {
        entry.upload.is_some() || !matches!(self, Self::Command | Self::Canceller | Self::Undo)
    }

    pub(super) fn decide(&self, entry: &Entry, holder: Holder, timing: Timing, now: Timestamp) -> Decision {
        let state = entry.state();
        let is_alive = holder == Holder::Alive;
        let has_workers = !state.shares().is_empty();
        let is_silent_for = |time| entry.is_silent_for(time, now);
        let take_if = |may| if may { Decision::Take } else { Decision::Leave };
        match (self, state) {
            (_, State::Closed(_)) => Decision::Leave,

            (Self::Command, State::Running(_)) => take_if(!is_alive),
            (Self::Command, _) => Decision::Take,

            (Self::Event { has_state_machine: true, .. }, State::Running(Work { execution: Some(_), .. })) => {
                Decision::Leave
            }
            (Self::Event { .. }, State::Running(_)) => take_if(!is_alive),
            (Self::Event { .. }, _) => take_if(state.may_be_retried() || can_start_afresh(entry)),

            (Self::Step { execution }, _) => {
                take_if(state.execution() == Some(execution) && (state.is_running() || state.may_be_retried()))
            }

            (Self::LaterUpload, State::Running(_)) if has_workers => take_if(is_silent_for(timing.workers_grace())),
            // The load's own execution gets the first chance, as only it can share the load among workers.
            (Self::LaterUpload, State::Running(Work { execution: Some(_), .. })) if !is_silent_for(timing.lease) => {
                Decision::Wait
            }
            (Self::LaterUpload, _) => Decision::Take,

            (Self::Retry, _) => Decision::Take,

            (Self::Undo, _) => take_if(!state.is_running()),
            (Self::Canceller, State::Running(_)) => Decision::AskToStop,
            (Self::Canceller, _) => take_if(state.may_be_retried() || has_workers),

            (Self::Reaper { execution, .. }, _) => {
                let is_abandoned = match execution {
                    Some(execution) => state.execution() == Some(execution),
                    None => is_silent_for(timing.abandonment),
                };
                take_if(state.is_running() && !is_alive && is_abandoned)
            }
        }
    }
}

/// A load that failed before any write can start again with new settings, which may be what it lacked.
pub(super) fn can_start_afresh(entry: &Entry) -> bool {
    let Tally { checkpoint, counts, .. } = &entry.tally;
    // A skipped record must not be retried after a later one of its key, which may have landed unconfirmed.
    let is_inside_a_key = checkpoint.unfinished.values().any(|group| !group.ends.is_empty())
        || (counts.skipped > 0 && entry.order.segments.len() > 1);
    let has_other_writers = entry.workers > entry.order.staging_workers || !entry.state().shares().is_empty();
    matches!(entry.state(), State::Failed(..)) && !entry.has_written() && !is_inside_a_key && !has_other_writers
}
