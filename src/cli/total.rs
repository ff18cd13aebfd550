//! The total that ends the output when a command loads several files one at a time.

use super::counts::{Labels, Purpose, record_counts, unless_zero};
use super::summary::Lines;
use crate::report::{Records, Report, Status};

/// From this many files on, the total suggests `--together` even if no write was throttled.
const MANY_FILES: u64 = 3;

#[derive(Default)]
pub(super) struct Total {
    files: u64,
    failed: u64,
    unfinished: u64,
    records: Records,
    /// The word for the records that took effect, once some have.
    done: Option<&'static str>,
    may_have_sent_pending: bool,
    was_throttled: bool,
    seconds: f64,
}

impl Total {
    pub(super) fn add(&mut self, report: &Report) {
        self.files += 1;
        self.failed += u64::from(report.status == Status::Failed);
        self.unfinished += u64::from(matches!(report.status, Status::Cancelled | Status::Running));
        let Records { read, written, superseded, skipped, rejected, pending } = &mut self.records;
        *read += report.records.read;
        *written += report.records.written;
        *superseded += report.records.superseded;
        *skipped += report.records.skipped;
        *rejected += report.records.rejected;
        *pending += report.records.pending;
        if report.records.written > 0 {
            let done = Labels::of(report, Purpose::Load).done;
            self.done = Some(if self.done.is_none_or(|earlier| earlier == done) { done } else { "applied" });
        }
        self.may_have_sent_pending |= report.records.pending > 0 && !report.stopped_before_writing;
        self.was_throttled |= report.throttled_writes > 0;
        self.seconds += report.seconds;
    }

    /// `None` for a single file, whose own report says it all.
    pub(super) fn render(&self, could_be_together: bool) -> Option<String> {
        let Self { files, failed, unfinished, records, done, may_have_sent_pending, was_throttled, seconds } = self;
        if *files < 2 {
            return None;
        }
        let ends = unless_zero(&[(*failed, "failed"), (*unfinished, "unfinished")]);
        let pending = if *may_have_sent_pending { "not confirmed" } else { "not sent" };
        let counts = record_counts(records, Labels { done: done.unwrap_or("written"), pending });
        // The total avoids the heading `records`, so that a script that adds up those lines does not count it too.
        let mut lines = Lines::under(format!("Total: {files} files in {seconds:.1} s{ends}; {counts}"));
        if could_be_together && *failed == 0 && (*files >= MANY_FILES || *was_throttled) {
            lines.add("faster", "with --together the files are one load, which keeps all partitions at work");
        }
        Some(lines.join())
    }
}
