//! A load's ledger entry: all that another process needs to resume it.

use std::collections::BTreeMap;
use std::fmt;
use std::mem;
use std::time::Duration;

use super::name::Name;
use super::unknown::UnknownFields;
use crate::aws::Timestamp;
use crate::error::{Failure, FailureCode};
use crate::load::state::{Effect, Event, Stage, State, Work, transition};
use crate::model::{Items, Schema};
use crate::pipeline::{Comparison, Tally, WriteOrder};
use crate::read::Pinned;
use crate::report::{Report, Status};
use crate::settings::Settings;

/// An object can be this much older than the age that S3's whole seconds give.
pub(super) const AGE_PRECISION: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) name: Name,
    /// The source's address, as the report gives it.
    pub(crate) source: String,
    /// The source's key or path.
    pub(crate) file_name: String,
    /// The pinned source. A load of several files pins their marker, or has `Pinned::Stream` if there is none.
    pub(crate) pinned: Pinned,
    pub(crate) list: Option<ListNote>,
    /// Only a load that an event started has one.
    pub(crate) upload: Option<UploadOrder>,
    pub(crate) settings: Settings,
    /// The table's schema when the load began, on which the write order depends.
    pub(crate) schema: Option<Schema>,

    /// Only `apply` changes it.
    pub(super) state: State,
    /// The outbox may not have the load's end yet. For a closed load, this counts only while its marker exists.
    pub(crate) is_unannounced: bool,
    pub(super) lease: LeaseRecord,
    pub(crate) started_at: Timestamp,
    /// The time of the last checkpoint, by its holder's clock.
    pub(crate) worked_at: Timestamp,
    /// When a command began this mirror, in seconds since 1970 by S3's clock. An event's mirror uses its upload time.
    pub(crate) ordered_at: Option<i64>,
    /// The time between the entry's last save and its being read, as a lower bound.
    pub(crate) age: Duration,
    pub(crate) attempts: u32,
    /// How many shares have been given out in all.
    pub(crate) workers: u32,

    pub(crate) order: WriteOrder,
    pub(crate) tally: Tally,
    /// How many objects of rejects the tally covers, by attempt. Any others are a crash's leftovers.
    pub(crate) reject_objects: BTreeMap<String, u32>,
    pub(super) unknown: UnknownFields,
}

/// What an entry keeps of its list of files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ListNote {
    /// Where the list is in the work bucket.
    pub(crate) key: String,
    pub(crate) files: u64,
    pub(crate) bytes: u64,
}

/// Who holds an entry.
#[derive(Clone, Debug, Default)]
pub(super) struct LeaseRecord {
    /// The holder's id. It stays after a release, so that a holder can recognise its own write if the answer was lost.
    pub(super) holder: String,
    /// `None` once the lease is released.
    pub(super) until: Option<Timestamp>,
    pub(super) asked_to_stop: bool,
}

/// An upload's position among the other uploads of its key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct UploadOrder {
    /// S3's sequencer from the event, if that is known to be about this very object.
    pub(crate) sequencer: Option<String>,
    /// In seconds since 1970.
    pub(crate) modified: i64,
}

impl UploadOrder {
    /// Prefers sequencers to times, as a multipart upload is dated when it began.
    pub(crate) fn is_before(&self, other: &Self) -> bool {
        let number = |hex: &str| {
            let digits = hex.trim_start_matches('0').to_ascii_uppercase();
            (digits.len(), digits)
        };
        match (&self.sequencer, &other.sequencer) {
            (Some(own), Some(others)) => number(own) < number(others),
            _ => self.modified < other.modified,
        }
    }
}

impl Entry {
    /// The entry of a load that has opened nothing yet.
    pub(crate) fn new(id: &str, source: String, settings: Settings, now: Timestamp) -> Self {
        Self {
            name: Name::load(id),
            source,
            file_name: String::new(),
            pinned: Pinned::Stream,
            list: None,
            upload: None,
            settings,
            schema: None,
            state: State::new(),
            is_unannounced: false,
            lease: LeaseRecord::default(),
            started_at: now,
            worked_at: now,
            ordered_at: None,
            age: Duration::ZERO,
            attempts: 1,
            workers: 0,
            order: WriteOrder::default(),
            tally: Tally::default(),
            reject_objects: BTreeMap::new(),
            unknown: UnknownFields::default(),
        }
    }

    pub(crate) fn state(&self) -> &State {
        &self.state
    }

