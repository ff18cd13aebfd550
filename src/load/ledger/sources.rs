//! An index of the loads by their source, so that finding one does not take reading them all.
//!
//! Each load has an empty object, whose key sorts the latest first. The loads of earlier releases have none.

use std::collections::HashSet;

use serde_json::json;

use super::entry::Entry;
use super::name::{Name, hash};
use super::store::Ledger;
use crate::aws::Timestamp;
use crate::error::Result;

const SOURCES: &str = "ledger/sources/";
/// A time later than any real one, in milliseconds since 1970.
const LAST_TIME: u64 = 999_999_999_999_999;

fn prefix_of(source: &str) -> String {
    format!("{SOURCES}{}/", hash(&json!(source)))
}

fn id_in(key: &str) -> Option<&str> {
    Some(key.rsplit_once('/')?.1.split_once('-')?.1)
}

impl Entry {
    /// An event's load is indexed by its upload time, so that a repeated event gives the same key.
    pub(super) fn index_key(&self) -> String {
        let uploaded_at = self.upload.as_ref().map(|upload| upload.modified.unsigned_abs().saturating_mul(1000));
        let time_left = LAST_TIME.saturating_sub(uploaded_at.unwrap_or(self.started_at.0));
        format!("{}{time_left:015}-{}", prefix_of(&self.source), self.name.id)
    }
}

impl Ledger {
    /// The latest loads of a source, the latest first. A name may have no entry, if its load crashed as it began.
    pub(crate) async fn loads_of(&self, source: &str) -> Result<Vec<Name>> {
        let first_page = self.bucket.list_until_over(&prefix_of(source), 0).await?;
        Ok(first_page.iter().filter_map(|object| id_in(&object.key)).map(Name::load).collect())
    }

    /// The loads that the index lacks, and that have changed since a time, the latest first.
    pub(crate) async fn unindexed_loads(&self, since: Timestamp) -> Result<Vec<Name>> {
        let mut names = self.loads_changed(since).await?;
        if !names.is_empty() {
            let listed = self.bucket.list(SOURCES).await?;
            let indexed: HashSet<&str> = listed.iter().filter_map(|object| id_in(&object.key)).collect();
            names.retain(|name| !indexed.contains(name.id.as_str()));
        }
        Ok(names)
    }
}
