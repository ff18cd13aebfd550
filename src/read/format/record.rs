//! What every reader gives: records, and bookmarks from which to read again.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::entry_point::EntryPoint;
use crate::error::{Failure, FailureCode, Reason, Result};
use crate::model::{Item, TableExpression, Value};
use crate::settings::{Delimiter, Dialect, Format};

pub(super) const MAX_RECORD_BYTES: usize = 32 << 20;
pub(super) const BYTE_ORDER_MARK: &str = "\u{feff}";
/// The line number of a warning that is not about any line.
pub(crate) const NO_LINE: u64 = 0;

/// One record, as the file has it.
pub(crate) struct Record<'a> {
    /// The line or row on which it starts, counted from 1.
    pub(crate) line: u64,
    pub(crate) original: &'a str,
    pub(crate) content: Content<'a>,
    /// Where reading can start again at this record. `None` if earlier records affect how it is read.
    pub(crate) bookmark: Option<Bookmark>,
    /// For a mended reject, its number in the file that it came from, and that file.
    pub(crate) first_read: Option<(u64, &'a str)>,
}

pub(crate) enum Content<'a> {
    Parsed(Parsed),
    /// The reader has only found the record's end, so that other threads can parse it. `index` is the record's place
    /// in its JSON array, if it is in one.
    Unparsed {
        parser: &'a Arc<dyn Parser>,
        index: Option<u64>,
    },
}

pub(crate) struct Parsed {
    /// An `Err` rejects this record alone, and reading goes on.
    pub(crate) fields: Result<Fields, Reason>,
    pub(crate) flaw: Option<Flaw>,
}

/// Parses those of a file's records that no other record affects, in any order.
pub(crate) trait Parser: Send + Sync {
    /// An error means that the file as a whole failed.
    fn parse(&self, line: u64, original: &str, index: Option<u64>, sink: &mut dyn Warn) -> Result<Parsed>;
}

impl Content<'_> {
    /// `line` and `original` are those of the content's record.
    pub(crate) fn parse(self, line: u64, original: &str, sink: &mut dyn Warn) -> Result<Parsed> {
        match self {
            Self::Parsed(parsed) => Ok(parsed),
            Self::Unparsed { parser, index } => parser.parse(line, original, index, sink),
        }
    }
}

/// Why a row may not have been read as its writer meant it, whether or not it is rejected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    /// The row has too few or too many cells, so its values may lie in the wrong columns.
    Uneven,
    /// The file seems to end inside the row.
    Cut,
    /// A stray quote may have made one value of several rows.
    HoldsRows,
}

impl Flaw {
    /// Completes a sentence that begins with "the record".
    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::Uneven => "has too few or too many cells",
            Self::Cut => "seems to be cut",
            Self::HoldsRows => "has a quoted value that seems to hold other rows",
        }
    }
}

impl<'a> Record<'a> {
    pub(super) fn new(
        line: u64,
        original: &'a str,
        fields: Result<Fields, Reason>,
        bookmark: Option<Bookmark>,
    ) -> Self {
        Self { line, original, content: Content::Parsed(Parsed { fields, flaw: None }), bookmark, first_read: None }
    }
}

/// The start of a record, from which a later reading of the same file can go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bookmark {
    Text(TextPosition),
    /// The start of a Parquet row group, and the number of its first row.
    RowGroup {
        group: u64,
        line: u64,
    },
    /// The start of a zip archive's member, by its place among those that are read.
    Member(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TextPosition {
    /// In bytes of the text, once it is unpacked and decoded.
    pub(crate) offset: u64,
    pub(crate) line: u64,
    /// Whether it lies inside a JSON array.
    pub(crate) in_array: bool,
}

impl TextPosition {
    pub(super) const START: Self = Self { offset: 0, line: 1, in_array: false };
}

impl Bookmark {
    /// A record that starts with a byte-order mark gets none, as the decoder of an earlier release would drop the mark.
    pub(super) fn in_text(offset: u64, line: u64, original: &str) -> Option<Self> {
        (!original.starts_with(BYTE_ORDER_MARK)).then_some(Self::Text(TextPosition { offset, line, in_array: false }))
    }
}

/// What a record holds, and what it asks to have done.
#[derive(Clone, Debug)]
pub(crate) struct Fields {
    pub(crate) item: Item,
    pub(crate) typing: Typing,
    pub(crate) operation: Operation,
    /// Only a record from an envelope has one.
    pub(crate) change: Option<Box<Change>>,
    pub(crate) is_of_incremental_export: bool,
}

/// What an envelope tells of a record, beside its row.
#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub(crate) event: Event,
    /// The change's place in its source's log, as a version.
    pub(crate) position: Option<Value>,
    /// The row as it was before an update.
    pub(crate) before: Option<Item>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    /// The row was read from its table before the changes began, as in DMS's full load.
    Snapshot,
    Insert,
    Update,
    Delete,
}

