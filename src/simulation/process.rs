//! One command or invocation: its clock, its machine, and the faults that strike it and its calls.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::ready;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, poll_fn};
use tokio::task::unconstrained;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::faults::{Fault, Journey};
use super::world::{State, World};
use crate::aws::{CallError, CallErrorKind, Clock, Timestamp, Timing};
use crate::report::Report;
use crate::runtime::Machine;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Service {
    S3,
    DynamoDb,
    Notifier,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Command,
    Invocation,
    /// The process through which the checks read. No fault strikes it, and its calls take no time.
    Observer,
}

#[derive(Debug)]
pub(super) struct Process {
    pub(super) world: World,
    pub(super) number: u32,
    kind: Kind,
    clock_offset_millis: i64,
    scratch_bytes: u64,
    cores: usize,
    crashed: CancellationToken,
    thaws_at: Mutex<Instant>,
    outage: Mutex<Option<(Service, Instant)>>,
}

impl Process {
    pub(super) fn start(world: &World, kind: Kind) -> Arc<Self> {
        let state = &mut *world.lock();
        let largest_offset = match kind {
            Kind::Command if state.faults.has_clock_offsets => state.random.choice([60_000, 7_200_000]).unwrap(),
            Kind::Invocation if state.faults.has_clock_offsets => 40_000,
            _ => 0,
        };
        state.processes += 1;
        Arc::new(Self {
            world: world.clone(),
            number: state.processes,
            kind,
            clock_offset_millis: state.random.i64(-largest_offset..=largest_offset),
            cores: state.random.usize(1..=4),
            // With the two smaller ones, a file takes several segments or is staged from the start.
            scratch_bytes: state.random.choice([0, 80 << 10, 1 << 30, 1 << 30]).unwrap(),
            crashed: CancellationToken::new(),
            thaws_at: Mutex::new(Instant::now()),
            outage: Mutex::new(None),
        })
    }

    /// Runs the process's main task. `None` if it crashed.
    pub(super) async fn run<T>(&self, what: &str, main: impl Future<Output = T>) -> Option<T> {
        self.log(&format!("{what}, with its clock off by {} ms", self.clock_offset_millis));
        let mut main = pin!(main);
        let mut thaw = pin!(sleep(Duration::ZERO));
        let unless_frozen = poll_fn(|context| {
            let thaws_at = *self.thaws_at.lock().unwrap();
            if Instant::now() < thaws_at {
                thaw.as_mut().reset(thaws_at);
                ready!(thaw.as_mut().poll(context));
            }
            main.as_mut().poll(context)
        });
        tokio::select! {
            biased;
            () = self.crashed.cancelled() => {
                self.world.lock().monitor.is_rough = true;
                self.log("crashes");
                None
            }
            ended = unless_frozen => Some(ended),
        }
    }

    pub(super) fn crash_after(&self, time: Duration) {
        let crashed = self.crashed.clone();
        tokio::spawn(sleep(time).map(move |()| crashed.cancel()));
    }

    pub(super) fn log(&self, line: &str) {
        self.world.log(format_args!("p{} {line}", self.number));
    }

    pub(super) fn log_report(&self, Report { status, records, error, warnings, .. }: &Report) {
        self.log(&format!("reports {status:?} {records:?} {error:?} {warnings:?}"));
    }

    /// Draws a fault, and returns whether it is `fault`. This lets one part of a call fail, such as an item of a batch.
    pub(super) fn meets(&self, fault: Fault) -> bool {
        self.draw_fault() == Some(fault)
    }

    fn draw_fault(&self) -> Option<Fault> {
        if self.kind == Kind::Observer || self.world.is_calm() {
            return None;
        }
        let state = &mut *self.world.lock();
        state.faults.draw(&mut state.random)
    }

