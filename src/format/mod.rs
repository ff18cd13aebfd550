//! Turns a file's bytes into records.

mod delimited;
mod header;
mod json;
mod json_lines;
mod json_stream;
mod rows;
mod text;

use std::io::Read;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::item::Item;
use crate::rules::{Format, Settings};
use crate::schema::Schema;

const MAX_RECORD_BYTES: usize = 32 << 20;

/// One record, as the file has it.
pub(crate) struct Record<'a> {
    /// The line on which it starts, counted from 1.
    pub(crate) line: u64,
    pub(crate) original: &'a str,
    /// The error is why the record must be rejected.
    pub(crate) fields: Result<Fields, String>,
    /// `None` where the records before it bear on how it is read.
    pub(crate) bookmark: Option<Bookmark>,
}

/// The start of a record, from which a later reading can go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Bookmark {
    /// In the text, once it is unpacked and decoded.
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

/// Passes over the records before a bookmark.
#[derive(Clone, Copy)]
pub(crate) struct Jump<'a> {
    pub(crate) to: Bookmark,
    /// Opens the file again, from the byte with this offset.
    pub(crate) reopen: &'a dyn Fn(u64) -> Result<Box<dyn Read + 'a>>,
}

/// A record's attributes, by how much the format says about their types.
#[derive(Debug)]
pub(crate) enum Fields {
    /// All strings, for want of types.
    Cells(Item),
    /// JSON's types, which lack binaries and sets.
    Json(Item),
    /// DynamoDB's own types.
    Typed(Item),
}

/// Receives what a reader finds.
pub(crate) trait Sink {
    fn record(&mut self, record: Record) -> Result<()>;
    fn warn(&mut self, line: u64, warning: &str);
}

/// Reads a file's records into `sink`. An error means that the file as a whole failed.
pub(crate) fn read<'a>(
    bytes: impl Read + 'a,
    jump: Option<Jump<'a>>,
    name: &str,
    settings: &Settings,
    schema: &Schema,
    sink: &mut dyn Sink,
) -> Result<()> {
    let text = text::open(bytes, jump, settings.encoding)?;
    let start = text.head.trim_ascii_start();
    if start.is_empty() && text.head_is_all {
        return Ok(());
    }
    let by_delimiter = settings.delimiter.map(|_| Format::Csv);
    let by_content = if matches!(start.first(), Some(b'{' | b'[')) { Format::Json } else { Format::Csv };
    match settings.format.or(format_by_name(name)).or(by_delimiter).unwrap_or(by_content) {
        format @ (Format::Csv | Format::Tsv) => delimited::read(text, format, settings.delimiter, schema, sink),
        format => json::read(text, format, schema, sink),
    }
}

fn format_by_name(name: &str) -> Option<Format> {
    let name = name.to_ascii_lowercase();
    let name = name.strip_suffix(".gz").or(name.strip_suffix(".gzip")).unwrap_or(&name);
    match name.rsplit_once('.')?.1 {
        "csv" => Some(Format::Csv),
        "tsv" | "tab" => Some(Format::Tsv),
        // People use these endings loosely, so the first bytes settle the layout.
        "json" | "jsonl" | "ndjson" => Some(Format::Json),
        _ => None,
    }
}

fn record_too_long(line: u64, likely_cause: &str) -> Error {
    Error::Input(format!("line {line}: a record is longer than the limit of 32 MiB{likely_cause}"))
}

/// Readers cut decoded text only at ASCII characters, so this fails only on a fault of theirs.
fn as_text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|error| Error::Input(format!("a record was cut inside a character: {error}")))
}

#[cfg(test)]
mod bookmark_tests;
#[cfg(test)]
mod tests;
