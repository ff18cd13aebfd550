//! Which key groups of a load's write order are done.

use std::ops::Range;

use rangemap::RangeSet;

/// A group's place in the order: its bin's number in the load, then its own in the bin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position(pub(crate) u64);

impl Position {
    pub(crate) fn new(bin: u32, group: u32) -> Self {
        Self((u64::from(bin) << 32) | u64::from(group))
    }

    pub(crate) fn bin(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

/// A set of positions, kept as ranges. Writes are confirmed nearly in order, so there are only a few.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Positions(RangeSet<u64>);

impl Positions {
    pub(crate) fn from_ranges(ranges: impl IntoIterator<Item = Range<u64>>) -> Self {
        Self(ranges.into_iter().collect())
    }

    pub(crate) fn ranges(&self) -> impl Iterator<Item = &Range<u64>> {
        self.0.iter()
    }

    pub(crate) fn add(&mut self, position: Position) {
        self.0.insert(position.0..position.0 + 1);
    }

    /// Adds the positions past a bin's last group. Once its groups are confirmed too, the bin's whole range is in
    /// the set.
    pub(crate) fn add_beyond(&mut self, bin: u32, groups: u32) {
        self.0.insert(Position::new(bin, groups).0..Position::new(bin + 1, 0).0);
    }

    pub(crate) fn add_all(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub(crate) fn has(&self, position: Position) -> bool {
        self.0.contains(&position.0)
    }

    pub(crate) fn has_whole(&self, bins: Range<u32>) -> bool {
        self.0.gaps(&(Position::new(bins.start, 0).0..Position::new(bins.end, 0).0)).next().is_none()
    }
}
