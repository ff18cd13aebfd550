//! Writes bins to the table, at the pace that it will take.

mod bottleneck;
mod ceiling;
mod lanes;
mod pacer;
mod queue;
mod queued;
mod request;
mod window;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub(crate) use pacer::{DEFAULT_START, Feedback, Pacer, SHARE_OF_CAPACITY};

use crate::aws::{Backoff, CallError, CallErrorKind, Capacity, Clients, MAX_TRIES, S3Bucket, Timestamp, WriteAnswer};
use crate::error::{FailureCode, Result};
use crate::model::{Outcome, Schema, write_units};
use crate::order::Bin;
use crate::report::{KeyResult, Progress};
use crate::settings::Settings;
use bottleneck::Bottleneck;
use ceiling::Ceiling;
use lanes::LaneId;
use queue::Queue;
use queued::{Queued, Ticket};
use request::{judge_failed_condition, reason_for_invalid};
use window::{Flight, Window};

/// Each takes a connection, and Lambda allows 1,024 descriptors.
const MAX_BATCHES_IN_FLIGHT: usize = 128;
const MAX_UPLOADS_IN_FLIGHT: usize = 32;
/// How long a stopping load waits for answers, so that its counts are as exact as they can be.
const DRAIN_TIME: Duration = Duration::from_secs(1);
const STALL_LIMIT: Duration = Duration::from_secs(600);
const CAPACITY_INTERVAL: Duration = Duration::from_secs(60);

pub(crate) enum Work {
    Bin(Bin),
    /// What follows may repeat a key, so everything before it must land first.
    Barrier,
}

/// What the ledger allows the writer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Permit {
    /// Nothing is sent after this, as another holder may have the load by then.
    pub(crate) until: Timestamp,
    /// How many loads and workers share the table's ceiling, this one included.
    pub(crate) sharers: usize,
}

/// What the writer shares with the rest of its load.
pub(crate) struct Channels {
    pub(crate) work: mpsc::Receiver<Work>,
    pub(crate) permit: watch::Receiver<Permit>,
    pub(crate) progress: Progress,
    pub(crate) stop: CancellationToken,
}

/// The writes of one request.
struct Sent {
    writes: Vec<Queued>,
    lane: Option<LaneId>,
    /// The surcharge that the pacer was paid in advance.
    advance: u32,
}

enum Done {
    Batch { sent: Sent, flight: Flight, answer: Result<WriteAnswer, CallError> },
    Upload { ticket: Ticket, flight: Flight, stored: Result<()> },
    Described(Option<Capacity>),
}

pub(crate) struct Writer {
    target: Arc<(Clients, Schema)>,
    settings: Settings,
    work_bucket: Option<S3Bucket>,
    channels: Channels,
    bin: Bin,
    input: Input,
    queue: Queue,
    pacer: Pacer,
    /// How much more a single write has lately cost than its own size. It is billed by the stored item too.
    surcharge: f64,
    ceiling: Ceiling,
    bottleneck: Bottleneck,
    tasks: JoinSet<Done>,
    batches: Window,
    uploads: Window,
    described_at: Instant,
    throttled_since: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Input {
    InBin,
    Awaited,
    AtBarrier,
    Ended,
}

impl Writer {
    pub(crate) fn new(
        clients: &Clients,
        schema: Schema,
        capacity: Capacity,
        settings: &Settings,
        channels: Channels,
    ) -> Self {
        let now = Instant::now();
        let (settling, unsettled) =
            (clients.timing.settling, channels.progress.tally().settled_at.since(Timestamp::now()));
        Self {
            bottleneck: Bottleneck::new(&schema, now),
            queue: Queue::new(
                schema.clone(),
                now + unsettled.min(settling),
                settling,
                Backoff::new(clients.clock.random()),
            ),
            surcharge: 0.0,
            target: Arc::new((clients.clone(), schema)),
            work_bucket: settings.work_bucket.as_deref().map(|name| S3Bucket::new(clients, name)),
            settings: settings.clone(),
            channels,
            bin: Bin::default(),
            input: Input::Awaited,
            pacer: Pacer::new(now, capacity.warm.unwrap_or(pacer::DEFAULT_START)),
            ceiling: Ceiling::new(settings.max_wcu, capacity),
            tasks: JoinSet::new(),
            batches: Window::new(now, MAX_BATCHES_IN_FLIGHT),
            uploads: Window::new(now, MAX_UPLOADS_IN_FLIGHT),
            described_at: now,
            throttled_since: None,
        }
    }

