//! A person at a terminal, who loads, resumes, cancels and collects.

use std::time::Duration;

use futures::FutureExt;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::run::Run;
use crate::aws::Timing;
use crate::commands::Collector;
use crate::error::{FailureCode, Result};
use crate::load::{Entry, Input, Ledger, Load};
use crate::report::{Report, Status};
use crate::simulation::fakes::{TABLE, WORK_BUCKET};
use crate::simulation::process::{Kind, Process};
use crate::simulation::seams::clients_of;

/// Whether a load has come to an end that no resume would change.
pub(crate) fn is_over(load: &Entry) -> bool {
    let is_final = |code| {
        matches!(
            code,
            FailureCode::TooManyRejects
                | FailureCode::AllRejected
                | FailureCode::BrakeTripped
                | FailureCode::StrictWarning
                | FailureCode::LimitExceeded
        )
    };
    load.state().is_closed() || load.state().failure().is_some_and(|failure| is_final(failure.code))
}

impl Run {
    /// Gives the report, unless the command crashed or was stopped with Ctrl-C.
    pub(super) async fn command(&self, what: &str, load: Load) -> Option<Report> {
        let process = Process::start(&self.world, Kind::Command);
        let clients = clients_of(&process);
        let is_interrupted = self.scenario.has_meddler && !self.world.is_calm() && self.world.one_in(3);
        if is_interrupted {
            let stop = load.stopper();
            tokio::spawn(sleep(self.world.between(0.0, 12.0)).map(move |()| stop()));
        }
        let report = process.run(what, Box::pin(load.run(&clients))).await?;
        process.log_report(&report);
        (!is_interrupted).then_some(report)
    }

    pub(super) async fn resume(&self, id: &str) -> Option<Report> {
        self.command(&format!("resumes {id}"), Load::resume(WORK_BUCKET, id)).await
    }

    async fn cancel(&self, file: usize, id: &str) {
        let began_at = self.world.now();
        let report = self.command(&format!("cancels {id}"), Load::cancel(WORK_BUCKET, id)).await;
        if report.is_some_and(|report| report.status == Status::Cancelled) {
            self.world.lock().monitor.files[file].cancelled_at = began_at;
        }
    }

    /// Loads a file, and goes on with it after every stop. With `may_give_up`, a first failure can be its last.
    pub(super) async fn load(&self, file: usize, input: &Input, may_give_up: bool) {
        let what = format!("loads {}", input.address());
        let start = || self.command(&what, Load::of(input.clone(), self.scenario.settings.clone()));
        let done = CancellationToken::new();
        let loading = async {
            let _done_at_exit = done.drop_guard_ref();
            let mut report = start().await;
            if may_give_up
                && !self.scenario.has_meddler
                && report.as_ref().is_some_and(|it| it.status == Status::Failed)
            {
                return;
            }
            loop {
                let load = self.loads_of(file).await.pop();
                // As in a script, the next file follows the moment that a command has reported this one's end.
                if let (Some(load), Some(report)) = (&load, &report)
                    && is_over(load)
                    && (report.status, &report.code) == (load.state().status(), &load.to_report().code)
                {
                    return;
                }
                // The entry of a command that has died may still be on its way.
                sleep(if load.is_some() { self.world.between(0.0, 20.0) } else { Timing::default().settling }).await;
                report = match self.loads_of(file).await.pop() {
                    Some(load) => self.resume(&load.name.id).await,
                    None => start().await,
                };
            }
        };
        tokio::join!(loading, self.meddle(file, &done));
    }

    /// Now and then cancels or resumes a file's load, whatever it is doing.
    pub(super) async fn meddle(&self, file: usize, done: &CancellationToken) {
        while self.scenario.has_meddler
            && done.run_until_cancelled(self.world.wait_up_to(30.0)).await.is_some()
            && !self.world.is_calm()
        {
            match self.loads_of(file).await.pop() {
                Some(load) if load.state().is_closed() => return,
                Some(load) if self.world.one_in(2) => self.cancel(file, &load.name.id).await,
                Some(load) => drop(self.resume(&load.name.id).await),
                None => {}
            }
        }
    }

    /// Runs `riffle gc --delete --older-than 0s`.
    pub(super) async fn collect(&self) {
        let process = Process::start(&self.world, Kind::Command);
        let clients = clients_of(&process);
        let collecting = async {
            let ledger = Ledger::new(&clients, WORK_BUCKET)?;
            let collector = Collector::new(clients.clone(), Some(ledger), &[TABLE.to_owned()], &[], None).await?;
            let (orphans, _) = collector.find(Duration::ZERO).await?;
            for of_load in orphans {
                collector.delete(&of_load).await?;
            }
            Result::<()>::Ok(())
        };
        let collected = process.run("collects orphans", Box::pin(collecting)).await;
        process.log(&format!("has collected: {collected:?}"));
    }
}
