//! What a reader is given beside the bytes.

use std::sync::Arc;

use super::columns::Columns;
use super::record::Bookmark;
use crate::error::{Result, scratch_failed};
use crate::read::source::{Files, Reader};
use crate::settings::Settings;

/// A file, and how to read it.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub(crate) files: &'a Arc<dyn Files>,
    pub(crate) name: &'a str,
    /// Passes over the records before this.
    pub(crate) from: Option<Bookmark>,
    pub(crate) settings: &'a Settings,
    pub(crate) columns: &'a Columns,
}

/// Copies a file that is read in no order to a scratch file, and gives its length.
pub(super) fn spool(mut bytes: Reader) -> Result<(std::fs::File, u64)> {
    let mut file = tempfile::tempfile().map_err(scratch_failed)?;
    let length =
        std::io::copy(&mut bytes, &mut file).map_err(|error| error.downcast().unwrap_or_else(scratch_failed))?;
    Ok((file, length))
}
