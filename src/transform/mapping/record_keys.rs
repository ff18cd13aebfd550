//! Notices when a key that is built from `{$record}` would be the same in two files.

use std::collections::HashSet;

use xxhash_rust::xxh3::Xxh3;

use super::template::file_value;
use crate::model::Schema;
use crate::settings::{Field, Settings, Shape, Template, given_to};

pub(crate) struct RecordKeys {
    /// The fields of each shape's key, if `$record` is among them.
    keys: Vec<Vec<Field>>,
    /// A hash of what each file so far has put into each of those keys.
    seen: HashSet<u128>,
}

impl RecordKeys {
    pub(crate) fn new(settings: &Settings, schema: &Schema) -> Self {
        let fields_of_key = |shape: &Shape| {
            let templates = schema.table_keys().filter_map(|key| given_to(&shape.set, &key.name));
            Vec::from_iter(templates.flat_map(Template::fields).cloned())
        };
        let keys = settings.shapes().iter().map(fields_of_key).filter(|key| key.contains(&Field::Record)).collect();
        Self { keys, seen: HashSet::new() }
    }

    /// Takes note of a file, and warns if the keys cannot tell it from an earlier one.
    pub(crate) fn enter_file(&mut self, path: &str) -> Option<&'static str> {
        let mut is_repeated = false;
        for (fields, seed) in self.keys.iter().zip(0..) {
            let mut hash = Xxh3::with_seed(seed);
            for field in fields {
                hash.update(file_value(field, path).unwrap_or_default().as_bytes());
                hash.update(b"/");
            }
            is_repeated |= !self.seen.insert(hash.digest128());
        }
        is_repeated.then_some(
            "the key has {$record}, which starts at 1 in each file, and nothing that tells this file from an earlier \
             one, so its records can replace that one's; add {$file}, and {$folder.NAME} if the names repeat",
        )
    }
}
