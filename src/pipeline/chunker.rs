//! Transforms the records that a format's reader finds, and sends them to the driver in chunks.

use std::mem;
use std::sync::Arc;

use super::borrowing::Borrowed;
use super::chunk::{Chunk, LineWarning, Produced, ReadRecord};
use super::position::{FileName, ReadPosition};
use super::write_order::{Place, ResumePoint};
use crate::aws::Clients;
use crate::error::{Failure, FailureCode, Reason, RejectCode, Result};
use crate::model::{Key, Origin, Reject, Value, item_size};
use crate::order::{Frame, FrameEncoder, Summary};
use crate::read::{Cursor, Fields, Flaw, ReadAs, Record, Sink, UnseenColumns};
use crate::report::{Fate, Progress, SourceFile};
use crate::runtime::{Link, stopped};
use crate::settings::{Format, Settings};
use crate::transform::{Context, RecordKeys, TransformError, Transformed, Transformer};

/// A chunk is sent once it has this many records, or this many bytes of frames, rejects and copied fields.
const CHUNK_RECORDS: usize = 1024;
const CHUNK_BYTES: usize = 512 << 10;
/// Reading does not run ahead of a chunk this large, so that only one huge record is in memory at a time.
const HUGE_CHUNK_BYTES: usize = 8 * CHUNK_BYTES;

/// What the reading thread needs to know of one source.
pub(super) struct Job {
    pub(super) clients: Clients,
    pub(super) table: String,
    pub(super) transformer: Transformer,
    pub(super) record_keys: RecordKeys,
    pub(super) settings: Settings,
    pub(super) source: FileName,
    /// If the run has several sources, how many records those before this one have.
    pub(super) records_before_source: Option<u64>,
    /// The records before this place are in earlier segments or runs.
    pub(super) start: Place,
    pub(super) borrowed: Borrowed,
    pub(super) wants_fields: bool,
    pub(super) progress: Progress,
}

pub(super) struct Chunker<'a> {
    pub(super) job: Job,
    link: &'a Link<Produced>,
    unseen: UnseenColumns,
    pub(super) position: ReadPosition,
    /// Whether a record could not be transformed for a cause outside the file.
    has_failed: bool,
    records: Vec<ReadRecord>,
    frames: FrameEncoder,
    /// About how much memory `records` holds outside of frames.
    loose_bytes: usize,
    warnings: Vec<LineWarning>,
    /// The first of the reader's warnings that the settings make a failure.
    warning_failure: Option<Failure>,
}

