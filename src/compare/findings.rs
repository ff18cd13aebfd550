//! What a comparison counts.

use serde::{Deserialize, Serialize};

use crate::model::{Item, Plain};

const FIRST_KEYS: usize = 5;

/// How the keys of the source and the table compare.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Changes {
    /// The source gives an item, and the table has none.
    pub added: u64,
    /// The source replaces, updates or deletes the stored item.
    pub changed: u64,
    /// The source leaves the table as it is.
    pub unchanged: u64,
    /// The table has an item in scope that the source lacks. Only a mirror and `riffle diff` look for those.
    pub missing: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Findings {
    pub(crate) changes: Changes,
    /// How many of the stored items that were read are in scope.
    pub(crate) in_scope: u64,
    /// What a load with no comparison would write.
    pub(crate) full_write_units: u64,
    /// A few keys, in plain JSON.
    pub(crate) first_changed: Vec<String>,
    pub(crate) first_missing: Vec<String>,
}

impl Changes {
    /// How many keys the source gives that are not rejected.
    pub(crate) fn of_source(&self) -> u64 {
        self.added + self.changed + self.unchanged
    }
}

impl Findings {
    pub(super) fn count_changed(&mut self, key: impl FnOnce() -> Item) {
        self.changes.changed += 1;
        note(&mut self.first_changed, key);
    }

    pub(super) fn count_missing(&mut self, key: impl FnOnce() -> Item) {
        self.changes.missing += 1;
        note(&mut self.first_missing, key);
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.changes.added += other.changes.added;
        self.changes.changed += other.changes.changed;
        self.changes.unchanged += other.changes.unchanged;
        self.changes.missing += other.changes.missing;
        self.in_scope += other.in_scope;
        self.full_write_units += other.full_write_units;
        for (own, others) in
            [(&mut self.first_changed, other.first_changed), (&mut self.first_missing, other.first_missing)]
        {
            own.extend(others);
            own.truncate(FIRST_KEYS);
        }
    }
}

fn note(keys: &mut Vec<String>, key: impl FnOnce() -> Item) {
    if keys.len() < FIRST_KEYS {
        keys.extend(serde_json::to_string(&Plain(&key())).ok());
    }
}
