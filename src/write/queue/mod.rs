//! Holds each key group from its admission until the table has confirmed or rejected its writes.

mod timetable;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::lanes::Lanes;
use super::queued::{MAX_BATCH_ITEMS, MAX_BATCH_UNITS, Queued, Ticket, fill_batch};
use crate::aws::Backoff;
use crate::error::{Reason, Result};
use crate::model::{ItemWrite, Mutation, Object, Origin, Outcome, Schema};
use crate::order::{Dedupe, KeyGroup, KeyResult};
use timetable::Timetable;

const MAX_HELD_RECORDS: usize = 6400;
const MAX_HELD_BYTES: usize = 32 << 20;
/// The memory that holding a key group takes, beside its own bytes.
const TRACKING_BYTES: usize = 768;
/// A throttled write is retried at once this many times, which tells a busy partition from a stray throttle. After
/// that it backs off.
const PROMPT_RETRIES: u32 = 3;

struct Held {
    ticket: Ticket,
    origin: Origin,
    stages: VecDeque<VecDeque<ItemWrite>>,
    /// How many of the mutation's uploads and writes are queued or in flight.
    open: usize,
    /// When a partition will have had time for the writes that this mutation last released.
    partition_free_at: Option<Instant>,
    not_before: Option<Instant>,
    was_unanswered: bool,
    outcome: Outcome,
    dedupe: Dedupe,
    bytes: usize,
}

pub(super) struct Queue {
    schema: Schema,
    /// When the writes that an earlier attempt left unanswered will have landed. No key gets a second write before
    /// that.
    settled_at: Instant,
    settling: Duration,
    backoff: Backoff,
    /// Riffle numbers the tickets itself, so the hash need not withstand chosen keys.
    held: FxHashMap<Ticket, Held>,
    held_bytes: usize,
    uploads: VecDeque<(Ticket, Object)>,
    ready: VecDeque<Queued>,
    /// The halves of batches that the table found invalid. Each half is sent again as it is.
    halves: Vec<Vec<Queued>>,
    /// Retries, which may not go before their time.
    retries: Timetable,
    /// The further writes of mutations that have many. Until their time, other keys go first.
    continuing: Timetable,
    pub(super) lanes: Lanes,
}

