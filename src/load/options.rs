//! What one attempt is asked to do, and what comes of it.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::announcer::Announcer;
use super::caller::Caller;
use super::input::Input;
use super::ledger::Name;
use crate::aws::Clients;
use crate::report::{Progress, Report, Status};
use crate::settings::{Allowance, Settings};

const STOPPING_TIME: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(super) enum Subject {
    New {
        input: Input,
        settings: Box<Settings>,
    },
    Stored {
        work_bucket: String,
        name: Name,
    },
    /// A new load that undoes the load with this id.
    Undo {
        work_bucket: String,
        id: String,
    },
}

/// What belongs to one attempt, and not to the load.
#[derive(Clone, Debug, Default)]
pub(super) struct Options {
    pub(super) caller: Caller,
    pub(super) announcer: Option<Announcer>,
    pub(super) deadline: Option<Instant>,
    pub(super) cancel: CancellationToken,
    pub(super) limits: Limits,
    pub(super) rejects_file: Option<PathBuf>,
    pub(super) progress: Progress,
    /// The warnings with which a new load starts. Any about the rules comes first.
    pub(super) warnings: Vec<String>,
}

/// The settings that replace a load's own.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Limits {
    pub(super) max_wcu: Option<NonZeroU32>,
    pub(super) max_rcu: Option<NonZeroU32>,
    pub(super) max_deletes: Option<Allowance>,
    pub(super) max_changes: Option<Allowance>,
}

impl Limits {
    /// A brake that the load has no use for is left out.
    pub(super) fn apply_to(self, settings: &mut Settings) {
        settings.max_wcu = self.max_wcu.or(settings.max_wcu);
        settings.max_rcu = self.max_rcu.filter(|_| settings.compares()).or(settings.max_rcu);
        settings.max_deletes = self.max_deletes.filter(|_| settings.delete_missing).or(settings.max_deletes);
        settings.max_changes = self.max_changes.filter(|_| settings.compares()).or(settings.max_changes);
    }

    pub(super) fn has_brakes(self) -> bool {
        self.max_deletes.is_some() || self.max_changes.is_some()
    }
}

/// What cuts an attempt short from outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Interruption {
    /// Another attempt is to go on.
    Paused,
    Cancelled,
}

impl Options {
    /// Resolves `STOPPING_TIME` after a person cancels the load, which limits the wait for the last save.
    pub(super) async fn out_of_patience(&self) {
        if !matches!(self.caller, Caller::Command) {
            return std::future::pending().await;
        }
        self.cancel.cancelled().await;
        tokio::time::sleep(STOPPING_TIME).await;
    }

    pub(super) async fn interruption(&self) -> Interruption {
        let deadline = async {
            match self.deadline {
                Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            () = self.cancel.cancelled() => match self.caller {
                // Stopping a later upload must not cancel the earlier load that it was finishing.
                Caller::LaterUpload => Interruption::Paused,
                _ => Interruption::Cancelled,
            },
            () = deadline => Interruption::Paused,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct AttemptResult {
    pub(crate) report: Report,
    /// The load ended in this attempt, so the caller must announce that.
    pub(crate) must_announce: bool,
    /// The attempt has published that end already, and the outbox does not have it.
    pub(crate) is_published: bool,
    pub(crate) next: Next,
    /// The ledger has the load, or may have, and another attempt could read its source.
    pub(crate) can_resume: bool,
    /// For this long, a write that got no answer may still land.
    pub(crate) left_to_settle: Duration,
    /// The reports of earlier uploads of the same key, which this attempt had to end first.
    pub(crate) earlier: Vec<Report>,
}

/// What the caller must do next for the load.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) enum Next {
    #[default]
    Nothing,
    /// Another attempt, by this execution of the state machine if one is named.
    Attempt { execution: Option<String> },
    /// A worker for each of these shares, and then another attempt.
    Workers(Vec<Name>),
}

impl AttemptResult {
    /// A result that asks nothing of the caller.
    pub(crate) fn of(report: Report) -> Self {
        Self { report, ..Self::default() }
    }

    pub(crate) fn announcing(report: Report) -> Self {
        Self { must_announce: true, ..Self::of(report) }
    }

    /// The load goes on, though not in this attempt.
    pub(super) fn unfinished(report: Report) -> Self {
        let report = Report { status: Status::Running, error: None, code: None, retryable: false, ..report };
        Self { next: Next::Attempt { execution: None }, ..Self::of(report) }
    }
}

/// Runs an attempt at a load. Each attempt gets this function, as it may have to finish an earlier upload's load.
pub(super) type RunAttempt = fn(Clients, Subject, Options) -> BoxFuture<'static, AttemptResult>;
