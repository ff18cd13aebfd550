//! Turns a file's bytes into records.

mod columns;
mod delimited;
mod envelope;
pub(crate) mod export;
mod guard;
mod header;
mod ion;
mod ion_values;
mod json;
mod json_lines;
mod json_stream;
mod parquet;
mod rejects;
mod rows;
mod sniff;
mod text;
mod xlsx;

use std::io::{Cursor, Read};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use columns::{Columns, UnseenColumns};
pub(crate) use export::{Part, Window};
pub(crate) use rejects::{ReadAs, RejectLine};
pub(crate) use sniff::{folder_values, without_compression};

use super::source::{Files, Reader};
use crate::error::{Error, Result, scratch_failed};
use crate::model::{Expression, Item};
use crate::settings::{Format, Settings};
use guard::{Guard, Guarded};
use sniff::Container;

const MAX_RECORD_BYTES: usize = 32 << 20;

/// One record, as the file has it.
pub(crate) struct Record<'a> {
    /// The line or row on which it starts, counted from 1.
    pub(crate) line: u64,
    pub(crate) original: &'a str,
    /// The error is why the record must be rejected.
    pub(crate) fields: Result<Fields, String>,
    /// `None` where the records before it bear on how it is read.
    pub(crate) bookmark: Option<Bookmark>,
    /// For a mended reject, its number in the file that it came from, and that file.
    pub(crate) first_read: Option<(u64, &'a str)>,
}

impl<'a> Record<'a> {
    fn new(line: u64, original: &'a str, fields: Result<Fields, String>, bookmark: Option<Bookmark>) -> Self {
        Self { line, original, fields, bookmark, first_read: None }
    }
}

/// The start of a record, from which a later reading can go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Bookmark {
    /// In the text, once it is unpacked and decoded. Or the number of a row group, or of an export's data file.
    offset: u64,
    line: u64,
    in_array: bool,
}

impl Bookmark {
    const START: Self = Self { offset: 0, line: 1, in_array: false };

    /// A decoder or parser that started at a byte-order mark would drop it.
    fn at(offset: u64, line: u64, original: &str) -> Option<Self> {
        (!original.starts_with('\u{feff}')).then_some(Self { offset, line, in_array: false })
    }
}

/// A record's attributes, by how much the format says about their types.
#[derive(Debug)]
pub(crate) enum Fields {
    /// Strings, but for what a typed header declares.
    Cells(Item),
    /// A spreadsheet's types, which it chose by what was typed in.
    Sheet(Item),
    /// JSON's or Parquet's types, which lack sets.
    Json(Item),
    /// DynamoDB's own types.
    Typed(Item),
    /// The same, with the condition under which alone it is to be put.
    Conditional(Item, Box<Expression>),
    /// What is known of an item to delete.
    Delete(Item),
}

impl Fields {
    pub(crate) fn item(&self) -> &Item {
        match self {
            Self::Cells(item) | Self::Sheet(item) | Self::Json(item) => item,
            Self::Typed(item) | Self::Conditional(item, _) | Self::Delete(item) => item,
        }
    }
}

/// Receives what a reader finds.
pub(crate) trait Sink {
    /// Comes before any record, with what it takes to read an original again.
    fn begin(&mut self, read_as: ReadAs) -> Result<()>;
    fn record(&mut self, record: Record) -> Result<()>;
    fn warn(&mut self, line: u64, warning: &str);
}

/// A file, and how to read it.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub(crate) files: &'a Arc<dyn Files>,
    pub(crate) name: &'a str,
    /// Passes over the records before this.
    pub(crate) from: Option<Bookmark>,
    pub(crate) settings: &'a Settings,
    pub(crate) columns: &'a Columns,
}

/// Reads a file's records into `sink`. An error means that the file as a whole failed.
pub(crate) fn read(mut bytes: Reader, input: Input, sink: &mut dyn Sink) -> Result<()> {
    let guard = Guard::default();
    let mut sink = Guarded::new(sink, &guard);
    let magic = text::read_up_to(&mut bytes, sniff::MAGIC_BYTES)?;
    let container = sniff::container(&magic, input.settings.format)?;
    let bytes = Box::new(Cursor::new(magic).chain(bytes));
    match container {
        Container::Parquet => parquet::read(bytes, input, &guard, &mut sink),
        Container::Zip => xlsx::read(bytes, input, &guard, &mut sink),
        _ if export::is_summary(input.name) => export::read(bytes, input, &guard, &mut sink),
        _ => read_text(bytes, input, &guard, &mut sink),
    }
}

fn read_text(bytes: Reader, input: Input, guard: &Guard, sink: &mut dyn Sink) -> Result<()> {
    let text = text::open(bytes, input, guard)?;
    if text.head.trim_ascii_start().is_empty() && text.head_is_all {
        return Ok(());
    }
    match sniff::text_format(&text.head, input) {
        format @ (Format::Csv | Format::Tsv) => delimited::read(text, format, input, sink),
        Format::Parquet | Format::Xlsx => {
            Err(Error::Input("the file is text, and not the Parquet or the workbook that --format says".to_owned()))
        }
        Format::Ion => ion::read(text, input.columns, sink),
        Format::Rejects => rejects::read(text, input, sink),
        format => json::read(text, format, input, sink),
    }
}

/// Copies a file that is read in no order to a scratch file, and gives its length.
fn spool(mut bytes: Reader) -> Result<(std::fs::File, u64)> {
    let mut file = tempfile::tempfile().map_err(scratch_failed)?;
    let length =
        std::io::copy(&mut bytes, &mut file).map_err(|error| error.downcast().unwrap_or_else(scratch_failed))?;
    Ok((file, length))
}

fn record_too_long(line: u64, likely_cause: &str) -> Error {
    Error::Input(format!("line {line}: a record is longer than the limit of 32 MiB{likely_cause}"))
}

/// Readers cut decoded text only at ASCII characters, so this fails only on a fault of theirs.
fn as_text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|error| Error::Input(format!("a record was cut inside a character: {error}")))
}

#[cfg(test)]
mod tests;
