//! Writes, ordered by the time at which each is due.

use std::collections::BTreeMap;
use std::time::Instant;

use crate::write::queued::Queued;

#[derive(Default)]
pub(super) struct Timetable {
    writes: BTreeMap<(Instant, u64), Queued>,
    added: u64,
}

impl Timetable {
    pub(super) fn add(&mut self, time: Instant, write: Queued) {
        self.added += 1;
        self.writes.insert((time, self.added), write);
    }

    pub(super) fn add_all(&mut self, time: Instant, writes: Vec<Queued>) {
        for write in writes {
            self.add(time, write);
        }
    }

    pub(super) fn first(&self) -> Option<(Instant, &Queued)> {
        self.writes.first_key_value().map(|((time, _), write)| (*time, write))
    }

    pub(super) fn first_due(&self, now: Instant) -> Option<&Queued> {
        self.first().filter(|(time, _)| *time <= now).map(|(_, write)| write)
    }

    pub(super) fn pop(&mut self) -> Option<Queued> {
        self.writes.pop_first().map(|(_, write)| write)
    }
}
