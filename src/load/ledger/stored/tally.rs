//! A load's checkpoint, counts and diagnostics, which the format keeps in one object.

use std::num::NonZeroU64;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::comparison::StoredComparison;
use super::progress::StoredProgress;
use crate::aws::Timestamp;
use crate::model::{Items, LargeItem};
use crate::order::Positions;
use crate::pipeline::{Checkpoint, Tally};
use crate::read::ReadAs;
use crate::report::{Counts, Diagnostics, Largest, Line, Records, RejectSummary, Warning};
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    version_length: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    comparison: Option<StoredComparison>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    spared: Option<NonZeroU64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    read_units: Option<f64>,
    write_units: f64,
    throttled_writes: u64,
    held_back: Option<HeldBack>,
    #[serde(default)]
    read_as: Option<ReadAs>,
    #[serde(default)]
    partly_refused: Vec<(u64, u64)>,
    /// Its `pending` is always 0.
    records: Records,
    /// The count of pending records. The first release lacks it, and drops this field when it rewrites an entry.
    #[serde(default)]
    pending: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    collision: Option<(u64, u64)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    collision_sources: Option<(String, String)>,
    items: Items,
    largest_items: Vec<LargeItem>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    largest_sources: Vec<String>,
    first_rejects: Vec<RejectSummary>,
    warnings: Vec<StoredWarning>,
}

#[derive(Serialize, Deserialize)]
struct StoredWarning {
    text: String,
    first_line: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    first_source: Option<String>,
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
        let source_of = |line: &Line| line.source.as_deref().map(str::to_owned);
        let warning = |Warning { text, first_line, count }| StoredWarning {
            text,
            first_source: first_line.as_ref().and_then(source_of),
            first_line: first_line.map(|line| line.number),
            count,
        };
        let collision = counts.collision.as_ref();
        Self {
            settled: to_pairs(checkpoint.confirmed.ranges()),
            unfinished: checkpoint.unfinished.into_iter().map(Into::into).collect(),
            settled_at: checkpoint.settled_at.0,
            has_loose_parts: checkpoint.has_loose_parts,
            version_length: checkpoint.version_length,
            rejected_deletes: NonZeroU64::new(checkpoint.rejected_deletes),
            comparison: checkpoint.comparison.map(Into::into),
            spared: NonZeroU64::new(counts.spared),
            read_units: Some(counts.read_units).filter(|units| *units > 0.0),
            write_units: counts.write_units,
            throttled_writes: counts.throttled_writes,
            held_back: diagnostics.held_back,
            read_as: checkpoint.read_as,
            partly_refused: to_pairs(counts.partly_rejected.iter()),
            records: Records { read, written, superseded, skipped, rejected, pending: 0 },
            pending: Some(counts.pending),
            collision: collision.map(|(earlier, later)| (earlier.number, later.number)),
            collision_sources: collision.and_then(|(earlier, later)| source_of(earlier).zip(source_of(later))),
            items: counts.items,
            largest_items: counts.largest_items.iter().map(|largest| largest.item).collect(),
            largest_sources: counts.largest_sources(),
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
            version_length: stored.version_length,
            rejected_deletes: stored.rejected_deletes.map_or(0, NonZeroU64::get),
            read_as: stored.read_as,
            comparison: stored.comparison.map(Into::into),
        };
        let Records { read, written, superseded, skipped, rejected, .. } = stored.records;
        let (earlier_source, later_source) = stored.collision_sources.unzip();
        let collision = stored.collision.map(|(earlier, later)| {
            (Line::new(earlier, earlier_source.as_deref()), Line::new(later, later_source.as_deref()))
        });
        let mut largest_sources = stored.largest_sources.into_iter();
        let largest = |item| Largest { item, source: largest_sources.next().map(Into::into) };
        let mut counts = Counts {
            read,
            written,
            superseded,
            skipped,
            rejected,
            collision,
            pending: 0,
            partly_rejected: to_ranges(stored.partly_refused).collect(),
            items: stored.items,
            largest_items: stored.largest_items.into_iter().map(largest).collect(),
            spared: stored.spared.map_or(0, NonZeroU64::get),
            read_units: stored.read_units.unwrap_or_default(),
            write_units: stored.write_units,
            throttled_writes: stored.throttled_writes,
        };
        counts.pending = stored.pending.unwrap_or(counts.without_outcome());
        let warning = |StoredWarning { text, first_line, first_source, count }| Warning {
            text,
            first_line: first_line.map(|number| Line::new(number, first_source.as_deref())),
            count,
        };
        let diagnostics = Diagnostics {
            warnings: stored.warnings.into_iter().map(warning).collect(),
            first_rejects: stored.first_rejects,
            held_back: stored.held_back,
        };
        Self { checkpoint, counts, diagnostics }
    }
}
