//! A load's write order: its segments, each fixed before the first of its writes.

use std::ops::Range;
use std::sync::Arc;

use crate::model::Effort;
use crate::order::{Positions, Summary};
use crate::read::{Cursor, EntryPoint, ExportWindow};

/// A segment has few enough runs that one slot of every run fits the memory of one run.
pub(super) const MAX_RUNS: usize = 1024;
/// Enough workers for any concurrency that one table can use, and few enough to list every few seconds.
pub(super) const MAX_SHARES: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct WriteOrder {
    pub(crate) segments: Vec<Segment>,
    /// The last segment ends the source.
    pub(crate) is_whole: bool,
    /// The segment that is being staged, as far as it has come.
    pub(crate) staging: Option<Staging>,
    /// Where reading of compressed or non-UTF-8 text can resume, just before the end of the staged records.
    pub(crate) entry_point: Option<PartEntry>,
    /// For a worker, the only bins that it writes.
    pub(crate) only_bins: Option<Range<u32>>,
    /// For a worker that stages, the only part of the source that it reads.
    pub(crate) stretch: Option<Stretch>,
    /// How many of the load's workers only staged records, and so wrote nothing to the table.
    pub(crate) staging_workers: u32,
    /// How many record numbers below the last counted one are gaps, or belong to records that another tally counts.
    pub(crate) unused_numbers: u64,
    /// The time that the source covers, if it is a table's export.
    pub(crate) export: Option<ExportWindow>,
    /// The source is a list of files or a zip archive, so each staged run has a note of its records' files.
    pub(crate) has_several_files: bool,
    /// The segments still hold the source, and must not be written. The comparison will replace them with its changes.
    pub(crate) is_comparing: bool,
    /// How large values are compressed, on which their ids and their numbers of parts depend.
    pub(crate) effort: Effort,
    /// The files of undo data for all changes that have been fixed as segments.
    pub(crate) undo: Runs,
}

/// A place between two records of the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Place {
    pub(crate) records_before: u64,
    /// The nearest point before it at which reading can start. `None` is the source's start.
    pub(crate) resume: Option<ResumePoint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ResumePoint {
    pub(crate) cursor: Cursor,
    pub(crate) records_before: u64,
}

/// An entry point, and the place of its part in the source's list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PartEntry {
    pub(crate) part: usize,
    pub(crate) point: Arc<EntryPoint>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Segment {
    pub(crate) end: Place,
    /// Tells whether a second reading gave the same records, in the same order.
    pub(crate) digest: u64,
    /// Bins are numbered through the whole load.
    pub(crate) bins: Range<u32>,
    /// The runs that hold its records, if it is staged.
    pub(crate) runs: Option<Runs>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Staging {
    pub(crate) end: Place,
    pub(crate) summary: Summary,
    pub(crate) runs: Runs,
}

/// Some consecutive files or row groups, which one worker stages. They start where its staging does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Stretch {
    /// The first part, or row group of the only part, that is another worker's. `None` at the source's end.
    pub(crate) end: Option<u64>,
    /// Added to the attempt number in the names of the worker's runs, so that no two workers use the same name.
    pub(crate) run_offset: u32,
    /// What it has staged before its current staging, in lots from which the load makes its segments.
    pub(crate) lots: Vec<Staging>,
}

/// Names staged runs: each attempt that stored some, with the numbers that it gave them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Runs(pub(crate) Vec<(u32, Range<u32>)>);

impl Runs {
    pub(crate) fn push(&mut self, (attempt, number): (u32, u32)) {
        match self.0.last_mut() {
            Some((last, numbers)) if (*last, numbers.end) == (attempt, number) => numbers.end += 1,
            _ => self.0.push((attempt, number..number + 1)),
        }
    }

    /// Each run's attempt and number.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (u32, u32)> {
        self.0.iter().flat_map(|(attempt, numbers)| numbers.clone().map(|number| (*attempt, number)))
    }
}

