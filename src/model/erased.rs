//! The partition keys that have been erased, which an undo must not bring back.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::item::Key;

/// Holds a hash of each key, as a key can be personal data too. The ledger stores these, so the hash never changes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ErasedKeys(BTreeSet<String>);

impl ErasedKeys {
    pub(crate) fn of<'a>(keys: impl IntoIterator<Item = &'a Key>) -> Self {
        Self(keys.into_iter().map(hash_of).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the partition key of this primary key is among them.
    pub(crate) fn covers(&self, key: &Key) -> bool {
        !self.is_empty() && self.0.contains(&hash_of(key))
    }

    pub(crate) fn add_all(&mut self, others: Self) {
        self.0.extend(others.0);
    }
}

fn hash_of(key: &Key) -> String {
    hex::encode(&Sha256::digest(key.partition_bytes())[..16])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::item::Value;

    #[test]
    fn the_stored_hash_never_changes_and_covers_every_sort_key() {
        let partition = Value::S("abc".into());
        let erased = ErasedKeys::of([&Key::new(&partition, None)]);
        assert_eq!(serde_json::to_string(&erased).unwrap(), r#"["ba7816bf8f01cfea414140de5dae2223"]"#);
        assert!(erased.covers(&Key::new(&partition, Some(&Value::S("any".into())))));
        assert!(!erased.covers(&Key::new(&Value::S("ab".into()), Some(&Value::S("c".into())))));
    }
}
