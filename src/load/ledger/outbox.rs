//! The ends of loads that EventBridge has not been told of yet.

use serde::{Deserialize, Serialize};

use super::store::{Ledger, VERSION};
use crate::error::Result;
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

impl Ledger {
    pub(crate) async fn add_to_outbox(&self, report: &Report) -> Result<()> {
        let key = format!("{OUTBOX}{}.json", self.clock.new_id());
        self.bucket.store(&Object::json(key, &Announcement { version: VERSION, report: report.clone() })?).await
    }

    /// The reports that are still to be published, the oldest first, each with its key.
    pub(crate) async fn outbox(&self) -> Result<Vec<(String, Report)>> {
        let mut announcements = Vec::new();
        for object in self.bucket.list(OUTBOX).await?.into_iter().take(MOST_AT_ONCE) {
            if let Some((Announcement { report, .. }, _)) = self.read(&object.key).await? {
                announcements.push((object.key, report));
            }
        }
        Ok(announcements)
    }
}
