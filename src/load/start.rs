//! Finds or makes a load's entry, and takes it if the caller may.

use futures::FutureExt;
use futures::future::BoxFuture;

use super::attempt::{self, Taken, Task};
use super::caller::{Caller, can_start_afresh};
use super::copies::SelfCopy;
use super::ending::Ending;
use super::input::Input;
use super::ledger::{Claim, Entry, Lease, Ledger, Name, NamedList};
use super::naming::{name_after_object, name_of_unopened, names_version, resolve_name_clash};
use super::opening::{Opening, open};
use super::options::{AttemptResult, Interruption, Next, Options, Subject};
use super::publish::publish_if_missing;
use super::state::Event;
use super::undo::{Undo, prepare_undo};
use super::writing::Prefetched;
use crate::aws::Clients;
use crate::error::{FailureCode, Result};
use crate::read::Pinned;
use crate::report::{Report, Status};
use crate::settings::Settings;

enum Start {
    Taken(Box<Taken>),
    Left(Box<AttemptResult>),
}

/// A new load that is not stored yet. The ledger may already have one of its name.
struct Fresh {
    entry: Entry,
    task: Task,
}

impl Fresh {
    fn taken_with(self, lease: Lease) -> Start {
        Start::Taken(Box::new(Taken { entry: self.entry, lease: Some(lease), task: self.task }))
    }
}

struct Starter<'a> {
    clients: &'a Clients,
    options: &'a Options,
    /// What is known of the load so far, for the report of an attempt that cannot start.
    known: &'a mut Report,
}

/// Boxed, as an attempt may call this for the load of an earlier upload. Its large futures are boxed too, so that both
/// attempts fit on a 2 MiB stack in a debug build.
pub(super) fn run(clients: Clients, subject: Subject, options: Options) -> BoxFuture<'static, AttemptResult> {
    async move {
        let mut known = Report::default();
        let can_resume = matches!(subject, Subject::Stored { .. });
        let starter = Starter { clients: &clients, options: &options, known: &mut known };
        let started = tokio::select! {
            biased;
            started = Box::pin(starter.start(subject)) => Ok(started),
            interruption = options.interruption() => Err(interruption),
        };
        match started {
            Ok(Ok(Start::Taken(taken))) => Box::pin(attempt::run(&clients, &options, *taken, run)).await,
            Ok(Ok(Start::Left(result))) => *result,
            Ok(Err(failure)) => AttemptResult { can_resume, ..AttemptResult::announcing(known.failed(&failure)) },
            Err(Interruption::Cancelled) => {
                AttemptResult { can_resume, ..AttemptResult::of(Report { status: Status::Cancelled, ..known }) }
            }
            Err(Interruption::Paused) => AttemptResult {
                next: Next::Attempt { execution: None },
                ..AttemptResult::of(Report { status: Status::Running, ..known })
            },
        }
    }
    .boxed()
}