    /// Moves the state on. Effects on the entry itself are carried out here, and the others are returned.
    pub(crate) fn apply(&mut self, event: Event, now: Timestamp) -> Vec<Effect> {
        let (state, effects) = transition(self.state.clone(), event, now);
        self.state = state;
        let mut for_the_caller = Vec::new();
        for effect in effects {
            match effect {
                Effect::Warn(text) => self.tally.diagnostics.warn(None, &text),
                Effect::SettleUntil(time) => self.tally.checkpoint.settle_no_sooner_than(time),
                other => for_the_caller.push(other),
            }
        }
        for_the_caller
    }

    /// Replaces the entry with `fresh`, but keeps the earlier attempts' fencing state and undo data.
    pub(crate) fn start_afresh(&mut self, fresh: Self) {
        let old = mem::replace(self, fresh);
        self.lease = old.lease;
        self.attempts = old.attempts;
        self.order.undo = old.order.undo;
        self.tally.checkpoint.settled_at = old.tally.checkpoint.settled_at;
    }

    /// Forgets what has been read, compared and counted, so that the next step reads the source from its start.
    pub(crate) fn begin_comparison(&mut self, writes_before: u64) {
        let Tally { checkpoint, counts, diagnostics } = mem::take(&mut self.tally);
        self.order = WriteOrder { is_comparing: true, undo: mem::take(&mut self.order.undo), ..WriteOrder::default() };
        self.reject_objects.clear();
        let fresh = &mut self.tally;
        fresh.checkpoint.comparison = Some(Comparison { writes_before, ..Comparison::default() });
        fresh.checkpoint.settled_at = checkpoint.settled_at;
        fresh.counts.read_units = counts.read_units;
        fresh.counts.write_units = counts.write_units;
        fresh.counts.throttled_writes = counts.throttled_writes;
        fresh.diagnostics.warnings = diagnostics.warnings;
        if checkpoint.comparison.is_some() {
            // Drop the warnings about source lines, as they will recur. Those from the load's start will not.
            fresh.diagnostics.warnings.retain(|warning| warning.first_line.is_none());
        }
        let Items { written, deleted, .. } = counts.items;
        if written + deleted > 0 {
            let what =
                format!("the counts leave out the {written} items written and the {deleted} deleted before that");
            fresh.diagnostics.warn(None, &format!("the table was compared again, and {what}"));
        }
    }

    /// Until when the load can be undone, if it has undo data.
    pub(crate) fn undo_until(&self) -> Option<Timestamp> {
        self.settings.undo_time().filter(|_| !self.order.undo.0.is_empty()).map(|time| self.worked_at + time)
    }

    /// Whether a holder or a worker may be at work, or is expected.
    pub(crate) fn is_active(&self) -> bool {
        self.state.is_running() || !self.state.shares().is_empty()
    }

    /// A worker's entry for a part of this load.
    pub(crate) fn to_share(&self, share: &str, order: WriteOrder) -> Self {
        let execution = self.state.execution().map(str::to_owned);
        Self {
            name: self.name.of_share(share),
            state: State::Running(Work { stage: Stage::Alone, execution, idle_attempts: 0 }),
            lease: LeaseRecord::default(),
            attempts: 0,
            tally: self.tally.for_share(&order.only_bins.clone().unwrap_or_default()),
            order,
            reject_objects: BTreeMap::new(),
            unknown: UnknownFields::default(),
            ..self.clone()
        }
    }

    pub(crate) fn add_tally_of(&mut self, share: Self) {
        if let Some(length) = share.tally.checkpoint.version_length {
            self.tally.see_version_length(length, || None, &self.settings);
        }
        match share.order.stretch {
            Some(_) => self.tally.add_stretch(share.tally),
            None => self.tally.add_share(share.tally),
        }
    }

    pub(crate) fn is_share(&self) -> bool {
        self.name.share.is_some()
    }

    pub(crate) fn share_names(&self) -> Vec<Name> {
        self.state.shares().iter().map(|share| self.name.of_share(share)).collect()
    }

    pub(crate) fn table(&self) -> &str {
        self.settings.table.as_deref().unwrap_or_default()
    }

    pub(crate) fn has_written(&self) -> bool {
        self.tally.counts.records().written > 0 || self.tally.counts.items.deleted > 0
    }

    pub(crate) fn can_resume(&self) -> bool {
        let can_read_again = self.pinned != Pinned::Stream || self.list.is_some();
        self.settings.work_bucket.is_some() && can_read_again && !self.state.is_closed()
    }

