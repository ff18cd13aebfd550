//! Numbers the records that a format's reader finds, has every core transform them, and sends the driver their chunks
//! in order.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use super::batch::{Batch, Found};
use super::chunk::{Chunk, Produced, Warnings};
use super::chunk_maker::{ChunkMaker, Fault, Made, Shared};
use super::position::{FileName, ReadPosition};
use super::write_order::{PartEntry, Place, ResumePoint};
use crate::error::{Failure, FailureCode, Result};
use crate::read::{Bookmark, Cursor, EntryPoint, ReadAs, Record, Sink, UnseenColumns, Warn};
use crate::report::{Progress, SourceFile};
use crate::runtime::{Computation, Link, stopped};
use crate::settings::Format;
use crate::transform::RecordKeys;

/// A record or a chunk this large is in memory alone: reading does not run ahead of it.
const HUGE_BYTES: usize = 4 << 20;
/// These bound the memory of the batches that are being transformed, however many cores there are.
const MAX_RUNNING: usize = 16;
const MAX_RUNNING_BYTES: usize = 6 << 20;

/// What the reading thread needs to know of one source.
pub(super) struct Job {
    pub(super) shared: Arc<Shared>,
    pub(super) record_keys: RecordKeys,
    pub(super) source: FileName,
    /// If the run has several sources, how many records those before this one have.
    pub(super) records_before_source: Option<u64>,
    /// The records before this place are in earlier segments or runs.
    pub(super) start: Place,
    pub(super) entry_point: Option<PartEntry>,
    /// The first part, or row group of the only part, that is another worker's to read.
    pub(super) end: Option<u64>,
    pub(super) progress: Progress,
}

pub(super) struct Chunker<'a> {
    pub(super) job: Job,
    link: &'a Link<Produced>,
    unseen: UnseenColumns,
    pub(super) position: ReadPosition,
    /// Whether a record could not be transformed for a cause outside the file.
    has_failed_outside_file: bool,
    warnings: Warnings,
    /// The entry point for the next record.
    entry_point: Option<Arc<EntryPoint>>,
    /// The batch that is being filled.
    batch: Batch,
    /// The batches before it, oldest first.
    running: VecDeque<Running>,
}

struct Running {
    bytes: usize,
    /// Gives the batch's first chunk, and what is left of the batch.
    computation: Computation<(Made, Batch)>,
}

impl<'a> Chunker<'a> {
    pub(super) fn new(job: Job, link: &'a Link<Produced>) -> Self {
        let mut unseen = UnseenColumns::new(Arc::clone(job.shared.transformer.columns()));
        if job.start.records_before > 0 {
            unseen.forget();
        }
        let records_before = job.records_before_source.unwrap_or_default();
        let source_start =
            ResumePoint { cursor: Cursor { records_before_file: records_before, ..Cursor::default() }, records_before };
        let start = job.start.resume.unwrap_or(source_start);
        Self {
            position: ReadPosition::new(job.source.clone(), start, job.records_before_source.is_some()),
            job,
            link,
            unseen,
            has_failed_outside_file: false,
            warnings: Warnings::default(),
            entry_point: None,
            batch: Batch::default(),
            running: VecDeque::new(),
        }
    }

    /// Adds the file's name to a failure. It leaves alone one that the file did not cause, such as a denied call, and a
    /// strict warning that has the name already.
    pub(super) fn blame(&self, file: &str, failure: Failure) -> Failure {
        let is_named = failure.code == FailureCode::StrictWarning && self.position.file.is_one_of_several;
        if self.has_failed_outside_file || is_named { failure } else { failure.within(file) }
    }

    /// Fails if the reader has given a warning that the settings do not allow.
    pub(super) fn check_warnings(&mut self) -> Result<()> {
        self.warnings.check()
    }

    /// Sends the last warnings, once no more of the source will be read.
    pub(super) fn finish(&mut self) -> Result<()> {
        self.link.send(Produced::Chunk(Chunk {
            records: Vec::new(),
            frames: Default::default(),
            types: None,
            column_warnings: self.column_warnings(),
            last_warnings: mem::take(&mut self.warnings.given),
        }))
    }

    fn column_warnings(&self) -> Result<Vec<String>> {
        let warnings = self.unseen.warnings()?;
        warnings.iter().try_for_each(|warning| self.job.shared.settings.tolerate_warning(warning))?;
        Ok(warnings)
    }

    /// Numbers the next record, and gives it the entry point and the warnings found since the record before.
    fn count(&mut self, bookmark: Option<Bookmark>) -> Found {
        // The warnings about a file's header have been given with its first record.
        if self.has_entered_file_midway() {
            self.warnings.given.clear();
        }
        let cursor = self.position.count_record(bookmark);
        let part = cursor.filter(|cursor| cursor.bookmark.is_some()).map(|cursor| cursor.part);
        let entry_point = self.entry_point.take().zip(part).map(|(point, part)| PartEntry { part, point });
        Found {
            number: self.position.records_found,
            cursor,
            entry_point,
            warnings: mem::take(&mut self.warnings.given),
        }
    }

