//! The entry as a whole.

use std::collections::BTreeMap;
use std::mem;
use std::ops::Not;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::list::StoredNote;
use super::order::StoredOrder;
use super::schema::StoredSchema;
use super::settings::{StoredSettings, fields_of};
use super::source::{StoredPinned, StoredUpload};
use super::tally::StoredTally;
use crate::aws::Timestamp;
use crate::error::{Failure, FailureCode};
use crate::load::ledger::entry::{Entry, LeaseRecord};
use crate::load::ledger::name::Name;
use crate::load::ledger::store::{Unreadable, VERSION, parse};
use crate::load::ledger::unknown::UnknownFields;
use crate::load::state::{End, Stage, State, Work};
use crate::report::Status;
use crate::settings::Settings;

#[derive(Serialize, Deserialize)]
struct StoredEntry {
    version: u32,
    name: StoredName,
    source: String,
    file_name: String,
    pinned: StoredPinned,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    list: Option<StoredNote>,
    arrival: Option<StoredUpload>,
    settings: StoredSettings,
    schema: Option<StoredSchema>,

    status: Status,
    error: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    code: Option<String>,
    retryable: bool,
    closed: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    unannounced: bool,
    idle_attempts: u32,
    has_turn: bool,
    execution: Option<String>,
    wants_workers: bool,
    shares: Vec<String>,

    hold: StoredLease,
    started_at: u64,
    worked_at: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ordered_at: Option<i64>,
    /// Stored outside `settings`, so that an earlier release that does not know it can still resume the load.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rule: Option<String>,
    attempts: u32,
    workers: u32,
    plan: StoredOrder,
    tally: StoredTally,
    reject_objects: BTreeMap<String, u32>,
}

#[derive(Serialize, Deserialize)]
struct StoredName {
    id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    share: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredLease {
    holder: String,
    until: Option<u64>,
    asked_to_stop: bool,
}

pub(crate) fn entry_from_json(json: &[u8]) -> Result<Entry, Unreadable> {
    let mut stored: StoredEntry = parse(json)?;
    // A failure code from a later release is preserved as an unknown field.
    stored.code.take_if(|code| code.parse::<FailureCode>().is_err());
    let unknown = UnknownFields::between(&serde_json::from_slice(json)?, &serde_json::to_value(&stored)?);
    let state = stored.state();
    let is_parquet = stored.tally.is_of_parquet();
    let StoredLease { holder, until, asked_to_stop } = stored.hold;
    Ok(Entry {
        name: Name { id: stored.name.id, share: stored.name.share },
        source: stored.source,
        file_name: stored.file_name,
        pinned: stored.pinned.into(),
        list: stored.list.map(Into::into),
        upload: stored.arrival.map(Into::into),
        settings: Settings { rule: stored.rule, ..stored.settings.into_settings()? },
        schema: stored.schema.map(Into::into),
        state,
        is_unannounced: stored.unannounced,
        lease: LeaseRecord { holder, until: until.map(Timestamp), asked_to_stop },
        started_at: Timestamp(stored.started_at),
        worked_at: Timestamp(stored.worked_at),
        ordered_at: stored.ordered_at,
        age: Duration::ZERO,
        attempts: stored.attempts,
        workers: stored.workers,
        order: stored.plan.into_order(is_parquet),
        tally: stored.tally.into(),
        reject_objects: stored.reject_objects,
        unknown,
    })
}

pub(crate) fn entry_to_json(mut entry: Entry) -> serde_json::Result<Vec<u8>> {
    let unknown = mem::take(&mut entry.unknown);
    let stored = StoredEntry::of(entry)?;
    if unknown.is_empty() {
        return serde_json::to_vec(&stored);
    }
    let mut json = serde_json::to_value(&stored)?;
    unknown.add_to(&mut json);
    // A `Value` sorts its keys, which would reorder a `set` or a `rename`.
    let mut fields = fields_of(&json)?;
    fields.insert("settings".to_owned(), serde_json::value::to_raw_value(&stored.settings)?);
    serde_json::to_vec(&fields)
}

impl StoredEntry {
    fn of(entry: Entry) -> serde_json::Result<Self> {
        let Entry { state, lease, .. } = entry;
        let has_several_files = entry.list.is_some() || entry.order.has_several_files;
        let is_in_stretch = entry.order.stretch.is_some() || (entry.order.unused_numbers > 0 && !entry.order.is_whole);
        let failure = state.failure();
        let code = failure.map(|failure| failure.code).filter(|code| *code != FailureCode::Unknown);
        Ok(Self {
            version: VERSION,
            name: StoredName { id: entry.name.id, share: entry.name.share },
            source: entry.source,
            file_name: entry.file_name,
            pinned: entry.pinned.into(),
            list: entry.list.map(Into::into),
            arrival: entry.upload.map(Into::into),
            settings: StoredSettings::of(&entry.settings, has_several_files, is_in_stretch)?,
            schema: entry.schema.map(Into::into),
            status: state.status(),
            error: failure.map(|failure| failure.message.clone()),
            code: code.map(|code| code.name().to_owned()),
            retryable: failure.is_some_and(|failure| failure.retryable),
            closed: state.is_closed(),
            unannounced: entry.is_unannounced,
            idle_attempts: state.work().map_or(0, |work| work.idle_attempts),
            has_turn: state.stage() != Some(&Stage::Queued),
            execution: state.execution().map(str::to_owned),
            wants_workers: match state.stage() {
                Some(Stage::Queued) => entry.settings.fan_out == Some(true),
                Some(Stage::ForWorkers | Stage::WithWorkers(_)) => true,
                Some(Stage::Alone) | None => false,
            },
            shares: state.shares().to_vec(),
            hold: StoredLease {
                holder: lease.holder,
                until: lease.until.map(|until| until.0),
                asked_to_stop: lease.asked_to_stop,
            },
            started_at: entry.started_at.0,
            worked_at: entry.worked_at.0,
            ordered_at: entry.ordered_at,
            rule: entry.settings.rule.clone(),
            attempts: entry.attempts,
            workers: entry.workers,
            plan: entry.order.into(),
            tally: entry.tally.into(),
            reject_objects: entry.reject_objects,
        })
    }

    /// The format spreads the state over several fields. This is the only place that reads them.
    fn state(&self) -> State {
        let failure = || Failure {
            code: self.code.as_deref().and_then(|code| code.parse().ok()).unwrap_or(FailureCode::Unknown),
            message: self.error.clone().unwrap_or_default(),
            retryable: self.retryable,
        };
        let stage = if !self.shares.is_empty() {
            Stage::WithWorkers(self.shares.clone())
        } else if !self.has_turn {
            Stage::Queued
        } else if self.wants_workers {
            Stage::ForWorkers
        } else {
            Stage::Alone
        };
        let work = Work { stage, execution: self.execution.clone(), idle_attempts: self.idle_attempts };
        match (self.status, self.closed) {
            (Status::Running, false) => State::Running(work),
            (Status::Failed, false) => State::Failed(failure(), work),
            (Status::Cancelled, false) => State::Cancelled(work),
            (Status::Running, true) => State::Closed(End::Withdrawn),
            (Status::Failed, true) => State::Closed(End::Failed(failure())),
            (Status::Cancelled, true) => State::Closed(End::Cancelled),
            (Status::Loaded, _) => State::Closed(End::Loaded),
            (Status::LoadedWithRejects, _) => State::Closed(End::LoadedWithRejects),
            (Status::Ignored, _) => State::Closed(End::Ignored),
        }
    }
}