    /// Ends when the work does, or when the load is stopped. No task outlives it.
    pub(crate) async fn run(mut self) -> Result<()> {
        let stop = self.channels.stop.clone();
        let outcome = self.write_all(&stop).await;
        let drained_at = (Instant::now() + DRAIN_TIME).into();
        while !self.batches.is_empty()
            && let Ok(Some(Ok(done))) = tokio::time::timeout_at(drained_at, self.tasks.join_next()).await
        {
            // The first failure is the one to report.
            let _ = self.finish(done);
        }
        if !self.batches.is_empty() {
            self.note_unanswered();
        }
        self.tasks.shutdown().await;
        if let Some(verdict) = self.bottleneck.verdict(self.ceiling.units_per_second(), self.ceiling.follows_capacity())
        {
            self.channels.progress.tally().held_back = Some(verdict);
        }
        outcome
    }

    async fn write_all(&mut self, stop: &CancellationToken) -> Result<()> {
        loop {
            let wake_at = self.start_what_is_due()?;
            if self.input == Input::Ended && self.queue.is_empty() {
                return Ok(());
            }
            let sleep = tokio::time::sleep_until(wake_at.unwrap_or_else(Instant::now).into());
            tokio::select! {
                biased;
                () = stop.cancelled() => return Ok(()),
                Some(done) = self.tasks.join_next() => {
                    self.finish(done.map_err(|error| FailureCode::Internal.because(format!("a write failed: {error}")))?)?;
                }
                work = self.channels.work.recv(), if self.input == Input::Awaited => match work {
                    Some(Work::Bin(bin)) => (self.bin, self.input) = (bin, Input::InBin),
                    Some(Work::Barrier) => self.input = Input::AtBarrier,
                    None => self.input = Input::Ended,
                },
                Ok(()) = self.channels.permit.changed() => {}
                () = sleep, if wake_at.is_some() => {}
            }
        }
    }

    /// Returns when to look again, unless only an answer, more work or a new permit can change anything.
    fn start_what_is_due(&mut self) -> Result<Option<Instant>> {
        let now = Instant::now();
        if self.input == Input::AtBarrier && self.queue.is_empty() {
            let wait = self.channels.progress.tally().settled_at.since(Timestamp::now());
            if !wait.is_zero() {
                return Ok(Some(now + wait.min(self.target.0.timing.settling)));
            }
            self.input = Input::Awaited;
        }
        let Permit { until, sharers } = *self.channels.permit.borrow();
        if Timestamp::now() >= until {
            return Ok(None);
        }
        self.pacer.set_ceiling(self.ceiling.units_per_second() / sharers as f64);
        loop {
            self.admit()?;
            self.start_uploads(now);
            let ready_at = self.queue.ready_at(now).into_iter().chain(self.queue.lanes.ready_at()).min();
            let due = ready_at.filter(|_| self.batches.has_room()).map(|time| time.max(self.pacer.ready_at()));
            if due.is_none_or(|time| time > now) {
                return Ok(due);
            }
            // A hot key's partition is the busiest, so it must never stand idle.
            if let Some((lane, bound, writes)) = self.queue.lanes.take_batch(now, self.pacer.batch_units()) {
                self.bottleneck.sent_in_lane(now, self.pacer.bound(now), bound, &writes);
                self.start_batch(now, writes, Some(lane));
            } else if let Some(writes) = self.queue.take_batch(now, self.pacer.batch_units()) {
                self.bottleneck.sent(now, self.pacer.bound(now));
                self.channels.progress.set_outpaced(self.bottleneck.is_outpaced());
                self.start_batch(now, writes, None);
            } else {
                return Ok(due);
            }
        }
    }

    fn admit(&mut self) -> Result<()> {
        while self.input == Input::InBin && self.queue.wants_more() {
            match self.bin.next() {
                Some(group) => self.queue.admit(group)?,
                None => (self.bin, self.input) = (Bin::default(), Input::Awaited),
            }
        }
        Ok(())
    }

    fn start_uploads(&mut self, now: Instant) {
        while self.uploads.has_room()
            && let Some(bucket) = &self.work_bucket
            && let Some((ticket, object)) = self.queue.take_upload()
        {
            let bucket = bucket.clone();
            let flight = self.uploads.enter(now, write_units(object.body.len()));
            self.tasks.spawn(async move { Done::Upload { ticket, flight, stored: bucket.store(&object).await } });
        }
    }

    fn start_batch(&mut self, now: Instant, writes: Vec<Queued>, lane: Option<LaneId>) {
        let units: u32 = writes.iter().map(|write| write.item.units).sum();
        let is_single = writes.iter().any(Queued::is_single);
        let advance = if is_single { self.surcharge.round() as u32 } else { 0 };
        self.pacer.spend(now, units + advance);
        let flight = self.batches.enter(now, units);
        let target = Arc::clone(&self.target);
        self.tasks.spawn(async move {
            let answer = request::send(&*target.0.tables, &target.1, &writes).await;
            Done::Batch { sent: Sent { writes, lane, advance }, flight, answer }
        });
        if self.ceiling.follows_capacity() && now >= self.described_at + CAPACITY_INTERVAL {
            self.described_at = now;
            let target = Arc::clone(&self.target);
            self.tasks.spawn(async move {
                Done::Described(target.0.describe_table(&target.1.table).await.ok().map(|(_, capacity)| capacity))
            });
        }
    }

