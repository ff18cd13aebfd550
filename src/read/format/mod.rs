//! Turns a file's bytes into records.

mod columns;
mod delimited;
mod envelope;
pub(crate) mod export;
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
use std::sync::Arc;

pub(crate) use columns::{Column, Columns, Selection, UnseenColumns};
pub(crate) use export::Part;
pub(crate) use input::Input;
pub(crate) use record::{Bookmark, Fields, Operation, ReadAs, Record, Sink, Typing, Window};
pub(crate) use rejects::RejectLine;
pub(crate) use sniff::{folder_values, without_compression};

use super::source::{Files, Reader};
use crate::error::{FailureCode, Result};
use crate::model::Item;
use crate::settings::{Format, Settings};
use guard::{Guard, Guarded};
use sniff::Container;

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
        Format::Parquet | Format::Xlsx => Err(FailureCode::InvalidSettings
            .because("the file is text, and not the Parquet or the workbook that --format says")),
        Format::Ion => ion::read(text, input.columns, sink),
        Format::Rejects => rejects::read(text, input, sink),
        format => json::read(text, format, input, sink),
    }
}

#[cfg(test)]
mod tests;
