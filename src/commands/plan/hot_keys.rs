//! Finds the partition keys that take the most write units, in the table and in each global index.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::Serialize;
use serde_json::Value as Json;

use crate::model::{ItemWrite, KeyAttribute, Schema};

const SHOWN: usize = 3;
/// Past this many keys, the lighter half is forgotten. Items come in a shuffled order, so a key that is light so far
/// is light overall.
const MOST_COUNTED: usize = 100_000;

#[derive(Clone, Serialize)]
pub(crate) struct Hottest {
    /// The index's name, or `None` for the table.
    pub(crate) index: Option<String>,
    pub(crate) attribute: String,
    /// The write units of all its keys together.
    pub(crate) write_units: u64,
    pub(crate) keys: Vec<HotKey>,
}

#[derive(Clone, Default, Serialize)]
pub(crate) struct HotKey {
    /// The partition key's value, in DynamoDB JSON.
    pub(crate) key: Json,
    pub(crate) items: u64,
    pub(crate) write_units: u64,
}

pub(super) struct HotKeys {
    schema: Schema,
    /// The counts for the table, and then for each global index, by the hash of the key.
    counts: Vec<(Hottest, HashMap<u64, HotKey>)>,
}

impl HotKeys {
    pub(super) fn new(schema: &Schema) -> Self {
        let indexes = schema.global_indexes().map(|index| (Some(index.name.clone()), index.keys.first()));
        let empty = |(index, key): (_, Option<&KeyAttribute>)| {
            let attribute = key.map(|key| key.name.clone()).unwrap_or_default();
            (Hottest { index, attribute, write_units: 0, keys: Vec::new() }, HashMap::new())
        };
        let counts = [(None, Some(&schema.partition_key))].into_iter().chain(indexes).map(empty).collect();
        Self { schema: schema.clone(), counts }
    }

    pub(super) fn see(&mut self, write: &ItemWrite) {
        let Ok(item) = write.to_item() else { return };
        let in_indexes =
            self.schema.global_indexes().map(|index| self.schema.index_units(index, &item, write.stats.bytes));
        let units = std::iter::once(write.stats.write_units()).chain(in_indexes);
        let hashes = std::iter::once(Some(write.key.partition_hash())).chain(write.index_hashes.iter().copied());
        for (((total, keys), hash), units) in self.counts.iter_mut().zip(hashes).zip(units) {
            let Some(hash) = hash.filter(|_| units > 0) else { continue };
            if keys.len() >= MOST_COUNTED {
                *keys = heaviest(std::mem::take(keys), MOST_COUNTED / 2).collect();
            }
            let first = || HotKey { key: serde_json::json!(item.get(&total.attribute)), ..HotKey::default() };
            let key = keys.entry(hash).or_insert_with(first);
            key.items += 1;
            key.write_units += u64::from(units);
            total.write_units += u64::from(units);
        }
    }

    pub(super) fn finish(self) -> Vec<Hottest> {
        let finish = |(total, keys)| Hottest { keys: heaviest(keys, SHOWN).map(|(_, key)| key).collect(), ..total };
        self.counts.into_iter().map(finish).collect()
    }
}

fn heaviest(keys: HashMap<u64, HotKey>, count: usize) -> impl Iterator<Item = (u64, HotKey)> {
    let mut keys = Vec::from_iter(keys);
    keys.sort_unstable_by_key(|(hash, key)| (Reverse(key.write_units), *hash));
    keys.into_iter().take(count)
}