impl Starter<'_> {
    async fn start(mut self, subject: Subject) -> Result<Start> {
        match subject {
            Subject::New { input, settings } => self.start_new(input, *settings, None).await,
            Subject::Undo { work_bucket, id } => {
                self.known.undoes = Some(id.clone());
                let ledger = Ledger::new(self.clients, &work_bucket)?;
                let Undo { input, settings, warning } = prepare_undo(self.clients, &ledger, &id, run).await?;
                self.start_new(input, settings, warning).await
            }
            Subject::Stored { work_bucket, name } => {
                self.known.id = name.id.clone();
                self.claim(&Ledger::new(self.clients, &work_bucket)?, &name, None).await
            }
        }
    }

    async fn start_new(&mut self, input: Input, mut settings: Settings, warning: Option<String>) -> Result<Start> {
        let Self { clients, options, .. } = *self;
        self.known.source = input.address();
        let Some(table) = settings.table.clone() else {
            let cause = options.warnings.first().map(|warning| format!("{warning}, and ")).unwrap_or_default();
            return Err(FailureCode::InvalidSettings.because(format!("{cause}no table is named")));
        };
        self.known.table = table;
        options.limits.apply_to(&mut settings);
        let ledger = Ledger::of(clients, &settings)?;
        let mut entry = Entry::new(&clients.clock.new_id(), input.address(), settings, clients.clock.now());
        let event = match &options.caller {
            Caller::Event { upload, .. } => input.object().map(|object| (object, upload.as_ref())),
            _ => None,
        };
        // With a version, the load has the same name whether or not its object could be opened.
        let unversioned = event.as_ref().filter(|(object, _)| !names_version(object));
        let unopened = unversioned.map(|(object, upload)| name_of_unopened(&entry, object, *upload));
        let (Opening { task, is_under_kms }, unopened) =
            tokio::join!(open(clients, input, &mut entry), unless_closed(ledger.as_ref(), unopened));
        options.warnings.iter().chain(&warning).for_each(|warning| entry.tally.diagnostics.warn(None, warning));
        if let Some((object, upload)) = &event {
            name_after_object(&mut entry, object, *upload);
        }
        if matches!(task, Task::End(_)) {
            // A failed load keeps no pin, or a resume would read its marker as data.
            entry.pinned = Pinned::Stream;
        }
        self.known.id = entry.name.id.clone();
        let Some(ledger) = ledger else {
            return Ok(Start::Taken(Box::new(Taken { entry, lease: None, task })));
        };
        if let Some(name) = unopened?.filter(|name| *name != entry.name) {
            self.close_unopened(&ledger, name).await?;
        }
        if entry.settings.delete_missing && entry.upload.is_none() {
            entry.ordered_at = Some(ledger.s3_time().await?);
        }
        // A small load may write before its entry is saved again, and must then be known by its table.
        entry.schema = task.schema().cloned();
        self.create_or_claim(&ledger, Fresh { entry, task }, is_under_kms).await
    }

    /// Nearly every load is new, so this stores the entry without checking for one first. It does check for an event's
    /// copy, which may have to be ignored, and for an event's list of files, which is too large to store in vain.
    async fn create_or_claim(&mut self, ledger: &Ledger, mut fresh: Fresh, is_under_kms: bool) -> Result<Start> {
        let is_event = matches!(self.options.caller, Caller::Event { .. });
        let looks_first = self.options.caller.may_bring_copy() || (is_event && fresh.entry.list.is_some());
        if !looks_first {
            match create(ledger, &mut fresh).await {
                Ok(Some(lease)) => return Ok(fresh.taken_with(lease)),
                // A repeated event has no need to write, and so does not fail because it cannot.
                Err(failure) if !is_event || ledger.entry(&fresh.entry.name).await?.is_none() => return Err(failure),
                Ok(None) | Err(_) => {}
            }
        }
        self.start_beside_namesake(ledger, fresh, is_under_kms).await
    }

    /// Starts an event's load when the ledger may already have a load of the same name.
    async fn start_beside_namesake(&mut self, ledger: &Ledger, mut fresh: Fresh, is_under_kms: bool) -> Result<Start> {
        let entry = &mut fresh.entry;
        let is_in_ledger = resolve_name_clash(entry, ledger).await?;
        if self.options.caller.may_bring_copy()
            && !is_in_ledger
            && let Some(copy) = SelfCopy::find(ledger, entry, is_under_kms).await?
        {
            if entry.settings.delete_missing {
                self.known.id.clear();
                let warnings = vec![copy.reason_to_ignore()?];
                let report = Report { status: Status::Ignored, warnings, ..self.known.clone() };
                return Ok(Start::Left(Box::new(AttemptResult::of(report))));
            }
            entry.tally.diagnostics.warn(None, &copy.warning());
        }
        self.known.id = entry.name.id.clone();
        if !is_in_ledger && let Some(lease) = create(ledger, &mut fresh).await? {
            return Ok(fresh.taken_with(lease));
        }
        self.claim(ledger, &fresh.entry.name.clone(), Some(fresh)).await
    }

    /// Closes a load that an earlier try of the event left because it could not open the object.
    async fn close_unopened(&self, ledger: &Ledger, name: Name) -> Result<()> {
        let subject = Subject::Stored { work_bucket: ledger.bucket.name.clone(), name };
        let report =
            run(self.clients.clone(), subject, Options { caller: Caller::Retry, ..Options::default() }).await.report;
        match report.error.filter(|_| report.retryable) {
            Some(error) => {
                Err(FailureCode::LedgerConflict.because(format!("load {} was not closed: {error}", report.id)))
            }
            None => Ok(()),
        }
    }

    async fn claim(&mut self, ledger: &Ledger, name: &Name, fresh: Option<Fresh>) -> Result<Start> {
        let caller = &self.options.caller;
        let decide = |entry: &Entry, holder| {
            *self.known = entry.to_report();
            caller.decide(entry, holder, ledger.timing, ledger.clock.now())
        };
        match ledger.claim(name, decide).await? {
            Claim::Held(lease, entry) => Ok(Start::Taken(Box::new(self.take_up(*lease, entry, fresh).await?))),
            Claim::Left(entry) => match fresh.map(|fresh| fresh.task) {
                // Another try of the event has opened the object, but its load may still need a retry, so fail.
                Some(Task::End(Ending::Failed(failure))) if entry.pinned == Pinned::Stream && failure.retryable => {
                    *self.known =
                        Report { source: entry.source.clone(), table: entry.table().to_owned(), ..Report::default() };
                    Err(failure)
                }
                _ => Ok(Start::Left(Box::new(self.leave(ledger, &entry).await?))),
            },
            // The load has ended, and its shares have been cleared away.
            Claim::Missing if name.share.is_some() => {
                Ok(Start::Left(Box::new(AttemptResult::of(Report { status: Status::Ignored, ..self.known.clone() }))))
            }
            Claim::Missing => Err(ledger.no_such_load(&name.id)),
        }
    }

    async fn take_up(&self, mut lease: Lease, mut entry: Entry, fresh: Option<Fresh>) -> Result<Taken> {
        let ledger = lease.ledger.clone();
        ledger.mark(entry.marker_key()).await?;
        let other_markers = ledger.other_markers(&entry).await?;
        ledger.hand_over_end(&mut entry).await?;
        let task = self.choose_task(&mut entry, fresh);
        if let Some(list) = list_to_store(&entry, &task) {
            ledger.store_list(list).await?;
        }
        lease.renew(&mut entry).await?;
        // The save proves that no new holder came since the listing, so these markers are earlier holders'.
        ledger.unmark(other_markers).await;
        Ok(Taken { entry, lease: Some(lease), task })
    }

    /// Counts a new attempt in the entry, unless the caller has come only to end the load.
    fn choose_task(&self, entry: &mut Entry, fresh: Option<Fresh>) -> Task {
        let caller = &self.options.caller;
        match caller {
            Caller::Retry => return Task::End(Ending::Retried),
            Caller::Undo => return Task::End(Ending::Undone),
            Caller::Canceller => return Task::End(Ending::Cancelled),
            Caller::Reaper { failure, .. } => return Task::End(Ending::Failed(failure.clone())),
            Caller::LaterUpload if !entry.state().is_running() => return Task::End(Ending::Overtaken),
            _ => {}
        }
        let has_tripped = entry.state().failure().is_some_and(|failure| failure.code == FailureCode::BrakeTripped);
        if let Some(comparison) = &mut entry.tally.checkpoint.comparison {
            comparison.is_outdated |= has_tripped || self.options.limits.has_brakes();
        }
        let task = match fresh {
            // An event's load is pinned as a stream only if its object could not be opened.
            Some(fresh) if can_start_afresh(entry) || entry.pinned == Pinned::Stream => {
                entry.start_afresh(fresh.entry);
                fresh.task
            }
            Some(Fresh { task: task @ Task::Write(_), .. }) => task,
            _ => Task::Write(Prefetched::default()),
        };
        let keeps_execution = !matches!(caller, Caller::Command | Caller::Event { .. });
        entry.apply(Event::Resumed { keeps_execution }, self.clients.clock.now());
        entry.attempts += 1;
        self.options.limits.apply_to(&mut entry.settings);
        if self.options.limits.max_wcu.is_some() {
            entry.tally.diagnostics.held_back = None;
        }
        task
    }

    /// The result for a caller that may not have the load.
    async fn leave(&self, ledger: &Ledger, entry: &Entry) -> Result<AttemptResult> {
        let must_announce = publish_if_missing(ledger, entry).await?;
        let mut report = entry.to_report();
        match (&self.options.caller, report.status) {
            (Caller::Event { .. }, _) if !must_announce => return Ok(repeated_event(entry)),
            (Caller::Command, Status::Running) => {
                report.warnings.push("another process is at work on the load".to_owned())
            }
            (Caller::Command, Status::Failed | Status::Cancelled) => {
                report.warnings.push("the load is over, and cannot be resumed".to_owned())
            }
            _ => {}
        }
        let left_to_settle = entry.left_to_settle(ledger.clock.now());
        Ok(AttemptResult { must_announce, left_to_settle, can_resume: entry.can_resume(), ..AttemptResult::of(report) })
    }
}

