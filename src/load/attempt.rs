//! One holder's time with a load: the work, the heartbeat, and whatever cuts them short.

use std::io::Read;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::caller::Caller;
use super::ending::{self, Ending, Headway};
use super::feed::{Fed, Feed};
use super::journal::Journal;
use super::ledger::{Entry, Lease, Ledger, Step, order_export};
use super::staging::Staged;
use super::{Outcome, Terms, shares, uploads};
use crate::aws::{Capacity, Clients};
use crate::error::{FailureCode, Result};
use crate::model::Schema;
use crate::order::ItemOrder;
use crate::read::Pinned;
use crate::report::{RejectsFile, Report};
use crate::runtime::{stopped, unless_stopped};
use crate::transform::Transformer;
use crate::write::{Channels, Writer};

/// With less than this to go, staging and starting workers would cost more time than they save.
const WORTH_WORKERS: Duration = Duration::from_secs(120);

pub(super) struct Held {
    pub(super) entry: Entry,
    pub(super) lease: Option<Lease>,
    pub(super) task: Task,
}

pub(super) enum Task {
    /// With the table's description and the source's bytes, if they have been asked for already.
    Write {
        described: Option<Box<Result<(Schema, Capacity)>>>,
        bytes: Option<Box<dyn Read + Send>>,
    },
    End(Ending),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Halt {
    /// Another attempt is to go on.
    Paused,
    Cancelled,
}

impl Terms {
    pub(super) async fn interruption(&self) -> Halt {
        let deadline = async {
            match self.deadline {
                Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            () = deadline => Halt::Paused,
            // A successor that is stopped leaves the earlier load for others to finish.
            () = self.cancel.cancelled() => if matches!(self.role, Caller::LaterUpload) { Halt::Paused } else { Halt::Cancelled },
        }
    }
}

struct Attempt<'a> {
    clients: &'a Clients,
    terms: &'a Terms,
    ledger: Option<Ledger>,
    journal: Arc<Journal>,
    stop: &'a CancellationToken,
    halt: OnceLock<Halt>,
    may_fan_out: bool,
}

pub(super) async fn run(clients: &Clients, terms: &Terms, stop: &CancellationToken, held: Held) -> Outcome {
    let Held { entry, lease, task } = held;
    let before = Headway::of(&entry);
    let may_fan_out = terms.role.has_state_machine() && lease.is_some() && entry.name.share.is_none();
    let attempt = Attempt {
        may_fan_out: may_fan_out && entry.settings.fan_out != Some(false),
        ledger: lease.as_ref().map(|lease| lease.ledger.clone()),
        journal: Arc::new(Journal::new(entry, lease, terms.progress.clone())),
        halt: OnceLock::new(),
        clients,
        terms,
        stop,
    };
    let (done, mut earlier) = (CancellationToken::new(), Vec::new());
    let (worked, kept, _) = tokio::join!(
        async {
            let _done_at_exit = done.drop_guard_ref();
            Box::pin(attempt.work(task, &mut earlier)).await
        },
        async { attempt.keep_saving(&done).await.inspect_err(|_| stop.cancel()) },
        done.run_until_cancelled(async { attempt.halt(terms.interruption().await) }),
    );
    let ending = match (kept.and(worked), attempt.halt.get()) {
        (Ok(ending), _) => ending,
        (Err(_), Some(Halt::Cancelled)) => Ending::Cancelled,
        (Err(_), Some(Halt::Paused)) => Ending::Paused,
        (Err(error), None) => Ending::Failed(error),
    };
    Outcome { earlier, ..Box::pin(ending::end(&attempt.journal, &terms.role, ending, before)).await }
}

impl Attempt<'_> {
    fn halt(&self, halt: Halt) {
        // A failure that came first keeps its own message.
        if !self.stop.is_cancelled() {
            self.halt.get_or_init(|| halt);
            self.stop.cancel();
        }
    }

    /// A save is never cut short, so that no write of this holder lands after its last.
    async fn keep_saving(&self, done: &CancellationToken) -> Result<()> {
        let heartbeat = self.clients.timing.heartbeat();
        let mut pending = 0;
        while done.run_until_cancelled(tokio::time::sleep(heartbeat)).await.is_some() {
            self.journal.save(|_| {}).await?;
            let entry = &mut self.journal.lock().await.entry;
            let pending_before = std::mem::replace(&mut pending, entry.tally.records().pending);
            let heartbeats_to_go = pending.checked_div(pending_before.saturating_sub(pending)).unwrap_or_default();
            let is_far = heartbeats_to_go as f64 > WORTH_WORKERS.div_duration_f64(heartbeat);
            if entry.is_asked_to_stop() {
                self.halt(Halt::Cancelled);
            } else if self.may_fan_out && !entry.wants_workers && is_far && self.terms.progress.is_outpaced() {
                entry.wants_workers = true;
                self.halt(Halt::Paused);
            }
        }
        Ok(())
    }

