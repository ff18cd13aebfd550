//! How far a comparison has come. It is part of the checkpoint, so it always matches the counts.

use std::time::{Duration, Instant};

use super::write_order::Runs;
use crate::aws::Clients;
use crate::compare::{Brake, Findings, tripped_brakes};
use crate::order::Summary;
use crate::readback::UnreadRange;
use crate::settings::Settings;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Comparison {
    /// How long the load had been idle when an attempt last took its lease, by S3's clock.
    pub(crate) idle: Duration,
    /// The next attempt must compare again.
    pub(crate) is_outdated: bool,
    /// How many times a mirror of the same scope had begun to write when the comparison began.
    pub(crate) writes_before: u64,
    /// Why nothing may be deleted, if a record or a file says so.
    pub(crate) doubt: Option<String>,
    pub(crate) reading: Reading,
    pub(crate) stored: Staged,
    /// How many portions the join has, and how many of them are done. It has none until it begins.
    pub(crate) portions: u32,
    pub(crate) joined: u32,
    pub(crate) writes: Staged,
    pub(crate) deletes: Staged,
    /// The files of undo data.
    pub(crate) undo: Runs,
    pub(crate) findings: Findings,
    /// Whether the records of which only some items change have been recounted from skipped to written.
    pub(crate) is_recounted: bool,
}

/// What is left to read of the table.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Reading {
    #[default]
    Unplanned,
    /// Once `units_left` are used up, looking up the source's keys is cheaper.
    Ranges {
        left: Vec<UnreadRange>,
        units_left: Option<f64>,
    },
    /// The source's keys are looked up, from key number `first` of this `bin` on.
    Keys {
        bin: u32,
        first: usize,
    },
    Done,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Staged {
    pub(crate) summary: Summary,
    pub(crate) runs: Runs,
}

impl Reading {
    pub(super) const ALL_KEYS: Self = Self::Keys { bin: 0, first: 0 };
}

impl Comparison {
    /// Keeps the first reason why nothing may be deleted.
    pub(super) fn add_doubt(&mut self, doubt: &str) {
        self.doubt.get_or_insert_with(|| doubt.to_owned());
    }

    pub(crate) fn is_joined(&self) -> bool {
        self.portions > 0 && self.joined == self.portions
    }

    /// Why the missing items must stay, whatever the settings say.
    pub(super) fn reason_to_keep(&self) -> Option<&str> {
        let gives_no_item = self.findings.changes.of_source() == 0;
        self.doubt.as_deref().or(gives_no_item.then_some("the source gives no item that can be loaded"))
    }

    pub(crate) fn brakes(&self, settings: &Settings) -> Vec<Brake> {
        let deletes = settings.delete_missing && self.reason_to_keep().is_none();
        if self.is_joined() { tripped_brakes(&self.findings, deletes, settings) } else { Vec::new() }
    }
}

/// Says when a long step should save its progress. Each save stores a run, so the interval grows with the elapsed time.
/// A crash loses at most an eighth of the step's time.
pub(super) struct SaveTimer {
    clients: Clients,
    started_at: Instant,
    saved_at: Instant,
}

impl SaveTimer {
    pub(super) fn start(clients: &Clients) -> Self {
        let now = clients.clock.instant();
        Self { clients: clients.clone(), started_at: now, saved_at: now }
    }

    pub(super) fn is_due(&self) -> bool {
        let interval = ((self.saved_at - self.started_at) / 8).max(self.clients.timing.heartbeat());
        self.clients.clock.instant() >= self.saved_at + interval
    }

    pub(super) fn reset(&mut self) {
        self.saved_at = self.clients.clock.instant();
    }
}
