//! The running counts of a load, and the turns that they cover. A copy of it is a checkpoint.

use std::cmp::Reverse;
use std::mem;
use std::time::Duration;

use rangemap::RangeSet;
use serde::{Deserialize, Serialize};

use super::rejects::Reject;
use super::{HeldBack, Items, LargeItem, Records, RejectSummary, Report};
use crate::aws::Timestamp;
use crate::model::{Action, ItemWrite, Origin};
use crate::order::{Position, Positions};
use crate::read::ReadAs;

const LARGEST_ITEMS: usize = 5;
const FIRST_REJECTS: usize = 5;
const DISTINCT_WARNINGS: usize = 50;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) settled: Positions,
    /// When every write that got no answer will have landed, if it ever does.
    pub(crate) settled_at: Timestamp,
    /// The file holds parts as records of their own, which a resume does not write again.
    pub(crate) has_loose_parts: bool,
    pub(crate) write_units: f64,
    pub(crate) throttled_writes: u64,
    pub(crate) held_back: Option<HeldBack>,
    /// What it takes to read a reject's original again.
    #[serde(default)]
    pub(crate) read_as: Option<ReadAs>,
    /// Records of several items, one of which the table refused. Their items settle apart, even in
    /// different workers, so `records` has them as written and they are moved when it is read.
    #[serde(default)]
    partly_refused: RangeSet<u64>,
    records: Records,
    items: Items,
    largest_items: Vec<LargeItem>,
    first_rejects: Vec<RejectSummary>,
    warnings: Vec<Warning>,
    /// The rejects counted since the last checkpoint, and the memory that they take.
    #[serde(skip)]
    unkept: (Vec<Reject>, usize),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Warning {
    text: String,
    first_line: Option<u64>,
    count: u64,
}

/// What is known of a record once it is read.
pub(crate) enum Fate {
    Pending,
    Skipped,
    Rejected(Reject),
}

/// What became of a record that the table did not refuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RecordEnd {
    Written,
    Superseded,
    Skipped,
}

/// What became of one primary key's records.
#[derive(Debug, Default)]
pub(crate) struct KeyResult {
    position: Position,
    written: u64,
    superseded: u64,
    skipped: u64,
    /// Each with whether its record has other items.
    rejects: Vec<(Reject, bool)>,
    items: Items,
    largest_item: Option<LargeItem>,
}

impl KeyResult {
    pub(crate) fn at(position: Position) -> Self {
        Self { position, ..Self::default() }
    }

    /// `sibling` is an item's place among those of its record. They settle apart, so the first stands for the
    /// record, which counts as written whatever becomes of each.
    pub(crate) fn count_record(&mut self, sibling: Option<u32>, end: RecordEnd) {
        self.written += u64::from(sibling == Some(0));
        match (end, sibling) {
            (RecordEnd::Written, None) => self.written += 1,
            (RecordEnd::Superseded, None) => self.superseded += 1,
            (RecordEnd::Skipped, None) => self.skipped += 1,
            (RecordEnd::Written, Some(_)) => {}
            (RecordEnd::Superseded, Some(_)) => self.items.superseded += 1,
            (RecordEnd::Skipped, Some(_)) => self.items.skipped += 1,
        }
    }

    pub(crate) fn count_rejected_write(&mut self, sibling: Option<u32>, reject: Reject) {
        self.written += u64::from(sibling == Some(0));
        self.rejects.push((reject, sibling.is_some()));
    }

    pub(crate) fn count_item(&mut self, ItemWrite { stats, action, .. }: &ItemWrite, origin: &Origin) {
        if *action == Action::Delete {
            return self.items.deleted += 1;
        }
        self.items.add(Items {
            written: 1,
            compressed: stats.compressed.into(),
            split: stats.split.into(),
            offloaded: stats.offloaded.into(),
            near_limit: stats.near_limit.into(),
            ..Items::default()
        });
        if self.largest_item.is_none_or(|largest| stats.bytes > largest.bytes) {
            self.largest_item = Some(LargeItem { record: origin.record, line: origin.line, bytes: stats.bytes });
        }
    }
}

impl Items {
    fn add(&mut self, Self { written, compressed, split, offloaded, near_limit, superseded, skipped, deleted }: Self) {
        self.written += written;
        self.compressed += compressed;
        self.split += split;
        self.offloaded += offloaded;
        self.near_limit += near_limit;
        self.superseded += superseded;
        self.skipped += skipped;
        self.deleted += deleted;
    }
}

impl Tally {
    pub(crate) fn count_read(&mut self, fate: Fate) {
        self.records.read += 1;
        match fate {
            Fate::Pending => {}
            Fate::Skipped => self.records.skipped += 1,
            Fate::Rejected(reject) => self.count_rejected(reject),
        }
    }

    pub(crate) fn count_turn(
        &mut self,
        KeyResult { position, written, superseded, skipped, rejects, items, largest_item }: KeyResult,
    ) {
        self.settled.add(position);
        self.records.written += written;
        self.records.superseded += superseded;
        self.records.skipped += skipped;
        self.items.add(items);
        largest_item.into_iter().for_each(|item| self.rank(item));
        for (reject, has_siblings) in rejects {
            let record = reject.origin.record;
            if !has_siblings {
                self.count_rejected(reject);
            } else if !self.partly_refused.contains(&record) {
                self.partly_refused.insert(record..record + 1);
                self.keep(reject);
            }
        }
    }

