//! Values and items, which hold each other.

use std::cmp::Ordering;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::{Serialize, Serializer};

use super::number::Number;
use super::text::Text;
use crate::error::{Reason, RejectCode};

/// An attribute's value. Serialised as JSON, it is DynamoDB JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
// An 8-byte discriminant keeps every variant's fields aligned, which makes a value quicker to move.
#[repr(u64)]
pub(crate) enum Value {
    S(Text),
    N(Number),
    B(Binary),
    #[serde(rename = "BOOL")]
    Bool(bool),
    #[serde(rename = "NULL", serialize_with = "write_null")]
    Null,
    L(Vec<Value>),
    M(Item),
    #[serde(rename = "SS")]
    Ss(Vec<String>),
    #[serde(rename = "NS")]
    Ns(Vec<Number>),
    #[serde(rename = "BS")]
    Bs(Vec<Binary>),
}

impl Value {
    /// Whether the value is null, or an empty string or binary. No key may be.
    pub(crate) fn is_empty_or_null(&self) -> bool {
        match self {
            Self::Null => true,
            Self::S(text) => text.is_empty(),
            Self::B(binary) => binary.0.is_empty(),
            _ => false,
        }
    }

    /// DynamoDB's name for the value's type.
    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::S(_) => "S",
            Self::N(_) => "N",
            Self::B(_) => "B",
            Self::Bool(_) => "BOOL",
            Self::Null => "NULL",
            Self::L(_) => "L",
            Self::M(_) => "M",
            Self::Ss(_) => "SS",
            Self::Ns(_) => "NS",
            Self::Bs(_) => "BS",
        }
    }
}

fn write_null<S: Serializer>(serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bool(true)
}

/// Bytes that JSON shows as base64.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Binary(pub(crate) Bytes);

impl Binary {
    pub(crate) fn from_base64(text: &str) -> Result<Self, Reason> {
        BASE64_STANDARD
            .decode(text)
            .map(|bytes| Self(bytes.into()))
            .map_err(|_| RejectCode::WrongType.because("is not valid base64"))
    }

    /// Reads what Node's `JSON.stringify` makes of a Buffer or a Uint8Array.
    pub(crate) fn from_node(object: &Item) -> Option<Self> {
        let byte = |value: &Value| match value {
            Value::N(number) => number.clone().into_text().parse::<u8>().ok(),
            _ => None,
        };
        let bytes: Option<Vec<u8>> = match (object.get("type"), object.get("data")) {
            (Some(Value::S(kind)), Some(Value::L(data))) if kind == "Buffer" && object.len() == 2 => {
                data.iter().map(byte).collect()
            }
            _ => (0..object.len()).map(|place| byte(object.get(&place.to_string())?)).collect(),
        };
        bytes.map(|bytes| Self(bytes.into()))
    }
}

impl Serialize for Binary {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

type Entry = (Text, Value);
type Iter<'a> = std::iter::Map<std::slice::Iter<'a, Entry>, fn(&Entry) -> (&Text, &Value)>;

/// An item's attributes, or a map's entries. They are kept in a vector sorted by name, as a record can hold millions
/// of small maps, and a tree takes 600 bytes for each. `insert` and `remove` shift the rest, so add many entries
/// with `collect` or `extend`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Item(Vec<Entry>);

impl Item {
    pub(crate) fn new() -> Self {
        Self::default()
    }

    /// Builds an item from entries whose names must differ. The error is the name that repeats.
    pub(crate) fn from_distinct(mut entries: Vec<Entry>) -> Result<Self, Text> {
        entries.shrink_to_fit();
        Self::from_distinct_with_room(entries)
    }

    /// The same, but keeps the vector's spare room, for a record to which attributes may be added.
    pub(crate) fn from_distinct_with_room(mut entries: Vec<Entry>) -> Result<Self, Text> {
        entries.sort_unstable_by(|a, b| compare_names(&a.0, &b.0));
        match entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => Err(pair[0].0.clone()),
            None => Ok(Self(entries)),
        }
    }