    /// The length of the file, or of all the files. `None` for a stream.
    pub(crate) fn source_bytes(&self) -> Option<u64> {
        self.list.as_ref().map(|list| list.bytes).or(self.pinned.length())
    }

    /// Whether the attempt may write without saving its order first, which would take as long as the rest of a small
    /// load. If it crashes, the next attempt finds nothing counted, and so does the whole load again.
    pub(crate) fn may_write_unsaved(&self) -> bool {
        const SMALL_BYTES: u64 = 64 << 10;
        let is_small_file = self.list.is_none() && self.source_bytes().is_some_and(|bytes| bytes <= SMALL_BYTES);
        let is_first_of_event = self.upload.is_some() && self.attempts == 1 && !self.is_share();
        is_small_file && is_first_of_event && self.schema.is_some() && !self.settings.compares()
    }

    /// Whether the checkpoint covers the whole source.
    pub(crate) fn is_all_written(&self) -> bool {
        self.order.is_done(&self.tally.checkpoint.confirmed)
    }

    /// Whether a write that got no answer may still land.
    pub(crate) fn is_settling(&self, now: Timestamp) -> bool {
        self.tally.checkpoint.settled_at > now
    }

    pub(crate) fn left_to_settle(&self, now: Timestamp) -> Duration {
        self.tally.checkpoint.settled_at.since(now)
    }

    /// Whether nothing has worked on the load for this long. The entry's age by S3 guards against a fast local clock.
    pub(crate) fn is_silent_for(&self, time: Duration, now: Timestamp) -> bool {
        self.age >= time || (now >= self.worked_at + time && self.age + AGE_PRECISION >= time)
    }

    /// `None` when no process holds the entry.
    pub(crate) fn held_until(&self) -> Option<Timestamp> {
        self.lease.until
    }

    pub(crate) fn is_asked_to_stop(&self) -> bool {
        self.lease.asked_to_stop
    }

    /// The name of the execution that the current attempt would start.
    pub(crate) fn execution_name(&self) -> String {
        format!("{}-{}", self.name.id, self.attempts)
    }

    /// A name for this attempt that is unique among the load and its workers. It starts with the load's attempt number.
    pub(crate) fn attempt_name(&self) -> String {
        match &self.name.share {
            None => format!("{:04}", self.attempts),
            Some(share) => format!("{share}-{}", self.attempts),
        }
    }

    pub(crate) fn rejects_key(&self, attempt_name: &str, number: u32) -> String {
        format!("{}{attempt_name}-{number:05}.jsonl", self.name.rejects_prefix())
    }

    pub(crate) fn rejects_keys(&self) -> impl Iterator<Item = String> {
        let keys_of = move |(attempt, count): (&String, &u32)| {
            let attempt = attempt.clone();
            (1..=*count).map(move |number| self.rejects_key(&attempt, number))
        };
        self.reject_objects.iter().flat_map(keys_of)
    }

    /// Whether the load stopped with the table untouched. Only a first attempt can tell, as a later one may have reset
    /// the write order. A small load may write before its first save, so a saved count of records read is required too.
    fn has_stopped_before_writing(&self) -> bool {
        let has_stopped = matches!(self.state.status(), Status::Failed | Status::Cancelled);
        has_stopped && self.attempts == 1 && self.tally.counts.read > 0 && !self.order.may_have_been_sent()
    }

    pub(crate) fn to_report(&self) -> Report {
        let bucket = self.settings.work_bucket.as_ref().filter(|_| !self.reject_objects.is_empty());
        let report = Report {
            id: self.name.id.clone(),
            source: self.source.clone(),
            files: self.list.as_ref().map(|list| list.files),
            table: self.table().to_owned(),
            status: self.state.status(),
            rejects: bucket.map(|bucket| format!("s3://{bucket}/{}", self.name.rejects_prefix())),
            seconds: self.worked_at.since(self.started_at).as_millis() as f64 / 1000.0,
            undo_until: self.undo_until().map(Timestamp::to_rfc3339),
            undoes: self.settings.undoes.clone(),
            stopped_before_writing: self.has_stopped_before_writing(),
            attempts: self.attempts,
            workers: self.workers,
            ..self.tally.to_report(&self.settings)
        };
        match self.state.failure() {
            Some(failure) => report.failed(failure),
            None => report,
        }
    }
}

pub(crate) fn abandoned_for(time: impl fmt::Display) -> Failure {
    FailureCode::Abandoned.because(format!("nothing has worked on the load for {time}; riffle resume can finish it"))
}
