//! Finds or makes a load's entry, and takes it if the caller may.

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::attempt::{self, Halt, Held, Task};
use super::caller::{Caller, can_start_afresh};
use super::ending::{self, Ending};
use super::ledger::{Claim, Entry, Lease, Ledger, Name, UploadOrder, hash};
use super::{Next, Outcome, Subject, Terms, publish};
use crate::aws::Clients;
use crate::error::{FailureCode, Result};
use crate::read::{Pinned, Source};
use crate::report::{Report, Status};
use crate::settings::Settings;

enum Start {
    Held(Box<Held>),
    Left(Box<Outcome>),
}

struct Starter<'a> {
    clients: &'a Clients,
    terms: &'a Terms,
    stop: &'a CancellationToken,
    /// What is known of the load, for when it gets no further than this.
    known: &'a mut Report,
}

/// Boxed, as an attempt may run that of an earlier upload.
pub(super) fn run(clients: Clients, subject: Subject, terms: Terms) -> BoxFuture<'static, Outcome> {
    async move {
        let (stop, mut known) = (CancellationToken::new(), Report::default());
        // The reading thread must end even if this future is dropped.
        let _stop_at_exit = stop.clone().drop_guard();
        let starter = Starter { clients: &clients, terms: &terms, stop: &stop, known: &mut known };
        let started = tokio::select! {
            started = starter.start(subject) => Ok(started),
            halt = terms.interruption() => Err(halt),
        };
        match started {
            Ok(Ok(Start::Held(held))) => attempt::run(&clients, &terms, &stop, *held).await,
            Ok(Ok(Start::Left(outcome))) => *outcome,
            Ok(Err(error)) => Outcome { report: known.failed(&error), is_news: true, ..Outcome::default() },
            Err(Halt::Cancelled) => Outcome::of(Report { status: Status::Cancelled, ..known }),
            Err(Halt::Paused) => Outcome {
                next: Next::Attempt { execution: None },
                ..Outcome::of(Report { status: Status::Running, ..known })
            },
        }
    }
    .boxed()
}

impl Outcome {
    pub(crate) fn of(report: Report) -> Self {
        Self { report, ..Self::default() }
    }
}

