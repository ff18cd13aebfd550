//! Slots, the fixed units from which bins of any size are made.

use std::ops::Range;

pub(super) const SLOTS: usize = 1024;

/// The slots of one of `count` bins.
pub(crate) fn slots_of(bin: u32, count: u32) -> Range<usize> {
    let start = |bin: u32| (bin as usize * SLOTS / count as usize).min(SLOTS);
    start(bin)..start(bin + 1)
}