    fn count_rejected(&mut self, reject: Reject) {
        self.records.rejected += 1;
        self.keep(reject);
    }

    fn keep(&mut self, reject: Reject) {
        let Reject { origin, reason } = &reject;
        if self.first_rejects.len() < FIRST_REJECTS {
            self.first_rejects.push(RejectSummary {
                record: origin.record,
                line: origin.line,
                code: reason.code().name().to_owned(),
                reason: reason.to_string(),
            });
        }
        self.unkept.1 += size_of::<Reject>() + origin.original.len() + reason.to_string().len();
        self.unkept.0.push(reject);
    }

    pub(crate) fn unkept_bytes(&self) -> usize {
        self.unkept.1
    }

    /// The counts as they stand, and the rejects that must be kept before those are saved.
    pub(crate) fn checkpoint(&mut self) -> (Self, Vec<Reject>) {
        let (rejects, _) = mem::take(&mut self.unkept);
        (self.clone(), rejects)
    }

    /// What a worker starts from.
    pub(crate) fn for_share(&self) -> Self {
        Self {
            settled: self.settled.clone(),
            settled_at: self.settled_at,
            read_as: self.read_as.clone(),
            ..Self::default()
        }
    }

    /// Takes in what a worker wrote.
    pub(crate) fn add_share(&mut self, share: Self) {
        self.settled.add_all(share.settled);
        self.settled_at = self.settled_at.max(share.settled_at);
        self.write_units += share.write_units;
        self.throttled_writes += share.throttled_writes;
        self.held_back = share.held_back.or(self.held_back.take());
        self.records.written += share.records.written;
        self.records.superseded += share.records.superseded;
        self.records.skipped += share.records.skipped;
        self.records.rejected += share.records.rejected;
        self.partly_refused.extend(share.partly_refused);
        self.items.add(share.items);
        share.largest_items.into_iter().for_each(|item| self.rank(item));
        self.first_rejects.extend(share.first_rejects);
        self.first_rejects.truncate(FIRST_REJECTS);
    }

    /// Takes note that a write may still land.
    pub(crate) fn unsettle_for(&mut self, settling: Duration) {
        self.settled_at = self.settled_at.max(Timestamp::now() + settling);
    }

    fn rank(&mut self, item: LargeItem) {
        let rank = |item: &LargeItem| (Reverse(item.bytes), item.record);
        let place = self.largest_items.partition_point(|other| rank(other) <= rank(&item));
        if place < LARGEST_ITEMS {
            self.largest_items.insert(place, item);
            self.largest_items.truncate(LARGEST_ITEMS);
        }
    }

    pub(crate) fn warn(&mut self, line: Option<u64>, text: &str) {
        let is_known = |text| self.warnings.iter().any(|warning| warning.text == text);
        let text = if self.warnings.len() < DISTINCT_WARNINGS || is_known(text) { text } else { "further warnings" };
        match self.warnings.iter_mut().find(|warning| warning.text == text) {
            Some(warning) => warning.count += 1,
            None => self.warnings.push(Warning { text: text.to_owned(), first_line: line, count: 1 }),
        }
    }

    pub(crate) fn records(&self) -> Records {
        let Records { read, written, superseded, skipped, rejected, .. } = self.records;
        let moved = self.partly_refused.iter().map(|records| records.end - records.start).sum::<u64>().min(written);
        let pending = read.saturating_sub(written + superseded + skipped + rejected);
        Records { pending, written: written - moved, rejected: rejected + moved, ..self.records }
    }

    /// A report with the counts filled in.
    pub(crate) fn to_report(&self) -> Report {
        let word = |Warning { text, first_line, count }: &Warning| match (first_line, count) {
            (None, _) => text.clone(),
            (Some(line), 1) => format!("line {line}: {text}"),
            (Some(line), _) => format!("line {line}: {text} ({count} times in all)"),
        };
        Report {
            warnings: self.warnings.iter().map(word).collect(),
            write_units: self.write_units.round() as u64,
            records: self.records(),
            items: self.items,
            largest_items: self.largest_items.clone(),
            first_rejects: self.first_rejects.clone(),
            throttled_writes: self.throttled_writes,
            held_back: self.held_back.clone(),
            ..Report::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ItemStats;

    #[test]
    fn the_largest_items_name_each_record_once() {
        let mut tally = Tally::default();
        for (sizes, record) in [&[10][..], &[90, 95, 20], &[50], &[60], &[70], &[80], &[50]].into_iter().zip(1..) {
            let (mut turn, origin) =
                (KeyResult::default(), Origin { record, line: record + 1, original: String::new() });
            let put =
                |&bytes| ItemWrite { stats: ItemStats { bytes, ..ItemStats::default() }, ..ItemWrite::empty("", 1) };
            sizes.iter().map(put).for_each(|put| turn.count_item(&put, &origin));
            tally.count_turn(turn);
        }
        let largest: Vec<_> = tally.largest_items.iter().map(|item| (item.record, item.line, item.bytes)).collect();
        assert_eq!(largest, [(2, 3, 95), (6, 7, 80), (5, 6, 70), (4, 5, 60), (3, 4, 50)]);
    }

    #[test]
    fn a_repeated_warning_is_given_once() {
        let mut tally = Tally::default();
        (3..6).for_each(|line| tally.warn(Some(line), "short"));
        assert_eq!(tally.to_report().warnings, ["line 3: short (3 times in all)"]);
    }
}
