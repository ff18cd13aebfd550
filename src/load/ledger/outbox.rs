//! The ends of loads that EventBridge has not been told of yet.

use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::name::Name;
use super::store::{Ledger, VERSION};
use crate::error::{FailureCode, Result};
use crate::model::Object;
use crate::report::Report;

const OUTBOX: &str = "ledger/outbox/";
/// A sweep publishes at most this many, and leaves the rest for the next.
const MOST_AT_ONCE: usize = 1000;

/// A stored format.
#[derive(Serialize, Deserialize)]
struct Announcement {
    version: u32,
    report: Report,
}

/// One end always has the same key, and a load's ends sort in their order.
fn key_of(Report { id, attempts, seconds, status, .. }: &Report) -> String {
    format!("{OUTBOX}{id}-{attempts:04}-{seconds:012.3}-{}.json", status.name())
}

impl Ledger {
    pub(crate) async fn add_to_outbox(&self, report: &Report) -> Result<()> {
        self.bucket
            .store(&Object::json(key_of(report), &Announcement { version: VERSION, report: report.clone() })?)
            .await
    }

    pub(crate) async fn remove_from_outbox(&self, report: &Report) -> Result<()> {
        self.bucket.delete(vec![key_of(report)]).await
    }

    /// Adds the entry's end to the outbox, if that is still to do. The caller then saves the entry.
    pub(crate) async fn hand_over_end(&self, entry: &mut Entry) -> Result<()> {
        if entry.is_unannounced {
            self.add_to_outbox(&entry.to_report()).await?;
            entry.is_unannounced = false;
        }
        Ok(())
    }

    /// Like `hand_over_end`, for a holder that is gone, and saves the entry. Returns whether there was anything to do.
    pub(crate) async fn recover_end(&self, name: &Name) -> Result<bool> {
        let is_left = |(entry, _): &(Entry, String)| entry.is_unannounced && entry.age >= self.timing.lease;
        let Some((mut entry, e_tag)) = self.entry_and_e_tag(name).await?.filter(is_left) else {
            return Ok(false);
        };
        if entry.state().is_closed() && !self.is_marked(&entry).await? {
            return Ok(false);
        }
        self.hand_over_end(&mut entry).await?;
        // If another write comes first, the end is at worst announced twice.
        self.swap_entry(&entry, Some(&e_tag)).await?;
        Ok(true)
    }

    /// The reports that are still to be published, each with its key.
    pub(crate) async fn outbox(&self) -> Result<Vec<(String, Report)>> {
        let mut announcements = Vec::new();
        for object in self.bucket.list(OUTBOX).await?.into_iter().take(MOST_AT_ONCE) {
            match self.read::<Announcement>(&object.key).await {
                Err(error) if error.code == FailureCode::LedgerUnreadable => {
                    tracing::error!(%error, "the end of a load cannot be published");
                }
                read => announcements.extend(read?.map(|(announcement, _)| (object.key, announcement.report))),
            }
        }
        Ok(announcements)
    }
}
