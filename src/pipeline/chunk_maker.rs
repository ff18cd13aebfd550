//! Parses, maps and fits records, and lays them out as a chunk. It runs on any thread.

use std::mem;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::batch::{Batch, Found};
use super::borrowing::Borrowed;
use super::chunk::{LineWarning, Produced, ReadRecord, Warnings};
use super::position::CurrentFile;
use crate::aws::Clients;
use crate::error::{Failure, Reason, RejectCode, Result};
use crate::model::{ErasedKeys, Key, Mutation, Origin, Reject};
use crate::order::{Frame, FrameEncoder, Summary};
use crate::read::{Fields, Flaw, Parsed, Record, UnseenColumns, Warn};
use crate::report::Fate;
use crate::runtime::Link;
use crate::settings::Settings;
use crate::transform::{Context, TransformError, Transformed, Transformer, TypeSurvey};

/// A record's frames can be far larger than its text. Past this, the rest of its batch makes another chunk.
const MAX_CHUNK_BYTES: usize = 2 << 20;

/// What the threads that transform one source's records share.
pub(super) struct Shared {
    pub(super) clients: Clients,
    pub(super) table: String,
    pub(super) settings: Settings,
    pub(super) transformer: Transformer,
    pub(super) borrowed: Borrowed,
    pub(super) erased: ErasedKeys,
    pub(super) wants_types: bool,
    pub(super) with_ttl: WithTtl,
}

/// The transformer once it has been told the table's TTL attribute.
#[derive(Default)]
pub(super) struct WithTtl {
    transformer: OnceLock<Transformer>,
    /// Keeps two threads from asking the table at once.
    asking: Mutex<()>,
}

impl Shared {
    fn transformer_with_ttl(&self, link: &Link<Produced>) -> Result<&Transformer> {
        let _asking = self.with_ttl.asking.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(transformer) = self.with_ttl.transformer.get() {
            return Ok(transformer);
        }
        let clients = self.clients.clone();
        let table = self.table.clone();
        let mut transformer = self.transformer.clone();
        transformer.set_ttl(link.wait_for(async move { clients.ttl_attribute(&table).await })?);
        Ok(self.with_ttl.transformer.get_or_init(|| transformer))
    }
}

/// Some records, transformed.
pub(super) struct Made {
    pub(super) records: Vec<ReadRecord>,
    pub(super) frames: FrameEncoder,
    pub(super) unseen: UnseenColumns,
    pub(super) types: Option<TypeSurvey>,
    /// Set if the record after these caused the whole source to fail.
    pub(super) fault: Option<Fault>,
    /// About how much memory `records` holds outside of frames.
    loose_bytes: usize,
}

pub(super) struct Fault {
    pub(super) failure: Failure,
    /// Whether the cause lies outside the file, as with a denied call.
    pub(super) is_outside_file: bool,
    /// The failed record's warnings.
    pub(super) warnings: Vec<LineWarning>,
}

impl Made {
    pub(super) fn bytes(&self) -> usize {
        self.frames.len() + self.loose_bytes
    }
}

pub(super) struct ChunkMaker<'a> {
    shared: &'a Shared,
    link: &'a Link<Produced>,
    file: CurrentFile,
    made: Made,
    /// The current record's number in the load, and its warnings.
    number: u64,
    warnings: Warnings,
    has_failed_outside_file: bool,
}

impl<'a> ChunkMaker<'a> {
    pub(super) fn new(shared: &'a Shared, link: &'a Link<Produced>, file: CurrentFile, unseen: UnseenColumns) -> Self {
        let types = shared.wants_types.then(TypeSurvey::default);
        let frames = FrameEncoder::default();
        let made = Made { records: Vec::new(), frames, unseen, types, fault: None, loose_bytes: 0 };
        Self { shared, link, file, made, number: 0, warnings: Warnings::default(), has_failed_outside_file: false }
    }

