//! How the writer handles the result of each request.

use std::time::{Duration, Instant};

use super::channels::WriteEvent;
use super::pacer::Feedback;
use super::queued::Queued;
use super::request::{judge, reason_for_invalid};
use super::writer::{Done, Sent, Writer};
use crate::aws::{CallError, CallErrorKind, WriteAnswer};
use crate::error::{FailureCode, Result};
use crate::order::KeyResult;

/// The load fails once every write has been throttled for this long.
const STALL_LIMIT: Duration = Duration::from_secs(600);

impl Writer {
    pub(super) fn finish(&mut self, done: Done) -> Result<()> {
        let now = self.clients.clock.instant();
        let completed = match done {
            Done::Batch { sent, answer } => {
                self.batches.leave(now, sent.flight);
                match answer {
                    Ok(answer) => return self.answered(now, sent, answer),
                    Err(error) => self.failed(now, sent.writes, error)?,
                }
            }
            Done::Upload { ticket, step, flight, stored } => {
                self.uploads.leave(now, flight);
                stored?;
                self.queue.finished(now, ticket, Some(step))?
            }
            Done::Described(description) => {
                if let Some(description) = description {
                    let (current, capacity) = *description;
                    self.schema.check_is_same_table(&current)?;
                    self.ceiling.capacity = capacity;
                }
                None
            }
        };
        self.report_answer(Vec::from_iter(completed), 0.0, 0)
    }

    fn report_answer(&mut self, keys: Vec<KeyResult>, write_units: f64, throttled_writes: u64) -> Result<()> {
        let progress = self.queue.take_progress();
        if !progress.is_empty() {
            (self.channels.report)(WriteEvent::Advanced(progress))?;
        }
        (self.channels.report)(WriteEvent::Answered { keys, write_units, throttled_writes })
    }

    pub(super) fn note_unanswered(&mut self) -> Result<()> {
        self.settled_at = self.settled_at.max(self.clients.clock.now() + self.clients.timing.settling);
        (self.channels.report)(WriteEvent::Unanswered { settled_at: self.settled_at })
    }

    fn answered(&mut self, now: Instant, sent: Sent, answer: WriteAnswer) -> Result<()> {
        let Sent { writes, lane, surcharge, flight } = sent;
        let (outcome, consumed) = judge(&writes, answer.failed_condition, answer.consumed)?;
        let is_throttled = |write: &Queued| answer.throttled.contains(&write.item.key);
        self.bottleneck.count(&writes, is_throttled);
        self.bottleneck.blamed(answer.throttled_index);
        let was_single = writes.iter().any(Queued::is_single);
        let mut feedback = Feedback {
            sent_at: flight.sent_at,
            items: writes.len(),
            throttled_items: 0,
            throttled_units: 0,
            extra_units: 0.0,
        };
        let mut expected_units = 0.0;
        let mut keys = Vec::with_capacity(writes.len());
        for write in writes {
            if is_throttled(&write) {
                feedback.throttled_items += 1;
                feedback.throttled_units += write.item.units;
                self.queue.throttled(now, write);
            } else {
                expected_units += f64::from(write.item.units);
                keys.extend(self.queue.answered(now, &write, outcome.clone())?);
            }
        }
        let mut unspent_units = 0.0;
        if let Some(consumed) = &consumed {
            feedback.extra_units = consumed.total - expected_units;
            unspent_units = feedback.extra_units - f64::from(surcharge);
            self.ceiling.count(consumed);
            if was_single {
                self.surcharge += (feedback.extra_units - self.surcharge) / 8.0;
            }
        }
        match lane {
            Some(lane) => {
                self.queue.lanes.learn(now, lane, feedback);
                self.pacer.correct(unspent_units);
            }
            None => self.pacer.learn(now, Feedback { extra_units: unspent_units, ..feedback }),
        }
        let write_units = expected_units + feedback.extra_units;
        self.report_answer(keys, write_units, feedback.throttled_items as u64)?;
        self.check_for_stall(now, expected_units > 0.0)
    }

    fn check_for_stall(&mut self, now: Instant, has_written: bool) -> Result<()> {
        if has_written {
            self.throttled_since = None;
        } else if now > *self.throttled_since.get_or_insert(now) + STALL_LIMIT {
            let table = &self.schema.table;
            return Err(
                FailureCode::Throttled.because(format!("table {table} has throttled every write for ten minutes"))
            );
        }
        Ok(())
    }

    fn failed(&mut self, now: Instant, writes: Vec<Queued>, error: CallError) -> Result<Option<KeyResult>> {
        match error.kind {
            CallErrorKind::Invalid => {
                let reason = reason_for_invalid(&writes, error.failure.message);
                self.queue.invalid(now, writes, reason)
            }
            CallErrorKind::Unanswered => {
                self.note_unanswered()?;
                self.retry(now, writes, error, |write| &mut write.unanswered)
            }
            CallErrorKind::Unauthenticated => self.retry(now, writes, error, |write| &mut write.unauthenticated),
            _ => Err(error.into()),
        }
    }

    /// Schedules the writes' retries. `failures` selects the write's counter for this kind of error.
    fn retry(
        &mut self,
        now: Instant,
        writes: Vec<Queued>,
        error: CallError,
        failures: fn(&mut Queued) -> &mut u32,
    ) -> Result<Option<KeyResult>> {
        for mut write in writes {
            *failures(&mut write) += 1;
            if !error.allows_retry(*failures(&mut write)) {
                return Err(error.into());
            }
            self.queue.back_off(now, write);
        }
        Ok(None)
    }
}
