//! Keeps a load's stored report in step with its entry.

use super::entry::Entry;
use super::store::Ledger;
use crate::error::{Result, internal};
use crate::model::Object;

fn report_of(entry: &Entry) -> Result<Object> {
    let json = serde_json::to_vec_pretty(&entry.to_report()).map_err(internal)?;
    Ok(Object::new(entry.name.report_key(), "application/json", json))
}

impl Ledger {
    /// Stores the report of an entry that has been saved, or that of a later state of it.
    pub(crate) async fn store_report(&self, entry: &Entry) -> Result<()> {
        if entry.state().is_closed() {
            return self.bucket.store(&report_of(entry)?).await;
        }
        // A delayed write or a frozen process must not restore an older report. So the write is conditional, and the
        // entry is read after the report's ETag.
        let key = entry.name.report_key();
        let swap = || async {
            let e_tag = self.bucket.read(&key, None).await?.map(|stored| stored.e_tag);
            let current = self.known_load(&entry.name.id).await?;
            self.bucket.swap(&report_of(&current)?, e_tag.as_deref()).await
        };
        self.until_swapped(&key, swap).await.map(drop)
    }
}
