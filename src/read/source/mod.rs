//! Where a load's bytes come from. A source is a list of pinned parts: one for a file, and many for an export or
//! a folder.

mod address;
mod export;
#[cfg(feature = "cli")]
mod folder;
mod lake_log;
mod list;
mod local_file;
mod manifest;
mod open;
mod part;
mod pinned;
mod pipe;
mod s3;

pub(crate) use address::beside;
pub use address::{S3Object, Source};
pub(crate) use export::{DataFile, Export, ExportWindow};
#[cfg(feature = "cli")]
pub(crate) use folder::files_in;
pub(crate) use lake_log::lake_above;
pub(crate) use list::{FileList, ListedFile, list_for_one_load};
pub(crate) use manifest::Manifest;
pub(crate) use open::{Body, Opened};
pub(crate) use part::{Cursor, Part};
pub(crate) use pinned::{Pinned, PinnedObject};
pub(crate) use pipe::Pipe;
pub(crate) use s3::{Download, Standing, fetch};