impl<'a> Chunker<'a> {
    pub(super) fn new(job: Job, link: &'a Link<Produced>) -> Self {
        let mut unseen = UnseenColumns::new(Arc::clone(job.transformer.columns()));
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
            has_failed: false,
            records: Vec::new(),
            frames: FrameEncoder::default(),
            loose_bytes: 0,
            warnings: Vec::new(),
            warning_failure: None,
        }
    }

    /// Adds the file's name to a failure. It leaves alone one that the file did not cause, such as a denied call, and a
    /// strict warning that has the name already.
    pub(super) fn blame(&self, file: &str, failure: Failure) -> Failure {
        let is_named = failure.code == FailureCode::StrictWarning && self.position.is_one_of_several;
        if self.has_failed || is_named { failure } else { failure.within(file) }
    }

    /// Fails if the reader has given a warning that the settings do not allow.
    pub(super) fn check_warnings(&mut self) -> Result<()> {
        self.warning_failure.take().map_or(Ok(()), Err)
    }

    /// Sends what is left once no more of the source will be read.
    pub(super) fn finish(&mut self) -> Result<()> {
        let last_warnings = mem::take(&mut self.warnings);
        self.send(last_warnings)
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        self.send(Vec::new())
    }

    fn send(&mut self, last_warnings: Vec<LineWarning>) -> Result<()> {
        let is_huge = self.bytes() >= HUGE_CHUNK_BYTES;
        self.loose_bytes = 0;
        let records = mem::take(&mut self.records);
        let chunk =
            Chunk { records, frames: self.frames.take(), column_warnings: self.column_warnings(), last_warnings };
        self.link.send(Produced::Chunk(chunk))?;
        if is_huge {
            self.link.wait_until_handled()?;
        }
        Ok(())
    }

    fn column_warnings(&self) -> Result<Vec<String>> {
        let warnings = self.unseen.warnings()?;
        warnings.iter().try_for_each(|warning| self.job.settings.tolerate_warning(warning))?;
        Ok(warnings)
    }

    fn bytes(&self) -> usize {
        self.frames.len() + self.loose_bytes
    }

    fn transform(&mut self, record: Record) -> Result<Transformed, TransformError> {
        let Record { line, original, fields, first_read, .. } = record;
        let number = self.position.records_found;
        let origin = || Origin { record: number, line, original: original.to_owned() };
        if self.job.settings.undoes.is_some() {
            let (item, transformed) = self.job.transformer.reverse(origin())?;
            self.job.borrowed.borrow_for(&item, self.link, &mut |_| {})?;
            return Ok(transformed);
        }
        if self.job.transformer.needs_ttl_to_map() {
            self.learn_ttl()?;
        }
        let fields = fields?;
        self.unseen.see(&fields.item);
        let position = &self.position;
        let (record, file) = first_read.unwrap_or((position.record_in_file(), &position.file.path));
        let warn =
            &mut |text: &str| self.warnings.push(LineWarning { line: position.line(line), text: text.to_owned() });
        let mapped = self.job.transformer.map(fields, &mut Context { record, file, warn })?;
        for mapped in &mapped {
            self.job.borrowed.borrow_for(&mapped.item, self.link, warn)?;
        }
        if self.job.transformer.needs_ttl_to_fit(&mapped) {
            self.learn_ttl()?;
        }
        self.job.transformer.fit(mapped, origin)
    }

    /// Adds a frame with no body for each key of a rejected record, which keeps its item from being missing. It gives
    /// their count, or `None` if the keys cannot be told.
    fn protect(&mut self, fields: Option<&Fields>, why: &Reason) -> Option<usize> {
        if why.code() == RejectCode::RepeatedHeader {
            return Some(0);
        }
        let position = &self.position;
        let context = Context { record: position.record_in_file(), file: &position.file.path, warn: &mut |_| {} };
        let keys = self.job.transformer.keys_of_reject(fields?, why, &context)?;
        for key in &keys {
            let key = Key::from_bytes(key.as_bytes());
            self.frames.push_frame(&Frame { key, record: position.records_found, units: 0, body: &[] });
        }
        Some(keys.len())
    }

    fn about_record(&self, line: u64, what: &str) -> String {
        let place = self.position.line(line).map(|line| format!(" on {line}")).unwrap_or_default();
        format!("the record{place} {what}")
    }

    fn learn_ttl(&mut self) -> Result<()> {
        let clients = self.job.clients.clone();
        let table = self.job.table.clone();
        let attribute = self.link.wait_for(async move { clients.ttl_attribute(&table).await })?;
        self.job.transformer.set_ttl(attribute);
        Ok(())
    }
}

