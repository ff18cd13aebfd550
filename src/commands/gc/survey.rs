//! Finds the stored values that no item names, at one moment.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use super::collector::{Collector, Table};
use crate::aws::Timestamp;
use crate::error::Result;
use crate::model::{Item, VALUES, application, for_each_name, item_size, owner_of, part};
use crate::readback::{ReadPace, visit_table};

/// The load that stored a value. A field is empty if it is not known.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Owner {
    pub(super) work_bucket: String,
    pub(super) id: String,
}

impl Owner {
    /// Whether applications stored the values with a writer, and no load did.
    pub(super) fn is_application(&self) -> bool {
        self.id == application::OWNER
    }
}

/// How a pointer names a value: by an object's address, or by the prefix of parts in its own table.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ValueName {
    pub(crate) table: Option<String>,
    pub(crate) place: String,
}

#[derive(Debug)]
pub(crate) struct StoredValue {
    pub(crate) name: ValueName,
    pub(crate) bytes: u64,
    pub(crate) part_keys: Vec<Item>,
    /// The key of an object and the time at which it was stored. Parts have none.
    pub(super) object: Option<(String, Timestamp)>,
}

pub(super) type Unnamed = BTreeMap<Owner, BTreeMap<ValueName, StoredValue>>;

#[derive(Default)]
struct Survey {
    stored: Unnamed,
    named: HashSet<ValueName>,
}

impl Collector {
    pub(super) async fn survey(&self) -> Result<Unnamed> {
        let mut survey = Survey::default();
        if let Some(bucket) = self.ledger.as_ref().map(|ledger| &ledger.bucket) {
            for object in bucket.list(VALUES).await? {
                let id = owner_of(&object.key).unwrap_or_default().to_owned();
                let name = ValueName { table: None, place: bucket.address(&object.key) };
                let value = survey.value(Owner { work_bucket: bucket.name.clone(), id }, name);
                value.bytes = object.bytes;
                value.object = Some((object.key, object.modified));
            }
        }
        let survey = Mutex::new(survey);
        for table in &self.tables {
            let note_page = async |page: Vec<Item>| {
                let mut survey = survey.lock().unwrap_or_else(PoisonError::into_inner);
                for item in &page {
                    survey.note(table, item);
                }
                Ok(())
            };
            let pace = ReadPace::new(&self.clients, &table.schema.table, &table.capacity, self.max_rcu);
            visit_table(&Arc::new(pace), &table.capacity, note_page).await?;
        }
        let Survey { mut stored, named } = survey.into_inner().unwrap_or_else(PoisonError::into_inner);
        stored.values_mut().for_each(|values| values.retain(|name, _| !named.contains(name)));
        stored.retain(|_, values| !values.is_empty());
        Ok(stored)
    }
}

impl Survey {
    fn value(&mut self, owner: Owner, name: ValueName) -> &mut StoredValue {
        let values = self.stored.entry(owner).or_default();
        values.entry(name.clone()).or_insert(StoredValue { name, bytes: 0, part_keys: Vec::new(), object: None })
    }

    fn note(&mut self, Table { schema, is_collected, .. }: &Table, item: &Item) {
        let Some(prefix) = part::prefix_of(schema, item) else {
            for (_, value) in item {
                for_each_name(value, &mut |text| self.note_name(&schema.table, text));
            }
            return;
        };
        if *is_collected {
            let (work_bucket, id) = part::load_of(item).unwrap_or_default();
            let owner = Owner { work_bucket: work_bucket.to_owned(), id: id.to_owned() };
            let value = self.value(owner, ValueName { table: Some(schema.table.clone()), place: prefix.to_owned() });
            value.bytes += item_size(item) as u64;
            value.part_keys.push(schema.key_attributes(item));
        }
    }

    fn note_name(&mut self, table: &str, text: &str) {
        let is_of_parts = text.starts_with(part::RESERVED_PREFIX);
        self.named.insert(ValueName { table: is_of_parts.then(|| table.to_owned()), place: text.to_owned() });
    }
}
