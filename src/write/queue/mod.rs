//! Holds each key group from its admission until the table has confirmed or rejected its writes.

mod held;
mod timetable;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::lanes::Lanes;
use super::queued::{MAX_BATCH_ITEMS, Queued, Ticket, Upload, fill_batch};
use crate::aws::Backoff;
use crate::error::{Reason, Result};
use crate::model::{Outcome, Schema};
use crate::order::{KeyGroup, KeyResult, Unfinished};
use held::{Group, Held};
use timetable::Timetable;

const MAX_HELD_RECORDS: usize = 6400;
const MAX_HELD_BYTES: usize = 32 << 20;
/// A throttled write is retried at once this many times, which tells a busy partition from a stray throttle. After
/// that it backs off.
const PROMPT_RETRIES: u32 = 3;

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
    /// The groups that earlier attempts began, until they are admitted.
    begun: Unfinished,
    /// The groups that have got further since `take_progress`, and are not done.
    advanced: Unfinished,
    /// How many times a save has been asked for.
    pub(super) saves_asked: u64,
    /// Mutations that may start once the save of this number is made.
    awaiting_save: VecDeque<(u64, Held)>,
    uploads: VecDeque<Upload>,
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
    pub(super) fn new(
        schema: Schema,
        begun: Unfinished,
        settled_at: Instant,
        settling: Duration,
        backoff: Backoff,
    ) -> Self {
        Self {
            backoff,
            schema,
            settled_at,
            settling,
            held: FxHashMap::default(),
            held_bytes: 0,
            begun,
            advanced: Unfinished::new(),
            saves_asked: 0,
            awaiting_save: VecDeque::new(),
            uploads: VecDeque::new(),
            ready: VecDeque::new(),
            halves: Vec::new(),
            retries: Timetable::default(),
            continuing: Timetable::default(),
            lanes: Lanes::default(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.held.is_empty() && self.awaiting_save.is_empty()
    }

    pub(super) fn wants_more(&self) -> bool {
        let has_batch = self.ready.len() >= MAX_BATCH_ITEMS;
        let held = self.held.len() + self.awaiting_save.len();
        !has_batch && held < MAX_HELD_RECORDS + self.lanes.waiting() && self.held_bytes < MAX_HELD_BYTES
    }

    pub(super) fn admit(&mut self, now: Instant, group: KeyGroup) -> Result<()> {
        let progress = self.begun.remove(&group.position).unwrap_or_default();
        let not_before = Some(self.settled_at).filter(|time| !progress.ends.is_empty() && *time > now);
        let (group, first) = Group::begin(group, progress, &self.schema)?;
        self.held_bytes += group.bytes;
        self.start(Held::new(group, first, not_before));
        Ok(())
    }

    fn start(&mut self, mut held: Held) {
        self.uploads.extend(held.release_uploads());
        if held.open == 0 {
            let writes = held.release_writes();
            match held.not_before.take() {
                Some(time) => self.retries.add_all(time, writes),
                None => self.ready.extend(writes.into_iter().filter_map(|write| self.lanes.divert(write))),
            }
        }
        self.held.insert(held.ticket, held);
    }

    /// Gives the number of a save that will hold all that is confirmed by now.
    pub(super) fn ask_for_save(&mut self) -> u64 {
        self.saves_asked += 1;
        self.saves_asked
    }

    /// Starts the mutations that waited for the saves up to this number.
    pub(super) fn saved(&mut self, number: u64) {
        while let Some((_, held)) = self.awaiting_save.pop_front_if(|(awaited, _)| *awaited <= number) {
            self.start(held);
        }
    }

    pub(super) fn take_progress(&mut self) -> Unfinished {
        std::mem::take(&mut self.advanced)
    }

    pub(super) fn take_upload(&mut self) -> Option<Upload> {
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
        let has_landed = outcome == Outcome::Landed;
        if let Some(held) = self.held.get_mut(&write.ticket) {
            held.was_unanswered |= write.unanswered > 0;
            match outcome {
                Outcome::Landed => held.count_landed(&write.item),
                other => held.end.outcome = other,
            }
        }
        self.finished(now, write.ticket, has_landed.then_some(write.step))
    }

    /// Takes note that one of a record's uploads or writes is over. `confirmed` is its step, if it has landed.
    pub(super) fn finished(
        &mut self,
        now: Instant,
        ticket: Ticket,
        confirmed: Option<u32>,
    ) -> Result<Option<KeyResult>> {
        let Some(held) = self.held.get_mut(&ticket) else {
            return Ok(None);
        };
        held.open -= 1;
        if held.open == 0 && !held.has_more_writes() {
            return self.held.remove(&ticket).map_or(Ok(None), |held| self.advance_key(now, held));
        }
        let Group { dedupe, progress, .. } = &mut held.group;
        if let Some(step) = confirmed {
            progress.steps.insert(step..step + 1);
            self.advanced.insert(dedupe.result.position, progress.clone());
        }
        if held.open > 0 {
            return Ok(None);
        }
        if let Some(time) = held.not_before.take() {
            self.retries.add_all(time, held.release_writes());
            return Ok(None);
        }
        let time = held.partition_free_at.map_or(now, |time| time.max(now));
        let mut units = 0;
        for write in held.release_writes().into_iter().filter_map(|write| self.lanes.divert(write)) {
            units += write.item.units;
            self.continuing.add(time, write);
        }
        held.partition_free_at = Some(time + Duration::from_millis(units.into()));
        Ok(None)
    }

    /// Goes on to the key's next mutation, or gives its result if it has none.
    fn advance_key(&mut self, now: Instant, held: Held) -> Result<Option<KeyResult>> {
        let Held { mut group, ticket, origin, end, was_unanswered, has_own_condition, .. } = held;
        let Some(next) = group.dedupe.advance(end.outcome.clone(), origin, ticket.sibling, &self.schema)? else {
            self.held_bytes -= group.bytes;
            return Ok(Some(group.dedupe.result));
        };
        group.progress.end_mutation(end);
        self.advanced.insert(group.dedupe.result.position, group.progress.clone());
        // An earlier write of this key that got no answer must not land after the next.
        let settled_at = if was_unanswered { now + self.settling } else { self.settled_at };
        let next = Held::new(group, next, Some(settled_at).filter(|time| *time > now));
        // A failed condition may hold once the next write has landed. Save first, so that no resume retries it.
        if has_own_condition {
            let save = self.ask_for_save();
            self.awaiting_save.push_back((save, next));
        } else {
            self.start(next);
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests;
