//! Keeps `gc` from deleting the stored values of one load while the file of another points to them.
//!
//! A load stores a loan, waits for any `gc` that is deleting, and then lists the objects that are left. `gc` stores its
//! marker, and then looks for loans. So of two that race, at least one sees the other. A pointer does not say which
//! load stored its parts, so a loan of parts waits for every `gc`.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;

use super::name::{Name, hash};
use super::store::Ledger;
use crate::aws::Timestamp;
use crate::error::Result;
use crate::model::{Object, VALUES};
use crate::pipeline::Lender;

const LOANS: &str = "ledger/loans/";
const COLLECTING: &str = "ledger/collecting/";

/// Records that a load, or prepared files, may point to some stored values. It is an empty object that never expires.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Loan {
    pub(crate) subject_hash: String,
    pub(crate) borrower: String,
}

impl Loan {
    /// The subject of a loan of all parts.
    pub(crate) const PARTS: &str = "parts";

    /// `subject` is the id of the load that stored some objects, or `PARTS`.
    pub(crate) fn hash_of(subject: &str) -> String {
        hash(&json!(subject))
    }
}

fn collectors_prefix(owner: &str) -> String {
    format!("{COLLECTING}{}/", hash(&json!(owner)))
}

impl Ledger {
    pub(crate) fn lender_for(&self, borrower: &str) -> Arc<dyn Lender> {
        Arc::new(Borrower { ledger: self.clone(), id: borrower.to_owned() })
    }

    pub(crate) async fn loans(&self) -> Result<Vec<Loan>> {
        let loan = |key: &str| {
            let (subject_hash, borrower) = key.strip_prefix(LOANS)?.split_once('/')?;
            Some(Loan { subject_hash: subject_hash.to_owned(), borrower: borrower.to_owned() })
        };
        Ok(self.bucket.list(LOANS).await?.iter().filter_map(|object| loan(&object.key)).collect())
    }

    /// `borrower` is the id of a load, or of prepared files.
    pub(crate) async fn has_made_last_write(&self, borrower: &str) -> Result<bool> {
        let now = self.clock.now();
        Ok(match self.entry(&Name::load(borrower)).await? {
            Some(entry) => entry.state().is_closed() && !entry.is_settling(now),
            None => self.retention(borrower).await?.is_none_or(|retention| now >= Timestamp(retention.until)),
        })
    }

    /// The key of a marker that says, while it is fresh, that `gc` may delete the values of load `owner`.
    pub(crate) fn new_collector_key(&self, owner: &str) -> String {
        collectors_prefix(owner) + &self.clock.new_id()
    }

    /// Waits until no delete of this load's values can land any more, unless it comes from a `gc` that starts later.
    pub(crate) async fn wait_for_collectors(&self, owner: &str) -> Result<()> {
        self.wait_for_markers(&collectors_prefix(owner)).await
    }

    async fn wait_for_markers(&self, prefix: &str) -> Result<()> {
        let longest = self.timing.lease + self.timing.settling;
        for marker in self.bucket.list(prefix).await? {
            let mut e_tag = String::new();
            let mut watched_for = Duration::ZERO;
            while let Some(stored) = self.bucket.read(&marker.key, None).await? {
                if stored.e_tag != e_tag {
                    e_tag = stored.e_tag;
                    watched_for = Duration::ZERO;
                }
                if stored.age >= longest || watched_for >= longest {
                    break;
                }
                tokio::time::sleep(self.timing.heartbeat()).await;
                watched_for += self.timing.heartbeat();
            }
        }
        Ok(())
    }

    /// Stores or refreshes a collector's marker. Its content changes each time, and with it its ETag.
    pub(crate) async fn mark_collecting(&self, key: &str) -> Result<()> {
        self.bucket.store(&Object::new(key.to_owned(), "text/plain", self.clock.new_id())).await
    }
}

/// Takes out loans for one load, or for one set of prepared files.
struct Borrower {
    ledger: Ledger,
    id: String,
}

impl Borrower {
    async fn store_loan(&self, subject: &str) -> Result<()> {
        self.ledger.mark(format!("{LOANS}{}/{}", Loan::hash_of(subject), self.id)).await
    }
}

#[async_trait]
impl Lender for Borrower {
    async fn lend_objects(&self, owner: &str) -> Result<Vec<String>> {
        self.store_loan(owner).await?;
        self.ledger.wait_for_collectors(owner).await?;
        let objects = self.ledger.bucket.list(&format!("{VALUES}{owner}/")).await?;
        Ok(objects.into_iter().map(|object| object.key).collect())
    }

    async fn lend_parts(&self) -> Result<()> {
        self.store_loan(Loan::PARTS).await?;
        self.ledger.wait_for_markers(COLLECTING).await
    }
}