impl WriteOrder {
    /// The bins of a segment that are this holder's to write, and are not yet done.
    pub(super) fn open_bins(&self, segment: &Segment, confirmed: &Positions) -> Vec<u32> {
        let is_own = |bin: &u32| self.only_bins.as_ref().is_none_or(|only| only.contains(bin));
        segment.bins.clone().filter(is_own).filter(|&bin| !confirmed.has_whole(bin..bin + 1)).collect()
    }

    pub(crate) fn is_done(&self, confirmed: &Positions) -> bool {
        self.is_whole
            && !self.is_comparing
            && self.segments.iter().all(|segment| self.open_bins(segment, confirmed).is_empty())
    }

    /// Whether the source is a file that was read whole, as one segment in this process.
    pub(crate) fn is_one_unstaged_file(&self) -> bool {
        self.is_whole && self.export.is_none() && matches!(self.segments.as_slice(), [Segment { runs: None, .. }])
    }

    /// No write is sent before its segment is fixed.
    pub(crate) fn may_have_been_sent(&self) -> bool {
        !self.segments.is_empty() && !self.is_comparing
    }

    /// The number of the first segment whose records must come from the source. It may not be fixed yet.
    pub(crate) fn first_to_read(&self, confirmed: &Positions) -> Option<usize> {
        let must_be_read = |segment: &Segment| segment.runs.is_none() && !confirmed.has_whole(segment.bins.clone());
        let unfixed = (!self.is_whole).then_some(self.segments.len());
        self.segments.iter().position(must_be_read).or(unfixed)
    }

    pub(super) fn start_of(&self, segment: usize) -> Place {
        let before = segment.checked_sub(1).and_then(|number| self.segments.get(number));
        before.map_or_else(Place::default, |before| before.end)
    }

    /// The numbers for a new segment's bins.
    pub(super) fn next_bins(&self, count: u32) -> Range<u32> {
        let start = self.segments.last().map_or(0, |segment| segment.bins.end);
        start..start + count
    }

    pub(crate) fn staged_runs(&self) -> usize {
        let fixed = self.segments.iter().filter_map(|segment| segment.runs.as_ref());
        let unfixed = self.stretch.iter().flat_map(|stretch| &stretch.lots).chain(&self.staging);
        fixed.chain(unfixed.map(|staging| &staging.runs)).flat_map(Runs::iter).count()
    }

    /// Divides among workers what is left of the first unwritten segment, which must be staged.
    pub(crate) fn shares(&self, confirmed: &Positions) -> Vec<Self> {
        let mut open = self.segments.iter().map(|segment| (segment, self.open_bins(segment, confirmed)));
        let Some((segment, bins)) = open.find(|(_, bins)| !bins.is_empty()) else {
            return Vec::new();
        };
        let share = |bins: &[u32]| Self {
            segments: vec![segment.clone()],
            is_whole: true,
            only_bins: bins.first().zip(bins.last()).map(|(first, last)| *first..last + 1),
            has_several_files: self.has_several_files,
            ..Self::default()
        };
        bins.chunks(bins.len().div_ceil(MAX_SHARES)).map(share).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::order::Positions;

    #[test]
    fn shares_cover_each_open_bin_of_the_first_open_segment_once() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in [2, 31, 64, 1024] {
            let segment = |bins| Segment { end: Place::default(), digest: 0, bins, runs: Some(Runs::default()) };
            let segments = vec![segment(0..4), segment(4..4 + count), segment(4 + count..8 + count)];
            let order = WriteOrder { segments, is_whole: true, ..WriteOrder::default() };
            let (written, open): (Vec<u32>, Vec<u32>) =
                (0..4 + count).partition(|&it| it < 4 || it > 4 && random.bool());
            let mut confirmed = Positions::default();
            written.into_iter().for_each(|bin| confirmed.add_beyond(bin, 0));
            let shares = order.shares(&confirmed);
            let covered: Vec<u32> = shares.iter().flat_map(|it| it.open_bins(&it.segments[0], &confirmed)).collect();
            assert!(shares.len() <= 32 && shares.len() >= open.len().min(16));
            assert_eq!(covered, open);
        }
    }
}
