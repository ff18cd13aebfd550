//! Primary keys, compared as DynamoDB compares them.

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::value::Value;

/// A primary key's identity: equal exactly when DynamoDB takes two keys for the same item.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key<B = Bytes>(B);

const LENGTH_BYTES: usize = size_of::<u32>();

impl Key {
    pub(crate) fn new(partition: &Value, sort: Option<&Value>) -> Self {
        let mut bytes = Vec::with_capacity(LENGTH_BYTES + partition.size() + sort.map_or(0, Value::size));
        bytes.extend([0; LENGTH_BYTES]);
        append(&mut bytes, partition);
        let sort_start = bytes.len() as u32;
        bytes[..LENGTH_BYTES].copy_from_slice(&sort_start.to_le_bytes());
        if let Some(sort) = sort {
            append(&mut bytes, sort);
        }
        Self(bytes.into())
    }

    pub(crate) fn into_bytes(self) -> Bytes {
        self.0
    }
}

impl<B: AsRef<[u8]>> Key<B> {
    /// The inverse of `as_bytes`.
    pub(crate) fn from_bytes(bytes: B) -> Self {
        Self(bytes)
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        self.0.as_ref()
    }

    // The two hashes fix the write order, so they never change between releases. Their seeds differ so that a key's
    // bin says nothing about its position inside the bin.

    pub(crate) fn whole_hash(&self) -> u64 {
        xxh3_64_with_seed(self.as_bytes(), 1)
    }

    pub(crate) fn partition_hash(&self) -> u64 {
        xxh3_64_with_seed(self.partition_bytes(), 2)
    }

    pub(crate) fn partition_bytes(&self) -> &[u8] {
        self.as_bytes().get(LENGTH_BYTES..self.sort_start()).unwrap_or_default()
    }

    pub(crate) fn sort_bytes(&self) -> &[u8] {
        self.as_bytes().get(self.sort_start()..).unwrap_or_default()
    }

    /// The key in the same collection that has another sort key, of text or bytes.
    pub(crate) fn with_sort(&self, sort: &[u8]) -> Key {
        Key([self.as_bytes().get(..self.sort_start()).unwrap_or_default(), sort].concat().into())
    }

    fn sort_start(&self) -> usize {
        self.as_bytes().first_chunk().map_or(0, |length| u32::from_le_bytes(*length)) as usize
    }
}

fn append(bytes: &mut Vec<u8>, value: &Value) {
    match value {
        Value::S(text) => bytes.extend(text.as_bytes()),
        Value::N(number) => bytes.extend(number.canonical().into_text().as_bytes()),
        Value::B(binary) => bytes.extend_from_slice(&binary.0),
        // No other type passes as a key.
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::item::number::Number;

    fn key(partition: &str, sort: &str) -> Key {
        Key::new(&Value::S(partition.into()), Some(&Value::S(sort.into())))
    }

    #[test]
    fn numbers_compare_by_value() {
        let key = |text| Key::new(&Value::N(Number::parse(text).unwrap()), None);
        assert_eq!(key("7"), key("007.0"));
        assert_ne!(key("7"), key("70"));
    }

    #[test]
    fn the_boundary_between_the_parts_counts() {
        assert_ne!(key("ab", "c"), key("a", "bc"));
        assert_eq!(key("a", "b").partition_hash(), key("a", "c").partition_hash());
    }

    #[test]
    fn hashes_never_change() {
        let key = key("user", "1");
        assert_eq!((key.whole_hash(), key.partition_hash()), (17_182_346_579_756_425_601, 4_968_378_571_435_646_091));
    }
}
