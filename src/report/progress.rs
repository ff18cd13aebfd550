//! Lets a caller watch a load. The pipeline publishes figures here, and never reads them back.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::fields::Records;

/// A view of one load's counts as they grow. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Published>);

#[derive(Debug, Default)]
struct Published {
    bytes_read: AtomicU64,
    bytes: OnceLock<u64>,
    items_read: AtomicU64,
    records: Mutex<Records>,
}

/// A load's counts at one moment.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Snapshot {
    /// How much of the source has been read.
    pub bytes_read: u64,
    /// The source's length, if it has one.
    pub bytes: Option<u64>,
    /// How many stored items this attempt has read for a comparison.
    pub items_read: u64,
    /// The records so far.
    pub records: Records,
}

impl Progress {
    /// The counts as they stand.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot {
            bytes_read: self.0.bytes_read.load(Ordering::Relaxed),
            bytes: self.0.bytes.get().copied(),
            items_read: self.0.items_read.load(Ordering::Relaxed),
            records: *self.0.records.lock().unwrap_or_else(PoisonError::into_inner),
        }
    }

    pub(crate) fn publish_length(&self, bytes: Option<u64>) {
        if let Some(bytes) = bytes {
            self.0.bytes.get_or_init(|| bytes);
        }
    }

    pub(crate) fn publish_bytes_read(&self, bytes: u64) {
        self.0.bytes_read.store(bytes, Ordering::Relaxed);
    }

    pub(crate) fn add_items_read(&self, items: u64) {
        self.0.items_read.fetch_add(items, Ordering::Relaxed);
    }

    pub(crate) fn publish_records(&self, records: Records) {
        *self.0.records.lock().unwrap_or_else(PoisonError::into_inner) = records;
    }
}
