//! Who comes for a load, and whether they may have it.

use super::ledger::{Entry, Holder, Verdict};
use crate::aws::{Timestamp, Timing};
use crate::report::Status;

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
    Step {
        execution: String,
    },
    /// The load of a later upload of the same key, which cannot start before this one is over.
    LaterUpload,
    Canceller,
    /// Ends as failed a load whose execution has given up or, with none named, that all have left.
    Reaper {
        execution: Option<String>,
        why: String,
    },
}

/// What an event says of its object. Sample events make it up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Upload {
    pub(crate) e_tag: String,
    pub(crate) sequencer: String,
}

impl Caller {
    pub(super) fn has_state_machine(&self) -> bool {
        matches!(self, Self::Event { has_state_machine: true, .. } | Self::Step { .. })
    }

    pub(super) fn verdict(&self, entry: &Entry, holder: Holder, timing: Timing) -> Verdict {
        let (is_running, is_alive) = (entry.status == Status::Running, holder == Holder::Alive);
        let may_be_retried = entry.status == Status::Failed && entry.retryable;
        let has_rested = |time| Timestamp::now() >= entry.worked_at + time;
        let take_if = |may| if may { Verdict::Take } else { Verdict::Leave };
        match self {
            _ if entry.closed => Verdict::Leave,
            Self::Command => take_if(!(is_running && is_alive)),
            Self::Event { has_state_machine, .. } if is_running => {
                take_if(!(is_alive || (*has_state_machine && entry.execution.is_some())))
            }
            Self::Event { .. } => take_if(may_be_retried || can_start_afresh(entry)),
            Self::Step { execution } => {
                take_if(entry.execution.as_ref() == Some(execution) && (is_running || may_be_retried))
            }
            // Its own execution comes first, as that can share it among workers.
            Self::LaterUpload if is_running && !entry.shares.is_empty() => take_if(has_rested(timing.workers_grace())),
            Self::LaterUpload if is_running && entry.execution.is_some() && !has_rested(timing.lease) => Verdict::Wait,
            Self::LaterUpload => Verdict::Take,
            Self::Canceller if is_running => Verdict::AskToStop,
            Self::Canceller => take_if(may_be_retried || !entry.shares.is_empty()),
            Self::Reaper { execution, .. } => {
                let is_left =
                    if execution.is_some() { *execution == entry.execution } else { has_rested(timing.abandonment) };
                take_if(is_running && !is_alive && is_left)
            }
        }
    }
}

/// Such a load can take new settings, which may be what it failed for want of.
pub(super) fn can_start_afresh(entry: &Entry) -> bool {
    entry.status == Status::Failed && entry.tally.records().written == 0 && entry.workers == 0
}
