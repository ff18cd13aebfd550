//! Runs one load from its source to its report.

mod intake;
mod prepare;

use std::path::PathBuf;
use std::time::Instant;

use sha2::{Digest, Sha256};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::aws::{Clients, Object, WorkBucket, describe_table};
use crate::error::{Error, Result};
use crate::report::{Progress, RejectLog, Report, Status};
use crate::rules::Settings;
use crate::source::Source;
use crate::write::{Channels, Writer};
use intake::Intake;
use prepare::Preparer;

/// One source to load into one table.
///
/// ```no_run
/// # async fn example() {
/// use riffle::{Clients, Load, Settings, Source, Status};
///
/// let clients = Clients::from_env().await;
/// let source = Source::Path("messages.csv".into());
/// let report = Load::new(source, Settings::for_table("messages")).run(&clients).await;
/// assert_eq!(report.status, Status::Loaded);
/// # }
/// ```
#[derive(Debug)]
pub struct Load {
    source: Source,
    settings: Settings,
    rejects_file: Option<PathBuf>,
    deadline: Option<Instant>,
    named_after_object: bool,
    progress: Progress,
}

/// What a load learns about itself on the way, whether or not it succeeds.
struct Whereabouts {
    id: String,
    rejects: Option<String>,
}

impl Load {
    /// A load that has not started.
    pub fn new(source: Source, settings: Settings) -> Self {
        Self {
            source,
            settings,
            rejects_file: None,
            deadline: None,
            named_after_object: false,
            progress: Progress::default(),
        }
    }

    /// Appends rejected records to a file, as JSON Lines.
    #[must_use]
    pub fn rejects_file(self, path: Option<PathBuf>) -> Self {
        Self { rejects_file: path, ..self }
    }

    /// Makes the load fail, rather than go on past this time.
    #[must_use]
    pub fn deadline(self, deadline: Option<Instant>) -> Self {
        Self { deadline, ..self }
    }

    /// Gives a repeated event the same id, so that it stores the same objects under the same keys.
    pub(crate) fn named_after_object(self) -> Self {
        Self { named_after_object: true, ..self }
    }

    /// A view of the counts, for watching the load while it runs.
    pub fn progress(&self) -> Progress {
        self.progress.clone()
    }

    /// Runs the load, and stores its report if there is a work bucket. A failure is in the report.
    pub async fn run(self, clients: &Clients) -> Report {
        let started = Instant::now();
        let mut whereabouts = Whereabouts { id: self.id(None), rejects: None };
        let outcome = self.run_until_deadline(clients, &mut whereabouts).await;
        let mut report = Report {
            id: whereabouts.id,
            source: self.source.to_string(),
            table: self.settings.table.clone().unwrap_or_default(),
            rejects: whereabouts.rejects,
            seconds: started.elapsed().as_millis() as f64 / 1000.0,
            ..self.progress.tally().to_report()
        };
        conclude(&mut report, outcome);
        if let Err(error) = self.store(clients, &report).await {
            match report.error {
                Some(_) => report.warnings.push(format!("the report was not stored: {error}")),
                None => {
                    conclude(&mut report, Err(error.within("the records are loaded, but the report was not stored")))
                }
            }
        }
        report
    }

    async fn run_until_deadline(&self, clients: &Clients, whereabouts: &mut Whereabouts) -> Result<()> {
        let stop = CancellationToken::new();
        // The reading thread must end even if this future is dropped.
        let _stop_at_exit = stop.clone().drop_guard();
        let mut running = std::pin::pin!(self.run_steps(clients, whereabouts, &stop));
        let Some(deadline) = self.deadline else {
            return running.await;
        };
        if let Ok(outcome) = tokio::time::timeout_at(deadline.into(), &mut running).await {
            return outcome;
        }
        stop.cancel();
        let outcome = running.await;
        if outcome.is_ok() && self.progress.snapshot().records.pending == 0 {
            return outcome;
        }
        let cure = "load smaller files, give the table more capacity, or use riffle load, which has no deadline";
        Err(Error::Environment(format!("the deadline came before the load finished; {cure}")))
    }

