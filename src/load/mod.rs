//! Runs one load from its source to its report, in as many attempts as it takes.

mod attempt;
mod caller;
mod dry_run;
mod ending;
mod feed;
mod intake;
mod journal;
mod ledger;
mod publish;
mod shares;
mod staging;
mod start;
mod uploads;

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Instant;

use tokio_util::sync::CancellationToken;

pub(crate) use caller::{Caller, Upload};
pub(crate) use dry_run::{Audience, Rehearsal};
pub(crate) use ledger::{Claim, Entry, Holder, Ledger, Name, Retention, Verdict, idle_for};

use crate::aws::Clients;
use crate::read::Source;
use crate::report::{Progress, Report};
use crate::settings::Settings;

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
    terms: Terms,
}

#[derive(Debug)]
enum Subject {
    New { source: Source, settings: Box<Settings> },
    Stored { work_bucket: String, name: Name },
}

/// What belongs to one attempt, and not to the load.
#[derive(Clone, Debug, Default)]
struct Terms {
    role: Caller,
    deadline: Option<Instant>,
    cancel: CancellationToken,
    max_wcu: Option<NonZeroU32>,
    rejects_file: Option<PathBuf>,
    progress: Progress,
    /// What a new load starts with.
    warning: Option<&'static str>,
}

/// What an attempt came to.
#[derive(Debug, Default)]
pub(crate) struct Outcome {
    pub(crate) report: Report,
    /// The load ended here, so nothing else will tell of it.
    pub(crate) is_news: bool,
    pub(crate) next: Next,
    /// The reports of earlier uploads of the same key, which this attempt had to see to their end.
    pub(crate) earlier: Vec<Report>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) enum Next {
    #[default]
    Nothing,
    /// Another attempt, by this execution of the state machine if one is named.
    Attempt { execution: Option<String> },
    /// A worker for each of these shares, and then another attempt.
    Workers(Vec<Name>),
}

impl Load {
    /// A load that has not started.
    pub fn new(source: Source, settings: Settings) -> Self {
        Self { subject: Subject::New { source, settings: Box::new(settings) }, terms: Terms::default() }
    }

    /// Takes up a load that was stopped, failed or crashed, with the settings that it had.
    pub fn resume(work_bucket: &str, id: &str) -> Self {
        Self::stored(work_bucket, Name::load(id))
    }

    /// Running this stops the load, wherever that runs, and gives its report.
    pub fn cancel(work_bucket: &str, id: &str) -> Self {
        Self::resume(work_bucket, id).role(Caller::Canceller)
    }

    pub(crate) fn stored(work_bucket: &str, name: Name) -> Self {
        Self { subject: Subject::Stored { work_bucket: work_bucket.to_owned(), name }, terms: Terms::default() }
    }

    pub(crate) fn role(mut self, role: Caller) -> Self {
        self.terms.role = role;
        self
    }

    /// What the rules had to say of this file.
    pub(crate) fn warning(mut self, warning: Option<&'static str>) -> Self {
        self.terms.warning = warning;
        self
    }

    /// Appends the records that are rejected from now on to a file, as JSON Lines.
    #[must_use]
    pub fn rejects_file(mut self, path: Option<PathBuf>) -> Self {
        self.terms.rejects_file = path;
        self
    }

    /// Stops the load at this time. With a work bucket it is then `Running`, and otherwise `Failed`.
    #[must_use]
    pub fn deadline(mut self, deadline: Option<Instant>) -> Self {
        self.terms.deadline = deadline;
        self
    }

    /// Replaces the load's ceiling, which is the one setting that a resumed load can change.
    #[must_use]
    pub fn max_wcu(mut self, max_wcu: Option<NonZeroU32>) -> Self {
        self.terms.max_wcu = max_wcu;
        self
    }

    /// A view of the counts, for watching the load while it runs.
    pub fn progress(&self) -> Progress {
        self.terms.progress.clone()
    }

    /// A call that stops the load cleanly, as `Cancelled`.
    pub fn stopper(&self) -> impl Fn() + Send + Sync + use<> {
        let cancel = self.terms.cancel.clone();
        move || cancel.cancel()
    }

    /// Runs the load, and stores its report if there is a work bucket. A failure is in the report.
    pub async fn run(self, clients: &Clients) -> Report {
        self.attempt(clients).await.report
    }

    pub(crate) async fn attempt(self, clients: &Clients) -> Outcome {
        start::run(clients.clone(), self.subject, self.terms).await
    }
}
