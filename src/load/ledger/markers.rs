//! Empty objects that show which loads are unfinished, and by their age which are at work.
//!
//! Each holder has a marker of its own, so that its delete, however late, cannot remove the next holder's.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::json;

use super::entry::Entry;
use super::name::hash;
use super::store::Ledger;
use crate::aws::Timestamp;
use crate::error::Result;
use crate::model::{Object, table_name};

const ACTIVE: &str = "ledger/active/";

/// A load's markers, its workers' included, and the time of the newest.
#[derive(Default)]
pub(crate) struct Marked {
    pub(crate) keys: Vec<String>,
    pub(crate) newest: Timestamp,
}

impl Entry {
    /// The start of the keys of all of the load's markers.
    fn markers_prefix(&self) -> String {
        format!("{ACTIVE}{}/{}", hash(&json!(table_name(self.table()))), self.name.id)
    }

    pub(crate) fn marker_key(&self) -> String {
        format!("{}.{}", self.markers_prefix(), self.name.share.as_ref().unwrap_or(&self.lease.holder))
    }
}

impl Ledger {
    pub(crate) async fn mark(&self, marker_key: String) -> Result<()> {
        self.bucket.store(&Object::new(marker_key, "text/plain", "")).await
    }

    /// The markers that a load has beside its present holder's. A worker always has the same one.
    pub(crate) async fn other_markers(&self, entry: &Entry) -> Result<Vec<String>> {
        if entry.is_share() {
            return Ok(Vec::new());
        }
        let own = entry.marker_key();
        let markers = self.bucket.list(&entry.markers_prefix()).await?;
        Ok(markers.into_iter().map(|marker| marker.key).filter(|key| *key != own).collect())
    }

    /// Whether the load's last holder still has its marker.
    pub(super) async fn is_marked(&self, entry: &Entry) -> Result<bool> {
        Ok(self.bucket.read(&entry.marker_key(), None).await?.is_some())
    }

    /// Deletes markers, or leaves them for the sweep.
    pub(crate) async fn unmark(&self, keys: Vec<String>) {
        if let Err(error) = self.bucket.delete(keys).await {
            tracing::warn!(%error, "a marker was left for the sweep");
        }
    }

    /// How many loads and workers are at work on this marker's table, its own load included.
    pub(crate) async fn sharers(&self, marker_key: &str) -> Result<usize> {
        let markers = self.bucket.list(marker_key.trim_end_matches(|it| it != '/')).await?;
        // The newest marker tells the time by S3's own clock, in whole seconds.
        let now = markers.iter().map(|marker| marker.modified).max().unwrap_or_default();
        let lately = 3 * self.timing.heartbeat() + Duration::from_secs(1);
        Ok(1 + markers.iter().filter(|marker| marker.key != marker_key && now.since(marker.modified) <= lately).count())
    }

    /// The markers of every unfinished load, by the load's id.
    pub(crate) async fn marked_loads(&self) -> Result<BTreeMap<String, Marked>> {
        let mut loads = BTreeMap::<_, Marked>::new();
        for marker in self.bucket.list(ACTIVE).await? {
            let id = marker.key.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or_default();
            let marked = loads.entry(id.to_owned()).or_default();
            marked.newest = marked.newest.max(marker.modified);
            marked.keys.push(marker.key);
        }
        Ok(loads)
    }
}
