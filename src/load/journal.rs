//! Saves a load's checkpoints: first the rejects that it has counted, and then the entry with the counts.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::{Mutex, MutexGuard, watch};

use super::ledger::{Entry, ExportStep, Lease, Ledger, Turn, order_export};
use super::state::{Effect, Event};
use crate::aws::{Clock, Timestamp};
use crate::compare::{OldItems, check_brakes};
use crate::error::{FailureCode, Result};
use crate::model::{Object, Schema};
use crate::pipeline::{Journal, Tracker, WriteOrder};
use crate::read::ExportWindow;
use crate::report::RejectsFile;
use crate::write::Permit;

/// The template's lifecycle rule expires the objects with this tag, and so spares the reports beside them.
const REJECTS_TAG: &str = "riffle=rejects";

/// Lets the pipeline and the heartbeat save the same entry, one at a time.
pub(super) struct LoadJournal {
    pub(super) permit: watch::Sender<Permit>,
    /// A load with no work bucket has none.
    pub(super) ledger: Option<Ledger>,
    held: Mutex<HeldEntry>,
}

/// A load's entry and the state that its lease holder needs to save it.
pub(super) struct HeldEntry {
    /// Its tally is that of the last checkpoint.
    pub(super) entry: Entry,
    pub(super) lease: Option<Lease>,
    pub(super) tracker: Tracker,
    pub(super) clock: Arc<dyn Clock>,
    pub(super) rejects_file: Option<RejectsFile>,
    /// Whether this attempt has warned that it waited for another mirror, which it does only once.
    pub(super) has_waited: bool,
    /// The orders of the workers that are to stage the source, until they are given out.
    pub(super) stretches: Vec<WriteOrder>,
    /// Reject objects still to be stored. A retry reuses the key and content, as a failed put may still land.
    unstored: VecDeque<Object>,
    /// How many objects of rejects this attempt has made.
    reject_objects: u32,
}

impl LoadJournal {
    pub(super) fn new(entry: Entry, lease: Option<Lease>, tracker: Tracker, clock: Arc<dyn Clock>) -> Self {
        // With no ledger, nothing can resume the load, so no write need wait for a save.
        let saved = if lease.is_some() { 0 } else { u64::MAX };
        Self {
            permit: watch::Sender::new(Permit {
                until: entry.held_until().unwrap_or(Timestamp::NEVER),
                sharers: 1,
                saved,
            }),
            ledger: lease.as_ref().map(|lease| lease.ledger.clone()),
            held: Mutex::new(HeldEntry {
                entry,
                lease,
                tracker,
                clock,
                rejects_file: None,
                has_waited: false,
                stretches: Vec::new(),
                unstored: VecDeque::new(),
                reject_objects: 0,
            }),
        }
    }

    /// No checkpoint is saved while the guard lives.
    pub(super) async fn lock(&self) -> MutexGuard<'_, HeldEntry> {
        self.held.lock().await
    }

    /// A copy of the entry as of the last checkpoint.
    pub(super) async fn entry(&self) -> Entry {
        self.lock().await.entry.clone()
    }

    pub(super) fn into_held(self) -> HeldEntry {
        self.held.into_inner()
    }

    /// Saves a checkpoint, with a new write order if one is given, and renews the lease.
    pub(super) async fn checkpoint(&self, order: Option<&WriteOrder>) -> Result<()> {
        let held = &mut *self.lock().await;
        let saves_asked = held.tracker.saves_asked();
        held.update_tally().await?;
        if let Some(order) = order {
            held.entry.order = order.clone();
        }
        if let Some(lease) = &mut held.lease {
            lease.renew(&mut held.entry).await?;
            self.permit.send_modify(|permit| {
                permit.until = held.entry.held_until().unwrap_or_default();
                permit.saved = saves_asked;
            });
        }
        Ok(())
    }
}

#[async_trait]
impl Journal for LoadJournal {
    async fn admit_export(&self, schema: &Schema, window: &ExportWindow) -> Result<Option<&'static str>> {
        let entry = self.entry().await;
        let step = ExportStep::Begin { id: &entry.name.id, attempt: entry.attempts };
        order_export(self.ledger.as_ref(), schema, window, step).await
    }

    async fn keep_old_items(&self, number: u32, old_items: OldItems) -> Result<Option<(u32, u32)>> {
        let Some(ledger) = &self.ledger else { return Ok(None) };
        ledger.keep_old_items(&self.entry().await, number, old_items).await
    }

    async fn admit_changes(&self) -> Result<()> {
        let (entry, comparison) = {
            let held = self.lock().await;
            (held.entry.clone(), held.tracker.comparison())
        };
        let resume = entry.can_resume().then(|| format!("riffle resume {}", entry.name.id));
        check_brakes(&comparison.brakes(&entry.settings), resume.as_deref())?;
        let (Some(ledger), Some(schema), true) = (&self.ledger, &entry.schema, entry.settings.delete_missing) else {
            return Ok(());
        };
        match ledger.take_turn(&entry, schema, true).await? {
            Turn::Taken(_) => Ok(()),
            Turn::WithOther(id) => {
                Err(FailureCode::LedgerConflict.because(format!("load {id} has taken this mirror's turn")))
            }
        }
    }

    async fn save(&self, order: &WriteOrder) -> Result<()> {
        {
            let entry = &mut self.lock().await.entry;
            if entry.may_write_unsaved() && order.is_one_unstaged_file() {
                entry.order = order.clone();
                return Ok(());
            }
        }
        self.checkpoint(Some(order)).await
    }
}

impl HeldEntry {
    pub(super) fn apply(&mut self, event: Event) -> Vec<Effect> {
        self.entry.apply(event, self.clock.now())
    }

    /// Resets the comparison's idle time, or with `writes_before` restarts it. Returns a copy of the entry.
    pub(super) fn go_on_comparing(&mut self, writes_before: Option<u64>) -> Entry {
        self.entry.tally = self.tracker.tally();
        if let Some(writes_before) = writes_before {
            self.entry.begin_comparison(writes_before);
        }
        self.entry.tally.checkpoint.comparison.iter_mut().for_each(|comparison| comparison.idle = Duration::ZERO);
        self.tracker.replace(self.entry.tally.clone());
        self.entry.clone()
    }

    pub(super) fn note_wait_for(&mut self, id: &str) {
        if !mem::replace(&mut self.has_waited, true) {
            self.tracker.warn(None, &format!("the load had to wait for load {id}, a mirror of the same scope"));
        }
    }

    /// Brings the entry's tally up to date. If the new rejects cannot be stored, it keeps its old counts.
    pub(super) async fn update_tally(&mut self) -> Result<()> {
        let (tally, reject_lines) = self.tracker.take_for_saving();
        let reject_lines = Bytes::from(reject_lines);
        let attempt = self.entry.attempt_name();
        self.entry.worked_at = self.clock.now();
        // The next holder must wait for unanswered writes, whatever becomes of this checkpoint.
        self.entry.tally.checkpoint.settled_at = tally.checkpoint.settled_at;
        if self.lease.is_some() && !reject_lines.is_empty() {
            self.reject_objects += 1;
            let key = self.entry.rejects_key(&attempt, self.reject_objects);
            self.unstored.push_back(Object::new(key, "application/x-ndjson", reject_lines.clone()));
        }
        if let Some(file) = &mut self.rejects_file {
            file.append(&reject_lines).await?;
        }
        while let (Some(lease), Some(object)) = (&self.lease, self.unstored.front()) {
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
