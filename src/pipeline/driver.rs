//! Runs the pipeline: opens each source, takes in what the reading thread produces, and counts it.

use std::sync::Arc;
use std::time::Duration;

use super::borrowing::Borrowed;
use super::chunk::{Chunk, LineWarning, Produced, ReadRecord};
use super::chunk_maker::Shared;
use super::chunker::Job;
use super::dividing::Divisible;
use super::position::FileName;
use super::reading::start_reading;
use super::segmenter::Segmenter;
use super::setup::{Access, Pipeline, Sent, SourceInput};
use super::write_order::{Place, WriteOrder};
use crate::error::{FailureCode, Result, internal};
use crate::read::{Export, FileList, ListedFile, Opened, Part, gap_among, is_export_summary, is_piece};
use crate::report::Fate;
use crate::runtime::{sleep_unless_stopped, unless_stopped};
use crate::settings::{Period, Settings};
use crate::transform::{RecordKeys, Transformer};

/// Past this, the rejects are saved without waiting for the next checkpoint.
const MAX_UNSAVED_REJECT_BYTES: usize = 16 << 20;
/// How long to wait for a signal at the end of a stream. Ctrl-C also ends a pipe's writer, and the truncated stream
/// must not be taken as complete.
const SIGNAL_TIME: Duration = Duration::from_millis(50);

impl Pipeline<'_> {
    /// Reads the sources as if they were one. Only a single source can be resumed.
    pub(crate) async fn run(mut self, sources: Vec<SourceInput>) -> Result<Sent> {
        let first = self.order.first_to_read(&self.tracker.checkpoint().confirmed);
        if self.order.is_comparing {
            if let Some(first) = first {
                self.read(first, sources).await?;
            }
            // Boxed, as this future is large.
            return Box::pin(self.compare_and_send()).await;
        }
        let Some(first) = first else { return self.send_staged().await };
        // Staging runs to the source's end before any write, so that the source is reopened as rarely as possible.
        if !self.stages && self.send_staged().await? == Sent::RestIsForWorkers {
            return Ok(Sent::RestIsForWorkers);
        }
        let stretches = self.read(first, sources).await?;
        if !stretches.is_empty() {
            self.save().await?;
            return Ok(Sent::Divided(stretches));
        }
        if self.stages { self.send_staged().await } else { Ok(Sent::Everything) }
    }

    /// Reads from segment `first` on. If a source fails, nothing of the last segment is written. If workers are to read
    /// the source instead, it gives their orders.
    async fn read(&mut self, first: usize, sources: Vec<SourceInput>) -> Result<Vec<WriteOrder>> {
        let counted = self.tracker.records().read + self.order.unused_numbers;
        let segmenter = Segmenter::new(self, first);
        let start = segmenter.place;
        let mut driver = Driver { segmenter, counted, stretches: Vec::new() };
        match driver.read_sources(sources, start).await {
            Ok(()) if driver.stretches.is_empty() => driver.segmenter.end_segment(true).await?,
            Ok(()) => {}
            Err(failure) => {
                if failure.code == FailureCode::Stopped && driver.segmenter.place != start {
                    driver.segmenter.keep_staged().await?;
                }
                return Err(failure);
            }
        }
        Ok(driver.stretches)
    }
}

struct Driver<'p, 'a> {
    segmenter: Segmenter<'p, 'a>,
    /// The number of the last record that earlier attempts have counted. Reading up to that adds nothing to the counts.
    counted: u64,
    /// The orders of the workers that are to read the source, if any are.
    stretches: Vec<WriteOrder>,
}

impl Driver<'_, '_> {
    async fn read_sources(&mut self, sources: Vec<SourceInput>, start: Place) -> Result<()> {
        let sources = match <[SourceInput; 1]>::try_from(sources) {
            Ok([only]) => return self.read_source(only, start, true).await,
            Err(several) => several,
        };
        for source in sources {
            let address = source.address.clone();
            self.read_one_of_several(source).await.map_err(|failure| failure.within(&address))?;
        }
        Ok(())
    }

    /// Fails if all of this source's records are rejected. The report's verdict would miss that, as it covers all
    /// sources together.
    async fn read_one_of_several(&mut self, source: SourceInput) -> Result<()> {
        let tracker = self.segmenter.pipeline.tracker;
        let before = tracker.records();
        self.read_source(source, Place::default(), false).await?;
        let after = tracker.records();
        if after.read > before.read && after.read - before.read == after.rejected - before.rejected {
            return Err(FailureCode::AllRejected.because("every record was rejected"));
        }
        Ok(())
    }

