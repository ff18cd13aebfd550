//! Lets a caller watch a load.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use super::Records;
use super::tally::Tally;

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

    pub(crate) fn set_bytes_read(&self, bytes: u64) {
        self.0.bytes_read.store(bytes, Ordering::Relaxed);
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
