//! What a reader is given beside the bytes.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::columns::Columns;
use super::entry_point::EntryPoint;
use super::record::Bookmark;
use crate::error::{Result, internal, scratch_failed};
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

/// A file whose bytes come only as a stream, such as a member of a zip archive.
pub(super) struct ReadOnce;

impl RandomAccess for ReadOnce {
    fn length(&self) -> Option<u64> {
        None
    }

    fn open(&self, _: Range<u64>) -> Result<Reader<'static>> {
        Err(internal("a file that can be read only once was opened again"))
    }
}

/// A file, and how to read it.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub(crate) file: &'a Arc<dyn RandomAccess>,
    pub(crate) name: &'a str,
    /// Passes over the records before this.
    pub(crate) from: Option<Bookmark>,
    /// A place in the file that an earlier reading has noted. It is used if `from` lies after it.
    pub(crate) entry_point: Option<&'a EntryPoint>,
    /// For Parquet, the first row group that is not to be read.
    pub(crate) until_group: Option<u64>,
    pub(crate) settings: &'a Settings,
    pub(crate) columns: &'a Arc<Columns>,
}

impl Input<'_> {
    /// The file, for a format that is read from its end. One that can be read only once goes through a scratch file.
    pub(super) fn with_random_access(&self, bytes: Reader) -> Result<Arc<dyn RandomAccess>> {
        if self.file.length().is_some() {
            return Ok(Arc::clone(self.file));
        }
        let (file, length) = spool(bytes)?;
        Ok(Arc::new(Spooled { file: Mutex::new(file), length }))
    }
}

/// A scratch file. Its readers share one position, so only the latest may be used.
struct Spooled {
    file: Mutex<File>,
    length: u64,
}

impl RandomAccess for Spooled {
    fn length(&self) -> Option<u64> {
        Some(self.length)
    }

    fn open(&self, range: Range<u64>) -> Result<Reader<'static>> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner).try_clone()?;
        file.seek(io::SeekFrom::Start(range.start))?;
        Ok(Box::new(file.take(range.end.saturating_sub(range.start))))
    }
}

/// Copies the bytes to a scratch file, for a format that needs random access, and gives their length.
pub(super) fn spool(mut bytes: Reader) -> Result<(File, u64)> {
    let mut file = tempfile::tempfile().map_err(scratch_failed)?;
    let length = io::copy(&mut bytes, &mut file).map_err(|error| error.downcast().unwrap_or_else(scratch_failed))?;
    Ok((file, length))
}
