//! Runs one attempt at a load: the work, the heartbeat that renews the lease, and the watch for interruptions.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::ending::{Ending, StartingPoint, end_attempt, unsaved_stop};
use super::journal::LoadJournal;
use super::ledger::{Entry, InLine, Lease};
use super::options::{AttemptResult, Interruption, Options, RunAttempt};
use super::shares::collect_shares;
use super::state::{Event, Stage};
use super::uploads::Waiting;
use super::writing::{Prefetched, Writing};
use crate::aws::Clients;
use crate::error::Result;
use crate::model::Schema;
use crate::pipeline::Tracker;
use crate::report::{RejectsFile, Report};
use crate::runtime::{sleep_unless_stopped, unless_stopped};

/// With less than this to go, staging and starting workers would cost more time than they save.
const WORTH_WORKERS: Duration = Duration::from_secs(120);
/// After this many saves requested by the writer, such saves pause for a whole heartbeat.
const SAVES_IN_A_ROW: u64 = 50;

/// A load that this process has claimed, and the task to run on it.
pub(super) struct Taken {
    pub(super) entry: Entry,
    pub(super) lease: Option<Lease>,
    pub(super) task: Task,
}

pub(super) enum Task {
    Write(Prefetched),
    End(Ending),
}

impl Task {
    /// The table's schema, if it has been described already.
    pub(super) fn schema(&self) -> Option<&Schema> {
        let Self::Write(prefetched) = self else { return None };
        prefetched.description.as_deref()?.as_ref().ok().map(|(schema, _)| schema)
    }
}

struct Attempt<'a> {
    clients: &'a Clients,
    options: &'a Options,
    run_earlier: RunAttempt,
    journal: &'a LoadJournal,
    tracker: &'a Tracker,
    stop: &'a CancellationToken,
    interruption: OnceLock<Interruption>,
    may_fan_out: bool,
}

pub(super) async fn run(clients: &Clients, options: &Options, taken: Taken, run_earlier: RunAttempt) -> AttemptResult {
    let entry = taken.entry.clone();
    let tracker = Tracker::new(entry.tally.clone(), &entry.source, options.progress.clone());
    let result = tokio::select! {
        biased;
        result = run_to_end(clients, options, taken, &tracker, run_earlier) => result,
        () = options.out_of_patience() => unsaved_stop(entry, &tracker),
    };
    AttemptResult { left_to_settle: tracker.checkpoint().settled_at.since(clients.clock.now()), ..result }
}

async fn run_to_end(
    clients: &Clients,
    options: &Options,
    Taken { entry, lease, task }: Taken,
    tracker: &Tracker,
    run_earlier: RunAttempt,
) -> AttemptResult {
    let stop = &CancellationToken::new();
    let start = StartingPoint::of(&entry, clients.clock.now());
    let may_fan_out = options.caller.has_state_machine()
        && lease.is_some()
        && !entry.is_share()
        && entry.settings.fan_out != Some(false);
    let journal = LoadJournal::new(entry, lease, tracker.clone(), Arc::clone(&clients.clock));
    let attempt = Attempt {
        clients,
        options,
        run_earlier,
        journal: &journal,
        tracker,
        stop,
        interruption: OnceLock::new(),
        may_fan_out,
    };
    let mut earlier = Vec::new();
    let ending = attempt.supervise(task, &mut earlier).await;
    // Earlier uploads' ends must be announced first. The caller does that, so it then announces this end too.
    let announcer = options.announcer.as_ref().filter(|_| earlier.is_empty());
    // Boxed, as these futures are large.
    let result = Box::pin(end_attempt(journal.into_held(), &options.caller, announcer, ending, start)).await;
    AttemptResult { earlier, ..result }
}

