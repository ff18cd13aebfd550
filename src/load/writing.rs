//! Runs the pipeline into the table, for one attempt.

use std::convert::Infallible;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::comparing::Readying;
use super::ending::Ending;
use super::journal::LoadJournal;
use super::ledger::{Entry, ExportStep, ListNote, NamedList, Rejected, order_export};
use super::state::Stage;
use crate::aws::{Capacity, Clients};
use crate::error::{Result, internal};
use crate::model::Schema;
use crate::pipeline::{
    Access, Dividing, Journal, Pipeline, RunStore, Sent, SourceInput, TableDestination, TableSetup, Tracker,
};
use crate::read::{Body, FileList, Opened};
use crate::runtime::{stopped, unless_stopped};
use crate::settings::Mode;

/// What was fetched from AWS while the load was being claimed.
#[derive(Default)]
pub(super) struct Prefetched {
    pub(super) description: Option<Box<Result<(Schema, Capacity)>>>,
    pub(super) body: Option<Body>,
    /// The files as they are now, which may not be those that an earlier attempt began with.
    pub(super) list: Option<NamedList>,
}

impl Prefetched {
    /// The list, if it is the one that `entry` names.
    pub(super) fn list_named_by(&self, entry: &Entry) -> Option<&NamedList> {
        self.list.as_ref().filter(|list| entry.list.as_ref() == Some(&list.note))
    }
}

pub(super) struct Writing<'a> {
    pub(super) clients: &'a Clients,
    pub(super) journal: &'a LoadJournal,
    pub(super) tracker: &'a Tracker,
    pub(super) stop: &'a CancellationToken,
    pub(super) has_deadline: bool,
    pub(super) may_fan_out: bool,
}