    async fn read_source(&mut self, source: SourceInput, start: Place, is_only: bool) -> Result<()> {
        let SourceInput { address, name, settings, access } = source;
        let Pipeline { clients, schema, load_id, tracker, stop, .. } = *self.segmenter.pipeline;
        let mut transformer =
            Transformer::new(schema.clone(), &settings, load_id, &mut |warning| tracker.warn(None, warning))?;
        transformer.effort = self.segmenter.pipeline.order.effort;
        if self.segmenter.pipeline.is_table_new {
            transformer.set_ttl(None);
        }
        if let Some(Period(lifetime)) = settings.tombstone {
            transformer.set_ttl(unless_stopped(stop, clients.ttl_attribute(&schema.table)).await?);
            transformer.leave_tombstones(Duration::from_millis(clients.clock.now().0) + lifetime)?;
        }
        let (parts, length) = unless_stopped(stop, self.list_parts(&name, access, &settings)).await?;
        let is_stream = length.is_none();
        if is_only {
            tracker.progress().publish_length(length);
        }
        if let Some(dividing) = self.segmenter.pipeline.dividing {
            self.stretches =
                unless_stopped(stop, self.segmenter.pipeline.divide(Divisible::of(&parts), dividing)).await?;
            if !self.stretches.is_empty() {
                return Ok(());
            }
        }
        let lender = self.segmenter.pipeline.lender.clone();
        let shared = Shared {
            clients: clients.clone(),
            table: schema.table.clone(),
            settings: settings.clone(),
            transformer,
            borrowed: Borrowed::new(lender, settings.work_bucket.clone()),
            erased: self.segmenter.pipeline.erased.clone(),
            wants_types: self.segmenter.pipeline.destination.wants_types(),
            with_ttl: Default::default(),
        };
        let job = Job {
            shared: Arc::new(shared),
            record_keys: RecordKeys::new(&settings, schema),
            source: FileName { address: address.as_str().into(), path: name.into() },
            records_before_source: (!is_only).then_some(self.segmenter.place.records_before),
            start,
            end: self.segmenter.pipeline.order.stretch.as_ref().and_then(|stretch| stretch.end),
            entry_point: self.segmenter.pipeline.order.entry_point.clone(),
            progress: tracker.progress().clone(),
        };
        let mut reading = start_reading(job, parts)?;
        self.segmenter.begin_source(length);
        while let Some(produced) = unless_stopped(stop, reading.next()).await? {
            match produced {
                Produced::Begin(read_as) => tracker.begin_only_file(&address, read_as),
                Produced::BeginOneOfSeveral(file) => {
                    self.segmenter.pipeline.order.has_several_files = true;
                    tracker.add_files([file]);
                }
                Produced::Chunk(chunk) => self.take_chunk(chunk, &settings).await?,
                Produced::RowGroups(_) => return Err(internal("the reading thread listed row groups")),
            }
        }
        if is_stream {
            sleep_unless_stopped(stop, SIGNAL_TIME).await?;
        }
        self.segmenter.check_columns()
    }

    /// Also gives the source's length, unless that is a stream.
    async fn list_parts(
        &mut self,
        name: &str,
        access: Access,
        settings: &Settings,
    ) -> Result<(Vec<Part>, Option<u64>)> {
        let clients = self.segmenter.pipeline.clients;
        let opened = match access {
            Access::Unopened(source) => source.open(clients).await?,
            Access::Pinned(pinned) => Opened { body: pinned.reopen(clients, 0..u64::MAX)?, pinned },
            Access::Opened(opened) => opened,
            Access::Listed(list) => {
                self.check_is_whole(&list, settings)?;
                return Ok((list.files().iter().cloned().map(Part::Listed).collect(), Some(list.bytes())));
            }
        };
        let length = opened.pinned.length();
        if is_piece(name) {
            settings.tolerate_gap(
                "the file is named as one of several; load their folder, with wait_for in the function, or rename it",
            )?;
        }
        let parts =
            if is_export_summary(name) { self.list_export(opened, settings).await? } else { vec![Part::File(opened)] };
        Ok((parts, length))
    }