impl Attempt<'_> {
    /// Runs the work beside the heartbeat and the watch for interruptions.
    async fn supervise(&self, task: Task, earlier: &mut Vec<Report>) -> Ending {
        let done = CancellationToken::new();
        let working = async {
            let _done_at_exit = done.drop_guard_ref();
            Box::pin(self.work(task, earlier)).await
        };
        let beating = self.stop_on_failure(self.heartbeat(&done));
        let saving = self.stop_on_failure(self.save_when_needed(&done));
        let watching = done.run_until_cancelled(async { self.interrupt(self.options.interruption().await) });
        let (worked, kept, saved, _) = tokio::join!(working, beating, saving, watching);
        match (kept.and(saved).and(worked), self.interruption.get()) {
            (Ok(ending), _) => ending,
            (Err(_), Some(Interruption::Cancelled)) => Ending::Cancelled,
            (Err(_), Some(Interruption::Paused)) => Ending::Paused,
            (Err(failure), None) => Ending::Failed(failure),
        }
    }

    async fn stop_on_failure(&self, task: impl Future<Output = Result<()>>) -> Result<()> {
        task.await.inspect_err(|_| self.stop.cancel())
    }

    fn interrupt(&self, interruption: Interruption) {
        // If a failure has stopped the attempt already, that is the one to report.
        if !self.stop.is_cancelled() {
            self.interruption.get_or_init(|| interruption);
            self.stop.cancel();
        }
    }

    /// Saves a checkpoint on every beat. A save is never cut short, so that none lands after the attempt's last.
    async fn heartbeat(&self, done: &CancellationToken) -> Result<()> {
        let interval = self.clients.timing.heartbeat();
        let mut pending_before = 0;
        while sleep_unless_stopped(done, interval).await.is_ok() {
            self.journal.checkpoint(None).await?;
            let mut held = self.journal.lock().await;
            let pending = held.entry.tally.counts.records().pending;
            let done_in_beat = u64::saturating_sub(pending_before, pending);
            let beats_to_go = pending.checked_div(done_in_beat).unwrap_or_default();
            pending_before = pending;
            let has_far_to_go = beats_to_go as f64 > WORTH_WORKERS.div_duration_f64(interval);
            let is_alone = held.entry.state().stage() == Some(&Stage::Alone);
            if held.entry.is_asked_to_stop() {
                self.interrupt(Interruption::Cancelled);
            } else if self.may_fan_out && is_alone && has_far_to_go && self.tracker.is_outpaced() {
                held.apply(Event::Outpaced);
                self.interrupt(Interruption::Paused);
            }
        }
        Ok(())
    }

    async fn save_when_needed(&self, done: &CancellationToken) -> Result<()> {
        let heartbeat = self.clients.timing.heartbeat();
        let mut saves = 0;
        while done.run_until_cancelled(self.tracker.save_needed()).await.is_some() {
            self.journal.checkpoint(None).await?;
            saves += 1;
            // `riffle cancel` must read and write the entry between two saves. The long pause lets it do so over a
            // slow connection.
            let pause = if saves % SAVES_IN_A_ROW == 0 { heartbeat } else { heartbeat / 20 };
            done.run_until_cancelled(tokio::time::sleep(pause)).await;
        }
        Ok(())
    }

    async fn work(&self, task: Task, earlier: &mut Vec<Report>) -> Result<Ending> {
        let Self { clients, options, run_earlier, journal, tracker, stop, may_fan_out, .. } = *self;
        let had_workers = unless_stopped(stop, collect_shares(journal)).await?;
        let prefetched = match task {
            Task::Write(prefetched) => prefetched,
            Task::End(ending) => return Ok(ending),
        };
        if let Some(path) = &options.rejects_file {
            journal.lock().await.rejects_file = Some(RejectsFile::open(path).await?);
        }
        let entry = journal.entry().await;
        if had_workers {
            entry.settings.tolerate(tracker.records().rejected)?;
        }
        if let (Some(Stage::Queued), Some(ledger), Some(upload)) =
            (entry.state().stage(), &journal.ledger, &entry.upload)
        {
            let InLine::After(names) = unless_stopped(stop, ledger.line_up(clients, &entry, upload)).await? else {
                return Ok(Ending::Stale);
            };
            let waiting = Waiting { clients, deadline: options.deadline, stop, ledger, run_earlier };
            for name in names {
                waiting.end_earlier_load(name, earlier).await?;
            }
        }
        journal.lock().await.apply(Event::EarlierUploadsEnded { fan_out: entry.settings.fan_out == Some(true) });
        Writing { clients, journal, tracker, stop, has_deadline: options.deadline.is_some(), may_fan_out }
            .run(prefetched)
            .await
    }
}
