//! A record that is ready to write, in the compact form in which it waits its turn.

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::aws::Object;
use crate::error::{Error, Result};
use crate::item::{Item, Key, write_units};
use crate::shuffle::Entry;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Prepared {
    pub(crate) origin: Origin,
    /// Offloaded values, which are stored before any item.
    pub(crate) objects: Vec<Object>,
    /// In writing order: each stage is confirmed before the next is sent, so that no item lands
    /// before the parts that it names. The last stage is the record's own item.
    pub(crate) stages: Vec<Vec<Put>>,
}

/// Where a record stands in its file, which is what a reject must say.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub(crate) record: u64,
    pub(crate) line: u64,
    pub(crate) original: String,
}

/// One item to write.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Put {
    pub(crate) key: Key,
    /// What it should cost, indexes included.
    pub(crate) units: u32,
    pub(crate) facts: Facts,
    item: Bytes,
}

/// What the report wants to know about an item.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Facts {
    pub(crate) bytes: usize,
    pub(crate) near_limit: bool,
    pub(crate) compressed: bool,
    pub(crate) offloaded: bool,
    pub(crate) split: bool,
}

impl Facts {
    /// Without indexes.
    pub(crate) fn write_units(&self) -> u32 {
        write_units(self.bytes)
    }
}

impl Put {
    pub(crate) fn new(item: &Item, key: Key, units: u32, facts: Facts) -> Result<Self> {
        Ok(Self { key, units, facts, item: encode(item, facts.bytes)? })
    }

    pub(crate) fn item(&self) -> Result<Item> {
        decode(&self.item)
    }
}

impl Prepared {
    pub(crate) fn to_entry(&self, key: Key) -> Result<Entry> {
        let puts = || self.stages.iter().flatten();
        let objects = self.objects.iter().map(|object| object.body.len());
        let bytes = puts().map(|put| put.item.len()).chain(objects).sum::<usize>() + self.origin.original.len();
        let units = puts().fold(0, |units: u32, put| units.saturating_add(put.units));
        Ok(Entry { key, record: self.origin.record, units, body: encode(self, bytes)? })
    }

    pub(crate) fn from_body(body: &[u8]) -> Result<Self> {
        decode(body)
    }
}

fn encode(value: &impl Serialize, about_bytes: usize) -> Result<Bytes> {
    let buffer = Vec::with_capacity(about_bytes + about_bytes / 8 + 128);
    postcard::to_extend(value, buffer).map(Bytes::from).map_err(buffering_failed)
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(buffering_failed)
}

fn buffering_failed(error: postcard::Error) -> Error {
    Error::Environment(format!("a buffered record is damaged: {error}"))
}
