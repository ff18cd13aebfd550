//! Consecutive records of one file, copied so that another thread can transform them.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::chunk::LineWarning;
use super::write_order::PartEntry;
use crate::model::item_size;
use crate::read::{Content, Cursor, Parsed, Parser, Record};

/// A batch of this size takes a few milliseconds to transform, so the cost of handing it to a thread is negligible.
const MAX_RECORDS: usize = 1024;
const MAX_BYTES: usize = 256 << 10;

/// What the reading thread adds to a record: its place in the load, and the warnings before it.
pub(super) struct Found {
    /// The record's number in the load.
    pub(super) number: u64,
    /// Set if reading can start again at this record.
    pub(super) cursor: Option<Cursor>,
    pub(super) entry_point: Option<PartEntry>,
    /// The reader's warnings since the record before.
    pub(super) warnings: Vec<LineWarning>,
}

#[derive(Default)]
pub(super) struct Batch {
    /// The parser of those records that are not parsed yet. A file has only one.
    parser: Option<Arc<dyn Parser>>,
    /// The records' originals, and the files that mended rejects came from.
    text: String,
    records: VecDeque<Copied>,
    /// The size of the parsed fields. It can far exceed that of the originals, as a row has no column names.
    field_bytes: usize,
}

struct Copied {
    found: Found,
    line: u64,
    original: Range<usize>,
    first_read: Option<(u64, Range<usize>)>,
    parsed: Option<Parsed>,
    index: Option<u64>,
}

impl Batch {
    /// An empty batch with capacity for this one's contents, as the next batch is most likely of the same size.
    pub(super) fn with_same_room(&self) -> Self {
        let text = String::with_capacity(self.text.len().min(MAX_BYTES) / 4 * 5);
        Self { text, records: VecDeque::with_capacity(self.records.len()), ..Self::default() }
    }

    pub(super) fn push(&mut self, Record { line, original, content, first_read, .. }: Record, found: Found) {
        let original = self.keep(original);
        let first_read = first_read.map(|(record, file)| (record, self.keep(file)));
        let mut copied = Copied { found, line, original, first_read, parsed: None, index: None };
        match content {
            Content::Parsed(parsed) => {
                self.field_bytes += parsed.fields.as_ref().map_or(0, |fields| item_size(&fields.item));
                copied.parsed = Some(parsed);
            }
            Content::Unparsed { parser, index } => {
                self.parser.get_or_insert_with(|| Arc::clone(parser));
                copied.index = index;
            }
        }
        self.records.push_back(copied);
    }

    fn keep(&mut self, text: &str) -> Range<usize> {
        self.text.push_str(text);
        self.text.len() - text.len()..self.text.len()
    }

    /// Takes out the first record.
    pub(super) fn pop(&mut self) -> Option<(Record<'_>, Found)> {
        let Copied { found, line, original, first_read, parsed, index } = self.records.pop_front()?;
        let content = match parsed {
            Some(parsed) => Content::Parsed(parsed),
            None => Content::Unparsed { parser: self.parser.as_ref()?, index },
        };
        let first_read = first_read.map(|(record, file)| (record, &self.text[file]));
        Some((Record { line, original: &self.text[original], content, bookmark: None, first_read }, found))
    }

    pub(super) fn bytes(&self) -> usize {
        self.text.len() + self.field_bytes
    }

    pub(super) fn len(&self) -> usize {
        self.records.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.records.len() >= MAX_RECORDS || self.bytes() >= MAX_BYTES
    }
}