    /// Takes records out of the batch, until they make a full chunk or one fails.
    pub(super) fn make_of_batch(mut self, batch: &mut Batch) -> Made {
        const FRAME_BYTES_FOR_EACH_BYTE: usize = 4;
        self.made.frames.reserve((batch.bytes() * FRAME_BYTES_FOR_EACH_BYTE).min(MAX_CHUNK_BYTES));
        self.made.records.reserve(batch.len());
        while self.made.fault.is_none()
            && self.made.bytes() < MAX_CHUNK_BYTES
            && let Some((record, found)) = batch.pop()
        {
            self.add(record, found);
        }
        self.made
    }

    pub(super) fn make_of_record(mut self, record: Record, found: Found) -> Made {
        self.add(record, found);
        self.made
    }

    fn add(&mut self, record: Record, found: Found) {
        if let Err(failure) = self.try_add(record, found) {
            let warnings = mem::take(&mut self.warnings.given);
            self.made.fault = Some(Fault { failure, is_outside_file: self.has_failed_outside_file, warnings });
        }
    }

    fn try_add(&mut self, record: Record, Found { number, cursor, entry_point, warnings }: Found) -> Result<()> {
        self.number = number;
        self.warnings.given = warnings;
        let Record { line, original, content, first_read, .. } = record;
        let Parsed { fields, flaw } = content.parse(line, original, self)?;
        if let Ok(fields) = &fields {
            self.look_over(fields, line, first_read);
        }
        self.warnings.check()?;
        let finds_missing = self.shared.settings.finds_missing();
        let for_keys = fields.as_ref().ok().filter(|_| finds_missing && flaw != Some(Flaw::Uneven)).cloned();
        let origin = || Origin { record: number, line, original: original.to_owned() };
        let (fate, transformed) = match self.transform(fields, line, first_read, origin) {
            Ok(transformed) if transformed.mutations.is_empty() => (Fate::Skipped, transformed),
            Ok(transformed) => (Fate::Pending, transformed),
            Err(TransformError::Rejected(reason)) => {
                (Fate::Rejected(Box::new(Reject { origin: origin(), reason })), Transformed::default())
            }
            Err(TransformError::Failed(failure)) => {
                self.has_failed_outside_file = true;
                return Err(failure);
            }
        };
        let mutations = transformed.mutations.len();
        let digest = self.digest_of(original, &transformed);
        for mutation in transformed.mutations {
            self.made.frames.push(mutation)?;
        }
        if mutations == 0 {
            self.made.loose_bytes += original.len();
        }
        let protected = match &fate {
            Fate::Rejected(reject) if finds_missing => self.protect(for_keys.as_ref(), &reject.reason),
            _ => Some(0),
        };
        let doubt = match flaw.filter(|_| finds_missing) {
            Some(flaw) => Some(flaw.description()),
            None => protected.is_none().then_some("was rejected, and its key cannot be told"),
        };
        let record = ReadRecord {
            line,
            cursor,
            entry_point,
            warnings: mem::take(&mut self.warnings.given),
            fate,
            frames: mutations + protected.unwrap_or_default(),
            doubt: doubt.map(|doubt| self.about_record(line, doubt)),
            digest,
            is_loose_part: transformed.is_loose_part,
            version_length: transformed.version_length,
        };
        self.made.records.push(record);
        Ok(())
    }

    /// What the record adds to its segment's digest. It includes the value ids that depend on the compression method,
    /// so that a release that compresses differently cannot resume the load and point to values that were never stored.
    fn digest_of(&self, original: &str, transformed: &Transformed) -> u64 {
        let own = Some(original).filter(|_| !transformed.mutations.is_empty());
        let texts = own.into_iter().chain(transformed.sampled_ids.iter().map(String::as_str));
        texts.map(|text| Summary::digest_of_text(self.number, text)).fold(0, u64::wrapping_add)
    }

    fn number_in_file(&self) -> u64 {
        self.number - self.file.records_before
    }

