//! A report, for a person to read.

use std::path::Path;

use indicatif::HumanCount;

use super::output::{Stop, inert, print};
use crate::report::{Line, Records, RejectSummary, Report, Status};

pub(super) fn render(report: &Report, as_json: bool, rejects_file: Option<&Path>) -> String {
    if as_json {
        return serde_json::to_string(report).unwrap_or_default();
    }
    let mut lines =
        Lines::under(report.undoes.as_deref().map_or_else(|| title(report), |id| title_of_undo(report, id)));
    lines.add_counts(report, "written");
    if report.attempts > 1 {
        lines.add("attempts", &format!("{}{}", report.attempts, unless_zero(&[(report.workers.into(), "workers")])));
    }
    if let Some(held_back) = &report.held_back {
        lines.add("pace", &held_back.advice);
    }
    lines.add_faults(report, rejects_file);
    if let Some(time) = &report.undo_until {
        lines.add("undo", &format!("until {time}: riffle undo {} --allow-deletes", report.id));
    }
    lines.join()
}

fn title(Report { source, table, seconds, status, error, .. }: &Report) -> String {
    match status {
        Status::Loaded => format!("Loaded {source} into {table} in {seconds:.1} s"),
        Status::LoadedWithRejects => format!("Loaded {source} into {table} in {seconds:.1} s, with rejects"),
        Status::Failed => format!("Failed to load {source} into {table}: {}", error.as_deref().unwrap_or_default()),
        Status::Running => format!("Loading {source} into {table}, {seconds:.0} s so far"),
        Status::Cancelled => format!("Stopped loading {source} into {table}; what was written stays"),
        Status::Ignored => format!("Ignored {source}"),
    }
}

fn title_of_undo(Report { table, seconds, status, error, .. }: &Report, id: &str) -> String {
    match status {
        Status::Loaded | Status::Ignored => format!("Undid load {id} in {table} in {seconds:.1} s"),
        Status::LoadedWithRejects => format!("Undid load {id} in {table} in {seconds:.1} s, with rejects"),
        Status::Failed => format!("Failed to undo: {}", error.as_deref().unwrap_or_default()),
        Status::Running => format!("Undoing load {id} in {table}, {seconds:.0} s so far"),
        Status::Cancelled => format!("Stopped undoing load {id}; what was put back stays"),
    }
}

pub(super) fn print_all(reports: &[Report], as_json: bool) -> Result<(), Stop> {
    reports.iter().try_for_each(|report| print(&render(report, as_json, None)))
}

/// A title, and under it lines with a heading each.
pub(super) struct Lines(Vec<String>);

impl Lines {
    pub(super) fn under(title: String) -> Self {
        Self(vec![title])
    }

    pub(super) fn add(&mut self, heading: &str, text: &str) {
        self.0.push(format!("  {heading:<9} {text}"));
    }

    pub(super) fn add_all(&mut self, mut heading: &str, texts: impl IntoIterator<Item = String>) {
        for text in texts {
            self.add(heading, &text);
            heading = "";
        }
    }

    pub(super) fn add_counts(&mut self, report: &Report, written: &str) {
        let Report { records, items, .. } = report;
        if let Some(files) = report.files.filter(|_| report.undoes.is_none()) {
            self.add("files", &format!("{} as one load", HumanCount(files)));
        }
        if records.read > 0 {
            self.add("records", &record_counts(records, written));
        }
        self.add_changes(report);
        if items.written + items.deleted + items.skipped > 0 {
            let rest = unless_zero(&[
                (items.deleted, "deleted"),
                (items.superseded, "superseded"),
                (items.skipped, "skipped"),
                (items.compressed, "compressed"),
                (items.offloaded, "offloaded"),
                (items.split, "split"),
                (items.near_limit, "near the size limit"),
            ]);
            self.add("items", &format!("{} {written}{rest}", HumanCount(items.written)));
        }
        self.add_capacity(report);
        if let Some(largest) = report.largest_items.first() {
            let line = Line::new(largest.line, report.largest_item_sources.first().map(String::as_str));
            self.add("largest", &format!("{} bytes as stored, from {line}", HumanCount(largest.bytes as u64)));
        }
    }

    pub(super) fn add_changes(&mut self, report: &Report) {
        if let Some(changes) = report.changes {
            let [added, changed, unchanged] = [changes.added, changes.changed, changes.unchanged].map(HumanCount);
            let missing = unless_zero(&[(changes.missing, "missing")]);
            self.add("changes", &format!("{added} added, {changed} changed, {unchanged} unchanged{missing}"));
        }
        for brake in &report.brakes {
            let [allowed, needed] = [brake.allowed, brake.needed].map(HumanCount);
            let heading = format!("{} allows {allowed} of the {needed} items, among which are:", brake.flag());
            self.add_all("brake", [heading].into_iter().chain(brake.keys.iter().map(|key| format!("  {key}"))));
        }
    }

    pub(super) fn add_capacity(&mut self, report: &Report) {
        let throttled = (report.throttled_writes, "writes throttled and retried");
        let units = unless_zero(&[(report.read_units, "read units"), (report.write_units, "write units"), throttled]);
        if let Some(units) = units.strip_prefix(", ").filter(|_| report.read_units + report.write_units > 0) {
            self.add("capacity", units);
        }
    }

    pub(super) fn add_faults(&mut self, report: &Report, rejects_file: Option<&Path>) {
        report.warnings.iter().for_each(|warning| self.add("warning", warning));
        self.add_first_rejects(&report.first_rejects);
        if report.records.rejected > 0 {
            let kept = match (rejects_file, &report.rejects) {
                (Some(path), _) => path.display().to_string(),
                (None, Some(prefix)) => format!("{prefix}*, which riffle rejects {} prints", report.id),
                (None, None) => "set --rejects FILE to keep them all, with their originals".to_owned(),
            };
            self.add("rejects", &kept);
        }
    }

    pub(super) fn add_first_rejects(&mut self, rejects: &[RejectSummary]) {
        rejects.iter().for_each(|reject| self.add("rejected", &format!("{}: {}", reject.place(), reject.reason)));
    }

    pub(super) fn join(self) -> String {
        self.0.iter().map(|line| inert(line)).collect::<Vec<_>>().join("\n")
    }
}

/// The counts of records as one line. `written` is the label for the written ones, such as "prepared".
pub(super) fn record_counts(records: &Records, written: &str) -> String {
    let rest = unless_zero(&[
        (records.superseded, "superseded"),
        (records.skipped, "skipped"),
        (records.rejected, "rejected"),
        (records.pending, "pending"),
    ]);
    format!("{} read, {} {written}{rest}", HumanCount(records.read), HumanCount(records.written))
}

pub(super) fn unless_zero(counts: &[(u64, &str)]) -> String {
    counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!(", {} {what}", HumanCount(*count)))
        .collect()
}

/// A count with its noun, such as "1 key" or "2 keys".
pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}
