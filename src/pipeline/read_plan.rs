//! Chooses the cheapest way to read what a comparison needs of the table.

use std::collections::BTreeSet;

use super::comparison::Reading;
use super::frames::Frames;
use super::setup::Pipeline;
use crate::aws::KeyRange;
use crate::compare::Rules;
use crate::error::{Result, internal};
use crate::model::READ_UNIT_BYTES;
use crate::order::{Frame, Portion};
use crate::readback::UnreadRange;

/// Up to this many keys cost no more than one full page of a scan, so they are always looked up.
const FEW_KEYS: u64 = 256;
/// A source's collections are queried if it has at most this many, with this many keys each on average.
const MAX_COLLECTIONS: u64 = 256;
const LEAST_KEYS_EACH: u64 = 8;
/// A larger source is not searched for its collections, as that must fit into one attempt.
const MAX_SEARCHED_BINS: u32 = 64;

impl Pipeline<'_> {
    /// Chooses between key lookups and a scan or queries. A lookup costs at least one read unit, which buys 4 KB of a
    /// scan or query. The table's stated size can be stale, so a scan or query is abandoned for lookups once it has
    /// cost as much as they would.
    pub(super) async fn plan_reading(&self, rules: &Rules, source: &mut Frames<'_>, bins: u32) -> Result<Reading> {
        let as_unread = |ranges: Vec<KeyRange>| ranges.into_iter().map(UnreadRange::whole).collect();
        if self.settings.finds_missing() {
            let left = rules.collections().map_or_else(|| UnreadRange::of_table(self.capacity), as_unread);
            return Ok(Reading::Ranges { left, units_left: None });
        }
        let keys = self.tracker.records().pending;
        if keys <= FEW_KEYS {
            return Ok(Reading::ALL_KEYS);
        }
        let collections = match rules.collections() {
            None => self.collections_of(source, bins, (keys / LEAST_KEYS_EACH).min(MAX_COLLECTIONS)).await?,
            of_scope => of_scope,
        };
        let left = match collections {
            Some(collections) => as_unread(collections),
            None if self.capacity.bytes as f64 / READ_UNIT_BYTES < keys as f64 => UnreadRange::of_table(self.capacity),
            None => return Ok(Reading::ALL_KEYS),
        };
        Ok(Reading::Ranges { left, units_left: Some(keys as f64) })
    }

    /// The collections of the source's keys, unless there are more than `most`.
    async fn collections_of(&self, source: &mut Frames<'_>, bins: u32, most: u64) -> Result<Option<Vec<KeyRange>>> {
        if bins > MAX_SEARCHED_BINS {
            return Ok(None);
        }
        let mut partition_keys = BTreeSet::new();
        for number in 0..bins {
            let bytes = source.read(Portion { number, count: bins }, &*self.clients.machine).await?;
            let mut frames = bytes.as_ref();
            while !frames.is_empty() {
                partition_keys.insert(Frame::take_from(&mut frames).map_err(internal)?.key.partition_bytes().to_vec());
                if partition_keys.len() as u64 > most {
                    return Ok(None);
                }
            }
        }
        let key = &self.schema.partition_key;
        let collection = |bytes: &Vec<u8>| {
            Some(KeyRange::Collection { key: (key.name.clone(), key.kind.value_of(bytes)?), sort_prefix: None })
        };
        Ok(partition_keys.iter().map(collection).collect())
    }
}
