//! Turns sources into records.

pub(crate) mod format;
mod rules;
mod source;

pub(crate) use format::{
    Bookmark, Column, Columns, Fields, Input, Operation, Part, ReadAs, Record, RejectLine, Selection, Sink, Typing,
    UnseenColumns, Window, export, folder_values, without_compression,
};
pub(crate) use source::{Files, Pinned, PinnedFiles, PinnedObject, Reader, beside, fetch};
pub use source::{S3Object, Source};
#[cfg(feature = "cli")]
pub(crate) use source::{files_in, is_hidden};
