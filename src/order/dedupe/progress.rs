//! How far a key group of several writes has come, so that a resume can go on inside it.

use std::collections::BTreeMap;

use rangemap::RangeSet;

use crate::model::Outcome;
use crate::order::shuffle::Position;

/// The groups that are begun and not done.
pub(crate) type Unfinished = BTreeMap<Position, GroupProgress>;

/// `Dedupe` gives the same mutations again when it is told the same outcomes, so those are all that must be kept.
/// Checkpoints rely on that, so its choices never change.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct GroupProgress {
    /// How the finished mutations ended, run-length encoded: each end with the number of times that it came in a row.
    pub(crate) ends: Vec<(MutationEnd, u32)>,
    /// The steps of the next mutation that are confirmed. Its uploads and then its writes are numbered from 0.
    pub(crate) steps: RangeSet<u32>,
    /// A hash of the keys that those steps store. Another build can compress a value differently, and so give it
    /// other keys.
    pub(crate) keys_hash: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct MutationEnd {
    pub(crate) outcome: Outcome,
    /// How many of its writes landed.
    pub(crate) landed: u32,
}

impl GroupProgress {
    pub(crate) fn end_mutation(&mut self, end: MutationEnd) {
        self.steps.clear();
        match self.ends.last_mut() {
            Some((last, times)) if *last == end => *times += 1,
            _ => self.ends.push((end, 1)),
        }
    }
}
