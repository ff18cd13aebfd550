//! Where a load's bytes come from. A source is a list of pinned parts: one for a file, and many for an export.

mod address;
mod export;
mod export_names;
#[cfg(feature = "cli")]
mod folder;
mod local_file;
mod open;
mod part;
mod pinned;
mod s3;

pub(crate) use address::beside;
pub use address::{S3Object, Source};
pub(crate) use export::{DataFile, Export, ExportWindow};
pub(crate) use export_names::{InExport, in_export, is_export_summary};
#[cfg(feature = "cli")]
pub(crate) use folder::{files_in, is_hidden};
pub(crate) use open::{Body, Opened};
pub(crate) use part::{Cursor, Part};
pub(crate) use pinned::{Pinned, PinnedObject};
pub(crate) use s3::{Download, Standing, fetch};
