//! Turns sources into records.

mod format;
mod names;
mod rules;
mod source;

pub(crate) use format::{
    Bookmark, Boundary, Change, Column, Columns, Content, EntryPoint, Event, Fields, Flaw, Guard, InMember, Input,
    NO_LINE, Operation, Parsed, Parser, RandomAccess, ReadAs, Reader, Record, RejectLine, RowGroup, Selection, Sink,
    TextPosition, Typing, UnseenColumns, Warn, folder_values, likely_envelope, open_dms_row, read_file,
    read_reject_sources, reads_differently, row_groups_of, unmarked_dms_row, without_compression,
};
pub(crate) use names::{
    InExport, Lake, comes_first, gap_among, hidden_data_warning, in_export, is_export_summary, is_hidden, is_piece,
    is_side_file, is_side_folder, is_side_name, no_files, split_name,
};
pub(crate) use source::{
    Body, Cursor, DataFile, Download, Export, ExportWindow, FileList, ListedFile, Manifest, Opened, Part, Pinned,
    PinnedObject, Pipe, Standing, beside, fetch, lake_above, list_for_one_load,
};
pub use source::{S3Object, Source};
#[cfg(feature = "cli")]
pub(crate) use {names::unfinished_job, source::files_in};