    async fn work(&self, task: Task, earlier: &mut Vec<Report>) -> Result<Ending> {
        if let Some(ledger) = &self.ledger {
            unless_stopped(self.stop, shares::collect(ledger, &self.journal)).await?;
        }
        let (described, bytes) = match task {
            Task::Write { described, bytes } => (described, bytes),
            Task::End(ending) => return Ok(ending),
        };
        if let Some(path) = &self.terms.rejects_file {
            self.journal.lock().await.rejects_file = Some(RejectsFile::open(path).await?);
        }
        if let Some(ledger) = &self.ledger {
            let waiting = uploads::Waiting { clients: self.clients, terms: self.terms, stop: self.stop, ledger };
            if !waiting.for_turn(&self.journal, earlier).await? {
                return Ok(Ending::Stale);
            }
        }
        let table = self.journal.lock().await.entry.table().to_owned();
        let (schema, capacity) = match described {
            Some(described) => (*described)?,
            None => unless_stopped(self.stop, self.clients.describe_table(&table)).await?,
        };
        let (entry, schema) = self.fix_schema(schema).await?;
        let Entry { name, source, attempts, .. } = &entry;
        tracing::info!(id = name.id, share = name.share, source, table, attempt = attempts, "attempt started");
        let marker = entry.marker_key();
        if entry.settings.max_wcu.is_some() || capacity.table.is_some() || !capacity.indexes.is_empty() {
            unless_stopped(self.stop, self.count_sharers(&marker)).await?;
        }
        self.order_export(&schema, Step::Begin).await?;
        let ending = tokio::select! {
            ending = self.read_and_write(entry, schema.clone(), capacity, bytes) => ending?,
            never = self.keep_sharing(&marker) => match never {},
        };
        let records = self.terms.progress.tally().records();
        if matches!(ending, Ending::Finished) && (records.rejected < records.read || records.read == 0) {
            self.order_export(&schema, Step::Finish).await?;
        }
        Ok(ending)
    }

    /// A load learns that it is of an export when it first reads its file.
    async fn order_export(&self, schema: &Schema, step: Step) -> Result<()> {
        let Some(window) = self.journal.lock().await.entry.plan.export.clone() else {
            return Ok(());
        };
        unless_stopped(self.stop, order_export(self.ledger.as_ref(), schema, &window, step)).await.map(drop)
    }

    /// The order depends on the indexes, so a resumed load goes by those that there were at first.
    async fn fix_schema(&self, current: Schema) -> Result<(Entry, Schema)> {
        let entry = &mut self.journal.lock().await.entry;
        let first = entry.schema.get_or_insert_with(|| current.clone()).clone();
        if (&first.table_id, &first.partition_key, &first.sort_key)
            != (&current.table_id, &current.partition_key, &current.sort_key)
        {
            let table = &first.table;
            return Err(FailureCode::TableReplaced
                .because(format!("table {table} was replaced after the load began; load the file anew")));
        }
        Ok((entry.clone(), first))
    }

    async fn count_sharers(&self, marker: &str) -> Result<()> {
        if let Some(ledger) = &self.ledger {
            let sharers = ledger.sharers(marker).await?;
            self.journal.permit.send_modify(|permit| permit.sharers = sharers);
        }
        Ok(())
    }

    async fn keep_sharing(&self, marker: &str) -> std::convert::Infallible {
        while let Some(ledger) = &self.ledger {
            tokio::time::sleep(ledger.timing.heartbeat()).await;
            if let Err(error) = ledger.mark(marker.to_owned()).await.and(self.count_sharers(marker).await) {
                self.terms.progress.tally().warn(None, &format!("the ceiling may not have been shared: {error}"));
            }
        }
        std::future::pending().await
    }

    async fn read_and_write(
        &self,
        entry: Entry,
        schema: Schema,
        capacity: Capacity,
        bytes: Option<Box<dyn Read + Send>>,
    ) -> Result<Ending> {
        let (progress, stop) = (self.terms.progress.clone(), self.stop.clone());
        entry.pinned.length().inspect(|&length| progress.set_length(length));
        let transformer = Transformer::new(self.clients, schema.clone(), &entry.settings, &entry.name.id, &progress)?;
        let (work_sender, work) = mpsc::channel(1);
        let item_order = ItemOrder::of(&schema);
        let channels = Channels { work, permit: self.journal.permit.subscribe(), progress, stop: stop.clone() };
        let writer = Writer::new(self.clients, schema, capacity, &entry.settings, channels);
        let is_stream = entry.pinned == Pinned::Stream;
        let feed = Feed {
            clients: self.clients.clone(),
            ledger: self.ledger.clone(),
            staged: self
                .ledger
                .as_ref()
                .map(|ledger| Staged { bucket: ledger.bucket.clone(), name: entry.name.clone() }),
            journal: Arc::clone(&self.journal),
            has_deadline: self.terms.deadline.is_some(),
            may_fan_out: self.may_fan_out,
            work: work_sender,
            entry,
            item_order,
            stop,
        };
        let feeding = async {
            let thread = tokio::task::spawn_blocking(move || feed.run(transformer, bytes));
            let fed = async {
                thread.await.map_err(|error| FailureCode::Internal.because(format!("reading failed: {error}")))?
            };
            // Nothing can interrupt a read from a silent pipe.
            if is_stream { unless_stopped(self.stop, fed).await } else { fed.await }
        };
        // On a task of its own the writer can share a thread with its requests.
        let writing = async {
            let written = AbortOnDropHandle::new(tokio::spawn(writer.run())).await;
            written
                .map_err(|error| FailureCode::Internal.because(format!("writing failed: {error}")))
                .flatten()
                .inspect_err(|_| self.stop.cancel())
        };
        let (fed, written) = tokio::join!(feeding, writing);
        written?;
        if self.journal.lock().await.entry.plan.is_done(&self.terms.progress.tally().settled) {
            return Ok(Ending::Finished);
        }
        if fed? == Fed::RestIsForWorkers && !self.stop.is_cancelled() { Ok(Ending::ForWorkers) } else { Err(stopped()) }
    }
}
