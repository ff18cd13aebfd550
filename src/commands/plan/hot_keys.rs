//! Finds the partition keys that take the most write units, in the table and in each global index.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::model::{ItemWrite, KeyAttribute, Schema, Value};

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

#[derive(Clone, Serialize)]
pub(crate) struct HotKey {
    /// The partition key's value.
    pub(crate) key: Option<Value>,
    pub(crate) items: u64,
    pub(crate) write_units: u64,
}

/// One write to a partition key.
pub(super) struct Sighting {
    /// 0 for the table, and from 1 for its global indexes.
    place: usize,
    hash: u64,
    units: u32,
    key: Option<Value>,
}

impl Sighting {
    /// Adds a sighting for the table, and one for each global index that the write goes to.
    pub(super) fn add_all(write: &ItemWrite, schema: &Schema, sightings: &mut Vec<Self>) {
        let key = schema.partition_key.kind.value_of(write.key.partition_bytes());
        sightings.push(Self { place: 0, hash: write.key.partition_hash(), units: write.stats.write_units(), key });
        // Parsing the item is the costliest part of a plan, so it is done only when an index needs its key.
        let is_in_index = write.index_hashes.iter().any(Option::is_some);
        let Some(Ok(item)) = is_in_index.then(|| write.to_item()) else { return };
        for ((hash, index), place) in write.index_hashes.iter().zip(schema.global_indexes()).zip(1..) {
            let units = schema.index_units(index, &item, write.stats.bytes);
            let key = index.keys.first().and_then(|key| item.get(&key.name)).cloned();
            sightings.extend(hash.filter(|_| units > 0).map(|hash| Self { place, hash, units, key }));
        }
    }
}

struct Count {
    key: Option<Value>,
    items: u64,
    write_units: u64,
}

pub(super) struct HotKeys {
    /// The counts for the table, and then for each global index, by the hash of the key.
    counts: Vec<(Hottest, FxHashMap<u64, Count>)>,
}

impl HotKeys {
    pub(super) fn new(schema: &Schema) -> Self {
        let indexes = schema.global_indexes().map(|index| (Some(index.name.clone()), index.keys.first()));
        let empty = |(index, key): (_, Option<&KeyAttribute>)| {
            let attribute = key.map(|key| key.name.clone()).unwrap_or_default();
            (Hottest { index, attribute, write_units: 0, keys: Vec::new() }, FxHashMap::default())
        };
        let counts = [(None, Some(&schema.partition_key))].into_iter().chain(indexes).map(empty).collect();
        Self { counts }
    }

    pub(super) fn see(&mut self, Sighting { place, hash, units, key }: Sighting) {
        let Some((total, keys)) = self.counts.get_mut(place) else { return };
        if keys.len() >= MOST_COUNTED {
            keep_heaviest(keys, MOST_COUNTED / 2);
        }
        let count = keys.entry(hash).or_insert(Count { key, items: 0, write_units: 0 });
        count.items += 1;
        count.write_units += u64::from(units);
        total.write_units += u64::from(units);
    }

    pub(super) fn finish(self) -> Vec<Hottest> {
        let finish = |(total, mut keys): (Hottest, FxHashMap<u64, Count>)| {
            keep_heaviest(&mut keys, SHOWN);
            let mut keys = Vec::from_iter(keys);
            keys.sort_unstable_by_key(|(hash, count)| rank(*hash, count));
            let shown = |(_, Count { key, items, write_units })| HotKey { key, items, write_units };
            Hottest { keys: keys.into_iter().map(shown).collect(), ..total }
        };
        self.counts.into_iter().map(finish).collect()
    }
}

fn rank(hash: u64, count: &Count) -> (Reverse<u64>, u64) {
    (Reverse(count.write_units), hash)
}

fn keep_heaviest(keys: &mut FxHashMap<u64, Count>, most: usize) {
    let mut ranks = Vec::from_iter(keys.iter().map(|(hash, count)| rank(*hash, count)));
    if ranks.len() > most {
        let first_left_out = *ranks.select_nth_unstable(most).1;
        keys.retain(|hash, count| rank(*hash, count) < first_left_out);
    }
}
