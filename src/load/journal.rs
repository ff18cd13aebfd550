//! Saves a load's place: first the rejects that it has counted, then the counts.

use std::collections::VecDeque;

use tokio::sync::{Mutex, MutexGuard, watch};

use super::ledger::{Entry, Lease};
use crate::aws::Timestamp;
use crate::error::Result;
use crate::model::Object;
use crate::report::{Progress, Reject, RejectsFile};
use crate::write::Permit;

/// The template's lifecycle rule expires what has this tag, and so spares the reports beside it.
const REJECTS_TAG: &str = "riffle=rejects";

pub(crate) struct Journal {
    pub(super) progress: Progress,
    pub(super) permit: watch::Sender<Permit>,
    state: Mutex<State>,
}

pub(super) struct State {
    /// Its tally is that of the last checkpoint.
    pub(super) entry: Entry,
    /// A load with no work bucket has none.
    pub(super) lease: Option<Lease>,
    pub(super) rejects_file: Option<RejectsFile>,
    /// Each keeps its key and content until it is stored, as a try that failed may still land.
    unstored: VecDeque<Object>,
    reject_objects: u32,
}

impl Journal {
    pub(super) fn new(entry: Entry, lease: Option<Lease>, progress: Progress) -> Self {
        *progress.tally() = entry.tally.clone();
        let permit = watch::Sender::new(Permit { until: entry.held_until().unwrap_or(Timestamp::NEVER), sharers: 1 });
        let state = State { entry, lease, rejects_file: None, unstored: VecDeque::new(), reject_objects: 0 };
        Self { progress, permit, state: Mutex::new(state) }
    }

    /// Holds off checkpoints, so that changes to the entry and to the tally go into the same one.
    pub(super) async fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().await
    }

    /// Saves a checkpoint with a change to the entry, and renews the lease.
    pub(super) async fn save(&self, change: impl FnOnce(&mut Entry)) -> Result<()> {
        let mut state = self.lock().await;
        state.take_checkpoint(&self.progress).await?;
        change(&mut state.entry);
        if let State { entry, lease: Some(lease), .. } = &mut *state {
            lease.renew(entry).await?;
            self.permit.send_modify(|permit| permit.until = entry.held_until().unwrap_or_default());
        }
        Ok(())
    }
}

impl State {
    /// Brings the entry's tally up to date, unless its rejects cannot be kept.
    pub(super) async fn take_checkpoint(&mut self, progress: &Progress) -> Result<()> {
        let (tally, rejects) = progress.tally().checkpoint();
        self.entry.worked_at = Timestamp::now();
        self.entry.tally.settled_at = tally.settled_at;
        let (lines, attempt) = (
            bytes::Bytes::from(Reject::to_lines(rejects, &self.entry.source, tally.read_as.as_ref())?),
            self.entry.attempt_name(),
        );
        if self.lease.is_some() && !lines.is_empty() {
            self.reject_objects += 1;
            let key = self.entry.rejects_key(&attempt, self.reject_objects);
            self.unstored.push_back(Object::new(key, "application/x-ndjson", lines.clone()));
        }
        if let Some(file) = &mut self.rejects_file {
            file.append(&lines).await?;
        }
        while let Some((lease, object)) = self.lease.as_ref().zip(self.unstored.front()) {
            lease.ledger.bucket.store_tagged(object, Some(REJECTS_TAG)).await?;
            self.unstored.pop_front();
        }
        if self.reject_objects > 0 {
            self.entry.reject_objects.insert(attempt, self.reject_objects);
        }
        self.entry.tally = tally;
        Ok(())
    }
}
