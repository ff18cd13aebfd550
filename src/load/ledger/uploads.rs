//! Puts the loads of one object key in the order of their uploads.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::entry::{Entry, Name};
use super::{Ledger, VERSION, hash};
use crate::aws::Timestamp;
use crate::error::Result;
use crate::model::Object;

/// When an object was uploaded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct UploadOrder {
    /// From the event, if that is known to be about this very object.
    pub(crate) sequencer: Option<String>,
    /// In seconds since 1970.
    pub(crate) modified: i64,
}

impl UploadOrder {
    /// Sequencers come first, as a multipart upload bears the time at which it began.
    pub(crate) fn is_before(&self, other: &Self) -> bool {
        let number = |hex: &str| {
            let digits = hex.trim_start_matches('0').to_ascii_uppercase();
            (digits.len(), digits)
        };
        match (&self.sequencer, &other.sequencer) {
            (Some(own), Some(others)) => number(own) < number(others),
            _ => self.modified < other.modified,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Uploads {
    version: u32,
    newest: UploadOrder,
    /// Those that may yet write, the oldest first.
    loads: Vec<String>,
}

impl Ledger {
    /// Gives the loads that must be over before this one starts, or `None` if a newer one came first.
    pub(crate) async fn line_up(&self, entry: &Entry, arrival: &UploadOrder) -> Result<Option<Vec<Name>>> {
        let key = format!("ledger/uploads/{}.json", hash(&json!([entry.table(), entry.source])));
        loop {
            let (uploads, e_tag) = self.read::<Uploads>(&key).await?.unzip();
            let listed = uploads.as_ref().map_or(&[][..], |uploads| &uploads.loads);
            let names = |ids: &[String]| Some(ids.iter().map(|id| Name::load(id)).collect());
            if let Some(place) = listed.iter().position(|id| *id == entry.name.id) {
                return Ok(names(&listed[..place]));
            } else if uploads.as_ref().is_some_and(|uploads| arrival.is_before(&uploads.newest)) {
                return Ok(None);
            }
            let mut loads = Vec::new();
            for id in listed {
                let may_write = |earlier: Entry| !earlier.closed || earlier.tally.settled_at > Timestamp::now();
                loads.extend(self.entry(&Name::load(id)).await?.is_some_and(may_write).then(|| id.clone()));
            }
            let earlier = names(&loads);
            loads.push(entry.name.id.clone());
            let joined = Object::json(key.clone(), &Uploads { version: VERSION, newest: arrival.clone(), loads })?;
            if self.bucket.swap(&joined, e_tag.as_deref()).await?.is_some() {
                return Ok(earlier);
            }
            tokio::time::sleep(self.timing.heartbeat() / 20).await;
        }
    }
}