    /// Whether the next record is the first that is read, and not the first of its file.
    fn has_entered_file_midway(&self) -> bool {
        let is_here = |start: ResumePoint| start.records_before == self.position.records_found;
        let start = self.job.start.resume.filter(|start| start.cursor.bookmark.is_some());
        start.is_some_and(is_here) && !self.position.is_at_start_of_file()
    }

    /// Has another thread transform the batch. Two batches for each core keep all busy while the oldest is awaited.
    fn start(&mut self, mut batch: Batch) -> Result<()> {
        let cores = self.job.shared.clients.machine.cores();
        if cores == 1 {
            return self.transform_here(batch);
        }
        let bytes = batch.bytes();
        while self.running.len() >= (2 * cores).min(MAX_RUNNING)
            || self.running.iter().map(|running| running.bytes).sum::<usize>() > MAX_RUNNING_BYTES
        {
            self.send_oldest()?;
        }
        let shared = Arc::clone(&self.job.shared);
        let link = self.link.clone();
        let file = self.position.file.clone();
        let unseen = self.unseen.fork();
        let computation = self.job.shared.clients.machine.compute(move || {
            let made = ChunkMaker::new(&shared, &link, file, unseen).make_of_batch(&mut batch);
            (made, batch)
        });
        self.running.push_back(Running { bytes, computation });
        Ok(())
    }

    fn send_oldest(&mut self) -> Result<()> {
        let Some(oldest) = self.running.pop_front() else { return Ok(()) };
        let (made, rest) = oldest.computation.wait()?;
        self.send(made)?;
        self.transform_here(rest)
    }

    fn transform_here(&mut self, mut batch: Batch) -> Result<()> {
        while !batch.is_empty() {
            self.send(self.maker().make_of_batch(&mut batch))?;
        }
        Ok(())
    }

    /// Every batch belongs to the current file, as the reader calls `flush` at the end of each file.
    fn maker(&self) -> ChunkMaker<'_> {
        ChunkMaker::new(&self.job.shared, self.link, self.position.file.clone(), self.unseen.fork())
    }

    fn send(&mut self, made: Made) -> Result<()> {
        let is_huge = made.bytes() >= HUGE_BYTES;
        let Made { records, frames, unseen, types, fault, .. } = made;
        self.unseen.merge(unseen);
        let column_warnings = self.column_warnings();
        let chunk = Chunk { records, frames: frames.into_bytes(), types, column_warnings, last_warnings: Vec::new() };
        self.link.send(Produced::Chunk(chunk))?;
        if is_huge {
            self.link.wait_until_handled()?;
        }
        let Some(Fault { failure, is_outside_file, warnings }) = fault else { return Ok(()) };
        // The source ends at the failed record, so all that was found after it is dropped.
        self.running.clear();
        self.batch = Batch::default();
        self.warnings.given = warnings;
        self.has_failed_outside_file = is_outside_file;
        Err(failure)
    }
}

impl Warn for Chunker<'_> {
    fn warn(&mut self, line: u64, warning: &str) {
        self.warnings.add(self.position.file.line(line), warning, &self.job.shared.settings);
    }
}

impl Sink for Chunker<'_> {
    fn begin(&mut self, mut read_as: ReadAs) -> Result<()> {
        self.flush()?;
        read_as.rule.clone_from(&self.job.shared.settings.rule);
        if read_as.format == Format::Rejects {
            self.job.shared.settings.tolerate_gap("the file holds only rejects")?;
        }
        if read_as.has_header() {
            self.unseen.forget();
        }
        let file = &self.position.file;
        if !file.is_one_of_several {
            return self.link.send(Produced::Begin(read_as));
        }
        let address = Arc::clone(&file.name.address);
        let file = SourceFile { address, records_before: file.records_before, read_as: Arc::new(read_as) };
        self.link.send(Produced::BeginOneOfSeveral(file))
    }

    fn enter_member(&mut self, path: &str) {
        self.position.enter_member(path);
    }

    fn record(&mut self, record: Record) -> Result<()> {
        if self.link.is_closed() {
            return Err(stopped());
        }
        // A mended reject keeps the number and the file that it first had.
        let starts_file = self.position.is_at_start_of_file() && record.first_read.is_none();
        if starts_file && let Some(warning) = self.job.record_keys.enter_file(&self.position.file.name.path) {
            self.warn(record.line, warning);
        }
        self.check_warnings()?;
        let found = self.count(record.bookmark);
        if found.number <= self.job.start.records_before {
            return Ok(());
        }
        if record.original.len() >= HUGE_BYTES {
            self.flush()?;
            return self.send(self.maker().make_of_record(record, found));
        }
        self.batch.push(record, found);
        if !self.batch.is_full() {
            return Ok(());
        }
        let next = self.batch.with_same_room();
        let full = mem::replace(&mut self.batch, next);
        self.start(full)
    }

    fn note_entry_point(&mut self, point: Arc<EntryPoint>) {
        self.entry_point = Some(point);
    }

    fn flush(&mut self) -> Result<()> {
        let last = mem::take(&mut self.batch);
        if self.running.is_empty() {
            self.transform_here(last)?;
        } else if !last.is_empty() {
            self.start(last)?;
        }
        while !self.running.is_empty() {
            self.send_oldest()?;
        }
        Ok(())
    }

    fn note_gap(&mut self, sign: &str) {
        self.warnings.add_gap(sign, &self.job.shared.settings);
    }
}
