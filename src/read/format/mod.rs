//! Turns a file's bytes into records.

mod archive;
mod changes;
mod columns;
mod decoded;
mod delimited;
mod entry_point;
mod envelope;
mod file;
mod guard;
mod gzip;
mod header;
mod input;
mod ion;
mod ion_values;
mod json;
mod json_bytes;
mod json_lines;
mod json_pointer;
mod json_stream;
mod json_text;
mod meaning;
mod not_text;
mod padding;
mod parquet;
mod record;
mod reject_sources;
mod rejects;
mod sniff;
mod text;
mod unpacked;
mod unseen;
mod unused;
mod xlsx;
mod zstd_frames;

pub(crate) use changes::{likely_envelope, open_dms_row, unmarked_dms_row};
pub(crate) use columns::{Column, Columns, Selection};
pub(crate) use entry_point::{Boundary, EntryPoint, InMember};
pub(crate) use guard::Guard;
pub(crate) use input::{Input, RandomAccess, Reader};
pub(crate) use parquet::{RowGroup, row_groups_of};
pub(crate) use record::{
    Bookmark, Change, Content, Event, Fields, Flaw, NO_LINE, Operation, Parsed, Parser, ReadAs, Record, Sink,
    TextPosition, Typing, Warn, reads_differently,
};
pub(crate) use reject_sources::read_reject_sources;
pub(crate) use rejects::RejectLine;
pub(crate) use sniff::{folder_values, without_compression};
pub(crate) use unseen::UnseenColumns;

use crate::error::Result;
use guard::GuardedSink;
use sniff::Container;

/// Reads a file's records into `sink`. An error means that the file as a whole failed.
pub(crate) fn read_file(bytes: Reader, input: Input, guard: &Guard, sink: &mut dyn Sink) -> Result<()> {
    let sink = &mut GuardedSink::new(sink, guard);
    let read = match file::container_of(bytes, input)? {
        (Container::Zip, bytes) if !sniff::is_named_as_workbook(input.name) => archive::read(bytes, input, guard, sink),
        (container, bytes) => file::read(container, bytes, input, guard, sink),
    };
    sink.flush().and(read)
}

#[cfg(test)]
mod tests;
