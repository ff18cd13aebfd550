//! Turns sources into records.

mod format;
mod rules;
mod source;

pub(crate) use format::{
    Bookmark, Column, Columns, Fields, Guard, Input, Operation, RandomAccess, ReadAs, Reader, Record, RejectLine,
    Selection, Sink, TextPosition, Typing, UnseenColumns, folder_values, read_file, reads_differently,
    without_compression,
};
pub(crate) use source::{
    Body, Cursor, DataFile, Download, Export, ExportWindow, InExport, Opened, Part, Pinned, PinnedObject, Standing,
    beside, fetch, in_export, is_export_summary,
};
pub use source::{S3Object, Source};
#[cfg(feature = "cli")]
pub(crate) use source::{files_in, is_hidden};
