//! A load's checkpoint, counts and diagnostics, which the format keeps in one object.

use std::num::NonZeroU64;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::progress::StoredProgress;
use crate::aws::Timestamp;
use crate::model::{Items, LargeItem};
use crate::order::Positions;
use crate::pipeline::{Checkpoint, Tally};
use crate::read::ReadAs;
use crate::report::{Counts, Diagnostics, Records, RejectSummary, Warning};
use crate::settings::Format;
use crate::write::HeldBack;

#[derive(Serialize, Deserialize)]
pub(super) struct StoredTally {
    /// The confirmed positions, as the start and the end of each range.
    settled: Vec<(u64, u64)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unfinished: Vec<StoredProgress>,
    settled_at: u64,
    has_loose_parts: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rejected_deletes: Option<NonZeroU64>,
    write_units: f64,
    throttled_writes: u64,
    held_back: Option<HeldBack>,
    #[serde(default)]
    read_as: Option<ReadAs>,
    #[serde(default)]
    partly_refused: Vec<(u64, u64)>,
    /// Its `pending` is always 0.
    records: Records,
    /// The first release does not count these, and drops this field when it rewrites an entry.
    #[serde(default)]
    pending: Option<i64>,
    items: Items,
    largest_items: Vec<LargeItem>,
    first_rejects: Vec<RejectSummary>,
    warnings: Vec<StoredWarning>,
}

#[derive(Serialize, Deserialize)]
struct StoredWarning {
    text: String,
    first_line: Option<u64>,
    count: u64,
}

impl StoredTally {
    pub(super) fn is_of_parquet(&self) -> bool {
        self.read_as.as_ref().is_some_and(|read_as| read_as.format == Format::Parquet)
    }
}

fn to_pairs<'a>(ranges: impl Iterator<Item = &'a Range<u64>>) -> Vec<(u64, u64)> {
    ranges.map(|range| (range.start, range.end)).collect()
}

/// Leaves out empty ranges, which only a damaged entry has, and on which a set of ranges would panic.
fn to_ranges(pairs: Vec<(u64, u64)>) -> impl Iterator<Item = Range<u64>> {
    pairs.into_iter().map(|(start, end)| start..end).filter(|range| !range.is_empty())
}

impl From<Tally> for StoredTally {
    fn from(Tally { checkpoint, counts, diagnostics }: Tally) -> Self {
        let Counts { read, written, superseded, skipped, rejected, .. } = counts;
        let warning = |Warning { text, first_line, count }| StoredWarning { text, first_line, count };
        Self {
            settled: to_pairs(checkpoint.confirmed.ranges()),
            unfinished: checkpoint.unfinished.into_iter().map(Into::into).collect(),
            settled_at: checkpoint.settled_at.0,
            has_loose_parts: checkpoint.has_loose_parts,
            rejected_deletes: NonZeroU64::new(checkpoint.rejected_deletes),
            write_units: counts.write_units,
            throttled_writes: counts.throttled_writes,
            held_back: diagnostics.held_back,
            read_as: checkpoint.read_as,
            partly_refused: to_pairs(counts.partly_rejected.iter()),
            records: Records { read, written, superseded, skipped, rejected, pending: 0 },
            pending: Some(counts.pending),
            items: counts.items,
            largest_items: counts.largest_items,
            first_rejects: diagnostics.first_rejects,
            warnings: diagnostics.warnings.into_iter().map(warning).collect(),
        }
    }
}

impl From<StoredTally> for Tally {
    fn from(stored: StoredTally) -> Self {
        let checkpoint = Checkpoint {
            confirmed: Positions::from_ranges(to_ranges(stored.settled)),
            unfinished: stored.unfinished.into_iter().map(Into::into).collect(),
            settled_at: Timestamp(stored.settled_at),
            has_loose_parts: stored.has_loose_parts,
            rejected_deletes: stored.rejected_deletes.map_or(0, NonZeroU64::get),
            read_as: stored.read_as,
        };
        let Records { read, written, superseded, skipped, rejected, .. } = stored.records;
        let mut counts = Counts {
            read,
            written,
            superseded,
            skipped,
            rejected,
            pending: 0,
            partly_rejected: to_ranges(stored.partly_refused).collect(),
            items: stored.items,
            largest_items: stored.largest_items,
            write_units: stored.write_units,
            throttled_writes: stored.throttled_writes,
        };
        counts.pending = stored.pending.unwrap_or(counts.without_outcome());
        let warning = |StoredWarning { text, first_line, count }| Warning { text, first_line, count };
        let diagnostics = Diagnostics {
            warnings: stored.warnings.into_iter().map(warning).collect(),
            first_rejects: stored.first_rejects,
            held_back: stored.held_back,
        };
        Self { checkpoint, counts, diagnostics }
    }
}
