//! All that the processes of one run share: the services, the time, the faults and the trace.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use fastrand::Rng;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::fakes::{Objects, Table};
use super::faults::{Faults, between};
use super::monitor::Monitor;
use crate::aws::Timestamp;

/// The true time at which every run starts.
const START: Timestamp = Timestamp(1_800_000_000_000);

#[derive(Clone)]
pub(super) struct World {
    started_at: Instant,
    state: Arc<Mutex<State>>,
}

pub(super) struct State {
    pub(super) random: Rng,
    pub(super) faults: Faults,
    pub(super) objects: Objects,
    pub(super) table: Table,
    pub(super) monitor: Monitor,
    pub(super) processes: u32,
    /// The names of the executions so far, and the way to the state machine for a new one's input.
    pub(super) executions: BTreeSet<String>,
    pub(super) state_machine: Option<mpsc::UnboundedSender<String>>,
    pub(super) trace: Vec<String>,
}

impl State {
    /// Keeps the table as the last mirror has left it.
    pub(super) fn note_mirrored(&mut self) {
        self.monitor.nights.mirrored = self.table.items().cloned().collect();
    }
}

impl World {
    pub(super) fn new(random: Rng, faults: Faults, monitor: Monitor) -> Self {
        let state = State {
            random,
            faults,
            objects: Objects::default(),
            table: Table::new(),
            monitor,
            processes: 0,
            executions: BTreeSet::new(),
            state_machine: None,
            trace: Vec::new(),
        };
        Self { started_at: Instant::now(), state: Arc::new(Mutex::new(state)) }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The time by AWS's clock.
    pub(super) fn now(&self) -> Timestamp {
        START + self.started_at.elapsed()
    }

    pub(super) fn calm_at(&self) -> Instant {
        self.started_at + self.lock().faults.last_for
    }

    /// Lets the faults go on for another minute.
    pub(super) fn renew_faults(&self) {
        self.lock().faults.last_for = self.started_at.elapsed() + Duration::from_secs(60);
    }

    pub(super) fn is_calm(&self) -> bool {
        Instant::now() >= self.calm_at()
    }

    pub(super) fn one_in(&self, count: u32) -> bool {
        self.lock().random.u32(..count) == 0
    }

    pub(super) fn between(&self, least_seconds: f64, most_seconds: f64) -> Duration {
        between(&mut self.lock().random, least_seconds, most_seconds)
    }

    pub(super) async fn wait_up_to(&self, seconds: f64) {
        tokio::time::sleep(self.between(0.0, seconds)).await;
    }

    /// Adds a line to the trace, and after it any breach that the monitor has found since the last.
    pub(super) fn log(&self, line: impl Display) {
        let time = self.started_at.elapsed();
        let state = &mut *self.lock();
        state.trace.push(format!("{:>5}.{:03} {line}", time.as_secs(), time.subsec_millis()));
        state.trace.extend(state.monitor.take_untraced().iter().map(|breach| format!("BREACH: {breach}")));
    }
}

impl fmt::Debug for World {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("World")
    }
}
