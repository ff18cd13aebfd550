//! A record that is ready to write, in the compact form in which it waits its turn.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::action::Action;
use super::item::{Item, Key, Value, write_units};
use super::object::Object;
use super::schema::{Index, Schema};
use crate::error::{Failure, FailureCode, Result};
use crate::order::Frame;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Mutation {
    pub(crate) origin: Origin,
    /// Offloaded values, which are stored before any item.
    pub(crate) objects: Vec<Object>,
    /// In writing order: each stage is confirmed before the next is sent, so that no item lands
    /// before the parts that it names. The last stage is the record's own item.
    pub(crate) stages: Vec<Vec<ItemWrite>>,
    /// Which of its record's primary keys this is, from 0, if the record has several.
    #[serde(skip)]
    pub(crate) sibling: Option<u32>,
}

/// Follows a body that needs it. Those of the first format have none.
#[derive(Serialize, Deserialize)]
struct Trailer {
    sibling: Option<u32>,
    /// That of the record's own item. The others are plain puts.
    action: Action,
}

/// Where a record stands in its file, which is what a reject must say.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub(crate) record: u64,
    pub(crate) line: u64,
    pub(crate) original: String,
}

/// One item to write, or the key of one to delete.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ItemWrite {
    pub(crate) key: Key,
    /// What it should cost, indexes included.
    pub(crate) units: u32,
    pub(crate) stats: ItemStats,
    /// A hash of its partition key in each global index, or `None` where it is not in one.
    pub(crate) index_hashes: Vec<Option<u64>>,
    /// The item in DynamoDB JSON, as it goes on the wire.
    pub(crate) json: Bytes,
    #[serde(skip)]
    pub(crate) action: Action,
}

/// What the report wants to know about an item.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ItemStats {
    pub(crate) bytes: usize,
    pub(crate) near_limit: bool,
    pub(crate) compressed: bool,
    pub(crate) offloaded: bool,
    pub(crate) split: bool,
}

impl ItemStats {
    /// Without indexes.
    pub(crate) fn write_units(&self) -> u32 {
        write_units(self.bytes)
    }
}

impl ItemWrite {
    pub(crate) fn new(item: &Item, stats: ItemStats, schema: &Schema) -> Result<Self> {
        const SYNTAX_BYTES: usize = r#""":{"S":""},"#.len();
        let key = schema.key_of(item).ok_or_else(|| FailureCode::Internal.because("an item lost its key"))?;
        let hash_in = |index: &Index| Some(Key::new(item.get(&index.keys.first()?.name)?, None).partition_hash());
        let mut json = Vec::with_capacity(stats.bytes + item.len() * SYNTAX_BYTES + 1);
        serde_json::to_writer(&mut json, item).map_err(buffering_failed)?;
        let (units, index_hashes) =
            (schema.write_units(item, stats.bytes), schema.global_indexes().map(hash_in).collect());
        Ok(Self { key, units, stats, index_hashes, json: json.into(), action: Action::Put })
    }

    pub(crate) fn to_item(&self) -> Result<Item> {
        Item::from_typed_json(&self.json).map_err(buffering_failed)
    }

    #[cfg(test)]
    pub(crate) fn empty(key: &str, units: u32) -> Self {
        let key = Key::new(&Value::S(key.to_owned()), None);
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

impl Mutation {
    pub(crate) fn writes(&self) -> impl DoubleEndedIterator<Item = &ItemWrite> {
        self.stages.iter().flatten()
    }

    /// The record's own item.
    pub(crate) fn own(&self) -> Result<&ItemWrite> {
        self.writes().next_back().ok_or_else(|| buffering_failed("it has no item"))
    }

    pub(crate) fn action(&self) -> &Action {
        self.writes().next_back().map_or(&Action::Put, |own| &own.action)
    }

    pub(crate) fn to_frame(&self, key: Key) -> Result<Frame> {
        let objects = self.objects.iter().map(|object| object.body.len());
        let bytes =
            self.writes().map(|write| write.json.len()).chain(objects).sum::<usize>() + self.origin.original.len();
        let units = self.writes().fold(0, |units: u32, write| units.saturating_add(write.units));
        let mut body =
            postcard::to_extend(self, Vec::with_capacity(bytes + bytes / 8 + 128)).map_err(buffering_failed)?;
        if self.sibling.is_some() || *self.action() != Action::Put {
            let trailer = Trailer { sibling: self.sibling, action: self.action().clone() };
            body = postcard::to_extend(&trailer, body).map_err(buffering_failed)?;
        }
        Ok(Frame { key, record: self.origin.record, units, body: body.into() })
    }

    pub(crate) fn from_body(body: &[u8]) -> Result<Self> {
        let (mut mutation, rest) = postcard::take_from_bytes::<Self>(body).map_err(buffering_failed)?;
        if !rest.is_empty() {
            let Trailer { sibling, action } = postcard::from_bytes(rest).map_err(buffering_failed)?;
            mutation.sibling = sibling;
            if let Some(own) = mutation.stages.iter_mut().flatten().next_back() {
                own.action = action;
            }
        }
        Ok(mutation)
    }
}

fn buffering_failed(error: impl std::fmt::Display) -> Failure {
    FailureCode::Internal.because(format!("a buffered record is damaged: {error}"))
}
