//! The ends of loads that EventBridge has not been told of yet.

use serde::{Deserialize, Serialize};

use super::{Ledger, VERSION};
use crate::error::Result;
use crate::model::Object;
use crate::report::Report;

const OUTBOX: &str = "ledger/outbox/";
/// The next sweep takes the rest.
const MOST_AT_ONCE: usize = 1000;

#[derive(Serialize, Deserialize)]
struct Announcement {
    version: u32,
    report: Report,
}

impl Ledger {
    pub(crate) async fn post(&self, report: &Report) -> Result<()> {
        let key = format!("{OUTBOX}{}.json", uuid::Uuid::now_v7().simple());
        self.bucket.store(&Object::json(key, &Announcement { version: VERSION, report: report.clone() })?).await
    }

    /// The oldest first, each with its key.
    pub(crate) async fn outbox(&self) -> Result<Vec<(String, Report)>> {
        let mut announcements = Vec::new();
        for object in self.bucket.list(OUTBOX).await?.into_iter().take(MOST_AT_ONCE) {
            announcements.extend(
                self.read::<Announcement>(&object.key)
                    .await?
                    .map(|(announcement, _)| (object.key, announcement.report)),
            );
        }
        Ok(announcements)
    }
}
