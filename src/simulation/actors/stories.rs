//! Plays a scenario from its first upload until everything has ended.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use serde_json::Value;
use tokio::time::{sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::application::ApplicationWrite;
use super::lambda::SWEEP_INTERVAL;
use super::operator::is_over;
use super::run::Run;
use crate::aws::Timing;
use crate::load::Load;
use crate::simulation::fakes::WORK_BUCKET;
use crate::simulation::feed::{Record, lines, number_of};
use crate::simulation::monitor::WatchedFile;
use crate::simulation::scenario::Story;

impl Run {
    /// Gives the application's writes.
    pub(crate) async fn play(self: &Arc<Self>) -> Vec<(usize, ApplicationWrite)> {
        tokio::spawn(Arc::clone(self).serve_state_machine());
        tokio::spawn(Arc::clone(self).sweep_for_ever());
        let done = CancellationToken::new();
        let telling = async {
            let _done_at_exit = done.drop_guard_ref();
            match self.scenario.story {
                Story::Command => self.load_in_turn().await,
                Story::Uploads { .. } => self.upload_over_each_other().await,
                Story::Exports => self.load_exports().await,
                Story::Restore => self.restore().await,
                Story::Mirrors { by_function, .. } => self.mirror_nights(by_function).await,
            }
        };
        let (_, mut writes, _) = tokio::join!(Box::pin(telling), self.run_application(), self.keep_collecting(&done));
        self.wait_for_rest().await;
        if matches!(self.scenario.story, Story::Uploads { .. } | Story::Mirrors { .. }) {
            self.answer_alarms().await;
        } else {
            self.finish_last_load().await;
        }
        if self.scenario.story.is_of_mirrors() {
            writes.extend(self.undo_last_night().await);
        }
        if self.scenario.has_gc {
            self.collect().await;
        }
        if self.scenario.waits_for_markers() {
            sleep(Timing::default().abandonment).await;
        }
        // The last sweep publishes what is left in the outbox.
        sleep(2 * SWEEP_INTERVAL).await;
        writes
    }

    async fn keep_collecting(&self, done: &CancellationToken) {
        while self.scenario.has_gc
            && self.scenario.story != Story::Restore
            && done.run_until_cancelled(self.world.wait_up_to(40.0)).await.is_some()
            && !self.world.is_calm()
        {
            self.collect().await;
        }
    }

    /// Waits until the faults have stopped and no load runs, without any operator stepping in.
    async fn wait_for_rest(&self) {
        sleep_until(self.world.calm_at()).await;
        self.tasks.close();
        loop {
            self.tasks.wait().await;
            if !self.loads().await.iter().any(|load| load.state().is_running()) {
                return;
            }
            sleep(SWEEP_INTERVAL).await;
        }
    }

    async fn load_in_turn(&self) {
        let files = self.scenario.files.len();
        for file in 0..files {
            self.load(file, &self.upload(file).await, file + 1 < files).await;
        }
    }

    /// An event can come late, which also reorders events, and it can come twice.
    fn send(self: &Arc<Self>, event: &Value) {
        for _ in 0..if self.world.one_in(3) { 2 } else { 1 } {
            let delay = self.world.between(0.0, if self.world.one_in(3) { 60.0 } else { 1.0 });
            let run = Arc::clone(self);
            let event = event.clone();
            self.tasks.spawn(async move {
                sleep(delay).await;
                run.deliver(event).await;
            });
        }
    }

    async fn upload_over_each_other(self: &Arc<Self>) {
        if self.scenario.waits_for_markers() {
            self.send(&self.upload_stray());
        }
        for file in 0..self.scenario.files.len() {
            for event in self.upload_with_events(file) {
                self.send(&event);
            }
            let run = Arc::clone(self);
            self.tasks.spawn(async move { run.meddle(file, &CancellationToken::new()).await });
            self.world.wait_up_to(if self.world.one_in(2) { 40.0 } else { 4.0 }).await;
        }
        self.wait_for_rest().await;
    }

    /// Redrives the failure queue, and resumes every load that has stopped.
    async fn answer_alarms(&self) {
        let events = std::mem::take(&mut *self.failure_queue.lock().unwrap());
        for event in events {
            self.deliver(event).await;
        }
        self.wait_for_rest().await;
        for load in self.loads().await {
            if !is_over(&load) && self.file_of(&load).is_some() {
                self.resume(&load.name.id).await;
            }
        }
    }

    /// The meddler may have resumed a load that had failed for good, and crashed.
    async fn finish_last_load(&self) {
        let last = self.world.lock().monitor.files.len() - 1;
        for load in self.loads_of(last).await.iter().filter(|load| !is_over(load)) {
            self.resume(&load.name.id).await;
        }
    }

    async fn load_exports(&self) {
        let load = async |file: usize| {
            // With no earlier export on record, any would be taken.
            while file > 0 && self.world.lock().monitor.files[0].keys_seen.is_empty() {
                sleep(Duration::from_secs(1)).await;
            }
            self.load(file, &self.upload_export(file), false).await;
        };
        join_all((0..self.scenario.files.len()).map(load)).await;
    }

    async fn mirror_nights(self: &Arc<Self>, by_function: bool) {
        for file in 0..self.scenario.files.len() {
            let (input, event) = self.upload_night(file);
            let run = Arc::clone(self);
            if by_function {
                self.send(&event);
                self.tasks.spawn(async move { run.meddle(file, &CancellationToken::new()).await });
            } else {
                self.tasks.spawn(async move { run.load(file, &input, false).await });
                // A command's place among the mirrors is fixed with its entry, and in whole seconds.
                while self.loads_of(file).await.is_empty() {
                    sleep(Duration::from_secs(1)).await;
                }
                sleep(Duration::from_secs(1)).await;
            }
            self.world.wait_up_to(if self.world.one_in(2) { 40.0 } else { 4.0 }).await;
        }
        self.wait_for_rest().await;
    }

    /// Lets the last night past its brake, and then takes it back. Each meets new faults. It gives the application's
    /// writes during the undo.
    async fn undo_last_night(&self) -> Vec<(usize, ApplicationWrite)> {
        let last = self.scenario.files.len() - 1;
        let Some(load) = self.loads_of(last).await.pop() else { return Vec::new() };
        let id = &load.name.id;
        self.world.renew_faults();
        while self.ledger().known_load(id).await.is_ok_and(|load| !load.state().is_closed()) {
            self.command(&format!("releases {id}"), Load::resume(WORK_BUCKET, id).max_deletes("100%".parse().ok()))
                .await;
            self.world.wait_up_to(20.0).await;
        }
        self.wait_for_rest().await;
        sleep(Timing::default().settling).await;
        self.world.lock().note_mirrored();
        if self.ledger().known_load(id).await.is_ok_and(|load| load.undo_until().is_none()) {
            return Vec::new();
        }

        self.world.renew_faults();
        let done = CancellationToken::new();
        let undoing = async {
            let _done_at_exit = done.drop_guard_ref();
            loop {
                match self.loads().await.iter().find(|load| load.settings.undoes.is_some()) {
                    Some(undo) if is_over(undo) => return,
                    Some(undo) => self.resume(&undo.name.id).await,
                    None => self.command(&format!("undoes {id}"), Load::undo(WORK_BUCKET, id)).await,
                };
                // The entry of a command that has died may still be on its way.
                sleep(Timing::default().settling).await;
            }
        };
        let (_, writes, _) = tokio::join!(Box::pin(undoing), self.overwrite_during_undo(), self.keep_collecting(&done));
        self.wait_for_rest().await;
        writes
    }

    async fn restore(&self) {
        self.load(0, &self.upload(0).await, false).await;
        let as_record =
            |item| Some(Record { key: number_of(&item)?, item, is_delete: false, condition: None, flaw: None });
        let scan: Vec<Record> = self.world.lock().table.items().cloned().filter_map(as_record).collect();
        self.load(1, &self.upload(1).await, false).await;

        let input = self.upload_bytes(2, lines(&scan, Record::as_typed_json));
        self.world.lock().monitor.files.push(WatchedFile::of(scan));
        // The scan's items bear the first file's origins, so they look like its writes made again.
        self.world.lock().monitor.is_rough = true;
        let restoring = async {
            self.world.wait_up_to(3.0).await;
            self.load(2, &input, false).await;
        };
        let collecting = async {
            self.world.wait_up_to(4.0).await;
            self.collect().await;
        };
        tokio::join!(restoring, collecting);
    }
}
