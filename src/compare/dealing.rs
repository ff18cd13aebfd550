//! Encodes the table's items as frames for the join. This is the stored format "staged items", version 1.
//!
//! Postcard writes no names, so the order of the variants and fields below is the format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::rules::Rules;
use crate::error::{Result, internal};
use crate::model::{Item, ItemWrite, Key, damaged_mutation, element, is_tombstone, part};
use crate::order::{Frame, decode_body};

/// A stored item as the body of a frame. The bytes are the item's DynamoDB JSON.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Dealt<'a> {
    Inside(&'a [u8]),
    /// Nothing is done to an item outside the scope, so its content is not needed.
    Outside,
    Tombstone(&'a [u8]),
    /// A part of a split value, with a hash of its content.
    Part(u128),
    /// An element of the `--split-list`. Its frame has its parent's key, so that the join meets the two together.
    Element {
        json: &'a [u8],
        is_inside: bool,
    },
}

impl<'a> Dealt<'a> {
    pub(super) fn of(frame: &Frame<'a>) -> Result<Self> {
        postcard::from_bytes(frame.body).map_err(damaged_mutation)
    }
}

impl Rules {
    /// Lays stored items out as frames.
    pub(crate) fn deal(&self, items: Vec<Item>) -> Result<Vec<u8>> {
        let mut frames = Vec::new();
        let mut json = Vec::new();
        for item in items {
            let own_key = self.schema.key_of(&item).ok_or_else(|| internal("the table gave an item with no key"))?;
            let list = self.split_list.as_deref();
            let place = list.and_then(|list| element::place_in(own_key.sort_bytes(), list));
            let parent_key = place.map(|place| own_key.with_sort(place.parent));
            let dealt = if part::has_reserved_key(&self.schema, &item) {
                Dealt::Part(hash_of_part(item)?)
            } else if parent_key.is_some() {
                Dealt::Element { json: json_of(&item, &mut json)?, is_inside: self.scope.has(&item) }
            } else if is_tombstone(&item) {
                Dealt::Tombstone(json_of(&item, &mut json)?)
            } else if self.scope.has(&item) {
                Dealt::Inside(json_of(&item, &mut json)?)
            } else {
                Dealt::Outside
            };
            let key = parent_key.unwrap_or(own_key);
            let body = postcard::to_stdvec(&dealt).map_err(internal)?;
            Frame { key: Key::from_bytes(key.as_bytes()), record: 0, units: 0, body: &body }.append_to(&mut frames);
        }
        Ok(frames)
    }
}

fn json_of<'a>(item: &Item, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
    buffer.clear();
    serde_json::to_writer(&mut *buffer, item).map_err(internal)?;
    Ok(buffer)
}

/// Every load stamps the parts that it writes, so the stamp does not count.
pub(super) fn hash_of_part(mut item: Item) -> Result<u128> {
    item.remove(part::LOAD);
    Ok(xxh3_128(&serde_json::to_vec(&item).map_err(internal)?))
}

/// Whether a write is of a piece of a value that its mutation splits.
pub(super) fn is_part(write: &ItemWrite) -> bool {
    write.key.sort_bytes().starts_with(part::RESERVED_PREFIX.as_bytes())
}

/// The distinct keys that some of a source's frames write, in an order that never changes and spreads over the table.
pub(crate) fn keys_to_look_up(rules: &Rules, mut frames: &[u8]) -> Result<Vec<Item>> {
    let mut keys = BTreeMap::new();
    while !frames.is_empty() {
        let frame = Frame::take_from(&mut frames).map_err(damaged_mutation)?;
        let mut add = |key: Key<&[u8]>| {
            keys.insert((key.whole_hash(), key.as_bytes().to_vec()), rules.schema.attributes_of(&key))
        };
        if rules.split_list.is_some() {
            for write in decode_body(frame.body)?.writes().filter(|write| !is_part(write)) {
                add(Key::from_bytes(write.key.as_bytes()));
            }
        }
        add(frame.key);
    }
    keys.into_values().collect::<Option<_>>().ok_or_else(|| damaged_mutation("its key does not fit the table"))
}
