//! Figures about items, which the report gives.

use serde::{Deserialize, Serialize};

use super::item::write_units;

/// An item's size, and the stored forms that it uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ItemStats {
    pub(crate) bytes: usize,
    pub(crate) near_limit: bool,
    pub(crate) compressed: bool,
    pub(crate) offloaded: bool,
    pub(crate) split: bool,
}

impl ItemStats {
    /// What the item costs in the table alone, without indexes.
    pub(crate) fn write_units(&self) -> u32 {
        write_units(self.bytes)
    }
}

/// Counts of written items. One item can count under several headings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Items {
    /// All of them, parts and list elements included.
    pub written: u64,
    /// Those that hold a compressed value.
    pub compressed: u64,
    /// Those with a value in parts.
    pub split: u64,
    /// Those with a value in the work bucket.
    pub offloaded: u64,
    /// Those with little room left to grow.
    pub near_limit: u64,
    /// Items that a later record replaced, among records of several items. The JSON leaves out a zero.
    #[serde(skip_serializing_if = "is_zero")]
    pub superseded: u64,
    /// Items that the mode left out, among records of several items. The JSON leaves out a zero.
    #[serde(skip_serializing_if = "is_zero")]
    pub skipped: u64,
    /// Keys that were deleted, whether or not they had an item. The JSON leaves out a zero.
    #[serde(skip_serializing_if = "is_zero")]
    pub deleted: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// One of a load's largest items.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LargeItem {
    /// The number of the record that gave it, counted from 1.
    pub record: u64,
    /// The line on which that record starts.
    pub line: u64,
    /// Its size as stored.
    pub bytes: usize,
}

impl Items {
    pub(crate) fn add(&mut self, other: Self) {
        self.written += other.written;
        self.compressed += other.compressed;
        self.split += other.split;
        self.offloaded += other.offloaded;
        self.near_limit += other.near_limit;
        self.superseded += other.superseded;
        self.skipped += other.skipped;
        self.deleted += other.deleted;
    }
}
