//! The report and its parts. Their JSON is public, so no name here ever changes.

use serde::{Deserialize, Serialize};

use super::files::Line;
use crate::compare::{Brake, Changes};
use crate::error::Failure;
use crate::model::{Items, LargeItem};
use crate::settings::Mode;
use crate::write::HeldBack;

/// What became of one source. Serialised as JSON, it is the stored report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Report {
    /// Names the load's folder in the work bucket.
    pub id: String,
    /// A path, `-` or an `s3://` address.
    pub source: String,
    /// How many files were listed, in a load of several. A zip archive counts as one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<u64>,
    /// The table that was loaded.
    pub table: String,
    /// The mode, if the settings name one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// How the load stands.
    pub status: Status,
    /// Why it failed.
    pub error: Option<String>,
    /// The kind of failure, as one of the stable codes that the manual lists.
    pub code: Option<String>,
    /// Whatever was passed over or assumed.
    pub warnings: Vec<String>,
    /// The capacity that the writes consumed, indexes included.
    pub write_units: u64,
    /// The capacity that a comparison's reads consumed.
    pub read_units: u64,
    /// How the source compares with the table, once that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
    /// The brakes that the changes have tripped.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub brakes: Vec<Brake>,
    /// Until when the load can be undone, in RFC 3339.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undo_until: Option<String>,
    /// For an undo, the id of the load that it takes back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undoes: Option<String>,
    /// The load is known to have stopped before its first write, so none of its pending records is in the table.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stopped_before_writing: bool,
    /// The file's records, by outcome.
    pub records: Records,
    /// The items that were written.
    pub items: Items,
    /// The largest items as stored, the largest first.
    pub largest_items: Vec<LargeItem>,
    /// In a load of several files, the file of each of `largest_items`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub largest_item_sources: Vec<String>,
    /// The first few rejects, without their originals.
    pub first_rejects: Vec<RejectSummary>,
    /// The `s3://` prefix of the stored rejects.
    pub rejects: Option<String>,
    /// How many times the table throttled a write.
    pub throttled_writes: u64,
    /// What kept the load from going faster.
    pub held_back: Option<HeldBack>,
    /// How long the load took, from its first attempt to its last.
    pub seconds: f64,
    /// How many processes and invocations have held the load.
    pub attempts: u32,
    /// How many workers it was shared among, in all.
    pub workers: u32,
    /// Whether the load failed for a reason other than its input, so that a retry may succeed.
    pub retryable: bool,
}

impl Report {
    pub(crate) fn failed(self, failure: &Failure) -> Self {
        Self {
            status: Status::Failed,
            error: Some(failure.message.clone()),
            code: Some(failure.code.name().to_owned()),
            retryable: failure.retryable,
            ..self
        }
    }
}

/// How a load stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum), value(rename_all = "snake_case"))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// Every record was written, superseded or skipped.
    Loaded,
    /// Some records were rejected, and every other was written, superseded or skipped.
    LoadedWithRejects,
    /// It stopped early, or rejected every record. What it wrote stays.
    #[default]
    Failed,
    /// It is under way, or waits to be resumed.
    Running,
    /// It was stopped on request. What it wrote stays.
    Cancelled,
    /// The event was repeated or stale, or its object was no data.
    Ignored,
}

impl Status {
    /// As the report's JSON has it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Loaded => "loaded",
            Self::LoadedWithRejects => "loaded_with_rejects",
            Self::Failed => "failed",
            Self::Running => "running",
            Self::Cancelled => "cancelled",
            Self::Ignored => "ignored",
        }
    }
}

/// `read` is the sum of the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Records {
    /// Found in the file.
    pub read: u64,
    /// Confirmed by the table. One that gives several items counts here even if they are replaced or skipped.
    pub written: u64,
    /// Replaced by a later record with the same primary key.
    pub superseded: u64,
    /// Left out by the mode, by its own condition or by the rules, or found unchanged.
    pub skipped: u64,
    /// Found invalid, by Riffle or by the table.
    pub rejected: u64,
    /// Not confirmed. A finished load has none.
    pub pending: u64,
}

/// A rejected record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RejectSummary {
    /// Its file, in a load of several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// Its number in its file, counted from 1.
    pub record: u64,
    /// The line on which it starts.
    pub line: u64,
    /// The kind of reason, as one of the stable codes that the manual lists. Empty if an earlier release gave none.
    #[serde(default)]
    pub code: String,
    /// Why it was rejected.
    pub reason: String,
}

impl RejectSummary {
    pub(crate) fn place(&self) -> Line {
        Line::new(self.line, self.source.as_deref())
    }
}