impl Queue {
    pub(super) fn new(schema: Schema, settled_at: Instant, settling: Duration, backoff: Backoff) -> Self {
        Self {
            backoff,
            schema,
            settled_at,
            settling,
            held: FxHashMap::default(),
            held_bytes: 0,
            uploads: VecDeque::new(),
            ready: VecDeque::new(),
            halves: Vec::new(),
            retries: Timetable::default(),
            continuing: Timetable::default(),
            lanes: Lanes::default(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub(super) fn wants_more(&self) -> bool {
        let has_batch = self.ready.len() >= MAX_BATCH_ITEMS;
        !has_batch && self.held.len() < MAX_HELD_RECORDS + self.lanes.waiting() && self.held_bytes < MAX_HELD_BYTES
    }

    pub(super) fn admit(&mut self, group: KeyGroup) -> Result<()> {
        let bytes = group.last.len() + TRACKING_BYTES;
        let (dedupe, first) = Dedupe::begin(group, &self.schema)?;
        self.held_bytes += bytes;
        self.hold(first, dedupe, bytes, None);
        Ok(())
    }

    fn hold(&mut self, mutation: Mutation, dedupe: Dedupe, bytes: usize, not_before: Option<Instant>) {
        let Mutation { origin, objects, stages, sibling } = mutation;
        let ticket = Ticket { record: origin.record, sibling };
        let mut held = Held {
            ticket,
            origin,
            stages: stages.into_iter().filter(|stage| !stage.is_empty()).map(VecDeque::from).collect(),
            open: objects.len(),
            partition_free_at: None,
            not_before,
            was_unanswered: false,
            outcome: Outcome::Landed,
            dedupe,
            bytes,
        };
        self.uploads.extend(objects.into_iter().map(|object| (ticket, object)));
        if held.open == 0 {
            match held.not_before.take() {
                Some(time) => self.retries.add_all(time, held.release()),
                None => self.ready.extend(held.release().into_iter().filter_map(|write| self.lanes.divert(write))),
            }
        }
        self.held.insert(ticket, held);
    }

    pub(super) fn take_upload(&mut self) -> Option<(Ticket, Object)> {
        self.uploads.pop_front()
    }

    /// When `take_batch` will next have something to give.
    pub(super) fn ready_at(&self, now: Instant) -> Option<Instant> {
        let waiting = !self.halves.is_empty() || !self.ready.is_empty() || self.continuing.first().is_some();
        if waiting { Some(now) } else { self.retries.first().map(|(time, _)| time) }
    }

    /// Takes the next batch. Retries go first. The writes of hot keys are not here, but in `lanes`.
    pub(super) fn take_batch(&mut self, now: Instant, units: u32) -> Option<Vec<Queued>> {
        if let Some(half) = self.halves.pop() {
            return Some(half);
        }
        let batch = fill_batch(units, |fits| {
            if let Some(write) = self.retries.first_due(now) {
                fits(write).then(|| self.retries.pop())?
            } else if let Some(write) = self.ready.front().filter(|_| self.continuing.first_due(now).is_none()) {
                fits(write).then(|| self.ready.pop_front())?
            } else {
                self.continuing.first().is_some_and(|(_, write)| fits(write)).then(|| self.continuing.pop())?
            }
        });
        (!batch.is_empty()).then_some(batch)
    }

    pub(super) fn throttled(&mut self, now: Instant, mut write: Queued) {
        write.throttles += 1;
        let wait = match write.throttles.checked_sub(PROMPT_RETRIES) {
            Some(late_retries) => self.backoff.after(late_retries.min(6)),
            None => Duration::ZERO,
        };
        if let Some(write) = self.lanes.throttled(now, write) {
            self.retries.add(now + wait, write);
        }
    }

    /// Schedules the retry of a write whose request failed.
    pub(super) fn back_off(&mut self, now: Instant, write: Queued) {
        self.retries.add(now + self.backoff.after(write.unanswered + write.unauthenticated), write);
    }

    /// DynamoDB does not say which item it found invalid, so the batch is halved until one is left.
    pub(super) fn invalid(
        &mut self,
        now: Instant,
        mut batch: Vec<Queued>,
        reason: Reason,
    ) -> Result<Option<KeyResult>> {
        if let [write] = batch.as_slice() {
            return self.answered(now, write, Outcome::WriteRejected(reason));
        }
        self.halves.push(batch.split_off(batch.len() / 2));
        self.halves.push(batch);
        Ok(None)
    }

    pub(super) fn answered(&mut self, now: Instant, write: &Queued, outcome: Outcome) -> Result<Option<KeyResult>> {
        if let Some(held) = self.held.get_mut(&write.ticket) {
            held.was_unanswered |= write.unanswered > 0;
            match outcome {
                Outcome::Landed => held.dedupe.result.count_item(&write.item, &held.origin),
                other => held.outcome = other,
            }
        }
        self.finished(now, write.ticket)
    }

    /// Takes note that one of a record's uploads or writes is over.
    pub(super) fn finished(&mut self, now: Instant, ticket: Ticket) -> Result<Option<KeyResult>> {
        let Some(held) = self.held.get_mut(&ticket) else {
            return Ok(None);
        };
        held.open -= 1;
        if held.open > 0 {
            return Ok(None);
        }
        if held.outcome == Outcome::Landed && !held.stages.is_empty() {
            if let Some(time) = held.not_before.take() {
                self.retries.add_all(time, held.release());
                return Ok(None);
            }
            let time = held.partition_free_at.map_or(now, |time| time.max(now));
            let mut units = 0;
            for write in held.release().into_iter().filter_map(|write| self.lanes.divert(write)) {
                units += write.item.units;
                self.continuing.add(time, write);
            }
            held.partition_free_at = Some(time + Duration::from_millis(units.into()));
            return Ok(None);
        }
        self.held.remove(&ticket).map_or(Ok(None), |held| self.advance_key(now, held))
    }

    /// Goes on to the key's next write, or gives its result if it has none.
    fn advance_key(&mut self, now: Instant, held: Held) -> Result<Option<KeyResult>> {
        let Held { ticket, origin, outcome, mut dedupe, bytes, was_unanswered, .. } = held;
        let Some(next) = dedupe.advance(outcome, origin, ticket.sibling, &self.schema)? else {
            self.held_bytes -= bytes;
            return Ok(Some(dedupe.result));
        };
        // An earlier write of this key that got no answer must not land after the next.
        let settled_at = if was_unanswered { now + self.settling } else { self.settled_at };
        self.hold(next, dedupe, bytes, Some(settled_at).filter(|time| *time > now));
        Ok(None)
    }
}

impl Held {
    /// Releases at most one batch of the current stage, as all of a mutation's items go to one partition.
    fn release(&mut self) -> Vec<Queued> {
        let mut writes = Vec::new();
        let mut units = 0;
        if let Some(stage) = self.stages.front_mut() {
            while writes.len() < MAX_BATCH_ITEMS
                && let Some(put) = stage.pop_front_if(|put| units == 0 || units + put.units <= MAX_BATCH_UNITS)
            {
                units += put.units;
                writes.push(Queued::new(self.ticket, put));
            }
        }
        self.stages.pop_front_if(|stage| stage.is_empty());
        // The empty list is freed now, while it is in the CPU's cache, which is cheaper than a round trip later.
        self.stages.shrink_to_fit();
        self.open = writes.len();
        writes
    }
}

#[cfg(test)]
mod tests;
