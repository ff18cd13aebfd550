//! The size and the digest of some records, from which their bins follow.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::slots::SLOTS;

/// A bin of this many records is a fair sample. Its frames are read in random order, which is quicker if it fits the
/// CPU's cache.
const BIN_RECORDS: u64 = 8192;

/// The summaries of a segment's runs add up to that of the whole segment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Summary {
    /// Covers the records' text, and all that decides their order.
    pub(crate) digest: u64,
    pub(crate) records: u64,
    /// The memory that the records need in bins.
    pub(crate) bytes: u64,
    /// The most memory that one slot may need.
    pub(crate) slot_bytes: u64,
}

impl Summary {
    pub(crate) fn add(&mut self, other: Self) {
        self.digest = self.digest.wrapping_add(other.digest);
        self.records += other.records;
        self.bytes += other.bytes;
        self.slot_bytes += other.slot_bytes;
    }

    /// What a record's text adds to the digest.
    pub(crate) fn digest_of_text(record: u64, text: &str) -> u64 {
        xxh3_64_with_seed(text.as_bytes(), record)
    }

    pub(crate) fn add_digest(&mut self, digest: u64) {
        self.digest = self.digest.wrapping_add(digest);
    }

    /// How many equal ranges of slots give bins of no more than about `bin_bytes`.
    pub(crate) fn bin_count(&self, bin_bytes: usize) -> u32 {
        let count = self.records.div_ceil(BIN_RECORDS).max(self.bytes.div_ceil(bin_bytes as u64));
        count.min(SLOTS as u64).next_power_of_two() as u32
    }

    /// Whether a bin would outgrow the memory, as it does when one key repeats without end.
    pub(crate) fn has_full_slot(&self, memory_bytes: usize) -> bool {
        const LEAST_SLOT_LIMIT: usize = 64 << 20;
        self.slot_bytes > (memory_bytes / 2).max(LEAST_SLOT_LIMIT) as u64
    }
}