    /// Checks a record's fields for warnings before they are mapped, and adds them to the type survey.
    fn look_over(&mut self, fields: &Fields, line: u64, first_read: Option<(u64, &str)>) {
        let Shared { transformer, settings, .. } = self.shared;
        // A mended reject keeps the number and the file that it first had.
        let starts_file = self.number_in_file() == 1 && first_read.is_none();
        let path = first_read.map_or(&*self.file.name.path, |(_, path)| path);
        if let Some(warning) = transformer.missing_operation(fields, path) {
            self.warn(line, warning);
        }
        if let Some(warning) = transformer.hidden_characters(fields) {
            self.warn(line, &warning);
        }
        if starts_file && let Some(warning) = transformer.overlooked_envelope(fields) {
            self.warn(line, &warning);
        }
        if fields.is_of_incremental_export {
            self.warnings.add_gap("the file has records of an incremental export", settings);
        }
        if let Some(types) = &mut self.made.types {
            types.see(fields, settings);
        }
    }

    fn transform(
        &mut self,
        fields: Result<Fields, Reason>,
        line: u64,
        first_read: Option<(u64, &str)>,
        origin: impl Fn() -> Origin,
    ) -> Result<Transformed, TransformError> {
        let Self { shared, link, .. } = *self;
        let mut transformer = &shared.transformer;
        if shared.settings.undoes.is_some() {
            return self.reverse(origin());
        }
        if transformer.needs_ttl_to_map() {
            transformer = shared.transformer_with_ttl(link)?;
        }
        let fields = fields?;
        self.made.unseen.see(&fields.item);
        let (record, file) = first_read.unwrap_or((self.number_in_file(), &self.file.name.path));
        let warn = &mut |text: &str| {
            self.warnings.given.push(LineWarning { line: self.file.line(line), text: text.to_owned() })
        };
        let mapped = transformer.map(fields, &mut Context { record, file, warn })?;
        for mapped in &mapped {
            shared.borrowed.borrow_for(&mapped.item, link, warn)?;
        }
        if transformer.needs_ttl_to_fit(&mapped) {
            transformer = shared.transformer_with_ttl(link)?;
        }
        transformer.fit(mapped, origin)
    }

    /// Transforms a line of undo data. One under an erased key is skipped, as a reject would copy its item.
    fn reverse(&mut self, origin: Origin) -> Result<Transformed, TransformError> {
        let Shared { transformer, erased, borrowed, .. } = self.shared;
        let (item, transformed) = transformer.reverse(origin)?;
        if transformed.mutations.iter().flat_map(Mutation::writes).any(|write| erased.covers(&write.key)) {
            let text = "items were left as they are, as riffle erase has since removed their keys".to_owned();
            self.warnings.given.push(LineWarning { line: None, text });
            return Ok(Transformed::default());
        }
        borrowed.borrow_for(&item, self.link, &mut |_| {})?;
        Ok(transformed)
    }

    /// Adds a frame with no body for each key of a rejected record, so that its item does not count as missing. Returns
    /// the number of frames, or `None` if the keys cannot be determined.
    fn protect(&mut self, fields: Option<&Fields>, why: &Reason) -> Option<usize> {
        if why.code() == RejectCode::RepeatedHeader {
            return Some(0);
        }
        let context = Context { record: self.number_in_file(), file: &self.file.name.path, warn: &mut |_| {} };
        let keys = self.shared.transformer.keys_of_reject(fields?, why, &context)?;
        for key in &keys {
            let key = Key::from_bytes(key.as_bytes());
            self.made.frames.push_frame(&Frame { key, record: self.number, units: 0, body: &[] });
        }
        Some(keys.len())
    }

    fn about_record(&self, line: u64, what: &str) -> String {
        let place = self.file.line(line).map(|line| format!(" on {line}")).unwrap_or_default();
        format!("the record{place} {what}")
    }
}

impl Warn for ChunkMaker<'_> {
    fn warn(&mut self, line: u64, warning: &str) {
        self.warnings.add(self.file.line(line), warning, &self.shared.settings);
    }
}
