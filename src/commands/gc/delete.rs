//! Deletes orphans, while no resume can store them again.

use std::time::Duration;

use super::collector::Collector;
use super::survey::{Owner, StoredValue};
use crate::aws::{Call, CallErrorKind, Clients};
use crate::error::{FailureCode, Result};
use crate::load::{Claim, Decision, Entry, Holder};
use crate::model::{Action, Item, ItemStats, ItemWrite, Schema, part};
use crate::write::SHARE_OF_CAPACITY;

/// The write units a second that one partition takes. All parts of a value share one partition.
const PARTITION_UNITS: f64 = 1000.0;

/// The orphans that one load left.
pub(crate) struct Orphans {
    pub(super) owner: Owner,
    /// The load's entry as it was before the last scan. A load with no work bucket has none.
    pub(super) entry: Option<Entry>,
    pub(crate) values: Vec<StoredValue>,
}

impl Collector {
    /// Deletes one load's orphans while holding its lease. It returns false, and deletes nothing, if the load has
    /// been resumed since they were found.
    pub(crate) async fn delete(&self, Orphans { owner, entry, values }: &Orphans) -> Result<bool> {
        let Some((found, ledger)) = entry.as_ref().filter(|entry| !entry.state().is_closed()).zip(self.ledger.as_ref())
        else {
            return self.delete_values(owner, values).await.map(|()| true);
        };
        let decide = |entry: &Entry, holder| match entry.attempts == found.attempts && holder != Holder::Alive {
            true => Decision::Take,
            false => Decision::Leave,
        };
        let Claim::Held(mut lease, mut entry) = ledger.claim(&found.name, decide).await? else {
            return Ok(false);
        };
        // A resume must store again what is about to be deleted.
        for group in entry.tally.checkpoint.unfinished.values_mut() {
            group.steps.clear();
        }
        lease.renew(&mut entry).await?;
        let holding = async {
            loop {
                tokio::time::sleep(ledger.timing.heartbeat()).await;
                let renewed = tokio::time::timeout(ledger.timing.lease / 2, lease.renew(&mut entry)).await;
                renewed.map_err(|_| FailureCode::NoAnswer.because("the ledger is too slow to answer"))??;
            }
        };
        let deleted = tokio::select! {
            biased;
            lost = holding => lost,
            deleted = self.delete_values(owner, values) => deleted,
        };
        deleted.and(lease.release(&mut entry).await).map(|()| true)
    }

    async fn delete_values(&self, owner: &Owner, values: &[StoredValue]) -> Result<()> {
        if let Some(bucket) = self.ledger.as_ref().map(|ledger| &ledger.bucket) {
            let root = bucket.address("");
            let objects = values.iter().filter(|value| value.name.table.is_none());
            bucket
                .delete(objects.filter_map(|value| Some(value.name.place.strip_prefix(&root)?.to_owned())).collect())
                .await?;
        }
        for table in &self.tables {
            let name = &table.schema.table;
            let pace = SHARE_OF_CAPACITY * table.capacity.table.unwrap_or(f64::INFINITY).min(PARTITION_UNITS);
            for value in values.iter().filter(|value| value.name.table.as_ref() == Some(name)) {
                for key in &value.part_keys {
                    self.delete_part(&table.schema, key, owner).await?;
                    // A delete costs what the item's put did.
                    let units = value.bytes as f64 / 1024.0 / value.part_keys.len() as f64;
                    tokio::time::sleep(Duration::from_secs_f64(units / pace)).await;
                }
            }
        }
        Ok(())
    }

    /// Checks the part's stamp first, as a load of the table's export may have written the same key since the scan.
    async fn delete_part(&self, schema: &Schema, key: &Item, owner: &Owner) -> Result<()> {
        let Clients { tables, .. } = &self.clients;
        let found = self.clients.retry(|| tables.get(&schema.table, key, Some(part::LOAD))).await?;
        if found.as_ref().and_then(part::load_of) != Some((&owner.work_bucket, &owner.id)) {
            return Ok(());
        }
        let write = ItemWrite { action: Action::Delete, ..ItemWrite::new(key, ItemStats::default(), schema)? };
        let delete = || async {
            if tables.write_one(schema, &write).await?.throttled.is_empty() {
                return Ok(());
            }
            Err(Call::on_table("dynamodb:DeleteItem", &schema.table)
                .failed(CallErrorKind::Throttled, "the table throttled it"))
        };
        Ok(self.clients.retry(delete).await?)
    }
}
