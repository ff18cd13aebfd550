//! A load's write order: its segments, each fixed before the first of its writes.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::order::{Positions, Summary};
use crate::read::{Bookmark, Window};

/// Enough for any concurrency that one table rewards, and few enough to list every few seconds.
const MAX_SHARES: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct WriteOrder {
    pub(crate) segments: Vec<Segment>,
    /// The last of them ends the file.
    pub(crate) is_whole: bool,
    /// How far the staging of a segment has come.
    pub(crate) staging: Option<Staging>,
    /// The only buckets that a worker writes.
    pub(crate) only: Option<Range<u32>>,
    /// What the file covers, if it is a table's export.
    #[serde(default)]
    pub(crate) export: Option<Window>,
}

/// A place between two records of the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Place {
    pub(crate) records_before: u64,
    /// The last bookmark before it, and how many records come before that.
    pub(crate) bookmark: Option<(Bookmark, u64)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Segment {
    pub(crate) end: Place,
    /// Tells whether a second reading gave the same records, in the same order.
    pub(crate) digest: u64,
    /// Numbered through the whole load.
    pub(crate) buckets: Range<u32>,
    /// Its records in the work bucket, if they are staged there.
    pub(crate) runs: Option<Runs>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Staging {
    pub(crate) end: Place,
    pub(crate) summary: Summary,
    pub(crate) runs: Runs,
}

/// Staged objects, as the attempts that stored them and the numbers that each gave.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Runs(Vec<(u32, Range<u32>)>);

impl Runs {
    pub(crate) fn push(&mut self, attempt: u32, number: u32) {
        match self.0.last_mut() {
            Some((last, numbers)) if (*last, numbers.end) == (attempt, number) => numbers.end += 1,
            _ => self.0.push((attempt, number..number + 1)),
        }
    }

    /// Each one's attempt and number.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (u32, u32)> {
        self.0.iter().flat_map(|(attempt, numbers)| numbers.clone().map(|number| (*attempt, number)))
    }
}

impl WriteOrder {
    /// The buckets of a segment that are this holder's to write, and are not yet written.
    pub(crate) fn open_buckets(&self, segment: &Segment, settled: &Positions) -> Vec<u32> {
        let is_own = |bucket: &u32| self.only.as_ref().is_none_or(|only| only.contains(bucket));
        segment.buckets.clone().filter(is_own).filter(|&bucket| !settled.has_whole(bucket..bucket + 1)).collect()
    }

    pub(crate) fn is_done(&self, settled: &Positions) -> bool {
        self.is_whole && self.segments.iter().all(|segment| self.open_buckets(segment, settled).is_empty())
    }

    /// The first segment whose records must come from the file. It may not be fixed yet.
    pub(crate) fn first_to_read(&self, settled: &Positions) -> Option<usize> {
        let is_unread = |segment: &Segment| segment.runs.is_none() && !settled.has_whole(segment.buckets.clone());
        self.segments.iter().position(is_unread).or((!self.is_whole).then_some(self.segments.len()))
    }

    pub(crate) fn start_of(&self, segment: usize) -> Place {
        segment.checked_sub(1).and_then(|before| self.segments.get(before)).map_or_else(Place::default, |it| it.end)
    }

    /// The buckets of the next segment, if it has this many.
    pub(crate) fn next_buckets(&self, count: u32) -> Range<u32> {
        let start = self.segments.last().map_or(0, |segment| segment.buckets.end);
        start..start + count
    }

    pub(crate) fn staged_runs(&self) -> usize {
        let fixed = self.segments.iter().filter_map(|segment| segment.runs.as_ref());
        fixed.chain(self.staging.iter().map(|staging| &staging.runs)).flat_map(Runs::iter).count()
    }

    /// Divides among workers what is left of the first unwritten segment, which must be staged.
    pub(crate) fn shares(&self, settled: &Positions) -> Vec<Self> {
        let mut open = self.segments.iter().map(|segment| (segment, self.open_buckets(segment, settled)));
        let Some((segment, buckets)) = open.find(|(_, buckets)| !buckets.is_empty()) else {
            return Vec::new();
        };
        let share = |buckets: &[u32]| Self {
            segments: vec![segment.clone()],
            is_whole: true,
            staging: None,
            export: None,
            only: buckets.first().zip(buckets.last()).map(|(first, last)| *first..last + 1),
        };
        buckets.chunks(buckets.len().div_ceil(MAX_SHARES)).map(share).collect()
    }
}