impl Starter<'_> {
    async fn start(mut self, subject: Subject) -> Result<Start> {
        match subject {
            Subject::New { source, settings } => self.start_new(&source, *settings).await,
            Subject::Stored { work_bucket, name } => {
                self.known.id = name.id.clone();
                self.claim(&Ledger::new(self.clients, &work_bucket)?, &name, None).await
            }
        }
    }

    async fn start_new(&mut self, source: &Source, mut settings: Settings) -> Result<Start> {
        self.known.source = source.to_string();
        let no_table = || {
            FailureCode::InvalidSettings
                .because(self.terms.warning.map(|why| format!("{why}, and ")).unwrap_or_default() + "no table is named")
        };
        self.known.table = settings.table.clone().ok_or_else(no_table)?;
        settings.max_wcu = self.terms.max_wcu.or(settings.max_wcu);
        let ledger = settings.work_bucket.as_deref().map(|bucket| Ledger::new(self.clients, bucket)).transpose()?;
        let (described, opened) =
            tokio::join!(self.clients.describe_table(&self.known.table), source.open(self.clients, self.stop));
        let pinned = opened.as_ref().map_or(Pinned::Stream, |opened| opened.pinned.clone());
        let mut entry = Entry::new(&uuid::Uuid::now_v7().simple().to_string(), source, pinned, settings);
        self.terms.warning.inspect(|warning| entry.tally.warn(None, warning));
        let is_known = self.identify(&mut entry, source, ledger.as_ref()).await?;
        self.known.id = entry.name.id.clone();
        let task = match opened {
            Ok(opened) => Task::Write { described: Some(Box::new(described)), bytes: Some(opened.bytes) },
            Err(error) => Task::End(Ending::Failed(error)),
        };
        let Some(ledger) = ledger else {
            return Ok(Start::Held(Box::new(Held { entry, lease: None, task })));
        };
        if !is_known {
            // The marker comes first, as the sweep finds a crashed load by it.
            ledger.mark(entry.marker_key()).await?;
            if let Some(lease) = ledger.create(&mut entry).await? {
                return Ok(Start::Held(Box::new(Held { entry, lease: Some(lease), task })));
            }
        }
        self.claim(&ledger, &entry.name.clone(), Some((entry, task))).await
    }

    /// Names an event's load after its object, and says whether the ledger has that load.
    async fn identify(&self, entry: &mut Entry, source: &Source, ledger: Option<&Ledger>) -> Result<bool> {
        let (Caller::Event { upload, .. }, Source::S3(named)) = (&self.terms.role, source) else {
            return Ok(false);
        };
        let (mut version, mut is_versioned) = (json!(named.version), true);
        if let Pinned::Object(object) = &entry.pinned {
            is_versioned = object.version.is_some();
            version = if is_versioned { json!(object.version) } else { json!([object.e_tag, object.modified]) };
            let upload =
                upload.as_ref().filter(|upload| upload.e_tag.trim_matches('"') == object.e_tag.trim_matches('"'));
            entry.arrival =
                Some(UploadOrder { sequencer: upload.map(|it| it.sequencer.clone()), modified: object.modified });
        }
        entry.name.id = hash(&json!([entry.table(), entry.source, version]));
        let Some(ledger) = ledger else {
            return Ok(false);
        };
        let Some(first) = ledger.entry(&entry.name).await? else {
            return Ok(false);
        };
        // Without versions, only the sequencer tells apart two uploads of the same bytes in one second.
        let is_later =
            |own: &&UploadOrder| !is_versioned && first.arrival.as_ref().is_some_and(|first| first.is_before(own));
        let Some(own) = entry.arrival.as_ref().filter(is_later) else {
            return Ok(true);
        };
        entry.name.id = hash(&json!([entry.name.id, own.sequencer]));
        Ok(ledger.entry(&entry.name).await?.is_some())
    }

    /// `fresh` is what an event would have started, had there been no entry.
    async fn claim(&mut self, ledger: &Ledger, name: &Name, fresh: Option<(Entry, Task)>) -> Result<Start> {
        let role = &self.terms.role;
        let decide = |entry: &Entry, holder| {
            *self.known = entry.to_report();
            role.verdict(entry, holder, ledger.timing)
        };
        match ledger.claim(name, decide).await? {
            Claim::Held(lease, entry) => self.take_up(lease, entry, fresh).await.map(Box::new).map(Start::Held),
            Claim::Left(entry) => self.leave(ledger, &entry).await.map(Box::new).map(Start::Left),
            // The load has ended, and its shares have been cleared away.
            Claim::Missing if name.share.is_some() => {
                Ok(Start::Left(Box::new(Outcome::of(Report { status: Status::Ignored, ..self.known.clone() }))))
            }
            Claim::Missing => Err(ledger.no_such_load(&name.id)),
        }
    }

    async fn take_up(&self, mut lease: Lease, mut entry: Entry, fresh: Option<(Entry, Task)>) -> Result<Held> {
        let ending = match &self.terms.role {
            Caller::Canceller => Some(Ending::Cancelled),
            Caller::Reaper { why, .. } => Some(Ending::Failed(FailureCode::Abandoned.because(why.clone()))),
            Caller::LaterUpload if entry.status != Status::Running => Some(Ending::Overtaken),
            _ => None,
        };
        if let Some(ending) = ending {
            return Ok(Held { entry, lease: Some(lease), task: Task::End(ending) });
        }
        let task = match fresh {
            Some((fresh, task)) if can_start_afresh(&entry) || entry.pinned == Pinned::Stream => {
                entry.start_afresh(fresh);
                task
            }
            Some((_, task @ Task::Write { .. })) => task,
            _ => Task::Write { described: None, bytes: None },
        };
        if matches!(self.terms.role, Caller::Command | Caller::Event { .. }) {
            entry.execution = None;
        }
        if entry.status != Status::Running && !entry.retryable {
            entry.idle_attempts = 0;
        }
        if let Some(max_wcu) = self.terms.max_wcu {
            (entry.settings.max_wcu, entry.tally.held_back) = (Some(max_wcu), None);
        }
        (entry.status, entry.error, entry.retryable) = (Status::Running, None, false);
        entry.attempts += 1;
        lease.ledger.mark(entry.marker_key()).await?;
        lease.renew(&mut entry).await?;
        Ok(Held { entry, lease: Some(lease), task })
    }

    async fn leave(&self, ledger: &Ledger, entry: &Entry) -> Result<Outcome> {
        let mut outcome =
            Outcome { is_news: publish::catch_up(ledger, entry).await?, ..Outcome::of(entry.to_report()) };
        match (&self.terms.role, entry.status) {
            (Caller::Event { .. }, status) if !outcome.is_news => {
                let why = format!("the event is a repeated one, and its load's status is {:?}", status.name());
                let Report { id, source, table, .. } = outcome.report;
                outcome.report =
                    Report { id, source, table, status: Status::Ignored, warnings: vec![why], ..Report::default() };
                // The invocation that named the execution may have crashed before it could start it.
                if status == Status::Running && entry.execution == Some(ending::execution_name(entry)) {
                    outcome.next = Next::Attempt { execution: entry.execution.clone() };
                }
            }
            (Caller::Command, Status::Running) => {
                outcome.report.warnings.push("another process is at work on the load".to_owned());
            }
            (Caller::Command, Status::Failed | Status::Cancelled) => {
                outcome.report.warnings.push("the load is over, and cannot be resumed".to_owned());
            }
            _ => {}
        }
        Ok(outcome)
    }
}
