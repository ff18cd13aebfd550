//! Describes a report's counts with the verbs of its mode.

use indicatif::HumanCount;

use crate::model::Items;
use crate::report::{Records, Report, Status};
use crate::settings::Mode;

/// Whether the counts are of a load, or of a command that leaves the table alone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Load,
    Plan,
    Prepare,
}

/// The words for a report's records that took effect, and for those that have no outcome.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Labels {
    pub(super) done: &'static str,
    pub(super) pending: &'static str,
}

impl Labels {
    pub(super) fn of(report: &Report, purpose: Purpose) -> Self {
        let (done, planned) = verbs_of(report);
        let pending = match report.status {
            Status::Running => "pending",
            _ if report.stopped_before_writing => "not sent",
            _ => "not confirmed",
        };
        match purpose {
            Purpose::Load => Self { done, pending },
            Purpose::Plan => Self { done: planned, pending: "not planned" },
            Purpose::Prepare => Self { done: "prepared", pending: "not prepared" },
        }
    }
}

/// The verb for a record that took effect, and its form in a plan.
fn verbs_of(report: &Report) -> (&'static str, &'static str) {
    // A mirror's deletes of missing items come from no record, and so do not count.
    let has_deleting_records = report.items.deleted > report.changes.map_or(0, |changes| changes.missing);
    match report.mode.unwrap_or_default() {
        _ if report.undoes.is_some() => ("undone", "to undo"),
        Mode::Delete => ("deleted", "to delete"),
        Mode::Changes => ("applied", "to apply"),
        _ if has_deleting_records => ("applied", "to apply"),
        Mode::Insert => ("inserted", "to insert"),
        Mode::Merge => ("merged", "to merge"),
        Mode::Update => ("updated", "to update"),
        Mode::Put | Mode::Newer => ("written", "to write"),
    }
}

pub(super) fn record_counts(records: &Records, labels: Labels) -> String {
    let rest = unless_zero(&[
        (records.superseded, "superseded"),
        (records.skipped, "skipped"),
        (records.rejected, "rejected"),
        (records.pending, labels.pending),
    ]);
    format!("{} read, {} {}{rest}", HumanCount(records.read), HumanCount(records.written), labels.done)
}

/// `None` if no item was written, deleted or skipped.
pub(super) fn item_counts(items: &Items, purpose: Purpose) -> Option<String> {
    if items.written + items.deleted + items.skipped == 0 {
        return None;
    }
    let (written, deleted) = match purpose {
        Purpose::Load => ("written", "deleted"),
        Purpose::Plan => ("to write", "to delete"),
        Purpose::Prepare => ("prepared", "deleted"),
    };
    let counts = unless_zero(&[
        (items.written, written),
        (items.deleted, deleted),
        (items.superseded, "superseded"),
        (items.skipped, "skipped"),
        (items.compressed, "compressed"),
        (items.offloaded, "offloaded"),
        (items.split, "split"),
        (items.near_limit, "near the size limit"),
    ]);
    counts.strip_prefix(", ").map(str::to_owned)
}

/// Each count that is not zero, with its label, after a comma.
pub(super) fn unless_zero(counts: &[(u64, &str)]) -> String {
    let shown = counts.iter().filter(|(count, _)| *count > 0);
    shown.map(|(count, what)| format!(", {} {what}", HumanCount(*count))).collect()
}

/// A count with its noun, such as "1 key" or "2 keys".
pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}