/// Returns `name` if the ledger has an open load of that name.
async fn unless_closed(ledger: Option<&Ledger>, name: Option<Name>) -> Result<Option<Name>> {
    let Some((ledger, name)) = ledger.zip(name) else { return Ok(None) };
    Ok(ledger.entry(&name).await?.filter(|entry| !entry.state().is_closed()).map(|entry| entry.name))
}

/// Stores a new load's entry and holds it, unless there is one of that name.
async fn create(ledger: &Ledger, Fresh { entry, task }: &mut Fresh) -> Result<Option<Lease>> {
    if let Some(list) = list_to_store(entry, task) {
        ledger.store_list(list).await?;
    }
    ledger.create(entry).await
}

/// The task's list, if the entry names it. It must be stored before the entry is.
fn list_to_store<'a>(entry: &Entry, task: &'a Task) -> Option<&'a NamedList> {
    match task {
        Task::Write(prefetched) => prefetched.list_named_by(entry),
        Task::End(_) => None,
    }
}

fn repeated_event(entry: &Entry) -> AttemptResult {
    let Report { id, source, table, status, .. } = entry.to_report();
    let why = format!("the event is a repeated one, and its load's status is {:?}", status.name());
    let mut result = AttemptResult::of(Report {
        id,
        source,
        table,
        status: Status::Ignored,
        warnings: vec![why],
        ..Report::default()
    });
    // The invocation that named the execution may have crashed before it could start it.
    let execution = entry.execution_name();
    if entry.state().is_running() && entry.state().execution() == Some(&execution) {
        result.next = Next::Attempt { execution: Some(execution) };
    }
    result
}
