//! Lets a caller watch a load.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use super::Records;
use super::tally::Tally;
use crate::error::Result;
use crate::read::{Files, PinnedFiles, Reader};

/// A view of one load's counts as they grow. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    bytes_read: AtomicU64,
    bytes: OnceLock<u64>,
    tally: Mutex<Tally>,
    outpaced: AtomicBool,
}

/// A load's counts at one moment.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Snapshot {
    /// How much of the source has been read.
    pub bytes_read: u64,
    /// The source's length, if it has one.
    pub bytes: Option<u64>,
    /// The records so far.
    pub records: Records,
}

impl Progress {
    /// The counts as they stand.
    pub fn snapshot(&self) -> Snapshot {
        let bytes_read = self.0.bytes_read.load(Ordering::Relaxed);
        Snapshot { bytes_read, bytes: self.0.bytes.get().copied(), records: self.tally().records() }
    }

    pub(crate) fn set_length(&self, bytes: u64) {
        self.0.bytes.get_or_init(|| bytes);
    }

    /// Follows a reader that starts at `position` of the source.
    pub(crate) fn counting(&self, bytes: Reader, position: u64) -> Reader {
        Box::new(Counted { bytes, position, progress: self.clone() })
    }

    /// Whether the table would take more than this process can send.
    pub(crate) fn is_outpaced(&self) -> bool {
        self.0.outpaced.load(Ordering::Relaxed)
    }

    pub(crate) fn set_outpaced(&self, outpaced: bool) {
        self.0.outpaced.store(outpaced, Ordering::Relaxed);
    }

    pub(crate) fn tally(&self) -> MutexGuard<'_, Tally> {
        self.0.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Counted {
    bytes: Reader,
    position: u64,
    progress: Progress,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.position += count as u64;
        self.progress.0.bytes_read.store(self.position, Ordering::Relaxed);
        Ok(count)
    }
}

/// Shows how far into the source the reading is.
pub(crate) struct CountedFiles(pub(crate) PinnedFiles, pub(crate) Progress);

impl Files for CountedFiles {
    fn length(&self) -> Option<u64> {
        self.0.length()
    }

    fn open(&self, range: Range<u64>) -> Result<Reader> {
        Ok(self.1.counting(self.0.open(range.clone())?, range.start))
    }

    fn open_beside(&self, path: &str) -> Result<Option<Reader>> {
        self.0.open_beside(path)
    }
}
