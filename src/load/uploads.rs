//! Keeps a load from starting while an earlier upload of the same key may still write.

use std::time::Duration;

use futures::FutureExt;
use tokio_util::sync::CancellationToken;

use super::caller::Caller;
use super::journal::Journal;
use super::ledger::{Ledger, Name};
use super::{Subject, Terms, start};
use crate::aws::{Clients, Timestamp};
use crate::error::{FailureCode, Result};
use crate::report::Report;
use crate::runtime::unless_stopped;

/// One to finish the earlier load, one to close it if that fails, and some for races.
const MAX_ROUNDS: usize = 5;

pub(super) struct Waiting<'a> {
    pub(super) clients: &'a Clients,
    pub(super) terms: &'a Terms,
    pub(super) stop: &'a CancellationToken,
    pub(super) ledger: &'a Ledger,
}

impl Waiting<'_> {
    /// False if the turn will never come, because a newer upload has been taken up.
    pub(super) async fn for_turn(&self, journal: &Journal, ended: &mut Vec<Report>) -> Result<bool> {
        let entry = journal.lock().await.entry.clone();
        if let Some(arrival) = entry.arrival.as_ref().filter(|_| !entry.has_turn) {
            let Some(earlier) = unless_stopped(self.stop, self.ledger.line_up(&entry, arrival)).await? else {
                return Ok(false);
            };
            for name in earlier {
                self.see_to_its_end(name, ended).await?;
            }
        }
        journal.lock().await.entry.has_turn = true;
        Ok(true)
    }

    async fn sleep(&self, time: Duration) -> Result<()> {
        unless_stopped(self.stop, tokio::time::sleep(time).map(Ok)).await
    }

    /// Only waiting could last for ever, as this load may have the function's one place.
    async fn see_to_its_end(&self, name: Name, ended: &mut Vec<Report>) -> Result<()> {
        let (timing, mut problem, mut rounds) = (self.ledger.timing, None, 0);
        while rounds < MAX_ROUNDS {
            let Some(entry) = unless_stopped(self.stop, self.ledger.entry(&name)).await? else {
                return Ok(());
            };
            let entry = unless_stopped(self.stop, self.ledger.with_shares(entry)).await?;
            if entry.closed {
                let wait = entry.tally.settled_at.since(Timestamp::now()).min(timing.settling);
                return self.sleep(wait).await;
            } else if !entry.shares.is_empty() && Timestamp::now() < entry.worked_at + timing.workers_grace() {
                self.sleep(timing.lease).await?;
                rounds = 0;
                continue;
            }
            rounds += 1;
            let subject = Subject::Stored { work_bucket: self.ledger.bucket.name.clone(), name: name.clone() };
            let terms = Terms {
                role: Caller::LaterUpload,
                deadline: self.terms.deadline,
                cancel: self.stop.clone(),
                ..Terms::default()
            };
            let outcome = start::run(self.clients.clone(), subject, terms).await;
            problem.clone_from(&outcome.report.error);
            ended.extend(outcome.earlier.into_iter().chain(outcome.is_news.then_some(outcome.report)));
        }
        let problem = problem.unwrap_or_default();
        Err(FailureCode::LedgerConflict
            .because(format!("load {} of an earlier upload could not be ended: {problem}", name.id)))
    }
}