    /// Sorts the entries. Of two with one name, the later stays.
    fn put_in_order(&mut self) {
        self.0.sort_by(|a, b| compare_names(&a.0, &b.0));
        self.0.dedup_by(|later, kept| {
            let repeats = later.0 == kept.0;
            if repeats {
                std::mem::swap(later, kept);
            }
            repeats
        });
    }

    /// The place of a name, or else the place at which it would be inserted.
    fn search(&self, name: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(other, _)| compare_names(other, name))
    }

    fn find(&self, name: &str) -> Option<usize> {
        // Among a few names a scan is quicker than a binary search.
        const MOST_SCANNED: usize = 24;
        match self.0.len() {
            ..=MOST_SCANNED => self.0.iter().position(|(other, _)| initial(other) == initial(name) && other == name),
            _ => self.search(name).ok(),
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Value> {
        self.find(name).map(|place| &self.0[place].1)
    }

    pub(crate) fn get_mut(&mut self, name: &str) -> Option<&mut Value> {
        self.find(name).map(|place| &mut self.0[place].1)
    }

    pub(crate) fn contains_key(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    pub(crate) fn insert(&mut self, name: impl AsRef<str> + Into<Text>, value: Value) {
        match self.search(name.as_ref()) {
            Ok(place) => self.0[place].1 = value,
            Err(place) => self.0.insert(place, (name.into(), value)),
        }
    }

    pub(crate) fn remove(&mut self, name: &str) -> Option<Value> {
        self.find(name).map(|place| self.0.remove(place).1)
    }

    pub(crate) fn retain(&mut self, keeps: impl Fn(&str) -> bool) {
        self.0.retain(|(name, _)| keeps(name));
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn iter(&self) -> Iter<'_> {
        self.0.iter().map(|(name, value)| (name, value))
    }
}

fn compare_names(a: &str, b: &str) -> Ordering {
    initial(a).cmp(&initial(b)).then_with(|| a.cmp(b))
}

/// A name's first byte. Most names differ in it, and it is far quicker to compare than a whole string.
fn initial(name: &str) -> Option<u8> {
    name.bytes().next()
}

/// Of two entries with one name, the later stays.
impl<N: Into<Text>> Extend<(N, Value)> for Item {
    fn extend<I: IntoIterator<Item = (N, Value)>>(&mut self, entries: I) {
        self.0.extend(entries.into_iter().map(|(name, value)| (name.into(), value)));
        self.put_in_order();
    }
}

impl<N: Into<Text>> FromIterator<(N, Value)> for Item {
    fn from_iter<I: IntoIterator<Item = (N, Value)>>(entries: I) -> Self {
        let mut item = Self(entries.into_iter().map(|(name, value)| (name.into(), value)).collect());
        item.put_in_order();
        item
    }
}

impl IntoIterator for Item {
    type Item = Entry;
    type IntoIter = std::vec::IntoIter<Entry>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> IntoIterator for &'a Item {
    type Item = (&'a Text, &'a Value);
    type IntoIter = Iter<'a>;

    fn into_iter(self) -> Iter<'a> {
        self.iter()
    }
}

impl Serialize for Item {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_behaves_as_a_plain_map() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut item = Item::new();
        let mut plain = BTreeMap::new();
        assert_eq!(serde_json::to_string(&item).unwrap(), "{}");
        for step in 0..2000 {
            let entry = |number: usize| (random.u8(..30).to_string().into(), Value::N((step * 10 + number).into()));
            let entries: Vec<Entry> = (0..8).map(entry).collect();
            let (name, value) = entries[0].clone();
            match random.u8(..8) {
                0 => (item.extend(entries.clone()), plain.extend(entries)).0,
                1 => (item.insert(name.clone(), value.clone()), plain.insert(name, value)).0,
                _ => assert_eq!(item.remove(&name), plain.remove(&name)),
            }
            assert!(item.iter().eq(&plain), "step {step}");
        }
    }
}
