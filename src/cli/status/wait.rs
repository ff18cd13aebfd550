//! Waits for a load to begin and to end.

use std::time::Duration;

use super::find::{Search, standing};
use crate::aws::{Clients, Timestamp};
use crate::cli::output::remark;
use crate::error::{FailureCode, Result};
use crate::load::{Entry, Ledger};
use crate::read::{Pinned, PinnedObject, Source};
use crate::report::Status;

const POLLING: Duration = Duration::from_secs(1);
/// Only a listing of the whole ledger shows a load that an earlier release has begun.
const SECONDS_BETWEEN_LISTINGS: u32 = 15;
/// How long to wait for Lambda to retry a failed load. Its second retry comes after two minutes.
const RETRYING: Duration = Duration::from_secs(150);

pub(super) async fn ended(clients: &Clients, ledger: &Ledger, load: &str) -> Result<Entry> {
    let id = match load.parse() {
        Ok(source @ Source::S3(_)) => begun(clients, ledger, &source).await?.name.id,
        _ => load.to_owned(),
    };
    let mut remarked_attempt = 0;
    loop {
        let entry = ledger.known_load(&id).await?;
        let awaits_retry = entry.upload.is_some() && clients.clock.now() < entry.worked_at + RETRYING;
        if let Some(failure) = entry.state().failure().filter(|failure| failure.retryable && awaits_retry) {
            if remarked_attempt != entry.attempts {
                remarked_attempt = entry.attempts;
                remark(&format!("waiting for the function to try again, after: {failure}"));
            }
        } else if standing(ledger, entry.clone()).await?.0.status != Status::Running {
            return Ok(entry);
        }
        tokio::time::sleep(POLLING).await;
    }
}

async fn begun(clients: &Clients, ledger: &Ledger, source: &Source) -> Result<Entry> {
    let mut search = Search::new(ledger);
    let mut current = None;
    let mut seconds = 0;
    loop {
        if current.is_none() {
            current = match source.open(clients).await {
                // The object has not been uploaded yet.
                Err(failure) if failure.code == FailureCode::SourceNotFound => None,
                opened => Some(opened?.pinned),
            };
        }
        if let Some(current) = &current
            && let Some(entry) = load_of(&mut search, &source.to_string(), current, seconds).await?
        {
            return Ok(entry);
        } else if seconds == 15 {
            let state =
                if current.is_some() { "has no load yet; the function's log may say why" } else { "is not there yet" };
            remark(&format!("{source} {state}"));
        }
        seconds += 1;
        tokio::time::sleep(POLLING).await;
    }
}

/// Finds the load of the object's current version. The latest load of its key may be of an earlier upload.
async fn load_of(search: &mut Search<'_>, address: &str, current: &Pinned, seconds: u32) -> Result<Option<Entry>> {
    let Pinned::Object(PinnedObject { modified, .. }) = current else { return Ok(None) };
    let uploaded_at = Timestamp::default() + Duration::from_secs(modified.unsigned_abs());
    // A load that could not open the object has pinned nothing.
    let is_of_it =
        |entry: &Entry| entry.pinned == *current || (entry.pinned == Pinned::Stream && entry.started_at >= uploaded_at);
    match search.in_index(address, is_of_it).await? {
        None if seconds.is_multiple_of(SECONDS_BETWEEN_LISTINGS) => {
            search.outside_index(address, uploaded_at, is_of_it).await
        }
        found => Ok(found),
    }
}
