//! The loop that sends what is due.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::JoinSet;

use super::bottleneck::Bottleneck;
use super::ceiling::Ceiling;
use super::channels::{Channels, Permit, Work, WriteEvent};
use super::lanes::LaneId;
use super::pacer::{Pacer, starting_pace};
use super::queue::Queue;
use super::queued::{Queued, Ticket, Upload};
use super::request;
use super::window::{Flight, Window};
use crate::aws::{Backoff, CallError, Capacity, Clients, S3Bucket, Timestamp, WriteAnswer};
use crate::error::{Result, internal};
use crate::model::{Schema, write_units};
use crate::order::{Bin, Unfinished};
use crate::settings::Settings;

/// Each request takes a connection, and Lambda allows 1,024 descriptors.
const MAX_BATCHES_IN_FLIGHT: usize = 128;
const MAX_UPLOADS_IN_FLIGHT: usize = 32;
/// How long a stopping load waits for answers, so that its counts are as exact as they can be.
const DRAIN_TIME: Duration = Duration::from_secs(1);
/// How often the table is described again, as it may scale or be replaced during a load.
const DESCRIBING_INTERVAL: Duration = Duration::from_secs(60);

/// The writes of one request.
pub(super) struct Sent {
    pub(super) writes: Vec<Queued>,
    pub(super) lane: Option<LaneId>,
    /// The surcharge that was spent in the pacer, beyond the writes' own units.
    pub(super) surcharge: u32,
    pub(super) flight: Flight,
}

/// A task that has ended.
pub(super) enum Done {
    Batch { sent: Sent, answer: Result<WriteAnswer, CallError> },
    Upload { ticket: Ticket, step: u32, flight: Flight, stored: Result<()> },
    Described(Option<Box<(Schema, Capacity)>>),
}

enum Input {
    Bin(Bin),
    Awaited,
    /// Holds the number of the save that it waits for, once all earlier writes are confirmed.
    AtBarrier(Option<u64>),
    Ended,
}

pub(crate) struct Writer {
    pub(super) clients: Clients,
    pub(super) schema: Arc<Schema>,
    work_bucket: Option<S3Bucket>,
    pub(super) channels: Channels,
    input: Input,
    pub(super) queue: Queue,
    pub(super) pacer: Pacer,
    /// How many units a single write has lately cost beyond its own size, as the stored item's size is billed too.
    pub(super) surcharge: f64,
    pub(super) ceiling: Ceiling,
    pub(super) bottleneck: Bottleneck,
    is_outpaced: bool,
    /// The number of the last save that the load was told of.
    saves_reported: u64,
    tasks: JoinSet<Done>,
    pub(super) batches: Window,
    pub(super) uploads: Window,
    described_at: Instant,
    pub(super) throttled_since: Option<Instant>,
    /// When every write that got no answer, in this attempt or an earlier one, will have landed.
    pub(super) settled_at: Timestamp,
}

impl Writer {
    pub(crate) fn new(
        clients: &Clients,
        schema: Schema,
        capacity: Capacity,
        settings: &Settings,
        begun: Unfinished,
        settled_at: Timestamp,
        channels: Channels,
    ) -> Self {
        let now = clients.clock.instant();
        let settling = clients.timing.settling;
        let left_to_settle = settled_at.since(clients.clock.now()).min(settling);
        Self {
            clients: clients.clone(),
            work_bucket: settings.work_bucket.as_deref().map(|name| S3Bucket::new(clients, name)),
            channels,
            input: Input::Awaited,
            queue: Queue::new(
                schema.clone(),
                begun,
                now + left_to_settle,
                settling,
                Backoff::new(clients.clock.random()),
            ),
            pacer: Pacer::new(now, starting_pace(&capacity)),
            surcharge: 0.0,
            ceiling: Ceiling::new(settings.max_wcu, capacity),
            bottleneck: Bottleneck::new(&schema, now),
            is_outpaced: false,
            saves_reported: 0,
            tasks: JoinSet::new(),
            batches: Window::new(now, MAX_BATCHES_IN_FLIGHT),
            uploads: Window::new(now, MAX_UPLOADS_IN_FLIGHT),
            described_at: now,
            throttled_since: None,
            settled_at,
            schema: Arc::new(schema),
        }
    }

    /// Ends when the work does, or when the load is stopped. No task outlives it.
    pub(crate) async fn run(mut self) -> Result<()> {
        let written = self.write_all().await;
        let wound_down = self.wind_down().await;
        written.and(wound_down)
    }

