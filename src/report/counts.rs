//! The running counts of a load's records, items and write units.

use std::cmp::Reverse;
use std::sync::Arc;

use rangemap::RangeSet;

use super::fields::Records;
use super::files::{Line, SourceFiles};
use crate::model::{Items, LargeItem, Reject};
use crate::order::KeyResult;

const LARGEST_ITEMS: usize = 5;

#[derive(Clone, Debug, Default)]
pub(crate) struct Counts {
    pub(crate) read: u64,
    pub(crate) written: u64,
    pub(crate) superseded: u64,
    /// The lines of the earliest record that was superseded, and of the one that was written in its place.
    pub(crate) collision: Option<(Line, Line)>,
    pub(crate) skipped: u64,
    pub(crate) rejected: u64,
    /// Rises as records enter the shuffle, and falls as their key groups leave the writer. A worker's
    /// is negative, as it writes records that its load has read.
    pub(crate) pending: i64,
    /// Records that gave several items, of which the table rejected one. Their items finish separately, even in
    /// different workers, so `written` includes these records, and `records` moves them to `rejected`.
    pub(crate) partly_rejected: RangeSet<u64>,
    pub(crate) items: Items,
    pub(crate) largest_items: Vec<Largest>,
    /// How many deletes of missing items did not go ahead.
    pub(crate) spared: u64,
    pub(crate) read_units: f64,
    pub(crate) write_units: f64,
    pub(crate) throttled_writes: u64,
}

/// One of the largest items.
#[derive(Clone, Debug)]
pub(crate) struct Largest {
    /// Its `record` is counted in its own file.
    pub(crate) item: LargeItem,
    /// `None` in a load of one file.
    pub(crate) source: Option<Arc<str>>,
}

/// What is known of a record once it has been read and transformed.
pub(crate) enum Fate {
    Pending,
    Skipped,
    Rejected(Box<Reject>),
}

impl Counts {
    pub(crate) fn count_read(&mut self, fate: &Fate) {
        self.read += 1;
        match fate {
            Fate::Pending => self.pending += 1,
            Fate::Skipped => self.skipped += 1,
            Fate::Rejected(_) => self.rejected += 1,
        }
    }

    /// Counts one key's outcomes, and returns the rejects of records that had not been rejected before.
    pub(crate) fn count_key(&mut self, key: KeyResult, files: &SourceFiles) -> Vec<Reject> {
        self.pending -= key.records().cast_signed();
        self.written += key.written;
        self.superseded += key.superseded;
        let line = |(record, line)| files.line(record, line);
        self.note_collision(key.collision.map(|[earlier, later]| (line(earlier), line(later))));
        self.skipped += key.skipped;
        self.rejected += key.rejects.len() as u64;
        self.spared += key.spared;
        self.items.add(key.items);
        // Nearly every item is too small to rank, so its file need not be found.
        let least_bytes = self.largest_items.get(LARGEST_ITEMS - 1).map_or(0, |last| last.item.bytes);
        if let Some(item) = key.largest_item.filter(|item| item.bytes >= least_bytes) {
            let file = files.of(item.record);
            let record = item.record - file.map_or(0, |file| file.records_before);
            self.rank(Largest {
                item: LargeItem { record, ..item },
                source: file.map(|file| Arc::clone(&file.address)),
            });
        }
        let mut rejects = key.rejects;
        for reject in key.partial_rejects {
            let record = reject.origin.record;
            if !self.partly_rejected.contains(&record) {
                self.partly_rejected.insert(record..record + 1);
                rejects.push(reject);
            }
        }
        rejects
    }

    /// Adds what a worker has counted.
    pub(crate) fn add(&mut self, other: Self) {
        self.read += other.read;
        self.written += other.written;
        self.superseded += other.superseded;
        self.note_collision(other.collision);
        self.skipped += other.skipped;
        self.rejected += other.rejected;
        self.pending += other.pending;
        self.partly_rejected.extend(other.partly_rejected);
        self.items.add(other.items);
        for item in other.largest_items {
            self.rank(item);
        }
        self.spared += other.spared;
        self.write_units += other.write_units;
        self.throttled_writes += other.throttled_writes;
    }

