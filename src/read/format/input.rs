//! What a reader is given beside the bytes.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use super::columns::Columns;
use super::record::Bookmark;
use crate::error::{Result, scratch_failed};
use crate::settings::Settings;

/// A file's bytes from some place on.
pub(crate) type Reader<'a> = Box<dyn Read + 'a>;

/// Opens any range of a file's bytes. Every call blocks.
pub(crate) trait RandomAccess: Send + Sync {
    /// `None` for a file that can be read only once.
    fn length(&self) -> Option<u64>;

    /// The range may end past the file's end.
    fn open(&self, range: Range<u64>) -> Result<Reader<'static>>;
}

/// A file, and how to read it.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub(crate) file: &'a Arc<dyn RandomAccess>,
    pub(crate) name: &'a str,
    /// Passes over the records before this.
    pub(crate) from: Option<Bookmark>,
    pub(crate) settings: &'a Settings,
    pub(crate) columns: &'a Columns,
}

/// Copies the bytes to a scratch file, for a format that needs random access, and gives their length.
pub(super) fn spool(mut bytes: Reader) -> Result<(std::fs::File, u64)> {
    let mut file = tempfile::tempfile().map_err(scratch_failed)?;
    let length =
        std::io::copy(&mut bytes, &mut file).map_err(|error| error.downcast().unwrap_or_else(scratch_failed))?;
    Ok((file, length))
}
