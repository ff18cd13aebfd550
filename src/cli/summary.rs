//! A report, for a person to read.

use std::path::Path;

use indicatif::HumanCount;

use super::counts::{Labels, Purpose, counted, item_counts, record_counts, unless_zero};
use super::output::{Stop, inert, print};
use crate::report::{Line, RejectSummary, Report, Status};
use crate::settings::Mode;

pub(super) fn render(report: &Report, as_json: bool, rejects_file: Option<&Path>) -> String {
    if as_json {
        return serde_json::to_string(report).unwrap_or_default();
    }
    let mut lines =
        Lines::under(report.undoes.as_deref().map_or_else(|| title(report), |id| title_of_undo(report, id)));
    lines.add_counts(report, Purpose::Load);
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

fn title(report: &Report) -> String {
    let Report { source, table, seconds, status, error, .. } = report;
    let ([to_do, doing, done], what) = match report.mode {
        Some(Mode::Delete) => (["delete", "Deleting", "Deleted"], format!("the keys in {source} from {table}")),
        _ => (["load", "Loading", "Loaded"], format!("{source} into {table}")),
    };
    match status {
        Status::Loaded => format!("{done} {what} in {seconds:.1} s"),
        Status::LoadedWithRejects => format!("{done} {what} in {seconds:.1} s, with rejects"),
        Status::Failed => format!("Failed to {to_do} {what}: {}", error.as_deref().unwrap_or_default()),
        Status::Running => format!("{doing} {what}, {seconds:.0} s so far"),
        Status::Cancelled if report.stopped_before_writing => format!("Stopped {} {what}", doing.to_lowercase()),
        Status::Cancelled => format!("Stopped {} {what}; what was done stays", doing.to_lowercase()),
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

    pub(super) fn add_counts(&mut self, report: &Report, purpose: Purpose) {
        let Report { records, items, .. } = report;
        if let Some(files) = report.files.filter(|_| report.undoes.is_none()) {
            self.add("files", &format!("{} as one load", HumanCount(files)));
        }
        if records.read > 0 {
            self.add("records", &record_counts(records, Labels::of(report, purpose)));
        }
        // An undo's changes would count the items that it deletes as changed, and its item counts say it all.
        if report.undoes.is_none() {
            self.add_changes(report);
        }
        match item_counts(items, purpose) {
            Some(counts) => self.add("items", &counts),
            None if report.stopped_before_writing => {
                self.add("items", "none written or deleted; the table is as it was")
            }
            None => {}
        }
        self.add_capacity(report);
        if let Some(largest) = report.largest_items.first().filter(|_| report.undoes.is_none()) {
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
            let heading = format!("{} is {allowed}, and the load needs {needed}, for items such as:", brake.flag());
            self.add_all("brake", [heading].into_iter().chain(brake.keys.iter().map(|key| format!("  {key}"))));
        }
    }

    pub(super) fn add_capacity(&mut self, report: &Report) {
        let units = [(report.read_units, "read unit"), (report.write_units, "write unit")];
        let units =
            Vec::from_iter(units.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun)));
        if !units.is_empty() {
            let throttled = unless_zero(&[(report.throttled_writes, "writes throttled and retried")]);
            self.add("capacity", &(units.join(", ") + &throttled));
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
