//! What a load has achieved: its checkpoint, its counts and its diagnostics.

use std::ops::Range;

use super::comparison::Comparison;
use crate::aws::Timestamp;
use crate::error::{FailureCode, Result, quoted};
use crate::order::{Positions, Unfinished};
use crate::read::ReadAs;
use crate::report::{Counts, Diagnostics, Line, Report, Status};
use crate::settings::{Mode, Settings};

/// The three parts are always saved together, so that the counts cover exactly what the checkpoint does.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    pub(crate) checkpoint: Checkpoint,
    pub(crate) counts: Counts,
    pub(crate) diagnostics: Diagnostics,
}

/// What a later attempt needs, beside the write order, to go on from here.
#[derive(Clone, Debug, Default)]
pub(crate) struct Checkpoint {
    /// The key groups that are done.
    pub(crate) confirmed: Positions,
    /// The key groups that are partly written.
    pub(crate) unfinished: Unfinished,
    /// The time after which no unanswered write can still land.
    pub(crate) settled_at: Timestamp,
    /// The file holds parts of split values as records of their own, which a resume does not write again.
    pub(crate) has_loose_parts: bool,
    /// How many records asked for a delete that the settings do not allow.
    pub(crate) rejected_deletes: u64,
    /// The length of the first version that is compared as text.
    pub(crate) version_length: Option<usize>,
    /// How the file was read, which every reject must say.
    pub(crate) read_as: Option<ReadAs>,
    /// Only a load that compares has one, and its workers do not.
    pub(crate) comparison: Option<Comparison>,
}

impl Checkpoint {
    pub(crate) fn settle_no_sooner_than(&mut self, time: Timestamp) {
        self.settled_at = self.settled_at.max(time);
    }
}

impl Tally {
    /// Warns of a version in text whose length is not that of the first, as the two may not sort as intended.
    pub(crate) fn see_version_length(
        &mut self,
        length: usize,
        line: impl FnOnce() -> Option<Line>,
        settings: &Settings,
    ) {
        if *self.checkpoint.version_length.get_or_insert(length) != length {
            let name = quoted(settings.compared_version().unwrap_or_default());
            let problem = "differs in length from the first, and is compared as text, in which 9 beats 10";
            self.diagnostics.warn(line(), &format!("the version {name} {problem}"));
        }
    }

    /// What the worker for these bins starts from: the load's checkpoint, and no counts.
    pub(crate) fn for_share(&self, bins: &Range<u32>) -> Self {
        let mut checkpoint = Checkpoint { has_loose_parts: false, comparison: None, ..self.checkpoint.clone() };
        checkpoint.unfinished.retain(|position, _| bins.contains(&position.bin()));
        Self { checkpoint, ..Self::default() }
    }

    /// Adds what a worker has read and staged.
    pub(crate) fn add_stretch(&mut self, share: Self) {
        self.checkpoint.has_loose_parts |= share.checkpoint.has_loose_parts;
        self.checkpoint.rejected_deletes += share.checkpoint.rejected_deletes;
        self.checkpoint.read_as = share.checkpoint.read_as.clone().or(self.checkpoint.read_as.take());
        self.diagnostics.add_warnings(&share.diagnostics);
        self.add_share(share);
    }

    /// Adds what a worker has written.
    pub(crate) fn add_share(&mut self, share: Self) {
        let Checkpoint { confirmed, unfinished, .. } = &mut self.checkpoint;
        confirmed.add_all(share.checkpoint.confirmed);
        unfinished.extend(share.checkpoint.unfinished);
        unfinished.retain(|position, _| !confirmed.has(*position));
        self.checkpoint.settle_no_sooner_than(share.checkpoint.settled_at);
        self.counts.add(share.counts);
        self.diagnostics.add(share.diagnostics);
    }

    /// The status of a worker whose share is all written.
    pub(crate) fn share_verdict(&self) -> Result<Status> {
        let Counts { pending, .. } = self.counts;
        let missing = self.counts.without_outcome() - pending;
        if missing != 0 {
            return Err(FailureCode::RecordsUnaccounted
                .because(format!("the counts are off by {missing} records; load the file anew")));
        }
        Ok(if self.counts.records().rejected > 0 { Status::LoadedWithRejects } else { Status::Loaded })
    }

    /// The status of a load whose source is all written.
    pub(crate) fn verdict(&self) -> Result<Status> {
        let status = self.share_verdict()?;
        let records = self.counts.records();
        match (self.counts.pending, self.diagnostics.first_rejects.first()) {
            (0, Some(first)) if records.rejected == records.read => Err(FailureCode::AllRejected.because(format!(
                "every record was rejected; the first, on {}: {}",
                first.place(),
                first.reason
            ))),
            (0, _) => Ok(status),
            (pending, _) => Err(FailureCode::RecordsUnaccounted
                .because(format!("{pending} records were never confirmed; load the file anew"))),
        }
    }

    /// A report with the counts and the diagnostics filled in.
    pub(crate) fn to_report(&self, settings: &Settings) -> Report {
        let Self { counts, diagnostics, checkpoint } = self;
        let comparison = checkpoint.comparison.as_ref().filter(|comparison| comparison.is_joined());
        // A change file is expected to repeat its keys.
        let key_warning = counts.key_warning().filter(|_| settings.mode != Some(Mode::Changes));
        Report {
            warnings: diagnostics
                .warnings
                .iter()
                .map(ToString::to_string)
                .chain(key_warning)
                .chain(counts.spared_warning())
                .collect(),
            mode: settings.mode,
            read_units: counts.read_units.round() as u64,
            changes: comparison.map(|comparison| comparison.findings.changes),
            brakes: comparison.map(|comparison| comparison.brakes(settings)).unwrap_or_default(),
            write_units: counts.write_units.round() as u64,
            records: counts.records(),
            items: counts.items,
            largest_items: counts.largest_items.iter().map(|largest| largest.item).collect(),
            largest_item_sources: counts.largest_sources(),
            first_rejects: diagnostics.first_rejects.clone(),
            throttled_writes: counts.throttled_writes,
            held_back: diagnostics.held_back.clone(),
            ..Report::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::FailureCode;
    use crate::report::{Counts, Status};

    fn verdict(read: u64, written: u64, pending: i64) -> Result<Status, FailureCode> {
        let tally = Tally { counts: Counts { read, written, pending, ..Counts::default() }, ..Tally::default() };
        tally.verdict().map_err(|failure| failure.code)
    }

    #[test]
    fn a_load_whose_counts_do_not_add_up_fails() {
        assert_eq!(verdict(3, 3, 0), Ok(Status::Loaded));
        assert_eq!(verdict(3, 2, 0), Err(FailureCode::RecordsUnaccounted), "a record was lost");
        assert_eq!(verdict(3, 4, 0), Err(FailureCode::RecordsUnaccounted), "a record was counted twice");
        assert_eq!(verdict(3, 2, 1), Err(FailureCode::RecordsUnaccounted), "a key group was never written");
        assert_eq!(verdict(3, 4, -1), Err(FailureCode::RecordsUnaccounted), "a key group was written twice");
    }
}