    fn finish(&mut self, done: Done) -> Result<()> {
        let now = Instant::now();
        let settled = match done {
            Done::Batch { sent, flight, answer } => {
                self.batches.leave(now, flight);
                match answer {
                    Ok(answer) => self.taken(now, flight.sent_at, sent, answer)?,
                    Err(error) => self.failed(now, sent.writes, error)?.into_iter().collect(),
                }
            }
            Done::Upload { ticket, flight, stored } => {
                self.uploads.leave(now, flight);
                stored?;
                self.queue.finished(now, ticket)?.into_iter().collect()
            }
            Done::Described(capacity) => {
                if let Some(capacity) = capacity {
                    self.ceiling.capacity = capacity;
                }
                Vec::new()
            }
        };
        let mut tally = self.channels.progress.tally();
        let rejected_before = tally.records().rejected;
        settled.into_iter().for_each(|group| tally.count_turn(group));
        // The reader answers for its own rejects, and lets the segments before them be written.
        if tally.records().rejected > rejected_before {
            self.settings.tolerate(tally.records().rejected)
        } else {
            Ok(())
        }
    }

    fn note_unanswered(&self) {
        self.channels.progress.tally().unsettle_for(self.target.0.timing.settling);
    }

    fn taken(
        &mut self,
        now: Instant,
        sent_at: Instant,
        Sent { writes, lane, advance }: Sent,
        mut taken: WriteAnswer,
    ) -> Result<Vec<KeyResult>> {
        let mut outcome = Outcome::Landed;
        if let (Some(failed), [write]) = (&taken.failed_condition, writes.as_slice()) {
            let (judged, consumed) = judge_failed_condition(write, failed.stored.as_ref())?;
            outcome = judged;
            taken.consumed = Some(consumed);
        }
        let is_throttled = |write: &Queued| taken.throttled.contains(&write.item.key);
        self.bottleneck.count(&writes, is_throttled);
        self.bottleneck.blamed(taken.throttled_index);
        let mut feedback =
            Feedback { sent_at, items: writes.len(), throttled_items: 0, throttled_units: 0, extra_units: 0.0 };
        let was_single = writes.iter().any(Queued::is_single);
        let (mut expected_units, mut settled) = (0.0, Vec::with_capacity(writes.len()));
        for write in writes {
            if is_throttled(&write) {
                feedback.throttled_items += 1;
                feedback.throttled_units += write.item.units;
                self.queue.throttled(now, write);
            } else {
                expected_units += f64::from(write.item.units);
                settled.extend(self.queue.answered(now, &write, outcome.clone())?);
            }
        }
        if let Some(consumed) = &taken.consumed {
            feedback.extra_units = consumed.total - expected_units;
            self.ceiling.count(consumed);
            if was_single {
                self.surcharge += (feedback.extra_units - self.surcharge) / 8.0;
            }
        }
        let mut tally = self.channels.progress.tally();
        tally.write_units += expected_units + feedback.extra_units;
        tally.throttled_writes += feedback.throttled_items as u64;
        let unpaid = feedback.extra_units - taken.consumed.map_or(0.0, |_| advance.into());
        match lane {
            Some(lane) => {
                self.queue.lanes.learn(now, lane, feedback);
                self.pacer.correct(unpaid);
            }
            None => self.pacer.learn(now, Feedback { extra_units: unpaid, ..feedback }),
        }

        self.throttled_since = (expected_units == 0.0).then(|| self.throttled_since.unwrap_or(now));
        if self.throttled_since.is_some_and(|since| now > since + STALL_LIMIT) {
            let table = &self.target.1.table;
            return Err(
                FailureCode::Throttled.because(format!("table {table} has throttled every write for ten minutes"))
            );
        }
        Ok(settled)
    }

    fn failed(&mut self, now: Instant, writes: Vec<Queued>, fault: CallError) -> Result<Option<KeyResult>> {
        let attempts = 1 + writes.iter().map(|write| write.unanswered).max().unwrap_or_default();
        if fault.kind == CallErrorKind::Unanswered {
            self.note_unanswered();
        }
        match fault.kind {
            CallErrorKind::Invalid => {
                let reason = reason_for_invalid(&writes, fault.failure.message);
                self.queue.invalid(now, writes, reason)
            }
            CallErrorKind::Unanswered if attempts < MAX_TRIES => {
                for write in writes {
                    self.queue.unanswered(now, write);
                }
                Ok(None)
            }
            _ => Err(fault.into()),
        }
    }
}
