//! A report, for a person to read.

use std::path::Path;

use indicatif::HumanCount;

use crate::report::{Report, Status};

pub(super) fn render(report: &Report, as_json: bool, rejects_file: Option<&Path>) -> String {
    if as_json {
        return serde_json::to_string(report).unwrap_or_default();
    }
    let Report { source, table, records, items, seconds, .. } = report;
    let mut lines = vec![match report.status {
        Status::Loaded => format!("Loaded {source} into {table} in {seconds:.1} s"),
        Status::LoadedWithRejects => format!("Loaded {source} into {table} in {seconds:.1} s, with rejects"),
        Status::Failed => {
            format!("Failed to load {source} into {table}: {}", report.error.as_deref().unwrap_or_default())
        }
        Status::Running => format!("Loading {source} into {table}, {seconds:.0} s so far"),
        Status::Cancelled => format!("Stopped loading {source} into {table}; what was written stays"),
        Status::Ignored => format!("Ignored {source}"),
    }];
    let mut add = |heading: &str, text: String| lines.push(format!("  {heading:<9} {text}"));
    if records.read > 0 {
        let rest = [(records.superseded, "superseded"), (records.rejected, "rejected"), (records.pending, "pending")];
        add(
            "records",
            format!("{} read, {} written{}", HumanCount(records.read), HumanCount(records.written), unless_zero(&rest)),
        );
    }
    if items.written > 0 {
        let rest = [
            (items.compressed, "compressed"),
            (items.offloaded, "offloaded"),
            (items.split, "split"),
            (items.near_limit, "near the size limit"),
        ];
        add("items", format!("{} written{}", HumanCount(items.written), unless_zero(&rest)));
        let throttled = unless_zero(&[(report.throttled_writes, "writes throttled and retried")]);
        add("capacity", format!("{} write units{throttled}", HumanCount(report.write_units)));
    }
    if report.attempts > 1 {
        add("attempts", format!("{}{}", report.attempts, unless_zero(&[(report.workers.into(), "workers")])));
    }
    if let Some(largest) = report.largest_items.first() {
        add("largest", format!("{} bytes as stored, from line {}", HumanCount(largest.bytes as u64), largest.line));
    }
    if let Some(held_back) = &report.held_back {
        add("pace", held_back.advice.clone());
    }
    for warning in &report.warnings {
        add("warning", warning.clone());
    }
    for reject in &report.first_rejects {
        add("rejected", format!("line {}: {}", reject.line, reject.reason));
    }
    if records.rejected > 0 {
        let kept = rejects_file
            .map(|path| path.display().to_string())
            .or(report.rejects.as_ref().map(|prefix| format!("{prefix}*")));
        add("rejects", kept.unwrap_or_else(|| "set --rejects FILE to keep them all, with their originals".to_owned()));
    }
    lines.iter().map(|line| inert(line)).collect::<Vec<_>>().join("\n")
}

fn unless_zero(counts: &[(u64, &str)]) -> String {
    counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!(", {} {what}", HumanCount(*count)))
        .collect()
}

/// Spells out the characters with which a file's name or content could drive a terminal.
pub(super) fn inert(text: &str) -> String {
    let spell = |it: char| if it.is_control() { it.escape_debug().to_string() } else { it.to_string() };
    text.chars().map(spell).collect()
}