    async fn run_steps(
        &self,
        clients: &Clients,
        whereabouts: &mut Whereabouts,
        stop: &CancellationToken,
    ) -> Result<()> {
        let table = self.settings.table.as_deref().ok_or_else(|| Error::Input("no table is named".to_owned()))?;
        if self.settings.work_bucket.as_ref().is_some_and(|bucket| bucket.starts_with("s3://")) {
            return Err(Error::Input("--work-bucket takes a bucket's name, without s3://".to_owned()));
        }
        let opening = async { tokio::join!(describe_table(clients, table), self.source.open(clients, stop)) };
        let (described, opened) = stop.run_until_cancelled(opening).await.ok_or_else(intake::stopped)?;
        if let Ok(opened) = &opened {
            whereabouts.id = self.id(opened.version.as_deref());
        }
        let (opened, (schema, capacity)) = (opened?, described?);
        let source = self.source.to_string();
        tracing::info!(id = whereabouts.id, source, table, bytes = opened.length, "load started");
        let preparer =
            Preparer::new(clients, schema.clone(), self.settings.clone(), whereabouts.id.clone(), &self.progress)?;
        let (path, folder) = (self.rejects_file.as_deref(), folder(&whereabouts.id));
        let mut reject_log = RejectLog::open(source, path, self.work_bucket(clients), &folder).await?;

        let (work_sender, work) = mpsc::channel(1);
        let (rejects, rejects_receiver) = mpsc::channel(4);
        let (progress, name) = (self.progress(), self.source.name());
        let intake = Intake::new(preparer, work_sender, rejects.clone(), progress.clone(), stop.clone());
        let reading = tokio::task::spawn_blocking(move || intake.read(opened, &name));
        let writer = Writer::new(
            clients,
            schema,
            capacity,
            &self.settings,
            Channels { work, rejects, progress, stop: stop.clone() },
        );
        let stop_on_failure = |outcome: Result<()>| outcome.inspect_err(|_| stop.cancel());
        let (read, written, kept) = tokio::join!(reading, async { stop_on_failure(writer.run().await) }, async {
            stop_on_failure(reject_log.keep_all(rejects_receiver, &self.progress).await)
        },);
        whereabouts.rejects = reject_log.address();
        written.and(kept).and(read.unwrap_or_else(|error| Err(Error::Environment(format!("reading failed: {error}")))))
    }

    fn id(&self, version: Option<&str>) -> String {
        if !self.named_after_object {
            return uuid::Uuid::now_v7().simple().to_string();
        }
        let identity = serde_json::json!([self.settings.table, self.source.to_string(), version]);
        hex::encode(&Sha256::digest(identity.to_string())[..16])
    }

    fn work_bucket(&self, clients: &Clients) -> Option<WorkBucket> {
        self.settings.work_bucket.as_deref().map(|name| WorkBucket::new(clients, name))
    }

    async fn store(&self, clients: &Clients, report: &Report) -> Result<()> {
        let Some(bucket) = self.work_bucket(clients) else {
            return Ok(());
        };
        let json = serde_json::to_vec_pretty(report).map_err(|error| Error::Environment(error.to_string()))?;
        bucket.store(&Object::new(format!("{}/report.json", folder(&report.id)), "application/json", json)).await
    }
}

fn folder(id: &str) -> String {
    format!("loads/{id}")
}

fn conclude(report: &mut Report, outcome: Result<()>) {
    let records = report.records;
    let outcome = outcome.and_then(|()| match report.first_rejects.first() {
        _ if records.pending > 0 => {
            Err(Error::Environment(format!("{} records were never confirmed", records.pending)))
        }
        Some(first) if records.rejected == records.read => {
            Err(Error::Input(format!("every record was rejected; the first, on line {}: {}", first.line, first.reason)))
        }
        _ => Ok(()),
    });
    report.status = match &outcome {
        Ok(()) if records.rejected > 0 => Status::LoadedWithRejects,
        Ok(()) => Status::Loaded,
        Err(_) => Status::Failed,
    };
    if outcome.is_ok() && records.read == 0 {
        report.warnings.push("the file holds no records".to_owned());
    }
    report.retryable = matches!(outcome, Err(Error::Environment(_)));
    report.error = outcome.err().map(|error| error.to_string());
}
