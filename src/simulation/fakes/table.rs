//! A DynamoDB table in memory.

use std::collections::{BTreeMap, BTreeSet};

use super::condition::holds;
use crate::aws::{BatchAnswer, CallError, CallErrorKind, FailedCondition, KeyRange, Page, PageRequest};
use crate::model::{Item, ItemWrite, Key, MAX_ITEM_BYTES, Request, Schema, Value, item_size};

pub(crate) const TABLE: &str = "things";
/// The number key of an index that `schema` leaves out, as if it had been created after a load began. Only the
/// table can reject an item with another type there.
pub(crate) const RANK: &str = "rank";
/// Small, so that writes come between the pages of a scan.
const PAGE_ITEMS: usize = 4;

pub(crate) struct Table {
    pub(crate) schema: Schema,
    items: BTreeMap<Vec<u8>, Item>,
}

fn invalid(why: &str) -> CallError {
    CallError::new(CallErrorKind::Invalid, why.to_owned())
}

impl Table {
    pub(crate) fn new() -> Self {
        let schema = Schema { table_id: Some("1".to_owned()), ..Schema::from_key(TABLE, "pk:S,sk:S").unwrap() };
        Self { schema, items: BTreeMap::new() }
    }

    fn place_of(&self, item: &Item) -> Vec<u8> {
        self.schema.key_of(item).unwrap().as_bytes().to_vec()
    }

    pub(crate) fn items(&self) -> impl Iterator<Item = &Item> {
        self.items.values()
    }

    pub(crate) fn get(&self, key: &Item) -> Option<&Item> {
        self.items.get(&self.place_of(key))
    }

    pub(crate) fn put(&mut self, item: Item) {
        self.items.insert(self.place_of(&item), item);
    }

    pub(crate) fn delete(&mut self, key: &Item) {
        self.items.remove(&self.place_of(key));
    }

    /// One invalid item, or two with one key, fail the whole batch.
    pub(crate) fn put_batch(&mut self, items: &[Item]) -> Result<(), CallError> {
        let by_key: BTreeMap<_, _> = items.iter().map(|item| (self.place_of(item), item.clone())).collect();
        if by_key.len() != items.len() || !(1..=25).contains(&items.len()) {
            return Err(invalid("a batch takes 1 to 25 distinct keys"));
        }
        items.iter().try_for_each(validate)?;
        self.items.extend(by_key);
        Ok(())
    }

    pub(crate) fn write_one(&mut self, write: &ItemWrite, item: &Item) -> Result<Option<FailedCondition>, CallError> {
        validate(item)?;
        let stored = self.get(item).cloned();
        if let Some(condition) = write.action.condition(item, &self.schema)
            && !holds(&condition, stored.as_ref()).ok_or_else(|| invalid("the condition is malformed"))?
        {
            return Ok(Some(FailedCondition { stored }));
        }
        match write.action.request() {
            Request::Delete => self.delete(item),
            Request::Update { removals } => {
                let mut merged = stored.unwrap_or_default();
                merged.extend(item.clone());
                for name in removals {
                    merged.remove(name);
                }
                validate(&merged)?;
                self.put(merged);
            }
            Request::Put => self.put(item.clone()),
        }
        Ok(None)
    }

    pub(crate) fn read_page(&self, PageRequest { range, after, limit, .. }: PageRequest) -> Page {
        let start = after.map(|key| self.place_of(key)).unwrap_or_default();
        let is_in_range = |place: &[u8], item: &Item| match range {
            KeyRange::Segment { number, count } => {
                Key::from_bytes(place).partition_hash() % *count as u64 == *number as u64
            }
            KeyRange::Collection { key: (name, value), sort_prefix } => {
                let has_prefix = |(name, prefix): &(String, String)| matches!(item.get(name), Some(Value::S(text)) if text.starts_with(prefix));
                item.get(name) == Some(value) && sort_prefix.as_ref().is_none_or(has_prefix)
            }
        };
        let limit = limit.min(PAGE_ITEMS);
        let rest = self.items.iter().filter(|(place, item)| **place > start && is_in_range(place, item));
        let items: Vec<Item> = rest.take(limit).map(|(_, item)| item.clone()).collect();
        let last_key = items.get(limit - 1).map(|item| self.schema.key_attributes(item));
        Page { items, last_key, read_units: 1.0 }
    }

    pub(crate) fn get_batch(&self, keys: &[Item]) -> Result<BatchAnswer, CallError> {
        if BTreeSet::from_iter(keys.iter().map(|key| self.place_of(key))).len() != keys.len() || keys.len() > 100 {
            return Err(invalid("a batch takes up to 100 distinct keys"));
        }
        let items = keys.iter().filter_map(|key| self.get(key)).cloned().collect();
        Ok(BatchAnswer { items, unprocessed: Vec::new(), read_units: keys.len() as f64 })
    }
}

fn validate(item: &Item) -> Result<(), CallError> {
    match item.get(RANK) {
        _ if item_size(item) > MAX_ITEM_BYTES => Err(invalid("the item is too large")),
        None | Some(Value::N(_)) => Ok(()),
        Some(_) => Err(invalid("an index key has the wrong type")),
    }
}
