//! What one run of the pipeline is given.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::borrowing::Lender;
use super::destination::{Destination, Journal};
use super::run_store::RunStore;
use super::tracker::Tracker;
use super::write_order::WriteOrder;
use crate::aws::{Capacity, Clients};
use crate::error::Result;
use crate::model::{ErasedKeys, Schema};
use crate::order::{Shuffle, Summary};
use crate::read::{FileList, Opened, Pinned, Source};
use crate::settings::Settings;

pub(super) const MAX_RUN_BYTES: usize = 64 << 20;
/// Under a deadline, an attempt should have to fetch little before it can write.
pub(super) const SMALL_BIN_BYTES: usize = 16 << 20;

/// The memory must hold a bin that is being written, one that waits, and one that is being ordered.
pub(super) fn largest_bin_bytes(memory_bytes: usize) -> usize {
    memory_bytes / 4
}

pub(super) fn staged_bin_count(summary: &Summary, memory_bytes: usize) -> u32 {
    summary.bin_count(largest_bin_bytes(memory_bytes).min(SMALL_BIN_BYTES))
}

pub(crate) struct Pipeline<'a> {
    pub(crate) clients: &'a Clients,
    pub(crate) schema: &'a Schema,
    pub(crate) capacity: &'a Capacity,
    /// The first source's settings. A comparison uses them for all sources.
    pub(crate) settings: &'a Settings,
    /// The table does not exist yet, so nothing can be asked of it.
    pub(crate) is_table_new: bool,
    /// Pointers and parts name their load by this.
    pub(crate) load_id: &'a str,
    pub(crate) memory_bytes: usize,
    /// As an earlier attempt left it. Only the driver changes it.
    pub(crate) order: WriteOrder,
    /// A load with no work bucket has none.
    pub(crate) runs: Option<&'a RunStore>,
    /// Whether to stage what is still to be read, before anything more is written. That needs `runs`.
    pub(crate) stages: bool,
    /// Whether to fail rather than write a segment before the source's end is read, as `--strict` demands.
    pub(crate) reads_all_first: bool,
    /// Whether to stop at a staged segment that workers could share.
    pub(crate) stops_for_workers: bool,
    /// Set if workers may stage the source. Nothing of it may have been read.
    pub(crate) dividing: Option<Dividing>,
    /// Set only if the pipeline's output keeps pointers to stored values, and there is a work bucket.
    pub(crate) lender: Option<Arc<dyn Lender>>,
    /// The keys that an undo passes over.
    pub(crate) erased: ErasedKeys,
    pub(crate) destination: &'a mut dyn Destination,
    pub(crate) journal: &'a dyn Journal,
    pub(crate) tracker: &'a Tracker,
    pub(crate) stop: &'a CancellationToken,
    /// The frames of a source that was read and not staged, until its comparison takes them.
    pub(crate) unstaged_source: Option<Shuffle>,
}

/// A comparison gives half of the memory to the source, and a quarter to a run of stored items and its sorted copy. The
/// join then needs eight portions: two of each side, and four for its buffered writes, deletes and old items.
impl Pipeline<'_> {
    pub(super) fn source_memory_bytes(&self) -> usize {
        if self.order.is_comparing { self.memory_bytes / 2 } else { self.memory_bytes }
    }

    pub(super) fn stored_run_bytes(&self) -> usize {
        (self.memory_bytes / 8).min(MAX_RUN_BYTES)
    }

    pub(super) fn portion_bytes(&self) -> usize {
        (self.memory_bytes / 32).min(SMALL_BIN_BYTES)
    }
}

impl Pipeline<'_> {
    pub(super) async fn save(&self) -> Result<()> {
        self.journal.save(&self.order).await
    }
}

/// When to divide a source, and in which attempt.
#[derive(Clone, Copy)]
pub(crate) struct Dividing {
    pub(crate) least_bytes: u64,
    pub(crate) attempt: u32,
}

/// One source, and how to read it.
pub(crate) struct SourceInput {
    /// As reports and rejects give it.
    pub(crate) address: String,
    /// Its key or path, from which the format and the templates' `$file` follow.
    pub(crate) name: String,
    pub(crate) settings: Settings,
    pub(crate) access: Access,
}

/// How far the opening of a source has come.
pub(crate) enum Access {
    Unopened(Source),
    /// An earlier attempt chose the version.
    Pinned(Pinned),
    Opened(Opened),
    /// The source is these files.
    Listed(Arc<FileList>),
}

/// Why the pipeline stopped sending to the destination.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Sent {
    Everything,
    RestIsForWorkers,
    /// Workers are to stage the source, each by one of these orders.
    Divided(Vec<WriteOrder>),
}