    /// Looks for signs that a mirror's files are not all of its source.
    fn check_is_whole(&self, list: &FileList, settings: &Settings) -> Result<()> {
        if !settings.delete_missing {
            return Ok(());
        }
        let names = Vec::from_iter(list.files().iter().map(|file| file.source.name()));
        gap_among(&names).into_iter().try_for_each(|sign| settings.tolerate_gap(sign))?;
        // A numbered piece is empty if its writer had no rows for it. Any other empty file is likely a failed dump.
        let is_suspect = |file: &&ListedFile| file.pinned.length() == Some(0) && !is_piece(&file.source.name());
        if let Some(empty) = list.files().iter().find(is_suspect) {
            let doubt = format!("{} is empty", empty.source);
            self.segmenter.pipeline.tracker.update_comparison(|comparison| comparison.add_doubt(&doubt));
        }
        Ok(())
    }

    async fn list_export(&mut self, opened: Opened, settings: &Settings) -> Result<Vec<Part>> {
        let pipeline = &mut *self.segmenter.pipeline;
        let summary_bytes = opened.pinned.length().unwrap_or_default();
        let export = Export::read_summary(pipeline.clients, opened).await?;
        pipeline.tracker.progress().publish_bytes_read(summary_bytes);
        // A worker skips this, as its load has already checked the export and given the warnings.
        if pipeline.order.stretch.is_none() {
            self.admit_export(&export, settings).await?;
        }
        Ok(export.data_files(self.segmenter.pipeline.clients).await?.into_iter().map(Part::ExportData).collect())
    }

    async fn admit_export(&mut self, export: &Export, settings: &Settings) -> Result<()> {
        let pipeline = &mut *self.segmenter.pipeline;
        if export.is_partial() {
            settings.tolerate_gap("the export is incremental or filtered")?;
        }
        for warning in export.warnings(settings.mode.unwrap_or_default()) {
            settings.tolerate_warning(warning)?;
            pipeline.tracker.warn(None, warning);
        }
        if let Some(warning) = pipeline.journal.admit_export(pipeline.schema, &export.window).await? {
            pipeline.tracker.warn(None, warning);
        }
        pipeline.order.export = Some(export.window.clone());
        Ok(())
    }

    async fn take_chunk(&mut self, chunk: Chunk, settings: &Settings) -> Result<()> {
        let Chunk { records, frames, types, column_warnings, last_warnings } = chunk;
        if let Some(types) = types {
            self.segmenter.pipeline.destination.see_types(types);
        }
        let mut frames = frames.as_ref();
        let tracker = self.segmenter.pipeline.tracker;
        self.segmenter.update_column_warnings(column_warnings);
        // Rejects carry over from earlier attempts, so the count may be past `max_rejects` before any record is
        // added. An empty chunk brings only warnings.
        if !records.is_empty() {
            settings.tolerate(tracker.records().rejected)?;
        }
        for record in records {
            if self.segmenter.must_cut() {
                self.segmenter.cut(record.line).await?;
            }
            if self.segmenter.add(&record, &mut frames)? {
                self.segmenter.spill().await?;
            }
            self.count(&record, settings)?;
            if matches!(record.fate, Fate::Rejected(_)) {
                settings.tolerate(tracker.records().rejected)?;
                if tracker.unsaved_reject_bytes() > MAX_UNSAVED_REJECT_BYTES {
                    self.segmenter.pipeline.save().await?;
                }
            }
        }
        // An attempt that came to the source's end before has given these warnings already.
        if !self.segmenter.pipeline.order.is_whole {
            for LineWarning { line, text } in last_warnings {
                tracker.warn(line, &text);
            }
        }
        Ok(())
    }

    fn count(&mut self, record: &ReadRecord, settings: &Settings) -> Result<()> {
        let pipeline = &mut *self.segmenter.pipeline;
        if record.is_loose_part {
            pipeline.tracker.note_loose_part();
        }
        if self.segmenter.place.records_before <= self.counted {
            return Ok(());
        }
        if let Some(doubt) = &record.doubt {
            pipeline.tracker.update_comparison(|comparison| comparison.add_doubt(doubt));
        }
        if let Some(length) = record.version_length {
            pipeline.tracker.see_version_length(length, (self.segmenter.place.records_before, record.line), settings);
        }
        if let Fate::Rejected(reject) = &record.fate {
            pipeline.destination.see_reject(reject);
        }
        pipeline.tracker.count_read(&record.fate, &record.warnings)
    }
}