impl Sink for Chunker<'_> {
    fn begin(&mut self, read_as: ReadAs) -> Result<()> {
        if read_as.format == Format::Rejects {
            self.job.settings.tolerate_gap("the file holds only rejects")?;
        }
        if read_as.has_header() {
            self.unseen.forget();
        }
        self.flush()?;
        let ReadPosition { file, records_before_file, is_one_of_several, .. } = &self.position;
        if !is_one_of_several {
            return self.link.send(Produced::Begin(read_as));
        }
        let address = Arc::clone(&file.address);
        let file = SourceFile { address, records_before: *records_before_file, read_as: Arc::new(read_as) };
        self.link.send(Produced::BeginOneOfSeveral(file))
    }

    fn enter_member(&mut self, path: &str) {
        self.position.enter_member(path);
    }

    fn record(&mut self, record: Record) -> Result<()> {
        if self.link.is_closed() {
            return Err(stopped());
        }
        if let Some(warning) =
            record.fields.as_ref().ok().and_then(|fields| self.job.transformer.hidden_characters(fields))
        {
            self.warn(record.line, &warning);
        }
        // A mended reject keeps the number and the file that it first had.
        let starts_file = self.position.record_in_file() == 0 && record.first_read.is_none();
        if starts_file && let Some(warning) = self.job.record_keys.enter_file(&self.position.file.path) {
            self.warn(record.line, warning);
        }
        if starts_file
            && let Some(warning) =
                record.fields.as_ref().ok().and_then(|it| self.job.transformer.overlooked_envelope(it))
        {
            self.warn(record.line, &warning);
        }
        if record.fields.as_ref().is_ok_and(|fields| fields.is_of_incremental_export) {
            self.note_gap("the file has records of an incremental export");
        }
        self.check_warnings()?;
        let cursor = self.position.count_record(record.bookmark);
        if self.position.records_found <= self.job.start.records_before {
            self.warnings.clear();
            return Ok(());
        }
        let Record { line, original, flaw, .. } = record;
        let finds_missing = self.job.settings.finds_missing();
        let for_keys = record.fields.as_ref().ok().filter(|_| finds_missing && flaw != Some(Flaw::Uneven)).cloned();
        let fields = record.fields.as_ref().ok().filter(|_| self.job.wants_fields).cloned().map(Box::new);
        let (fate, transformed) = match self.transform(record) {
            Ok(transformed) if transformed.mutations.is_empty() => (Fate::Skipped, transformed),
            Ok(transformed) => (Fate::Pending, transformed),
            Err(TransformError::Rejected(reason)) => {
                let origin = Origin { record: self.position.records_found, line, original: original.to_owned() };
                (Fate::Rejected(Box::new(Reject { origin, reason })), Transformed::default())
            }
            Err(TransformError::Failed(failure)) => {
                self.has_failed = true;
                return Err(failure);
            }
        };
        let mutations = transformed.mutations.len();
        for mutation in transformed.mutations {
            self.frames.push(mutation)?;
        }
        if mutations == 0 {
            self.loose_bytes += original.len();
        }
        let protected = match &fate {
            Fate::Rejected(reject) if finds_missing => self.protect(for_keys.as_ref(), &reject.reason),
            _ => Some(0),
        };
        let doubt = match flaw.filter(|_| finds_missing) {
            Some(flaw) => Some(flaw.description()),
            None => protected.is_none().then_some("was rejected, and its key cannot be told"),
        };
        // The fields can be far larger than the original, as a row does not repeat its columns' names.
        if let Some(fields) = &fields {
            self.loose_bytes += item_size(&fields.item) + fields.item.len() * size_of::<(String, Value)>();
        }
        self.records.push(ReadRecord {
            line,
            cursor,
            warnings: mem::take(&mut self.warnings),
            fate,
            frames: mutations + protected.unwrap_or_default(),
            doubt: doubt.map(|doubt| self.about_record(line, doubt)),
            digest: if mutations > 0 { Summary::digest_of_text(self.position.records_found, original) } else { 0 },
            is_loose_part: transformed.is_loose_part,
            fields,
        });
        if self.records.len() >= CHUNK_RECORDS || self.bytes() >= CHUNK_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    fn warn(&mut self, line: u64, warning: &str) {
        let line = self.position.line(line);
        let place = line.as_ref().map(|line| format!("{line}: ")).unwrap_or_default();
        match self.job.settings.tolerate_warning(format_args!("{place}{warning}")) {
            Ok(()) => self.warnings.push(LineWarning { line, text: warning.to_owned() }),
            Err(failure) => self.warning_failure = self.warning_failure.take().or(Some(failure)),
        }
    }

    fn note_gap(&mut self, sign: &str) {
        self.warning_failure = self.warning_failure.take().or(self.job.settings.tolerate_gap(sign).err());
    }
}
