//! The S3 metadata that leads from an offloaded object back to its item.

use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use sha2::{Digest, Sha256};

use crate::model::Item;

/// S3 allows 2 KB for names and values together. This leaves room for the `x-amz-meta-` prefixes.
const MAX_BYTES: usize = 1950;
/// The ASCII characters to escape; all non-ASCII bytes are escaped anyway. Spaces are among them, as request signing
/// collapses runs of spaces.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'+').add(b'?');

pub(super) fn naming_parent(table: &str, key: &Item) -> Vec<(String, String)> {
    let json = serde_json::to_vec(key).unwrap_or_default();
    let escaped = percent_encode(&json, ESCAPED).to_string();
    let (name, value) = if table.len() + escaped.len() <= MAX_BYTES {
        ("riffle-key", escaped)
    } else {
        ("riffle-key-sha256", hex::encode(Sha256::digest(&json)))
    };
    vec![("riffle-table".to_owned(), table.to_owned()), (name.to_owned(), value)]
}