    fn note_collision(&mut self, lines: Option<(Line, Line)>) {
        self.collision = self.collision.take().into_iter().chain(lines).min();
    }

    /// A warning, if so many records were superseded that the key may lack a column.
    pub(crate) fn key_warning(&self) -> Option<String> {
        const LEAST_RECORDS: u64 = 2;
        const LEAST_PERCENT: u64 = 20;
        let Self { read, superseded, .. } = *self;
        let (earlier, later) = self.collision.as_ref()?;
        let lines = match earlier.source {
            Some(_) => format!("{earlier} and {later}"),
            None => format!("lines {} and {}", earlier.number, later.number),
        };
        let is_large_share =
            superseded >= LEAST_RECORDS && superseded.saturating_mul(100) >= read.saturating_mul(LEAST_PERCENT);
        is_large_share.then(|| {
            format!(
                "{superseded} of {read} records were superseded, so the key may be wrong; {lines} have the same key"
            )
        })
    }

    pub(crate) fn spared_warning(&self) -> Option<String> {
        let warning =
            || format!("missing items that were not deleted, as they changed after they were read: {}", self.spared);
        (self.spared > 0).then(warning)
    }

    fn rank(&mut self, item: Largest) {
        fn rank(Largest { item, source }: &Largest) -> impl Ord {
            (Reverse(item.bytes), source, item.record)
        }
        let place = self.largest_items.partition_point(|other| rank(other) <= rank(&item));
        if place < LARGEST_ITEMS {
            self.largest_items.insert(place, item);
            self.largest_items.truncate(LARGEST_ITEMS);
        }
    }

    /// The file of each of the largest items. It is empty in a load of one file.
    pub(crate) fn largest_sources(&self) -> Vec<String> {
        self.largest_items.iter().filter_map(|largest| largest.source.as_deref()).map(str::to_owned).collect()
    }

    /// The records that were read and have no outcome. Unless some were lost, this equals `pending`.
    pub(crate) fn without_outcome(&self) -> i64 {
        let ended = self.written + self.superseded + self.skipped + self.rejected;
        self.read.cast_signed() - ended.cast_signed()
    }

    pub(crate) fn records(&self) -> Records {
        let partly_rejected: u64 = self.partly_rejected.iter().map(|records| records.end - records.start).sum();
        let moved = partly_rejected.min(self.written);
        Records {
            read: self.read,
            written: self.written - moved,
            superseded: self.superseded,
            skipped: self.skipped,
            rejected: self.rejected + moved,
            pending: self.pending.try_into().unwrap_or(0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{ItemStats, ItemWrite, Origin};
    use crate::order::KeyResult;

    #[test]
    fn the_largest_items_name_each_record_once() {
        let mut counts = Counts::default();
        for (sizes, record) in [&[10][..], &[90, 95, 20], &[50], &[60], &[70], &[80], &[50]].into_iter().zip(1..) {
            let mut key = KeyResult::default();
            let origin = Origin { record, line: record + 1, original: String::new() };
            for &bytes in sizes {
                key.count_item(
                    &ItemWrite { stats: ItemStats { bytes, ..ItemStats::default() }, ..ItemWrite::empty("", 1) },
                    &origin,
                );
            }
            counts.count_key(key, &SourceFiles::default());
        }
        let largest: Vec<_> =
            counts.largest_items.iter().map(|Largest { item, .. }| (item.record, item.line, item.bytes)).collect();
        assert_eq!(largest, [(2, 3, 95), (6, 7, 80), (5, 6, 70), (4, 5, 60), (3, 4, 50)]);
    }
}
