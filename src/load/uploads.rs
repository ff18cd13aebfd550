//! Keeps a load from starting while an earlier upload of the same key may still write.

use std::time::Instant;

use tokio_util::sync::CancellationToken;

use super::caller::Caller;
use super::ledger::{Ledger, Name};
use super::options::{Options, RunAttempt, Subject};
use crate::aws::Clients;
use crate::error::{FailureCode, Result};
use crate::report::Report;
use crate::runtime::{sleep_unless_stopped, unless_stopped};

/// One attempt may finish the earlier load, a second closes it if that failed, and the rest allow for races.
const MAX_ATTEMPTS: usize = 5;

pub(super) struct Waiting<'a> {
    pub(super) clients: &'a Clients,
    pub(super) deadline: Option<Instant>,
    pub(super) stop: &'a CancellationToken,
    pub(super) ledger: &'a Ledger,
    pub(super) run_earlier: RunAttempt,
}

impl Waiting<'_> {
    /// Finishes or closes an earlier load here: at a concurrency of 1, waiting for it would deadlock.
    /// The reports of the loads that end this way are added to `ended`.
    pub(super) async fn end_earlier_load(&self, name: Name, ended: &mut Vec<Report>) -> Result<()> {
        let Ledger { timing, clock, bucket } = self.ledger;
        let mut last_error = None;
        let mut attempts = 0;
        while attempts < MAX_ATTEMPTS {
            let Some(entry) = unless_stopped(self.stop, self.ledger.entry(&name)).await? else {
                return Ok(());
            };
            let entry = unless_stopped(self.stop, self.ledger.with_shares(entry)).await?;
            if entry.state().is_closed() {
                return sleep_unless_stopped(self.stop, entry.left_to_settle(clock.now())).await;
            }
            let has_busy_workers =
                !entry.state().shares().is_empty() && !entry.is_silent_for(timing.workers_grace(), clock.now());
            if has_busy_workers {
                sleep_unless_stopped(self.stop, timing.lease).await?;
                attempts = 0;
                continue;
            }
            attempts += 1;
            let subject = Subject::Stored { work_bucket: bucket.name.clone(), name: name.clone() };
            let options = Options {
                caller: Caller::LaterUpload,
                deadline: self.deadline,
                cancel: self.stop.clone(),
                ..Options::default()
            };
            let result = (self.run_earlier)(self.clients.clone(), subject, options).await;
            last_error.clone_from(&result.report.error);
            ended.extend(result.earlier);
            if result.must_announce {
                ended.push(result.report);
            }
        }
        let cause = last_error.unwrap_or_default();
        Err(FailureCode::LedgerConflict
            .because(format!("load {} of an earlier upload could not be ended: {cause}", name.id)))
    }
}