    /// Makes one call. Once it is sent, it is carried out whatever becomes of the caller.
    pub(super) async fn call<T: Send + 'static>(
        &self,
        service: Service,
        what: String,
        carry_out: impl FnOnce(&mut State, Timestamp) -> Result<T, CallError> + Send + 'static,
    ) -> Result<T, CallError> {
        let world = self.world.clone();
        if self.kind == Kind::Observer {
            return carry_out(&mut world.lock(), world.now());
        }
        if self.crashed.is_cancelled() {
            return std::future::pending().await;
        }
        let fault = self.strike(service);
        let journey = Journey::under(fault, Timing::default(), &mut world.lock().random);
        if let Some(fault) = fault {
            self.log(&format!("{what} meets {fault:?}"));
        }
        let number = self.number;
        let carrying_out = journey.arrival.map(|arrival| {
            tokio::spawn(sleep(arrival).map(move |()| {
                let result = carry_out(&mut world.lock(), world.now());
                match &result {
                    Ok(_) => world.log(format_args!("p{number} {what}")),
                    Err(error) => world.log(format_args!("p{number} {what} gives {:?}", error.kind)),
                }
                result
            }))
        });
        sleep(journey.end).await;
        let kind = match (fault, carrying_out) {
            (Some(Fault::Refusal), _) => CallErrorKind::Throttled,
            (Some(Fault::Outage), _) => CallErrorKind::Fatal,
            (None | Some(Fault::Crash | Fault::Freeze), Some(result)) => return result.await.unwrap(),
            _ => CallErrorKind::Unanswered,
        };
        Err(CallError::new(kind, format!("{kind:?}, as simulated")))
    }

    /// Chooses a call's fault, and sets off what that does to the whole process.
    fn strike(&self, service: Service) -> Option<Fault> {
        let now = Instant::now();
        if self.outage.lock().unwrap().is_some_and(|(out, until)| out == service && now < until) {
            return Some(Fault::Outage);
        }
        let fault = self.draw_fault()?;
        self.world.lock().monitor.is_rough |= fault != Fault::Refusal;
        match fault {
            Fault::Outage => *self.outage.lock().unwrap() = Some((service, now + self.world.between(0.0, 20.0))),
            Fault::Freeze => *self.thaws_at.lock().unwrap() = now + self.world.between(1.0, 60.0),
            // The crash comes before, during or just after the call, or in a wait that follows it.
            Fault::Crash if self.world.one_in(4) => self.crash_after(self.world.between(0.0, 3.0)),
            Fault::Crash => self.crash_after(self.world.between(0.0, 0.08)),
            // The sender then has no time to note that its write went unanswered.
            Fault::LateWrite if self.world.one_in(6) => self.crash_after(self.world.between(0.0, 0.08)),
            _ => {}
        }
        Some(fault)
    }

    /// A freeze can come between the decision to make a call and its sending, or before its answer is read.
    pub(super) async fn wait_while_frozen(&self) {
        let thaws_at = *self.thaws_at.lock().unwrap();
        if Instant::now() < thaws_at {
            sleep_until(thaws_at).await;
        }
    }
}

impl Clock for Process {
    fn now(&self) -> Timestamp {
        Timestamp(self.world.now().0.saturating_add_signed(self.clock_offset_millis))
    }

    fn random(&self) -> u64 {
        self.world.lock().random.u64(..)
    }

    fn new_id(&self) -> String {
        let random = std::array::from_fn(|_| self.random() as u8);
        uuid::Builder::from_unix_timestamp_millis(self.now().0, &random).into_uuid().simple().to_string()
    }
}

/// Computations run in place. The reading thread only computes, and everything else stands still until its next
/// message, so its pace cannot change the trace.
impl Machine for Process {
    fn start(&self, work: Box<dyn FnOnce() + Send>) {
        work();
    }

    fn cores(&self) -> usize {
        self.cores
    }

    fn wait_for_thread<'a>(&self, wait: BoxFuture<'a, ()>) -> BoxFuture<'a, ()> {
        // Computing takes time, so that a stop can come in the middle of reading.
        let computing = sleep(self.world.between(0.0, 0.1));
        computing.map(|()| futures::executor::block_on(unconstrained(wait))).boxed()
    }

    fn scratch_bytes(&self) -> u64 {
        self.scratch_bytes
    }
}
