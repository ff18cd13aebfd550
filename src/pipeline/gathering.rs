//! Builds a load's segments from the runs that its workers have staged.

use super::setup::staged_bin_count;
use super::write_order::{MAX_RUNS, Segment, Staging, WriteOrder};

impl WriteOrder {
    /// Appends what the next stretch's worker has staged, and advances to where that worker stopped. `counted` is the
    /// load's record count, including the worker's own count, `counted_by_worker`.
    pub(crate) fn gather(&mut self, worker: Self, counted: u64, counted_by_worker: u64, memory_bytes: usize) {
        let Some(stretch) = worker.stretch else { return };
        for lot in stretch.lots.into_iter().chain(worker.staging) {
            let mut joined = self.staging.clone().unwrap_or_default();
            let had_runs = !joined.runs.0.is_empty();
            joined.append(&lot);
            if had_runs && joined.is_past_limits(memory_bytes) {
                self.fix_staging(memory_bytes);
                joined = lot;
            }
            self.staging = Some(joined);
        }
        self.entry_point = worker.entry_point;
        self.has_several_files |= worker.has_several_files;
        self.unused_numbers = (worker.unused_numbers + counted_by_worker).saturating_sub(counted);
        if worker.is_whole && stretch.end.is_none() {
            self.fix_staging(memory_bytes);
            self.is_whole = true;
        }
    }

    fn fix_staging(&mut self, memory_bytes: usize) {
        let Some(Staging { end, summary, runs }) = self.staging.take() else { return };
        let bins = self.next_bins(staged_bin_count(&summary, memory_bytes));
        self.segments.push(Segment { end, digest: summary.digest, bins, runs: Some(runs) });
    }
}

impl Staging {
    fn append(&mut self, later: &Self) {
        self.end = later.end;
        self.summary.add(later.summary);
        self.runs.0.extend(later.runs.0.iter().cloned());
    }

    fn is_past_limits(&self, memory_bytes: usize) -> bool {
        self.runs.iter().count() > MAX_RUNS || self.summary.has_full_slot(memory_bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::order::Summary;
    use crate::pipeline::{Place, Runs, Stretch};

    /// A worker that has staged a lot of each of these many runs, with one record in each run.
    fn worker(attempt: u32, first_number: u64, lots: &[u32], is_whole: bool, is_last: bool) -> WriteOrder {
        let mut runs_before = 0;
        let lot = |&runs: &u32| {
            runs_before += runs;
            Staging {
                end: Place { records_before: first_number + u64::from(runs_before), resume: None },
                summary: Summary { records: runs.into(), ..Summary::default() },
                runs: Runs(vec![(attempt, runs_before - runs..runs_before)]),
            }
        };
        let mut lots: Vec<Staging> = lots.iter().map(lot).collect();
        let staging = lots.pop();
        let stretch = Some(Stretch { end: (!is_last).then_some(1), run_offset: 0, lots });
        WriteOrder { staging, stretch, is_whole, unused_numbers: first_number, ..WriteOrder::default() }
    }

    #[test]
    fn segments_span_workers_and_stay_within_their_number_of_runs() {
        let mut order = WriteOrder::default();
        order.gather(worker(1, 0, &[500, 100], true, false), 600, 600, 1 << 30);
        order.gather(worker(2, 5000, &[400, 100, 7], true, true), 1107, 507, 1 << 30);
        let runs = Vec::from_iter(order.segments.iter().map(|segment| segment.runs.clone().unwrap().0));
        assert_eq!(runs, [vec![(1, 0..500), (1, 500..600), (2, 0..400)], vec![(2, 400..500), (2, 500..507)]]);
        assert_eq!((order.segments[0].end.records_before, order.segments[1].bins.start), (5400, 1));
        assert!(order.is_whole && order.staging.is_none());
    }

    #[test]
    fn the_load_goes_on_where_an_unfinished_worker_has_stopped() {
        let mut order = WriteOrder::default();
        order.gather(worker(1, 0, &[10], true, false), 10, 10, 1 << 30);
        // This worker has counted two records more than it has staged.
        order.gather(worker(2, 5000, &[3], false, true), 15, 5, 1 << 30);
        assert_eq!((order.is_whole, order.segments.len()), (false, 0));
        assert_eq!((order.staging.unwrap().end.records_before, 15 + order.unused_numbers), (5003, 5005));
    }
}
