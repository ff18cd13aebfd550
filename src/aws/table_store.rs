//! The seam for DynamoDB. Each method is one try of one request, and callers add the retries.

use std::collections::{HashMap, HashSet};
use std::fmt::Debug;

use async_trait::async_trait;

use super::call::CallError;
use crate::model::{Item, ItemWrite, Key, Schema, Value};

#[async_trait]
pub(crate) trait TableStore: Debug + Send + Sync {
    async fn describe(&self, table: &str) -> Result<(Schema, Capacity), CallError>;

    /// The attribute by which the table's items expire, if they do.
    async fn ttl_attribute(&self, table: &str) -> Result<Option<String>, CallError>;

    /// Reads an item consistently.
    async fn get(&self, table: &str, key: &Item) -> Result<Option<Item>, CallError>;

    /// Reads one page consistently.
    async fn read_page(&self, request: PageRequest<'_>) -> Result<Page, CallError>;

    /// Reads the items under up to 100 distinct keys, consistently.
    async fn get_batch(&self, table: &str, keys: &[Item]) -> Result<BatchAnswer, CallError>;

    /// Puts up to 25 items with distinct keys and no conditions. Throttling is an answer, not an error.
    async fn put_batch(&self, schema: &Schema, writes: &[&ItemWrite]) -> Result<WriteAnswer, CallError>;

    /// Writes one item with any action. Throttling and a failed condition are answers, not errors.
    async fn write_one(&self, schema: &Schema, write: &ItemWrite) -> Result<WriteAnswer, CallError>;

    /// Deletes an item if its attribute has this value, and otherwise does nothing.
    async fn delete_if(&self, table: &str, key: &Item, attribute: &str, value: &Value) -> Result<(), CallError>;
}

/// The limits that a table's owner has set, in write units a second.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Capacity {
    pub(crate) table: Option<f64>,
    /// The global indexes that have a limit, by name.
    pub(crate) indexes: Vec<(String, f64)>,
    /// The pace for which the table is already scaled.
    pub(crate) warm: Option<f64>,
    /// The same for the global index that has the least.
    pub(crate) warm_in_indexes: Option<f64>,
    /// The table's limit in read units.
    pub(crate) reads: Option<f64>,
    /// The table's size, which can be six hours old. A table that shows 0 may be huge.
    pub(crate) bytes: u64,
    /// It is a global table, so each write is made in other regions too.
    pub(crate) has_replicas: bool,
}

/// The units that some writes consumed.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Consumed {
    pub(crate) total: f64,
    /// The part of the total that each global index took. Local indexes draw on the table.
    pub(crate) indexes: HashMap<String, f64>,
}

#[derive(Debug, Default)]
pub(crate) struct WriteAnswer {
    /// The keys that were not written, and must be sent again.
    pub(crate) throttled: HashSet<Key>,
    /// The index that DynamoDB blames. It gives reasons only when it throttles a whole request.
    pub(crate) throttled_index: Option<String>,
    pub(crate) consumed: Option<Consumed>,
    pub(crate) failed_condition: Option<FailedCondition>,
}

#[derive(Debug)]
pub(crate) struct FailedCondition {
    /// The item under the write's key, if there is one.
    pub(crate) stored: Option<Item>,
}

/// A part of a table that is read in the order of its keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum KeyRange {
    /// One of the segments of a parallel scan, counted from 0.
    Segment { number: i32, count: i32 },
    /// The items under one partition key. Each pair is an attribute's name and a value.
    Collection { key: (String, Value), sort_prefix: Option<(String, String)> },
}

#[derive(Clone, Copy)]
pub(crate) struct PageRequest<'a> {
    pub(crate) table: &'a str,
    pub(crate) range: &'a KeyRange,
    /// The last key of the page before.
    pub(crate) after: Option<&'a Item>,
    /// The most items to read.
    pub(crate) limit: usize,
}

pub(crate) struct Page {
    pub(crate) items: Vec<Item>,
    /// `None` on the range's last page.
    pub(crate) last_key: Option<Item>,
    pub(crate) read_units: f64,
}

pub(crate) struct BatchAnswer {
    pub(crate) items: Vec<Item>,
    /// The keys that must be asked for again.
    pub(crate) unprocessed: Vec<Item>,
    pub(crate) read_units: f64,
}
