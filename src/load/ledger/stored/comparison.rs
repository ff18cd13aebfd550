//! How far a comparison has come.

use std::ops::{Not, Range};
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::order::StoredSummary;
use crate::aws::KeyRange;
use crate::compare::{Changes, Findings};
use crate::model::{Item, Value};
use crate::order::Summary;
use crate::pipeline::{Comparison, Reading, Runs, Staged};
use crate::readback::UnreadRange;

#[derive(Serialize, Deserialize)]
pub(super) struct StoredComparison {
    idle_seconds: u64,
    #[serde(default, skip_serializing_if = "Not::not")]
    outdated: bool,
    writes_before: u64,
    doubt: Option<String>,
    reading: StoredReading,
    stored: StoredPile,
    portions: u32,
    joined: u32,
    writes: StoredPile,
    deletes: StoredPile,
    undo: Vec<(u32, Range<u32>)>,
    changes: Changes,
    in_scope: u64,
    full_write_units: u64,
    first_changed: Vec<String>,
    first_missing: Vec<String>,
    recounted: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredReading {
    Unplanned,
    #[serde(rename = "stretches")]
    Ranges {
        left: Vec<StoredUnreadRange>,
        units_left: Option<f64>,
    },
    Keys {
        bin: u32,
        first: usize,
    },
    Done,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredUnreadRange {
    Segment { number: i32, count: i32, after: Option<TypedJson> },
    Collection { key: TypedJson, sort_prefix: Option<(String, String)>, after: Option<TypedJson> },
}

/// An item, as the text of its DynamoDB JSON.
struct TypedJson(Item);

#[derive(Serialize, Deserialize)]
struct StoredPile {
    #[serde(with = "StoredSummary")]
    summary: Summary,
    runs: Vec<(u32, Range<u32>)>,
}

impl Serialize for TypedJson {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::to_string(&self.0).map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for TypedJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Item::from_typed_json(String::deserialize(deserializer)?.as_bytes()).map(Self).map_err(D::Error::custom)
    }
}

impl From<Comparison> for StoredComparison {
    fn from(comparison: Comparison) -> Self {
        let pile = |Staged { summary, runs }| StoredPile { summary, runs: runs.0 };
        let stored_range = |UnreadRange { range, after }| match (range, after.map(TypedJson)) {
            (KeyRange::Segment { number, count }, after) => StoredUnreadRange::Segment { number, count, after },
            (KeyRange::Collection { key, sort_prefix }, after) => {
                StoredUnreadRange::Collection { key: TypedJson(Item::from_iter([key])), sort_prefix, after }
            }
        };
        let Findings { changes, in_scope, full_write_units, first_changed, first_missing } = comparison.findings;
        Self {
            idle_seconds: comparison.idle.as_secs(),
            outdated: comparison.is_outdated,
            writes_before: comparison.writes_before,
            doubt: comparison.doubt,
            reading: match comparison.reading {
                Reading::Unplanned => StoredReading::Unplanned,
                Reading::Ranges { left, units_left } => {
                    StoredReading::Ranges { left: left.into_iter().map(stored_range).collect(), units_left }
                }
                Reading::Keys { bin, first } => StoredReading::Keys { bin, first },
                Reading::Done => StoredReading::Done,
            },
            stored: pile(comparison.stored),
            portions: comparison.portions,
            joined: comparison.joined,
            writes: pile(comparison.writes),
            deletes: pile(comparison.deletes),
            undo: comparison.undo.0,
            changes,
            in_scope,
            full_write_units,
            first_changed,
            first_missing,
            recounted: comparison.is_recounted,
        }
    }
}

impl From<StoredComparison> for Comparison {
    fn from(stored: StoredComparison) -> Self {
        let pile = |StoredPile { summary, runs }| Staged { summary, runs: Runs(runs) };
        let unread_range = |stored| {
            let (range, after) = match stored {
                StoredUnreadRange::Segment { number, count, after } => (KeyRange::Segment { number, count }, after),
                StoredUnreadRange::Collection { key, sort_prefix, after } => {
                    // Only a damaged entry has no key, and the table then refuses the query.
                    let (name, value) = key.0.into_iter().next().unwrap_or((Default::default(), Value::Null));
                    (KeyRange::Collection { key: (name.into(), value), sort_prefix }, after)
                }
            };
            UnreadRange { range, after: after.map(|key| key.0) }
        };
        let StoredComparison { changes, in_scope, full_write_units, first_changed, first_missing, .. } = stored;
        Self {
            idle: Duration::from_secs(stored.idle_seconds),
            is_outdated: stored.outdated,
            writes_before: stored.writes_before,
            doubt: stored.doubt,
            reading: match stored.reading {
                StoredReading::Unplanned => Reading::Unplanned,
                StoredReading::Ranges { left, units_left } => {
                    Reading::Ranges { left: left.into_iter().map(unread_range).collect(), units_left }
                }
                StoredReading::Keys { bin, first } => Reading::Keys { bin, first },
                StoredReading::Done => Reading::Done,
            },
            stored: pile(stored.stored),
            portions: stored.portions,
            joined: stored.joined,
            writes: pile(stored.writes),
            deletes: pile(stored.deletes),
            undo: Runs(stored.undo),
            findings: Findings { changes, in_scope, full_write_units, first_changed, first_missing },
            is_recounted: stored.recounted,
        }
    }
}
