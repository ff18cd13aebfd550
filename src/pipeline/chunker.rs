//! Transforms the records that a format's reader finds, and sends them to the driver in chunks.

use std::mem;
use std::sync::Arc;

use super::borrowing::Borrowed;
use super::chunk::{Chunk, LineWarning, Produced, ReadRecord};
use super::write_order::Place;
use crate::aws::Clients;
use crate::error::Result;
use crate::model::{Origin, Reject, Value, item_size};
use crate::order::{FrameEncoder, Summary};
use crate::read::{Cursor, ReadAs, Record, Sink, UnseenColumns};
use crate::report::{Fate, Progress};
use crate::runtime::{Link, stopped};
use crate::settings::Settings;
use crate::transform::{Context, TransformError, Transformed, Transformer};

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
    pub(super) settings: Settings,
    /// The source's key or path.
    pub(super) name: String,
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
    /// How many of the source's records have been found.
    pub(super) records_found: u64,
    /// Whether a record could not be transformed for a cause outside the file.
    pub(super) has_failed: bool,
    /// The cursor for the next record, if that is the first of its part.
    part_start: Option<Cursor>,
    /// The current part's place in the source's list, if reading can start again inside that part.
    resumable_part: Option<usize>,
    records: Vec<ReadRecord>,
    frames: FrameEncoder,
    /// About how much memory `records` holds outside of frames.
    loose_bytes: usize,
    warnings: Vec<LineWarning>,
}

impl<'a> Chunker<'a> {
    pub(super) fn new(job: Job, link: &'a Link<Produced>) -> Self {
        let mut unseen = UnseenColumns::new(Arc::clone(job.transformer.columns()));
        if job.start.records_before > 0 {
            unseen.forget();
        }
        Self {
            records_found: job.start.resume.map_or(0, |resume| resume.records_before),
            job,
            link,
            unseen,
            has_failed: false,
            part_start: None,
            resumable_part: None,
            records: Vec::new(),
            frames: FrameEncoder::default(),
            loose_bytes: 0,
            warnings: Vec::new(),
        }
    }

    /// The next records are of a part whose bookmarks can be used.
    pub(super) fn enter_resumable(&mut self, part: usize) {
        self.resumable_part = Some(part);
        self.part_start = None;
    }

    /// The next records are of a part that can only be read from its start.
    pub(super) fn enter_whole(&mut self, part: usize) {
        self.resumable_part = None;
        self.part_start = Some(Cursor { part, bookmark: None });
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
            Chunk { records, frames: self.frames.take(), column_warnings: self.unseen.warnings(), last_warnings };
        self.link.send(Produced::Chunk(chunk))?;
        if is_huge {
            self.link.wait_until_handled()?;
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.frames.len() + self.loose_bytes
    }

    fn transform(&mut self, record: Record) -> Result<Transformed, TransformError> {
        let Record { line, original, fields, first_read, .. } = record;
        if self.job.transformer.needs_ttl_to_map() {
            self.learn_ttl()?;
        }
        let fields = fields?;
        self.unseen.see(&fields.item);
        let (record, file) = first_read.unwrap_or((self.records_found, &self.job.name));
        let warn = &mut |text: &str| self.warnings.push(LineWarning { line, text: text.to_owned() });
        let mapped = self.job.transformer.map(fields, &mut Context { record, file, warn })?;
        for mapped in &mapped {
            self.job.borrowed.borrow_for(&mapped.item, self.link, warn)?;
        }
        if self.job.transformer.needs_ttl_to_fit(&mapped) {
            self.learn_ttl()?;
        }
        self.job.transformer.fit(mapped, || Origin { record: self.records_found, line, original: original.to_owned() })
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
        if read_as.has_header() {
            self.unseen.forget();
        }
        self.flush()?;
        self.link.send(Produced::Begin(read_as))
    }

    fn record(&mut self, record: Record) -> Result<()> {
        if self.link.is_closed() {
            return Err(stopped());
        }
        self.records_found += 1;
        let inside_part =
            self.resumable_part.zip(record.bookmark).map(|(part, bookmark)| Cursor { part, bookmark: Some(bookmark) });
        let cursor = self.part_start.take().or(inside_part);
        if self.records_found <= self.job.start.records_before {
            self.warnings.clear();
            return Ok(());
        }
        let Record { line, original, .. } = record;
        let fields = record.fields.as_ref().ok().filter(|_| self.job.wants_fields).cloned().map(Box::new);
        let (fate, transformed) = match self.transform(record) {
            Ok(transformed) if transformed.mutations.is_empty() => (Fate::Skipped, transformed),
            Ok(transformed) => (Fate::Pending, transformed),
            Err(TransformError::Rejected(reason)) => {
                let origin = Origin { record: self.records_found, line, original: original.to_owned() };
                (Fate::Rejected(Box::new(Reject { origin, reason })), Transformed::default())
            }
            Err(TransformError::Failed(failure)) => {
                self.has_failed = true;
                return Err(failure);
            }
        };
        let frames = transformed.mutations.len();
        for mutation in transformed.mutations {
            self.frames.push(mutation)?;
        }
        if frames == 0 {
            self.loose_bytes += original.len();
        }
        // The fields can be far larger than the original, as a row does not repeat its columns' names.
        if let Some(fields) = &fields {
            self.loose_bytes += item_size(&fields.item) + fields.item.len() * size_of::<(String, Value)>();
        }
        self.records.push(ReadRecord {
            line,
            cursor,
            warnings: mem::take(&mut self.warnings),
            fate,
            frames,
            digest: if frames > 0 { Summary::digest_of_text(self.records_found, original) } else { 0 },
            is_loose_part: transformed.is_loose_part,
            fields,
        });
        if self.records.len() >= CHUNK_RECORDS || self.bytes() >= CHUNK_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    fn warn(&mut self, line: u64, warning: &str) {
        self.warnings.push(LineWarning { line, text: warning.to_owned() });
    }
}
