//! The S3 metadata that leads from an offloaded object back to its item.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use sha2::{Digest, Sha256};

use crate::model::item::Item;
use crate::model::object::Metadata;
use crate::model::schema::table_name;

const TABLE: &str = "riffle-table";
const KEY: &str = "riffle-key";
const KEY_SHA256: &str = "riffle-key-sha256";
/// S3 allows 2 KB for names and values together. This leaves room for the `x-amz-meta-` prefixes.
const MAX_BYTES: usize = 1950;
/// The ASCII characters to escape; all non-ASCII bytes are escaped anyway. Spaces are among them, as request signing
/// collapses runs of spaces.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'+').add(b'?');

/// The metadata of an object whose parent has this primary key.
pub(crate) fn naming(table: &str, key: &Item) -> Metadata {
    let escaped = percent_encode(&json_of(key), ESCAPED).to_string();
    let (name, value) =
        if table.len() + escaped.len() <= MAX_BYTES { (KEY, escaped) } else { (KEY_SHA256, digest_of(key)) };
    vec![(TABLE.to_owned(), table.to_owned()), (name.to_owned(), value)]
}

/// The primary key that the metadata names in this table. A long key is stored only as a digest, so it is returned only
/// if it matches `likely`.
pub(crate) fn key_in(metadata: &Metadata, table: &str, likely: &Item) -> Option<Item> {
    let field = |name: &str| metadata.iter().find(|(other, _)| other == name).map(|(_, value)| value);
    if table_name(field(TABLE)?) != table_name(table) {
        return None;
    }
    match field(KEY) {
        Some(escaped) => Item::from_typed_json(&Vec::from_iter(percent_decode_str(escaped))).ok(),
        None => (*field(KEY_SHA256)? == digest_of(likely)).then(|| likely.clone()),
    }
}

fn json_of(key: &Item) -> Vec<u8> {
    serde_json::to_vec(key).unwrap_or_default()
}

fn digest_of(key: &Item) -> String {
    hex::encode(Sha256::digest(json_of(key)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::item::item_of;

    #[test]
    fn the_metadata_leads_back_to_its_own_key_and_table_alone() {
        let other = item_of(&json!({"pk": "other"}));
        let short = item_of(&json!({"pk": "é +%20?", "sk": 7}));
        let metadata = naming("arn:aws:dynamodb:us-east-1:1:table/posts", &short);
        assert_eq!(key_in(&metadata, "posts", &other), Some(short.clone()));
        assert_eq!(key_in(&metadata, "posts-copy", &short), None);

        let long = item_of(&json!({"pk": "é".repeat(1000)}));
        assert_eq!(key_in(&naming("posts", &long), "posts", &long), Some(long.clone()));
        assert_eq!(key_in(&naming("posts", &long), "posts", &other), None);
        assert_eq!(key_in(&Metadata::new(), "posts", &long), None);
    }
}
