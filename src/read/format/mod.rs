//! Turns a file's bytes into records.

mod columns;
mod delimited;
mod envelope;
mod guard;
mod header;
mod input;
mod ion;
mod ion_values;
mod json;
mod json_lines;
mod json_stream;
mod parquet;
mod record;
mod rejects;
mod rows;
mod sniff;
mod text;
mod xlsx;

use std::io::{Cursor, Read};

pub(crate) use columns::{Column, Columns, Selection, UnseenColumns};
pub(crate) use guard::Guard;
pub(crate) use input::{Input, RandomAccess, Reader};
pub(crate) use record::{Bookmark, Fields, Operation, ReadAs, Record, Sink, TextPosition, Typing, reads_differently};
pub(crate) use rejects::RejectLine;
pub(crate) use sniff::{folder_values, without_compression};

use crate::error::{FailureCode, Result};
use crate::settings::Format;
use guard::Guarded;
use sniff::Container;

/// Reads a file's records into `sink`. An error means that the file as a whole failed.
pub(crate) fn read_file(mut bytes: Reader, input: Input, guard: &Guard, sink: &mut dyn Sink) -> Result<()> {
    let mut sink = Guarded::new(sink, guard);
    let magic = text::read_up_to(&mut bytes, sniff::MAGIC_BYTES)?;
    let container = sniff::container(&magic, input.settings.format)?;
    let bytes = Box::new(Cursor::new(magic).chain(bytes));
    match container {
        Container::Parquet => parquet::read(bytes, input, guard, &mut sink),
        Container::Zip => xlsx::read(bytes, input, guard, &mut sink),

        _ => read_text(bytes, input, guard, &mut sink),
    }
}

fn read_text(bytes: Reader, input: Input, guard: &Guard, sink: &mut dyn Sink) -> Result<()> {
    let text = text::open(bytes, input, guard)?;
    if text.head.trim_ascii_start().is_empty() && text.head_is_all {
        return Ok(());
    }
    match sniff::text_format(&text.head, input) {
        format @ (Format::Csv | Format::Tsv) => delimited::read(text, format, input, sink),
        Format::Parquet | Format::Xlsx => Err(FailureCode::InvalidSettings
            .because("the file is text, and not the Parquet or the workbook that --format says")),
        Format::Ion => ion::read(text, input.columns, sink),
        Format::Rejects => rejects::read(text, input, sink),
        format => json::read(text, format, input, sink),
    }
}

#[cfg(test)]
mod tests;
