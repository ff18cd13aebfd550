//! What a file's name or path tells of it.

mod dms;
mod export;
mod lake;
mod path;
mod piece;
mod side;

pub(crate) use dms::{comes_first, is_full_load};
pub(crate) use export::{InExport, in_export, is_export_summary};
pub(super) use export::{MANIFEST, SUMMARY};
pub(crate) use lake::Lake;
pub(crate) use path::split_name;
pub(crate) use piece::{gap_among, is_piece};
#[cfg(feature = "cli")]
pub(crate) use side::unfinished_job;
pub(crate) use side::{
    hidden_data_warning, is_documentation, is_hidden, is_side_file, is_side_folder, is_side_name, no_files,
};

/// The most files in one load's list, and in one zip archive.
pub(crate) const MAX_FILES: usize = 100_000;
