//! What is known of each load, kept in the work bucket and changed only by conditional writes.
//!
//! | Key | Holds |
//! |---|---|
//! | `ledger/loads/<id>.json` | A load's entry |
//! | `ledger/shares/<id>/<name>.json` | The entry of one worker's share of it |
//! | `ledger/uploads/<hash>.json` | The order of the loads of one object key |
//! | `ledger/exports/<hash>.json` | How far one table's exports have been applied to another |
//! | `ledger/prepared/<id>.json` | Until when the values that prepared files name must be kept |
//! | `ledger/outbox/<time>.json` | The report of a load whose end is still to be published |
//! | `ledger/active/<hash>/<id>` | A marker for each unfinished load of a table, and each worker |
//!
//! Later releases read all of these. A change that an older file would not fit takes a new `VERSION`.

mod entry;
mod exports;
mod lease;
mod markers;
mod outbox;
mod retention;
mod uploads;
mod write_order;

use futures::future::try_join_all;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

pub(crate) use entry::{Entry, Name, idle_for};
pub(crate) use exports::{Step, order_export};
pub(crate) use lease::{Claim, Holder, Lease, Verdict};
pub(crate) use retention::Retention;
pub(crate) use uploads::UploadOrder;
pub(crate) use write_order::{Place, Runs, Segment, Staging};

use crate::aws::{Clients, S3Bucket, Timestamp, Timing};
use crate::error::{Failure, FailureCode, Result};

const VERSION: u32 = 1;
const LOADS: &str = "ledger/loads/";

#[derive(Clone, Debug)]
pub(crate) struct Ledger {
    pub(crate) bucket: S3Bucket,
    pub(crate) timing: Timing,
}

impl Ledger {
    pub(crate) fn new(clients: &Clients, bucket: &str) -> Result<Self> {
        if bucket.is_empty() || bucket.starts_with("s3://") {
            return Err(FailureCode::InvalidSettings.because("--work-bucket takes a bucket's name, without s3://"));
        }
        Ok(Self { bucket: S3Bucket::new(clients, bucket), timing: clients.timing })
    }

    pub(crate) async fn entry(&self, name: &Name) -> Result<Option<Entry>> {
        Ok(self.read(&name.key()).await?.map(|(entry, _)| entry))
    }

    /// For looking at only: the entry, with what its workers have done so far.
    pub(crate) async fn with_shares(&self, mut entry: Entry) -> Result<Entry> {
        let names = entry.share_names();
        for share in try_join_all(names.iter().map(|name| self.entry(name))).await?.into_iter().flatten() {
            entry.worked_at = entry.worked_at.max(share.worked_at);
            entry.tally.add_share(share.tally);
        }
        Ok(entry)
    }

    /// The load that changed last comes first.
    pub(crate) async fn loads_changed(&self, since: Timestamp) -> Result<Vec<Name>> {
        let mut listed = self.bucket.list(LOADS).await?;
        listed.retain(|object| object.modified >= since);
        listed.sort_by_key(|object| std::cmp::Reverse(object.modified));
        let id = |key: &str| Some(Name::load(key.strip_prefix(LOADS)?.strip_suffix(".json")?));
        Ok(listed.iter().filter_map(|object| id(&object.key)).collect())
    }

    pub(crate) async fn known_load(&self, id: &str) -> Result<Entry> {
        self.entry(&Name::load(id)).await?.ok_or_else(|| self.no_such_load(id))
    }

    pub(crate) fn no_such_load(&self, id: &str) -> Failure {
        let hint = if id.contains(['/', '.']) { "; riffle status lists each load's id" } else { "" };
        FailureCode::CannotResume.because(format!("work bucket {} has no load {id}{hint}", self.bucket.name))
    }

    /// Also gives the ETag.
    async fn read<T: DeserializeOwned>(&self, key: &str) -> Result<Option<(T, String)>> {
        let Some((json, e_tag)) = self.bucket.read(key, None).await? else {
            return Ok(None);
        };
        let unreadable = |why| FailureCode::LedgerUnreadable.because(format!("{} {why}", self.bucket.address(key)));
        Ok(Some((parse(&json).map_err(unreadable)?, e_tag)))
    }
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let damaged = |error| format!("is damaged: {error}");
    match serde_json::from_slice(json).map_err(damaged)? {
        Versioned { version: VERSION } => serde_json::from_slice(json).map_err(damaged),
        Versioned { version } => Err(format!("is in format {version}, which needs a later release of Riffle")),
    }
}

/// A name of fixed length for anything, the same in every release.
pub(crate) fn hash(parts: &serde_json::Value) -> String {
    hex::encode(&Sha256::digest(parts.to_string())[..16])
}

#[cfg(test)]
mod tests;