    async fn write_all(&mut self) -> Result<()> {
        loop {
            let wake_at = self.start_what_is_due()?;
            self.report_if_save_is_needed()?;
            if matches!(self.input, Input::Ended) && self.queue.is_empty() {
                return Ok(());
            }
            let sleep = async {
                match wake_at {
                    Some(time) => tokio::time::sleep_until(time.into()).await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                () = self.channels.stop.cancelled() => return Ok(()),
                Some(done) = self.tasks.join_next() => {
                    self.finish(done.map_err(|error| internal(format!("a write failed: {error}")))?)?;
                }
                work = self.channels.work.recv(), if matches!(self.input, Input::Awaited) => {
                    self.input = match work {
                        Some(Work::Bin(bin)) => Input::Bin(bin),
                        Some(Work::Barrier) => Input::AtBarrier(None),
                        None => Input::Ended,
                    };
                }
                Ok(()) = self.channels.permit.changed() => {}
                () = sleep => {}
            }
        }
    }

    async fn wind_down(&mut self) -> Result<()> {
        let drained_at = self.clients.clock.instant() + DRAIN_TIME;
        while !self.batches.is_empty()
            && let Ok(Some(Ok(done))) = tokio::time::timeout_at(drained_at.into(), self.tasks.join_next()).await
        {
            // Ignore errors here: the load is already stopping, and the first cause is the one to report.
            let _ = self.finish(done);
        }
        if !self.batches.is_empty() {
            self.note_unanswered()?;
        }
        self.tasks.shutdown().await;
        match self.bottleneck.verdict(self.ceiling.units_per_second(), self.ceiling.follows_capacity()) {
            Some(held_back) => (self.channels.report)(WriteEvent::HeldBack(held_back)),
            None => Ok(()),
        }
    }

    /// Returns when to look again, unless only an answer, more work or a new permit can change anything.
    fn start_what_is_due(&mut self) -> Result<Option<Instant>> {
        let now = self.clients.clock.instant();
        let wall_time = self.clients.clock.now();
        let Permit { until, sharers, saved } = *self.channels.permit.borrow();
        if let Input::AtBarrier(save) = &mut self.input
            && self.queue.is_empty()
        {
            // After a crash, a segment's writes must not be made again over those of the next.
            if saved < *save.get_or_insert_with(|| self.queue.ask_for_save()) {
                return Ok(None);
            }
            let left_to_settle = self.settled_at.since(wall_time);
            if !left_to_settle.is_zero() {
                return Ok(Some(now + left_to_settle.min(self.clients.timing.settling)));
            }
            self.input = Input::Awaited;
        }
        self.queue.saved(saved);
        if wall_time >= until {
            return Ok(None);
        }
        self.pacer.set_ceiling(self.ceiling.units_per_second() / sharers as f64);
        loop {
            self.admit(now)?;
            self.start_uploads(now);
            let ready_at = self.queue.ready_at(now).into_iter().chain(self.queue.lanes.ready_at()).min();
            let due = ready_at.filter(|_| self.batches.has_room()).map(|time| time.max(self.pacer.ready_at()));
            if due.is_none_or(|time| time > now) {
                return Ok(due);
            }
            // Lanes go first: a hot key's partition is the busiest, so it must never stand idle.
            if let Some((lane, bound, writes)) = self.queue.lanes.take_batch(now, self.pacer.batch_units()) {
                self.bottleneck.sent_in_lane(now, self.pacer.bound(now), bound, &writes);
                self.start_batch(now, writes, Some(lane));
            } else if let Some(writes) = self.queue.take_batch(now, self.pacer.batch_units()) {
                self.bottleneck.sent(now, self.pacer.bound(now));
                self.start_batch(now, writes, None);
                self.report_if_outpaced()?;
            } else {
                return Ok(due);
            }
        }
    }

    fn admit(&mut self, now: Instant) -> Result<()> {
        while let Input::Bin(bin) = &mut self.input
            && self.queue.wants_more()
        {
            match bin.next() {
                Some(group) => self.queue.admit(now, group)?,
                None => self.input = Input::Awaited,
            }
        }
        Ok(())
    }

    fn start_uploads(&mut self, now: Instant) {
        while self.uploads.has_room()
            && let Some(bucket) = &self.work_bucket
            && let Some(Upload { ticket, step, object }) = self.queue.take_upload()
        {
            let bucket = bucket.clone();
            let flight = self.uploads.enter(now, write_units(object.body.len()));
            self.tasks.spawn(async move { Done::Upload { ticket, step, flight, stored: bucket.store(&object).await } });
        }
    }

    fn start_batch(&mut self, now: Instant, writes: Vec<Queued>, lane: Option<LaneId>) {
        let units: u32 = writes.iter().map(|write| write.item.units).sum();
        let surcharge = if writes.iter().any(Queued::is_single) { self.surcharge.round() as u32 } else { 0 };
        self.pacer.spend(now, units + surcharge);
        let sent = Sent { writes, lane, surcharge, flight: self.batches.enter(now, units) };
        let tables = Arc::clone(&self.clients.tables);
        let schema = Arc::clone(&self.schema);
        self.tasks.spawn(async move {
            let answer = request::send(&*tables, &schema, &sent.writes).await;
            Done::Batch { sent, answer }
        });
        if now >= self.described_at + DESCRIBING_INTERVAL {
            self.described_at = now;
            let clients = self.clients.clone();
            let table = self.schema.table.clone();
            self.tasks.spawn(async move { Done::Described(clients.describe_table(&table).await.ok().map(Box::new)) });
        }
    }

    fn report_if_save_is_needed(&mut self) -> Result<()> {
        if self.saves_reported == self.queue.saves_asked {
            return Ok(());
        }
        self.saves_reported = self.queue.saves_asked;
        (self.channels.report)(WriteEvent::NeedsSave(self.saves_reported))
    }

    fn report_if_outpaced(&mut self) -> Result<()> {
        if self.bottleneck.is_outpaced() == self.is_outpaced {
            return Ok(());
        }
        self.is_outpaced = !self.is_outpaced;
        (self.channels.report)(WriteEvent::Outpaced(self.is_outpaced))
    }
}
