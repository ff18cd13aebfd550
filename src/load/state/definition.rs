//! The states of a load, or of one worker's share of it.

use crate::error::Failure;
use crate::report::Status;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum State {
    /// A holder is at work, or the load waits for its next attempt.
    Running(Work),
    /// It stopped on a failure, and can be resumed.
    Failed(Failure, Work),
    /// It stopped on request, and can be resumed.
    Cancelled(Work),
    /// Nothing will ever write for it again.
    Closed(End),
}

/// How an open load goes on. A stop keeps this, so that a resume continues in the same way.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Work {
    pub(crate) stage: Stage,
    /// The state machine's execution that makes the next attempt, if one does.
    pub(crate) execution: Option<String>,
    /// How many attempts in a row ran to their deadline and got no further.
    pub(crate) idle_attempts: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Stage {
    /// The load of an earlier upload of the same key may still write.
    #[default]
    Queued,
    /// The holder does all the writing.
    Alone,
    /// What is left is to be staged, and shared among workers.
    ForWorkers,
    /// Workers have the shares of these names.
    WithWorkers(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Loaded,
    LoadedWithRejects,
    /// A newer upload of the same key was taken up first, or a later try of the event took its place.
    Ignored,
    Failed(Failure),
    Cancelled,
    /// A worker's share that its load took back unfinished.
    Withdrawn,
}

impl State {
    pub(crate) fn new() -> Self {
        Self::Running(Work::default())
    }

    /// The status that reports give.
    pub(crate) fn status(&self) -> Status {
        match self {
            Self::Running(_) | Self::Closed(End::Withdrawn) => Status::Running,
            Self::Failed(..) | Self::Closed(End::Failed(_)) => Status::Failed,
            Self::Cancelled(_) | Self::Closed(End::Cancelled) => Status::Cancelled,
            Self::Closed(End::Loaded) => Status::Loaded,
            Self::Closed(End::LoadedWithRejects) => Status::LoadedWithRejects,
            Self::Closed(End::Ignored) => Status::Ignored,
        }
    }

    pub(crate) fn is_running(&self) -> bool {
        matches!(self, Self::Running(_))
    }

    pub(crate) fn is_closed(&self) -> bool {
        matches!(self, Self::Closed(_))
    }

    pub(crate) fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failure, _) | Self::Closed(End::Failed(failure)) => Some(failure),
            _ => None,
        }
    }

    /// Whether it stopped on a failure that a retry may cure.
    pub(crate) fn may_be_retried(&self) -> bool {
        matches!(self, Self::Failed(failure, _) if failure.retryable)
    }

    /// `None` once the load is closed.
    pub(crate) fn work(&self) -> Option<&Work> {
        match self {
            Self::Running(work) | Self::Failed(_, work) | Self::Cancelled(work) => Some(work),
            Self::Closed(_) => None,
        }
    }

    pub(crate) fn stage(&self) -> Option<&Stage> {
        self.work().map(|work| &work.stage)
    }

    pub(crate) fn execution(&self) -> Option<&str> {
        self.work()?.execution.as_deref()
    }

    /// The names of the shares that workers have now.
    pub(crate) fn shares(&self) -> &[String] {
        match self.stage() {
            Some(Stage::WithWorkers(shares)) => shares,
            _ => &[],
        }
    }
}
