//! All that another process needs to take a load up where it was left.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::lease::Hold;
use super::uploads::UploadOrder;
use super::write_order::WriteOrder;
use super::{LOADS, VERSION};
use crate::aws::Timestamp;
use crate::error::Failure;
use crate::model::Schema;
use crate::read::{Pinned, Source};
use crate::report::{Report, Status, Tally};
use crate::settings::Settings;

/// Names a load, or one worker's share of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Name {
    pub(crate) id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) share: Option<String>,
}

impl Name {
    pub(crate) fn load(id: &str) -> Self {
        Self { id: id.to_owned(), share: None }
    }

    fn of_share(&self, share: &str) -> Self {
        Self { id: self.id.clone(), share: Some(share.to_owned()) }
    }

    pub(super) fn key(&self) -> String {
        match &self.share {
            None => format!("{LOADS}{}.json", self.id),
            Some(share) => format!("{}{share}.json", self.shares_prefix()),
        }
    }

    pub(crate) fn shares_prefix(&self) -> String {
        format!("ledger/shares/{}/", self.id)
    }

    pub(crate) fn staged_prefix(&self) -> String {
        format!("staged/{}/", self.id)
    }

    pub(crate) fn rejects_prefix(&self) -> String {
        format!("loads/{}/rejects-", self.id)
    }

    pub(crate) fn report_key(&self) -> String {
        format!("loads/{}/report.json", self.id)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    version: u32,
    pub(crate) name: Name,
    /// As the report gives it, and the key or path alone.
    pub(crate) source: String,
    pub(crate) file_name: String,
    pub(crate) pinned: Pinned,
    /// Only for a load that an event started.
    pub(crate) arrival: Option<UploadOrder>,
    pub(crate) settings: Settings,
    /// As it was when the order was fixed.
    pub(crate) schema: Option<Schema>,

    pub(crate) status: Status,
    pub(crate) error: Option<String>,
    #[serde(default)]
    pub(crate) code: Option<String>,
    pub(crate) retryable: bool,
    /// Nothing will ever write for the load again.
    pub(crate) closed: bool,
    pub(super) hold: Hold,
    pub(crate) started_at: Timestamp,
    pub(crate) worked_at: Timestamp,
    pub(crate) attempts: u32,
    /// The last attempts that ran to their deadline and got no further.
    pub(crate) idle_attempts: u32,
    /// Every earlier load of the same object key is over.
    pub(crate) has_turn: bool,
    /// The state machine's execution that carries the load on.
    pub(crate) execution: Option<String>,
    pub(crate) wants_workers: bool,
    /// The shares that workers have now, and how many there have been.
    pub(crate) shares: Vec<String>,
    pub(crate) workers: u32,

    pub(crate) plan: WriteOrder,
    pub(crate) tally: Tally,
    /// How many objects of rejects the tally covers, for each attempt. Any others are a crash's leftovers.
    pub(crate) reject_objects: BTreeMap<String, u32>,
}

impl Entry {
    pub(crate) fn new(id: &str, source: &Source, pinned: Pinned, settings: Settings) -> Self {
        let now = Timestamp::now();
        Self {
            version: VERSION,
            name: Name::load(id),
            source: source.to_string(),
            file_name: source.name(),
            pinned,
            arrival: None,
            wants_workers: settings.fan_out == Some(true),
            settings,
            schema: None,
            status: Status::Running,
            error: None,
            code: None,
            retryable: false,
            closed: false,
            hold: Hold::default(),
            started_at: now,
            worked_at: now,
            attempts: 1,
            idle_attempts: 0,
            has_turn: false,
            execution: None,
            shares: Vec::new(),
            workers: 0,
            plan: WriteOrder::default(),
            tally: Tally::default(),
            reject_objects: BTreeMap::new(),
        }
    }

    /// Forgets the plan and the counts.
    pub(crate) fn start_afresh(&mut self, fresh: Self) {
        let old = std::mem::replace(self, fresh);
        (self.hold, self.attempts, self.tally.settled_at) = (old.hold, old.attempts, old.tally.settled_at);
    }

    /// A worker's entry for a part of this load.
    pub(crate) fn to_share(&self, share: &str, plan: WriteOrder) -> Self {
        Self {
            name: self.name.of_share(share),
            hold: Hold::default(),
            attempts: 0,
            idle_attempts: 0,
            wants_workers: false,
            shares: Vec::new(),
            plan,
            tally: self.tally.for_share(),
            reject_objects: BTreeMap::new(),
            ..self.clone()
        }
    }

    pub(crate) fn share_names(&self) -> Vec<Name> {
        self.shares.iter().map(|share| self.name.of_share(share)).collect()
    }

    pub(crate) fn table(&self) -> &str {
        self.settings.table.as_deref().unwrap_or_default()
    }

    pub(crate) fn fail(&mut self, error: &Failure) {
        self.status = Status::Failed;
        self.error = Some(error.to_string());
        self.code = Some(error.code.name().to_owned());
        self.retryable = error.retryable;
    }

    /// Unique in the load, and starts with the number of the load's own attempt.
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

    pub(crate) fn to_report(&self) -> Report {
        let bucket = self.settings.work_bucket.as_ref().filter(|_| !self.reject_objects.is_empty());
        Report {
            id: self.name.id.clone(),
            source: self.source.clone(),
            table: self.table().to_owned(),
            status: self.status,
            error: self.error.clone(),
            code: self.code.clone().filter(|_| self.error.is_some()),
            retryable: self.retryable,
            rejects: bucket.map(|bucket| format!("s3://{bucket}/{}", self.name.rejects_prefix())),
            seconds: self.worked_at.since(self.started_at).as_millis() as f64 / 1000.0,
            attempts: self.attempts,
            workers: self.workers,
            ..self.tally.to_report()
        }
    }
}

pub(crate) fn idle_for(time: impl std::fmt::Display) -> String {
    format!("nothing has worked on the load for {time}; riffle resume can finish it")
}
