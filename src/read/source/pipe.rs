//! A source that can be read only once, and whose start was read before its load began.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::sync::{Arc, Mutex, PoisonError};

use super::address::Source;
use super::open::{Body, Opened};
use super::pinned::Pinned;
use crate::error::{Result, internal, scratch_failed};

type Bytes = Box<dyn Read + Send>;

#[derive(Clone)]
pub(crate) struct Pipe {
    pub(crate) source: Source,
    /// `None` once it has been opened.
    bytes: Arc<Mutex<Option<Bytes>>>,
}

impl Pipe {
    /// Lets `look` read as much as it likes, and keeps that in a scratch file for the load. This blocks.
    pub(crate) fn after_look<T>(
        source: Source,
        bytes: Bytes,
        look: impl FnOnce(&mut dyn Read) -> T,
    ) -> Result<(Self, T)> {
        let mut copying = Copying { bytes, copy: tempfile::tempfile().map_err(scratch_failed)?, error: None };
        let seen = look(&mut copying);
        let Copying { bytes, mut copy, error } = copying;
        error.map_or(Ok(()), Err)?;
        copy.rewind().map_err(scratch_failed)?;
        Ok((Self { source, bytes: Arc::new(Mutex::new(Some(Box::new(copy.chain(bytes))))) }, seen))
    }

    pub(crate) fn open(&self) -> Result<Opened> {
        let bytes = self.bytes.lock().unwrap_or_else(PoisonError::into_inner).take();
        let bytes = bytes.ok_or_else(|| internal("a pipe was opened twice"))?;
        Ok(Opened { pinned: Pinned::Stream, body: Body::Local(bytes) })
    }
}

impl fmt::Debug for Pipe {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_tuple("Pipe").field(&self.source).finish()
    }
}

struct Copying {
    bytes: Bytes,
    copy: File,
    /// An I/O error that may have lost bytes. The pipe must then not be loaded, even if `look` ignored the error.
    error: Option<io::Error>,
}

impl Copying {
    fn read_and_copy(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.copy.write_all(&buffer[..count]).map_err(scratch_failed)?;
        Ok(count)
    }
}

impl Read for Copying {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.read_and_copy(buffer).map_err(|error| {
            let kind = error.kind();
            if kind != io::ErrorKind::Interrupted {
                self.error = Some(error);
            }
            kind.into()
        })
    }
}
