//! The running counts of a load.

use std::cmp::Reverse;

use super::{HeldBack, Items, LargeItem, Records, Reject, RejectSummary, Report};
use crate::prepared::Facts;

const LARGEST_ITEMS: usize = 5;
const FIRST_REJECTS: usize = 5;
const DISTINCT_WARNINGS: usize = 50;

#[derive(Debug, Default)]
pub(crate) struct Tally {
    pub(crate) write_units: f64,
    pub(crate) throttled_writes: u64,
    pub(crate) held_back: Option<HeldBack>,
    records: Records,
    items: Items,
    largest_items: Vec<LargeItem>,
    first_rejects: Vec<RejectSummary>,
    warnings: Vec<Warning>,
}

#[derive(Debug)]
struct Warning {
    text: String,
    first_line: Option<u64>,
    count: u64,
}

impl Tally {
    /// Returns the record's number.
    pub(crate) fn count_read(&mut self) -> u64 {
        self.records.read += 1;
        self.records.read
    }

    pub(crate) fn count_written(&mut self, superseded: usize) {
        self.records.written += 1;
        self.records.superseded += superseded as u64;
    }

    pub(super) fn count_rejected(&mut self, Reject { origin, reason }: &Reject) {
        self.records.rejected += 1;
        if self.first_rejects.len() < FIRST_REJECTS {
            self.first_rejects.push(RejectSummary { record: origin.record, line: origin.line, reason: reason.clone() });
        }
    }

    pub(crate) fn count_item(&mut self, facts: Facts, record: u64, line: impl FnOnce() -> u64) {
        self.items.written += 1;
        self.items.compressed += u64::from(facts.compressed);
        self.items.offloaded += u64::from(facts.offloaded);
        self.items.split += u64::from(facts.split);
        self.items.near_limit += u64::from(facts.near_limit);
        let rank = |bytes, record| (Reverse(bytes), record);
        let place = self.largest_items.partition_point(|it| rank(it.bytes, it.record) <= rank(facts.bytes, record));
        // A record's parts would otherwise fill the list.
        if place < LARGEST_ITEMS && self.largest_items[..place].iter().all(|it| it.record != record) {
            self.largest_items.retain(|it| it.record != record);
            self.largest_items.insert(place, LargeItem { record, line: line(), bytes: facts.bytes });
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
        Records { pending: read.saturating_sub(written + superseded + skipped + rejected), ..self.records }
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

    #[test]
    fn the_largest_items_name_each_record_once() {
        let mut tally = Tally::default();
        for (record, bytes) in [(1, 10), (2, 90), (2, 95), (2, 20), (3, 50), (4, 60), (5, 70), (6, 80), (7, 50)] {
            tally.count_item(Facts { bytes, ..Facts::default() }, record, || record + 1);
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
