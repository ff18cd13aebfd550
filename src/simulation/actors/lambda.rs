//! A model of Lambda, and of the template's state machine and schedule.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use super::run::Run;
use crate::lambda::{Function, time_to_work};
use crate::simulation::fakes::WORK_BUCKET;
use crate::simulation::process::{Kind, Process};
use crate::simulation::scenario::RULES;
use crate::simulation::seams::clients_of;

pub(super) const SWEEP_INTERVAL: Duration = Duration::from_secs(15 * 60);
/// The seconds before each retry: of an asynchronous event, and of each state in the template.
const EVENT_RETRIES: &[u64] = &[60, 120];
const CONTINUE_RETRIES: &[u64] = &[5, 15, 45, 135, 405];
const WORK_RETRIES: &[u64] = &[5, 10];
const GIVE_UP_RETRIES: &[u64] = &[10, 20, 40];

impl Run {
    /// The function's answer, or `None` if the invocation failed, crashed or ran out of time.
    async fn invoke(&self, event: &Value) -> Option<Value> {
        let _place = self.concurrency.acquire().await.unwrap();
        let process = Process::start(&self.world, Kind::Invocation);
        let timeout = self.scenario.function_timeout;
        process.crash_after(timeout);
        let has_state_machine = self.scenario.story.has_state_machine();
        let rules = self.scenario.waits_for_markers().then(|| format!("s3://{WORK_BUCKET}/{RULES}").parse().unwrap());
        let function = Function::new(clients_of(&process), self.scenario.settings.clone(), rules)
            .state_machine(has_state_machine.then(|| "machine".to_owned()))
            .event_bus(Some("bus".to_owned()));
        let deadline = Instant::now() + time_to_work(timeout.as_millis() as u64, 0);
        let handling = Box::pin(function.handle(event.clone(), Some(deadline.into_std())));
        let answer = process.run(&format!("is invoked with {event}"), handling).await?.ok()?;
        for report in &answer.loads {
            process.log_report(report);
        }
        (!answer.needs_retry()).then(|| json!(answer))
    }

    async fn invoke_with_retries(&self, event: &Value, retries: &[u64]) -> Option<Value> {
        for seconds in [0].iter().chain(retries) {
            sleep(Duration::from_secs(*seconds)).await;
            if let Some(answer) = self.invoke(event).await {
                return Some(answer);
            }
        }
        None
    }

    /// Invokes the function asynchronously, as S3 does.
    pub(super) async fn deliver(&self, event: Value) {
        if self.invoke_with_retries(&event, EVENT_RETRIES).await.is_none() {
            self.failure_queue.lock().unwrap().push(event);
        }
    }

    pub(super) async fn sweep_for_ever(self: Arc<Self>) {
        // The first sweep comes within two minutes, so that it finds loads that are still running.
        self.world.wait_up_to(120.0).await;
        loop {
            let next = sleep(SWEEP_INTERVAL);
            self.invoke_with_retries(&json!({"riffle": "sweep"}), EVENT_RETRIES).await;
            next.await;
        }
    }

    pub(super) async fn serve_state_machine(self: Arc<Self>) {
        let (sender, mut inputs) = mpsc::unbounded_channel();
        self.world.lock().state_machine = Some(sender);
        while let Some(input) = inputs.recv().await {
            self.tasks.spawn(Arc::clone(&self).execute(serde_json::from_str(&input).unwrap()));
        }
    }

    async fn execute(self: Arc<Self>, step: Value) {
        while let Some(answer) = self.invoke_with_retries(&step, CONTINUE_RETRIES).await {
            match answer["next"].as_str() {
                Some("continue") => {}
                Some("fan_out") => {
                    drop(join_all(answer["shares"].as_array().unwrap().iter().map(|it| self.work(it))).await)
                }
                _ => return,
            }
        }
        let give_up = json!({"riffle": "give_up", "load": step["load"], "error": "States.TaskFailed"});
        self.invoke_with_retries(&give_up, GIVE_UP_RETRIES).await;
    }

    async fn work(&self, share: &Value) {
        while self.invoke_with_retries(share, WORK_RETRIES).await.is_some_and(|answer| answer["next"] == "continue") {}
    }
}
