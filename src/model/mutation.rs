//! What one record does under one primary key, ready to be written.

use std::fmt;

use bytes::Bytes;

use super::action::Action;
use super::item::{Item, Key, Value};
use super::object::Object;
use super::schema::{Index, Schema};
use super::stats::ItemStats;
use crate::error::{Failure, Reason, Result, internal};

#[derive(Debug, Default)]
pub(crate) struct Mutation {
    pub(crate) origin: Origin,
    /// Offloaded values, which are stored before any item.
    pub(crate) objects: Vec<Object>,
    /// Each stage is confirmed before the next is sent, so that no item lands before the parts that it
    /// names. The last stage is the record's own item.
    pub(crate) stages: Vec<Vec<ItemWrite>>,
    /// Which of its record's mutations this is, from 0, if the record has several.
    pub(crate) sibling: Option<u32>,
}

/// A record's position in its file, and its original text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Origin {
    pub(crate) record: u64,
    pub(crate) line: u64,
    pub(crate) original: String,
}

impl Origin {
    /// False for a mirror's delete of a missing item, which has record number 0. Real records count from 1.
    pub(crate) fn is_record(&self) -> bool {
        self.record > 0
    }
}

/// A record that will not be written.
#[derive(Clone, Debug)]
pub(crate) struct Reject {
    pub(crate) origin: Origin,
    pub(crate) reason: Reason,
}

/// One item to write, or the key of one to delete.
#[derive(Clone, Debug)]
pub(crate) struct ItemWrite {
    pub(crate) key: Key,
    /// What the write should cost, indexes included.
    pub(crate) units: u32,
    pub(crate) stats: ItemStats,
    /// A hash of the item's partition key in each global index, or `None` for an index that it is not in.
    pub(crate) index_hashes: Vec<Option<u64>>,
    /// The item in DynamoDB JSON, as it goes on the wire.
    pub(crate) json: Bytes,
    pub(crate) action: Action,
}

impl ItemWrite {
    /// A plain put of the item.
    pub(crate) fn new(item: &Item, stats: ItemStats, schema: &Schema) -> Result<Self> {
        let key = schema.key_of(item).ok_or_else(|| internal("an item lost its key"))?;
        let hash_in = |index: &Index| Some(Key::new(item.get(&index.keys.first()?.name)?, None).partition_hash());
        let mut json = Vec::with_capacity(likely_json_bytes(item));
        item.write_json(&mut json).map_err(internal)?;
        Ok(Self {
            key,
            units: schema.write_units(item, stats.bytes),
            stats,
            index_hashes: schema.global_indexes().map(hash_in).collect(),
            json: json.into(),
            action: Action::Put,
        })
    }

    pub(crate) fn to_item(&self) -> Result<Item> {
        Item::from_typed_json(&self.json).map_err(damaged_mutation)
    }

    #[cfg(test)]
    pub(crate) fn empty(key: &str, units: u32) -> Self {
        let key = Key::new(&Value::S(key.into()), None);
        Self {
            key,
            units,
            stats: ItemStats::default(),
            index_hashes: Vec::new(),
            json: Bytes::new(),
            action: Action::Put,
        }
    }
}

/// The length of an item's JSON. It is exact for plain text and numbers, whose buffer then never has to grow.
fn likely_json_bytes(item: &Item) -> usize {
    const SYNTAX_BYTES: usize = r#""":{"S":""},"#.len();
    let content = |value: &Value| if let Value::N(number) = value { number.as_text().len() } else { value.size() };
    1 + item.iter().map(|(name, value)| name.len() + content(value) + SYNTAX_BYTES).sum::<usize>()
}

impl Mutation {
    pub(crate) fn writes(&self) -> impl DoubleEndedIterator<Item = &ItemWrite> {
        self.stages.iter().flatten()
    }

    /// The write of the record's own item, as against those of its parts and list elements.
    pub(crate) fn own(&self) -> Result<&ItemWrite> {
        self.writes().next_back().ok_or_else(|| damaged_mutation("it has no item"))
    }

    pub(crate) fn action(&self) -> &Action {
        self.writes().next_back().map_or(&Action::Put, |own| &own.action)
    }
}

pub(crate) fn damaged_mutation(error: impl fmt::Display) -> Failure {
    internal(format!("a buffered record is damaged: {error}"))
}
