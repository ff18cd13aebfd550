//! Runs one load from its source to its report, in as many attempts as it takes.
//!
//! A load's entry in the `ledger` holds all that another process needs to go on: the pinned source, the
//! settings, the `state`, the write order and the last checkpoint. An attempt goes through these steps:
//!
//! 1. `start` finds or makes the entry, and takes its lease if the `caller` may have it.
//! 2. `attempt` renews the lease with a checkpoint on every heartbeat. It collects any workers' `shares`, and
//!    ends the loads of earlier `uploads` of the same key.
//! 3. `writing` runs the pipeline into the table, until the work, the deadline or a failure ends it. Before that,
//!    `comparing` takes a mirror's turn.
//! 4. `ending` gives the state its next event and carries out the effects, and `publish` stores the report.
//!
//! Two things fence off a holder that has been taken over. Its writer sends nothing once its lease has run out,
//! and its saves fail, as each is conditional on the entry's ETag.

mod announcer;
mod attempt;
mod caller;
mod comparing;
mod copies;
mod ending;
mod input;
mod journal;
mod ledger;
mod naming;
mod opening;
mod options;
mod publish;
mod shares;
mod start;
mod state;
mod undo;
mod uploads;
mod writing;

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Instant;

pub(crate) use announcer::Announcer;
pub(crate) use caller::{Caller, Upload};
pub(crate) use input::{Input, Marker};
pub(crate) use ledger::{
    Claim, Decision, Entry, ExportStep, Held, Holder, Lease, Ledger, Loan, Name, Retention, WaitingFile, abandoned_for,
    order_export,
};
pub(crate) use options::{AttemptResult, Next};
pub(crate) use state::State;

use crate::aws::Clients;
use crate::read::Source;
use crate::report::{Progress, Report, Status};
use crate::settings::{Allowance, Settings};
use options::{Options, Subject};

/// One source to load into one table. With a work bucket, it can be resumed after any stop.
///
/// ```
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let local = riffle::local::Local::start(([127, 0, 0, 1], 0).into()).await?;
/// # local.create_table("messages", "pk:S,sk:S").await?;
/// # let config = riffle::local::sdk_config(&local.endpoint()).await;
/// use riffle::{Clients, Load, Mode, Settings, Source, Status};
///
/// let clients = Clients::new(&config); // or Clients::from_env().await
/// let mut settings = Settings::for_table("messages");
/// settings.mode = Some(Mode::Insert);
/// let report = Load::new(Source::Path("samples/messages.csv".into()), settings).run(&clients).await;
/// assert_eq!((report.status, report.records.written), (Status::Loaded, 12));
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Load {
    subject: Subject,
    options: Options,
}

impl Load {
    /// A load that has not started.
    pub fn new(source: Source, settings: Settings) -> Self {
        Self::of(Input::File(source), settings)
    }

    pub(crate) fn of(input: Input, settings: Settings) -> Self {
        Self { subject: Subject::New { input, settings: Box::new(settings) }, options: Options::default() }
    }

    /// Takes up a load that was stopped, failed or crashed, with the settings that it had.
    pub fn resume(work_bucket: &str, id: &str) -> Self {
        Self::stored(work_bucket, Name::load(id))
    }

    /// Running this stops the load, wherever that runs, and gives its report.
    pub fn cancel(work_bucket: &str, id: &str) -> Self {
        Self::resume(work_bucket, id).caller(Caller::Canceller)
    }

    /// A new load that puts back each item that is still as load `id` left it, and deletes those that it added.
    pub fn undo(work_bucket: &str, id: &str) -> Self {
        let subject = Subject::Undo { work_bucket: work_bucket.to_owned(), id: id.to_owned() };
        Self { subject, options: Options::default() }
    }

    pub(crate) fn stored(work_bucket: &str, name: Name) -> Self {
        Self { subject: Subject::Stored { work_bucket: work_bucket.to_owned(), name }, options: Options::default() }
    }

    pub(crate) fn caller(mut self, caller: Caller) -> Self {
        self.options.caller = caller;
        self
    }

    /// Lets the attempt announce the load's end itself, which saves a write to the outbox.
    pub(crate) fn announcer(mut self, announcer: Announcer) -> Self {
        self.options.announcer = Some(announcer);
        self
    }

    /// Starts the report with these warnings. Any about the rules must come first.
    pub(crate) fn warnings(mut self, warnings: Vec<String>) -> Self {
        self.options.warnings = warnings;
        self
    }

    /// Appends the records that are rejected from now on to a file, as JSON Lines.
    #[must_use]
    pub fn rejects_file(mut self, path: Option<PathBuf>) -> Self {
        self.options.rejects_file = path;
        self
    }

    /// Stops the load at this time. With a work bucket it is then `Running`, and otherwise `Failed`.
    #[must_use]
    pub fn deadline(mut self, deadline: Option<Instant>) -> Self {
        self.options.deadline = deadline;
        self
    }

    /// Replaces the load's ceiling on writes. A resumed load can change only this and the next three settings.
    #[must_use]
    pub fn max_wcu(mut self, max_wcu: Option<NonZeroU32>) -> Self {
        self.options.limits.max_wcu = max_wcu;
        self
    }

    /// Replaces the load's ceiling on reads.
    #[must_use]
    pub fn max_rcu(mut self, max_rcu: Option<NonZeroU32>) -> Self {
        self.options.limits.max_rcu = max_rcu;
        self
    }

    /// Replaces a mirror's brake on deletes. A resumed load then compares again.
    #[must_use]
    pub fn max_deletes(mut self, max_deletes: Option<Allowance>) -> Self {
        self.options.limits.max_deletes = max_deletes;
        self
    }

    /// Replaces a comparison's brake on changed items. A resumed load then compares again.
    #[must_use]
    pub fn max_changes(mut self, max_changes: Option<Allowance>) -> Self {
        self.options.limits.max_changes = max_changes;
        self
    }

    /// A view of the counts, for watching the load while it runs.
    pub fn progress(&self) -> Progress {
        self.options.progress.clone()
    }

    /// A call that stops the load cleanly, as `Cancelled`.
    pub fn stopper(&self) -> impl Fn() + Send + Sync + use<> {
        let cancel = self.options.cancel.clone();
        move || cancel.cancel()
    }

    /// Runs the load, and stores its report if there is a work bucket. A failure is in the report.
    ///
    /// If a write got no answer, it returns only once that can no longer land, so that the write cannot undo a
    /// later one. The deadline and the stopper cut that wait short.
    pub async fn run(self, clients: &Clients) -> Report {
        self.attempt_and_settle(clients).await.report
    }

    pub(crate) async fn attempt_and_settle(self, clients: &Clients) -> AttemptResult {
        let options = self.options.clone();
        let result = self.attempt(clients).await;
        if result.report.status != Status::Running {
            let _ = tokio::time::timeout(result.left_to_settle, options.interruption()).await;
        }
        result
    }

    pub(crate) async fn attempt(self, clients: &Clients) -> AttemptResult {
        start::run(clients.clone(), self.subject, self.options).await
    }
}