impl Writing<'_> {
    pub(super) async fn run(self, prefetched: Prefetched) -> Result<Ending> {
        let entry = self.journal.entry().await;
        let list = prefetched.list_named_by(&entry).map(|named| Arc::clone(&named.list));
        // The stored form of a list can take megabytes, and is not needed again.
        drop(prefetched.list);
        let Prefetched { description, body, .. } = prefetched;
        let (current, capacity) = match description {
            Some(description) => (*description)?,
            None => unless_stopped(self.stop, self.clients.describe_table(entry.table())).await?,
        };
        let schema = self.pin_schema(current).await?;
        self.readying().run(&schema).await?;
        let entry = self.journal.entry().await;
        let Entry { name, source, attempts, .. } = &entry;
        tracing::info!(
            id = name.id,
            share = name.share,
            source,
            table = entry.table(),
            attempt = attempts,
            "attempt started"
        );
        // While the load was stopped, `gc` may have deleted values that it will now store again.
        if let Some(ledger) = self.journal.ledger.as_ref().filter(|_| *attempts > 1 && !entry.is_share()) {
            unless_stopped(self.stop, ledger.wait_for_collectors(&name.id)).await?;
        }
        let marker = entry.marker_key();
        if entry.settings.max_wcu.is_some() || capacity.table.is_some() || !capacity.indexes.is_empty() {
            unless_stopped(self.stop, self.count_sharers(&marker)).await?;
        }
        // A load that is all written may end even though a later export has begun.
        if let Some(window) = entry.order.export.as_ref().filter(|_| !entry.is_all_written()) {
            unless_stopped(self.stop, self.journal.admit_export(&schema, window)).await?;
        }
        let source = unless_stopped(self.stop, self.source_of(&entry, body, list.clone())).await?;
        // A worker that stages writes nothing, and so takes no part of the ceiling.
        let writes = entry.order.stretch.is_none();
        let ending = tokio::select! {
            biased;
            ending = self.write(&entry, &schema, capacity, source) => ending?,
            never = self.keep_sharing(&marker), if writes => match never {},
        };
        if matches!(ending, Ending::Finished) {
            // Writes go by the table's name, so none would have failed had the table been replaced.
            let (current, _) = unless_stopped(self.stop, self.clients.describe_table(entry.table())).await?;
            schema.check_is_same_table(&current)?;
            self.finish_export(&schema).await?;
            // A marker says that its folder is final, so a file that changed fails the load even if it had been read.
            if let Some(note) = entry.list.as_ref().filter(|_| entry.upload.is_some() && !entry.is_share()) {
                let check = async { self.list_of(note, list).await?.check_unchanged(self.clients).await };
                unless_stopped(self.stop, check).await?;
            }
        }
        Ok(ending)
    }

    fn readying(&self) -> Readying<'_> {
        Readying { clients: self.clients, journal: self.journal, stop: self.stop }
    }

    /// The source to read. It is `None` if all remaining records are staged, which saves fetching a large list of
    /// files.
    async fn source_of(
        &self,
        entry: &Entry,
        body: Option<Body>,
        list: Option<Arc<FileList>>,
    ) -> Result<Option<SourceInput>> {
        if entry.order.first_to_read(&entry.tally.checkpoint.confirmed).is_none() {
            return Ok(None);
        }
        let pinned = entry.pinned.clone();
        let access = match (&entry.list, body) {
            (Some(note), _) => Access::Listed(self.list_of(note, list).await?),
            (None, Some(body)) => Access::Opened(Opened { pinned, body }),
            (None, None) => Access::Pinned(pinned),
        };
        let Entry { source, file_name, settings, .. } = entry;
        Ok(Some(SourceInput { address: source.clone(), name: file_name.clone(), settings: settings.clone(), access }))
    }

    async fn list_of(&self, note: &ListNote, at_hand: Option<Arc<FileList>>) -> Result<Arc<FileList>> {
        match (at_hand, &self.journal.ledger) {
            (Some(list), _) => Ok(list),
            (None, Some(ledger)) => ledger.list(&note.key).await.map(Arc::new),
            (None, None) => Err(internal("a load with no work bucket has lost its list of files")),
        }
    }

    /// The write order depends on the indexes, so a resumed load keeps the schema that it began with.
    async fn pin_schema(&self, current: Schema) -> Result<Schema> {
        let entry = &mut self.journal.lock().await.entry;
        let pinned = entry.schema.get_or_insert_with(|| current.clone());
        pinned.check_is_same_table(&current)?;
        Ok(pinned.clone())
    }

    /// Records that the source is applied, if it is an export, so that the next one may begin.
    async fn finish_export(&self, schema: &Schema) -> Result<()> {
        let Entry { order, settings, .. } = self.journal.entry().await;
        let Some(window) = order.export else { return Ok(()) };
        // The next export's load reads this entry to tell whether any write is still to come.
        self.journal.checkpoint(None).await?;
        let records = self.tracker.records();
        // Modes insert and newer never delete, so for them nothing is missing.
        let lacks_flag = !settings.allow_deletes && !matches!(settings.mode, Some(Mode::Insert | Mode::Newer));
        let deletes = self.tracker.checkpoint().rejected_deletes;
        let rejected = if lacks_flag && deletes > 0 {
            Some(Rejected::Deletes)
        } else {
            (records.read > deletes && records.rejected == records.read).then_some(Rejected::Everything)
        };
        let step = ExportStep::Finish(rejected);
        let finishing = order_export(self.journal.ledger.as_ref(), schema, &window, step);
        if let Some(warning) = unless_stopped(self.stop, finishing).await? {
            self.tracker.warn(None, warning);
        }
        Ok(())
    }

    async fn count_sharers(&self, marker: &str) -> Result<()> {
        if let Some(ledger) = &self.journal.ledger {
            let sharers = ledger.sharers(marker).await?;
            self.journal.permit.send_modify(|permit| permit.sharers = sharers);
        }
        Ok(())
    }

    /// Keeps this load's marker fresh, and its share of the table's ceiling up to date.
    async fn keep_sharing(&self, marker: &str) -> Infallible {
        while let Some(ledger) = &self.journal.ledger {
            tokio::time::sleep(ledger.timing.heartbeat()).await;
            let marked = ledger.mark(marker.to_owned()).await;
            let counted = self.count_sharers(marker).await;
            if let Err(failure) = marked.and(counted) {
                self.tracker.warn(None, &format!("the ceiling may not have been shared: {failure}"));
            }
        }
        std::future::pending().await
    }

    async fn write(
        &self,
        entry: &Entry,
        schema: &Schema,
        capacity: Capacity,
        source: Option<SourceInput>,
    ) -> Result<Ending> {
        let Self { clients, journal, tracker, stop, has_deadline, .. } = *self;
        tracker.progress().publish_length(entry.source_bytes());
        let permit = journal.permit.subscribe();
        let setup = TableSetup {
            clients,
            schema,
            capacity: capacity.clone(),
            settings: &entry.settings,
            has_deadline,
            permit,
            tracker,
            stop,
        };
        let (table, writer) = TableDestination::new(setup);
        let writing = async {
            // Spawned, the writer runs on Tokio's worker threads as its requests do, so fewer answers must wake
            // another thread.
            let written = AbortOnDropHandle::new(tokio::spawn(writer.run())).await;
            let written = written.map_err(|error| internal(format!("writing failed: {error}"))).flatten();
            if written.is_err() {
                stop.cancel();
            }
            written
        };
        let (sent, written) = tokio::join!(self.feed(entry, schema, &capacity, source, table), writing);
        written?;
        if journal.entry().await.order.is_done(&tracker.checkpoint().confirmed) {
            return Ok(Ending::Finished);
        }
        match sent? {
            Sent::RestIsForWorkers if !stop.is_cancelled() => Ok(Ending::ForWorkers),
            Sent::Divided(stretches) if !stop.is_cancelled() => {
                journal.lock().await.stretches = stretches;
                Ok(Ending::ForWorkers)
            }
            _ => Err(stopped()),
        }
    }

    /// Drops `table` at its end, which tells the writer that no more is coming.
    async fn feed(
        &self,
        entry: &Entry,
        schema: &Schema,
        capacity: &Capacity,
        source: Option<SourceInput>,
        mut table: TableDestination,
    ) -> Result<Sent> {
        let stops_for_workers = self.may_fan_out && entry.state().stage() == Some(&Stage::ForWorkers);
        let attempt = entry.attempts + entry.order.stretch.as_ref().map_or(0, |stretch| stretch.run_offset);
        let runs = self
            .journal
            .ledger
            .as_ref()
            .map(|ledger| RunStore::new(ledger.bucket.clone(), entry.name.staged_prefix(), attempt));
        let pipeline = Pipeline {
            clients: self.clients,
            schema,
            capacity,
            settings: &entry.settings,
            unstaged_source: None,
            is_table_new: false,
            load_id: &entry.name.id,
            memory_bytes: entry.settings.memory_bytes(),
            order: entry.order.clone(),
            runs: runs.as_ref(),
            stages: runs.is_some() && self.should_stage(entry, stops_for_workers),
            reads_all_first: entry.settings.strict,
            stops_for_workers,
            dividing: self.dividing(entry),
            lender: self.journal.ledger.as_ref().map(|ledger| ledger.lender_for(&entry.name.id)),
            erased: self.readying().erased_keys(entry).await?,
            destination: &mut table,
            journal: self.journal,
            tracker: self.tracker,
            stop: self.stop,
        };
        // Boxed, as this future is large.
        Box::pin(pipeline.run(Vec::from_iter(source))).await
    }

    /// A source this long may not fit the scratch space. As frames, a compressed file takes several times its own size.
    fn large_bytes(&self) -> u64 {
        self.clients.machine.scratch_bytes() / 8
    }

    /// Workers may stage an unread source, unless it is compared, as a comparison must read it in one pass.
    fn dividing(&self, entry: &Entry) -> Option<Dividing> {
        let is_unread =
            entry.tally.counts.read == 0 && entry.order.segments.is_empty() && entry.order.staging.is_none();
        let may_divide = self.may_fan_out && is_unread && entry.workers == 0 && !entry.settings.compares();
        let least_bytes = if entry.settings.fan_out == Some(true) { 0 } else { self.large_bytes().saturating_add(1) };
        may_divide.then_some(Dividing { least_bytes, attempt: entry.attempts })
    }

    /// Staging is extra work, which pays when the load will outlive this process's scratch space, or when a
    /// comparison may not find room there for the whole source.
    fn should_stage(&self, entry: &Entry, is_for_workers: bool) -> bool {
        let is_large = entry.source_bytes().is_some_and(|length| length > self.large_bytes());
        let will_outlive = entry.attempts > 1 || is_large || is_for_workers;
        entry.order.staging.is_some() || ((self.has_deadline || entry.order.is_comparing) && will_outlive)
    }
}
