//! What a table's keys and indexes ask of an item.

use super::item::{Binary, Item, Key, Number, Value, item_size, write_units};
use crate::error::{Failure, FailureCode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KeyType {
    S,
    N,
    B,
}

impl KeyType {
    /// DynamoDB's name for the type.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::S => "S",
            Self::N => "N",
            Self::B => "B",
        }
    }

    /// The value that has these bytes in a `Key`.
    pub(crate) fn value_of(self, bytes: &[u8]) -> Option<Value> {
        Some(match self {
            Self::S => Value::S(str::from_utf8(bytes).ok()?.into()),
            Self::N => Value::N(Number::parse(str::from_utf8(bytes).ok()?).ok()?),
            Self::B => Value::B(Binary(bytes.to_vec().into())),
        })
    }
}

/// An attribute that is part of the table's key or of an index's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct KeyAttribute {
    pub(crate) name: String,
    pub(crate) kind: KeyType,
    pub(crate) max_bytes: usize,
}

impl KeyAttribute {
    pub(crate) fn partition(name: &str, kind: KeyType) -> Self {
        Self { name: name.to_owned(), kind, max_bytes: 2048 }
    }

    pub(crate) fn sort(name: &str, kind: KeyType) -> Self {
        Self { name: name.to_owned(), kind, max_bytes: 1024 }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Index {
    pub(crate) name: String,
    pub(crate) global: bool,
    pub(crate) keys: Vec<KeyAttribute>,
    /// The attributes that the index projects besides keys. `None` stands for all of them.
    pub(crate) projected: Option<Vec<String>>,
}

impl Index {
    /// Whether the index has an entry for the item, which needs all of the index's keys.
    fn holds(&self, item: &Item) -> bool {
        self.keys.iter().all(|key| item.contains_key(&key.name))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Schema {
    /// The table's name or its ARN, as the user gave it.
    pub(crate) table: String,
    /// Tells the table from an earlier or later one of the same name.
    pub(crate) table_id: Option<String>,
    pub(crate) partition_key: KeyAttribute,
    pub(crate) sort_key: Option<KeyAttribute>,
    pub(crate) indexes: Vec<Index>,
    /// Attributes that vector indexes read.
    pub(crate) vector_attributes: Vec<String>,
    /// The table's TTL attribute. It stays `None` until it is needed, as looking it up takes an extra request.
    pub(crate) ttl_attribute: Option<String>,
}

/// The name of a table that is given by its name or by its ARN. Only an ARN has a slash.
pub(crate) fn table_name(name_or_arn: &str) -> &str {
    name_or_arn.rsplit('/').next().unwrap_or_default()
}

impl Schema {
    /// A table with no index, from a key such as `pk:S` or `user:S,sent:N`.
    pub(crate) fn from_key(table: &str, key: &str) -> Result<Self, &'static str> {
        const MALFORMED: &str = "expected a key such as pk:S or user:S,sent:N, with types S, N or B";
        let attribute = |text: &str, in_role: fn(&str, KeyType) -> KeyAttribute| match text.rsplit_once(':') {
            Some(("", _)) => Err(MALFORMED),
            Some((name, "S")) => Ok(in_role(name, KeyType::S)),
            Some((name, "N")) => Ok(in_role(name, KeyType::N)),
            Some((name, "B")) => Ok(in_role(name, KeyType::B)),
            _ => Err(MALFORMED),
        };
        let (partition, sort) = match key.split(',').collect::<Vec<_>>()[..] {
            [partition] => (partition, None),
            [partition, sort] => (partition, Some(attribute(sort, KeyAttribute::sort)?)),
            _ => return Err(MALFORMED),
        };
        Ok(Self {
            table: table.to_owned(),
            table_id: None,
            partition_key: attribute(partition, KeyAttribute::partition)?,
            sort_key: sort,
            indexes: Vec::new(),
            vector_attributes: Vec::new(),
            ttl_attribute: None,
        })
    }

    /// Fails if `current` is of another table, which has taken this one's name.
    pub(crate) fn check_is_same_table(&self, current: &Self) -> Result<(), Failure> {
        if self.table_id == current.table_id && self.table_keys().eq(current.table_keys()) {
            return Ok(());
        }
        let table = &self.table;
        Err(FailureCode::TableReplaced
            .because(format!("table {table} was replaced after the load began; load the file anew")))
    }

    pub(crate) fn table_keys(&self) -> impl Iterator<Item = &KeyAttribute> {
        std::iter::once(&self.partition_key).chain(&self.sort_key)
    }

    pub(crate) fn index_keys(&self) -> impl Iterator<Item = &KeyAttribute> {
        self.indexes.iter().flat_map(|index| &index.keys)
    }

    pub(crate) fn all_keys(&self) -> impl Iterator<Item = &KeyAttribute> {
        self.table_keys().chain(self.index_keys())
    }

    pub(crate) fn is_table_key(&self, name: &str) -> bool {
        self.table_keys().any(|key| key.name == name)
    }

    /// Whether DynamoDB itself reads the attribute, so that it must be stored as it is.
    pub(crate) fn depends_on(&self, name: &str) -> bool {
        let keys = self.all_keys().map(|key| &key.name);
        keys.chain(&self.vector_attributes).chain(&self.ttl_attribute).any(|read| read == name)
    }

    /// Whether items can be added to a parent's collection under sort keys made of text.
    pub(crate) fn has_text_sort_key(&self) -> bool {
        self.sort_key.as_ref().is_some_and(|key| key.kind != KeyType::N)
    }

    pub(crate) fn global_indexes(&self) -> impl Iterator<Item = &Index> {
        self.indexes.iter().filter(|index| index.global)
    }

    pub(crate) fn key_of(&self, item: &Item) -> Option<Key> {
        let sort = match &self.sort_key {
            Some(sort_key) => Some(item.get(&sort_key.name)?),
            None => None,
        };
        Some(Key::new(item.get(&self.partition_key.name)?, sort))
    }

    /// The inverse of `key_of`.
    pub(crate) fn attributes_of<B: AsRef<[u8]>>(&self, key: &Key<B>) -> Option<Item> {
        let attribute = |(key, bytes): (&KeyAttribute, _)| Some((key.name.clone(), key.kind.value_of(bytes)?));
        self.table_keys().zip([key.partition_bytes(), key.sort_bytes()]).map(attribute).collect()
    }

    /// The bytes of the item's sort key, if it is a string or a binary.
    pub(crate) fn sort_bytes<'a>(&self, item: &'a Item) -> Option<&'a [u8]> {
        match item.get(&self.sort_key.as_ref()?.name)? {
            Value::S(text) => Some(text.as_bytes()),
            Value::B(binary) => Some(&binary.0),
            _ => None,
        }
    }

    /// The item's key attributes, with numbers spelled as DynamoDB returns them.
    pub(crate) fn key_attributes(&self, item: &Item) -> Item {
        let normal = |value: &Value| match value {
            Value::N(number) => Value::N(number.canonical()),
            other => other.clone(),
        };
        self.table_keys().filter_map(|key| Some((key.name.clone(), normal(item.get(&key.name)?)))).collect()
    }

    /// Makes an item expire with its parent, unless it has a time of its own.
    pub(crate) fn inherit_ttl(&self, parent: &Item, item: &mut Item) {
        // DynamoDB ignores a TTL attribute that is not a number.
        if let Some(name) = self.ttl_attribute.as_ref().filter(|name| !item.contains_key(name))
            && let Some(time @ Value::N(_)) = parent.get(name)
        {
            item.insert(name.clone(), time.clone());
        }
    }

    /// What putting a new item of `size` bytes costs, indexes included.
    pub(crate) fn write_units(&self, item: &Item, size: usize) -> u32 {
        write_units(size) + self.indexes.iter().map(|index| self.index_units(index, item, size)).sum::<u32>()
    }

    pub(crate) fn index_units(&self, index: &Index, item: &Item, size: usize) -> u32 {
        if index.holds(item) { write_units(self.entry_size(index, item, size)) } else { 0 }
    }

    /// What counts toward the item size limit: the item, and its entry in each local index.
    pub(crate) fn limited_size(&self, item: &Item, size: usize) -> usize {
        // AWS sizes an entry with this overhead, and does not say whether the limit counts it.
        const ENTRY_OVERHEAD: usize = 100;
        size + self
            .local_indexes_of(item)
            .map(|index| self.entry_size(index, item, size) + ENTRY_OVERHEAD)
            .sum::<usize>()
    }

    /// How many times an attribute of the item counts in `limited_size`.
    pub(crate) fn copies(&self, item: &Item, name: &str) -> usize {
        1 + self.local_indexes_of(item).filter(|index| self.projects(index, name)).count()
    }

    /// Whether any index lists the attribute in its projection.
    pub(crate) fn is_included(&self, name: &str) -> bool {
        self.indexes.iter().flat_map(|index| index.projected.iter().flatten()).any(|included| included == name)
    }

    fn local_indexes_of(&self, item: &Item) -> impl Iterator<Item = &Index> {
        self.indexes.iter().filter(|index| !index.global && index.holds(item))
    }

    fn projects(&self, index: &Index, name: &str) -> bool {
        let is_key = || self.table_keys().chain(&index.keys).any(|key| key.name == name);
        index.projected.as_ref().is_none_or(|names| names.iter().any(|included| included == name) || is_key())
    }

    fn entry_size(&self, index: &Index, item: &Item, size: usize) -> usize {
        if index.projected.is_none() {
            size
        } else {
            item_size(item.iter().filter(|(name, _)| self.projects(index, name)))
        }
    }
}

#[cfg(any(test, feature = "fuzz"))]
impl Schema {
    /// A table with the string key `pk` and no index.
    #[allow(clippy::unwrap_used, reason = "the key is a constant")]
    pub(crate) fn simple() -> Self {
        Self::from_key("things", "pk:S").unwrap()
    }

    #[cfg(test)]
    pub(crate) fn with_sort_key(self, name: &str, kind: KeyType) -> Self {
        Self { sort_key: Some(KeyAttribute::sort(name, kind)), ..self }
    }

    #[cfg(test)]
    pub(crate) fn with_index(mut self, name: &str, kind: KeyType, projected: Option<Vec<String>>) -> Self {
        let keys = vec![KeyAttribute::partition(name, kind)];
        self.indexes.push(Index { name: format!("by-{name}"), global: true, keys, projected });
        self
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::item::item_of;

    #[test]
    fn write_units_follow_each_indexs_projection() {
        let schema = Schema::simple()
            .with_index("day", KeyType::S, None)
            .with_index("day", KeyType::S, Some(Vec::new()))
            .with_index("absent", KeyType::S, None);
        let item = item_of(&json!({"pk": "a", "day": "b", "body": "x".repeat(2500)}));
        assert_eq!(schema.write_units(&item, item_size(&item)), 3 + 3 + 1);
    }
}
