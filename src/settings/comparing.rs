//! What the settings for comparing with the table imply, and which of them go together.

use std::fmt::Display;
use std::time::Duration;

use super::definition::Settings;
use super::mode::Mode;
use crate::error::{Failure, FailureCode};

const DEFAULT_UNDO_TIME: Duration = Duration::from_secs(7 * 24 * 3600);

impl Settings {
    /// Whether the table is read before it is written.
    pub(crate) fn compares(&self) -> bool {
        self.skip_unchanged || self.undo_for.is_some() || self.finds_missing()
    }

    /// Whether every stored item in scope must be read, and not only those under the source's keys.
    pub(crate) fn finds_missing(&self) -> bool {
        self.delete_missing || self.lists_missing
    }

    /// How long the old items are kept. `None` if they are not.
    pub(crate) fn undo_time(&self) -> Option<Duration> {
        let default = self.delete_missing.then_some(DEFAULT_UNDO_TIME);
        let time = self.undo_for.map(|period| period.0).or(default);
        time.filter(|time| !time.is_zero() && self.work_bucket.is_some())
    }

    /// Fails a mirror whose source looks incomplete, and lets other loads pass. `sign` says what suggests the gap.
    pub(crate) fn tolerate_gap(&self, sign: impl Display) -> Result<(), Failure> {
        if self.delete_missing {
            return Err(
                FailureCode::PartialSource.because(format!("--delete-missing needs the whole source, and {sign}"))
            );
        }
        Ok(())
    }

    /// The settings without those that only matter once something is written.
    pub(crate) fn without_mirroring(self) -> Self {
        Self { delete_missing: false, max_deletes: None, max_changes: None, undo_for: None, ..self }
    }

    /// The settings for a few mended rejects, which are never a whole snapshot. A scope still bounds what they write.
    pub(crate) fn for_rejects(self) -> Self {
        let skip_unchanged = self.compares();
        Self { delete_missing: false, max_deletes: None, max_changes: None, skip_unchanged, ..self }
    }

    pub(super) fn check_comparing(&self) -> Result<(), Failure> {
        let tunes_comparison = self.scope.is_some() || self.max_changes.is_some() || !self.ignore_attribute.is_empty();
        let can_mirror = matches!(self.mode, None | Some(Mode::Put | Mode::Merge | Mode::Newer));
        let keeps_old_items = self.undo_for.is_some_and(|period| !period.0.is_zero());
        let ignores = |name: Option<&str>| self.ignore_attribute.iter().any(|ignored| Some(ignored.as_str()) == name);
        let problem = if self.delete_missing && self.scope.is_none() {
            "--delete-missing needs --scope, the stored items that the source speaks for; --scope true is the whole table"
        } else if self.delete_missing && !self.allow_deletes {
            "--delete-missing needs --allow-deletes"
        } else if self.delete_missing && !can_mirror {
            "--delete-missing works only in modes put, merge and newer, in which the source is a whole snapshot"
        } else if self.max_deletes.is_some() && !self.delete_missing {
            "--max-deletes needs --delete-missing"
        } else if tunes_comparison && !self.compares() {
            "--scope, --ignore-attribute and --max-changes need --skip-unchanged or --delete-missing"
        } else if ignores(self.compared_version()) {
            "--ignore-attribute cannot name the version, as a late record could then replace a newer one"
        } else if ignores(self.split_list.as_deref()) {
            "--ignore-attribute cannot name the split list, whose count must follow its elements"
        } else if keeps_old_items && self.work_bucket.is_none() {
            "--undo-for needs --work-bucket, which keeps the old items"
        } else {
            return Ok(());
        };
        Err(FailureCode::InvalidSettings.because(problem))
    }
}
