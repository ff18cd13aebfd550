//! Deletes orphans, while no load can store them again or write a pointer to them.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::borrowers::OpenLoans;
use super::collector::Collector;
use super::survey::{Owner, StoredValue};
use crate::error::{FailureCode, Result};
use crate::load::{Claim, Decision, Entry, Holder, Lease, Ledger, Loan};
use crate::model::{Item, part};
use crate::write::SHARE_OF_CAPACITY;

/// The write units a second that one partition takes. All parts of a value share one partition.
const PARTITION_UNITS: f64 = 1000.0;

/// The orphans that one load left.
pub(crate) struct Orphans {
    pub(super) owner: Owner,
    /// The load's entry as it was before the last scan. A load with no work bucket has none.
    pub(super) entry: Option<Entry>,
    /// The loans that had been returned before the last scan.
    pub(super) returned: Arc<BTreeSet<Loan>>,
    pub(crate) values: Vec<StoredValue>,
}

/// A stopped load's entry and its lease, which keeps the load from resuming.
type Held = (Box<Lease>, Entry);

/// Whether a delete may still land after the last answer.
type MayLandLate = bool;

impl Collector {
    /// Deletes one load's orphans. It returns false, and deletes nothing, if that load has been resumed since they
    /// were found, or another has come to point to them.
    pub(crate) async fn delete(&self, orphans: &Orphans) -> Result<bool> {
        let Some(ledger) = &self.ledger else {
            return self.delete_values(orphans).await.map(|_| true);
        };
        let Some(found) = orphans.entry.as_ref().filter(|entry| !entry.state().is_closed()) else {
            return self.delete_unless_lent(ledger, orphans, None).await;
        };
        let decide = |entry: &Entry, holder| match entry.attempts == found.attempts && holder != Holder::Alive {
            true => Decision::Take,
            false => Decision::Leave,
        };
        let Claim::Held(lease, mut entry) = ledger.claim(&found.name, decide).await? else {
            return Ok(false);
        };
        // A resume must store again what is about to be deleted.
        for group in entry.tally.checkpoint.unfinished.values_mut() {
            group.steps.clear();
        }
        let mut held = (lease, entry);
        let deleted = self.delete_unless_lent(ledger, orphans, Some(&mut held)).await;
        let (mut lease, mut entry) = held;
        lease.release(&mut entry).await.and(deleted)
    }

    async fn delete_unless_lent(
        &self,
        ledger: &Ledger,
        orphans: &Orphans,
        mut held: Option<&mut Held>,
    ) -> Result<bool> {
        let marker = ledger.new_collector_key(&orphans.owner.id);
        let safe_until = renew(ledger, &marker, held.as_deref_mut()).await?;
        let deleting = async {
            let loans = OpenLoans::beside(&orphans.returned, Some(ledger)).await?;
            if orphans.values.iter().any(|value| loans.cover(&orphans.owner, &value.name)) {
                return Ok((false, false));
            }
            Ok((true, self.delete_values(orphans).await?))
        };
        let (is_deleted, may_land_late) = tokio::select! {
            biased;
            Err(failure) = keep_renewing(ledger, &marker, held, safe_until) => Err(failure),
            deleted = deleting => deleted,
        }?;
        // While a delete may still land, the marker is left in place, so that loads wait until it expires.
        if !may_land_late {
            ledger.unmark(vec![marker]).await;
        }
        Ok(is_deleted)
    }

    async fn delete_values(&self, Orphans { owner, values, .. }: &Orphans) -> Result<MayLandLate> {
        let mut may_land_late = false;
        if let Some(bucket) = self.ledger.as_ref().map(|ledger| &ledger.bucket) {
            let keys = values.iter().filter_map(|value| value.object.as_ref()).map(|(key, _)| key.clone());
            may_land_late = bucket.delete_counting_retries(keys.collect()).await? > 0;
        }
        for table in &self.tables {
            let name = &table.schema.table;
            let pace = SHARE_OF_CAPACITY * table.capacity.table.unwrap_or(f64::INFINITY).min(PARTITION_UNITS);
            for value in values.iter().filter(|value| value.name.table.as_ref() == Some(name)) {
                for key in &value.part_keys {
                    may_land_late |= self.delete_part(name, key, owner).await?;
                    // A delete costs what the item's put did.
                    let units = value.bytes as f64 / 1024.0 / value.part_keys.len() as f64;
                    tokio::time::sleep(Duration::from_secs_f64(units / pace)).await;
                }
            }
        }
        Ok(may_land_late)
    }

    /// The part must still have its stamp, as a load of the table's export may have written the same key since the scan.
    async fn delete_part(&self, table: &str, key: &Item, owner: &Owner) -> Result<MayLandLate> {
        let stamp = part::stamp_of(&owner.work_bucket, &owner.id);
        let mut tries = 0;
        let delete = || {
            tries += 1;
            self.clients.tables.delete_if(table, key, part::LOAD, &stamp)
        };
        self.clients.retry(delete).await?;
        Ok(tries > 1)
    }
}

/// Refreshes the marker and any lease, and gives the time until which both hold.
async fn renew(ledger: &Ledger, marker: &str, held: Option<&mut Held>) -> Result<Instant> {
    let safe_until = ledger.clock.instant() + ledger.timing.lease;
    ledger.mark_collecting(marker).await?;
    if let Some((lease, entry)) = held {
        lease.renew(entry).await?;
    }
    Ok(safe_until)
}

/// Fails as soon as deleting is no longer safe.
async fn keep_renewing(
    ledger: &Ledger,
    marker: &str,
    mut held: Option<&mut Held>,
    mut safe_until: Instant,
) -> Result<Infallible> {
    loop {
        let renewing = async {
            tokio::time::sleep(ledger.timing.heartbeat()).await;
            renew(ledger, marker, held.as_deref_mut()).await
        };
        safe_until = tokio::select! {
            biased;
            () = tokio::time::sleep_until(safe_until.into()) => {
                return Err(FailureCode::NoAnswer.because("the ledger is too slow to answer"));
            }
            renewed = renewing => renewed?,
        };
    }
}
