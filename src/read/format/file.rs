//! Hands one file to the reader of its format.

use std::io::{Cursor, Read};
use std::sync::Arc;

use super::entry_point::{EntryPoint, Handover};
use super::guard::Guard;
use super::input::{Input, Reader};
use super::record::{Bookmark, ReadAs, Record, Sink, Warn};
use super::sniff::{self, Container};
use super::{changes, delimited, ion, json, parquet, rejects, text, xlsx};
use crate::error::{FailureCode, Result};
use crate::settings::Format;

/// Tells a file's compression or binary format, and gives its bytes back whole.
pub(super) fn container_of<'a>(mut bytes: Reader<'a>, input: Input) -> Result<(Container, Reader<'a>)> {
    let magic = text::read_up_to(&mut bytes, sniff::MAGIC_BYTES)?;
    let container = sniff::container(&magic, input.settings.format);
    Ok((container, Box::new(Cursor::new(magic).chain(bytes))))
}

/// Reads a file that holds no other files. If it is a zip archive, it must be a workbook.
pub(super) fn read(
    container: Container,
    bytes: Reader,
    input: Input,
    guard: &Guard,
    sink: &mut dyn Sink,
) -> Result<()> {
    if matches!(container, Container::Parquet | Container::Zip) {
        changes::check_allows_other_formats(input.settings)?;
    }
    match container {
        Container::Parquet => parquet::read(bytes, input, guard, sink),
        Container::Zip => xlsx::read(bytes, input, guard, sink),
        _ => read_text(bytes, input, guard, sink),
    }
}

fn read_text(bytes: Reader, input: Input, guard: &Guard, sink: &mut dyn Sink) -> Result<()> {
    let notes = text::Notes::default();
    let text = text::open(bytes, input, guard, &notes)?;
    read_records(text, input, &mut WithEntryPoints { sink, points: &notes.points.entry_points })?;
    if let Some(line) = notes.padded_line.get() {
        sink.warn(line, "NULs or a Ctrl-Z at the end of the file were passed over");
    }
    Ok(())
}

fn read_records(text: text::Text, input: Input, sink: &mut dyn Sink) -> Result<()> {
    if text.head.trim_ascii_start().is_empty() && text.head_is_all {
        return Ok(());
    }
    let format = sniff::text_format(&text.head, input);
    if matches!(format, Format::Csv | Format::Tsv | Format::Ion) {
        changes::check_allows_other_formats(input.settings)?;
    }
    match format {
        Format::Csv | Format::Tsv => delimited::read(text, format, input, sink),
        Format::Parquet | Format::Xlsx => Err(FailureCode::InvalidSettings
            .because("the file is text, and not the Parquet or the workbook that --format says")),
        Format::Ion => ion::read(text, input.columns, sink),
        Format::Rejects => rejects::read(text, input, sink),
        _ => json::read(text, format, input, sink),
    }
}

/// Gives a sink each entry point just before the first record that can be reached from it.
struct WithEntryPoints<'a> {
    sink: &'a mut dyn Sink,
    points: &'a Handover<EntryPoint>,
}

impl Warn for WithEntryPoints<'_> {
    fn warn(&mut self, line: u64, warning: &str) {
        self.sink.warn(line, warning);
    }
}

impl Sink for WithEntryPoints<'_> {
    fn begin(&mut self, read_as: ReadAs) -> Result<()> {
        self.sink.begin(read_as)
    }

    fn enter_member(&mut self, path: &str) {
        self.sink.enter_member(path);
    }

    fn record(&mut self, record: Record) -> Result<()> {
        if let Some(Bookmark::Text(position)) = record.bookmark
            && let Some(point) = self.points.take_up_to(position.offset)
        {
            self.sink.note_entry_point(Arc::new(point));
        }
        self.sink.record(record)
    }

    fn flush(&mut self) -> Result<()> {
        self.sink.flush()
    }

    fn note_gap(&mut self, sign: &str) {
        self.sink.note_gap(sign);
    }
}
