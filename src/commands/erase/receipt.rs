//! What an erasure reports. Its JSON is public, so no name here ever changes.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::aws::Timestamp;
use crate::model::{Item, Schema};
use crate::report::{Records, RejectSummary};

#[derive(Serialize)]
pub(crate) struct Erasure {
    pub(crate) source: String,
    pub(crate) table: String,
    /// Whether nothing was to be deleted.
    pub(crate) preview: bool,
    pub(crate) error: Option<String>,
    pub(crate) code: Option<String>,
    pub(crate) warnings: Vec<String>,
    /// The list's records. Those that gave a key count as written.
    pub(crate) records: Records,
    pub(crate) first_rejects: Vec<RejectSummary>,
    /// A failed erasure has none.
    pub(crate) receipts: Vec<Receipt>,
    pub(crate) may_remain: Vec<Place>,
}

/// What became of one partition key.
#[derive(Serialize)]
pub(crate) struct Receipt {
    pub(crate) key: Item,
    pub(crate) status: KeyStatus,
    /// What was deleted, or in a preview would be.
    pub(crate) items: u64,
    pub(crate) parts: u64,
    pub(crate) objects: u64,
    /// Why each of the other objects that its items pointed to stays, by its address.
    pub(crate) kept_objects: BTreeMap<String, String>,
    /// How many items and parts the last consistent read found, and when that was.
    pub(crate) left: u64,
    pub(crate) checked_at: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum KeyStatus {
    Erased,
    WouldErase,
    NotFound,
    NotErased,
}

/// Somewhere that an erasure does not reach.
#[derive(Serialize)]
pub(crate) struct Place {
    pub(crate) place: &'static str,
    pub(crate) detail: String,
}

/// `undo_data` has the id of each load that keeps old items, and until when.
pub(super) fn places_left(
    schema: &Schema,
    work_bucket: Option<&str>,
    also_check: &[String],
    undo_data: &[(String, Timestamp)],
) -> Vec<Place> {
    let bucket = work_bucket.unwrap_or("WORK_BUCKET");
    let table = &schema.table;
    let loads = Vec::from_iter(undo_data.iter().map(|(id, until)| format!("{id} until {}", until.to_rfc3339())));
    let undo = match (work_bucket, loads.as_slice()) {
        (None, _) => "any that a work bucket has".to_owned(),
        (Some(_), []) => "no load keeps any of this table".to_owned(),
        (Some(_), loads) => format!("old items of {}; no undo brings them back", loads.join(", ")),
    };
    let others: String = also_check.iter().map(|other| format!(" --also-check {other}")).collect();
    let places = [
        (
            "orphans",
            format!(
                "overwritten values, which riffle gc --table {table} --work-bucket {bucket}{others} lists once they pass --older-than"
            ),
        ),
        ("undo data", undo),
        ("rejects", format!("s3://{bucket}/loads/, files from --rejects, and unfinished loads' records under staged/")),
        (
            "uploads",
            "the source files and their older versions; a new load, or the resume of a stopped one, brings keys back"
                .to_owned(),
        ),
        ("streams", "the table's stream for 24 hours, and whatever has read it".to_owned()),
        ("backups", "point-in-time recovery, backups, exports and copies, and a versioned work bucket".to_owned()),
    ];
    places.into_iter().map(|(place, detail)| Place { place, detail }).collect()
}