/// How much a format says about the types of its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Typing {
    /// Every value is a string, unless a typed header declares otherwise.
    Text,
    /// A spreadsheet's types, which it guessed from what was typed in.
    Spreadsheet,
    /// JSON's or Parquet's types, which lack sets.
    Json,
    /// DynamoDB's own types.
    DynamoDb,
}

/// What the file asks for. The load's mode then decides how a put is written.
#[derive(Clone, Debug)]
pub(crate) enum Operation {
    Put,
    /// A put under a condition that the record brings.
    PutIf(Box<TableExpression>),
    Delete,
}

impl Fields {
    /// A record that asks for a plain put, as most do.
    pub(crate) fn put(item: Item, typing: Typing) -> Self {
        Self { item, typing, operation: Operation::Put, change: None, is_of_incremental_export: false }
    }

    pub(super) fn of_change(item: Item, typing: Typing, change: Change) -> Self {
        let operation = if change.event == Event::Delete { Operation::Delete } else { Operation::Put };
        Self { operation, change: Some(Box::new(change)), ..Self::put(item, typing) }
    }
}

/// How a file's records were read. Rejects and the ledger store this JSON, so its names never change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ReadAs {
    pub(crate) format: Format,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) columns: Vec<String>,
    /// In a reject, names a long header. Only the first reject with that name in a file has the `columns`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) header: Option<String>,
    /// For a file of rejects, the long headers that it has had so far, by their names.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) headers: BTreeMap<String, Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) delimiter: Option<Delimiter>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) spaced: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) dialect: Option<Dialect>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) quoted: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) crlf: bool,
    /// The `match` of the file's rule, if it had one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) rule: Option<String>,
}

impl ReadAs {
    pub(super) fn plain(format: Format) -> Self {
        Self {
            format,
            columns: Vec::new(),
            header: None,
            headers: BTreeMap::new(),
            delimiter: None,
            spaced: false,
            dialect: None,
            quoted: false,
            crlf: false,
            rule: None,
        }
    }

    /// Whether the format has a header, against which the reader has checked the columns that the settings name.
    pub(crate) fn has_header(&self) -> bool {
        matches!(self.format, Format::Csv | Format::Xlsx | Format::Parquet | Format::Rejects)
    }
}

pub(crate) trait Warn {
    fn warn(&mut self, line: u64, warning: &str);
}

/// Receives what a reader finds.
pub(crate) trait Sink: Warn {
    /// Called before a file's first record, and whenever `read_as` changes. A reject needs it to be read again.
    fn begin(&mut self, read_as: ReadAs) -> Result<()>;
    /// Called before anything else of each member of a zip archive, with its path there.
    fn enter_member(&mut self, path: &str);
    /// The failure that a record causes may come from a later call, or from `flush`.
    fn record(&mut self, record: Record) -> Result<()>;

    /// Called just before a record that has a bookmark, with an entry point shortly before that bookmark.
    fn note_entry_point(&mut self, _point: Arc<EntryPoint>) {}

    /// Finishes the pending records at the end of a file or member, so that a failure names the right file.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// Called with a sign that the file holds only a part of its source, which matters to a mirror alone.
    fn note_gap(&mut self, _sign: &str) {}
}

pub(super) fn record_too_long(line: u64, likely_cause: &str) -> Failure {
    FailureCode::LimitExceeded
        .because(format!("line {line}: a record is longer than the limit of 32 MiB{likely_cause}"))
}

pub(super) fn count_lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

/// Readers cut decoded text only at ASCII characters, so this fails only if one of them has a bug.
pub(super) fn as_text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes)
        .map_err(|error| FailureCode::MalformedFile.because(format!("a record was cut inside a character: {error}")))
}

pub(crate) fn reads_differently() -> Failure {
    FailureCode::SourceChanged.because("the file reads differently than when the load began; load it anew")
}
