//! Gives a hot partition key a queue and a pace of its own, so that the other keys need not wait.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use super::pacer::{Bound, Feedback, Pacer};
use super::queued::{Queued, fill_batch};

const MAX_LANES: usize = 16;
/// A lane's first pace: half of what a partition takes, as its partition has just been throttling writes.
const START: f64 = 500.0;
/// A key is hot once its throttles exceed three times those of all other keys by this many.
const ENOUGH_EVIDENCE: u32 = 24;
/// A key is also hot once one of its writes has been throttled this often, despite pauses and backoff.
const STUCK_THROTTLES: u32 = 5;
const COOLING_TIME: Duration = Duration::from_secs(5);

/// The hash of a lane's partition key.
pub(super) type LaneId = u64;

struct Lane {
    pacer: Pacer,
    waiting: VecDeque<Queued>,
    throttled_at: Instant,
}

#[derive(Default)]
pub(super) struct Lanes {
    open: HashMap<LaneId, Lane>,
    suspect: LaneId,
    evidence: u32,
}

impl Lanes {
    pub(super) fn waiting(&self) -> usize {
        self.open.values().map(|lane| lane.waiting.len()).sum()
    }

    /// Puts a write into its key's lane, or gives it back if the key has none.
    pub(super) fn divert(&mut self, write: Queued) -> Option<Queued> {
        match self.open.get_mut(&write.item.key.partition_hash()) {
            Some(lane) => lane.waiting.push_back(write),
            None => return Some(write),
        }
        None
    }

    /// Like `divert`, for a write that was throttled. It first opens a lane for the key, if that has become hot.
    pub(super) fn throttled(&mut self, now: Instant, write: Queued) -> Option<Queued> {
        let key = write.item.key.partition_hash();
        if let Some(lane) = self.open.get_mut(&key) {
            lane.throttled_at = now;
        } else if (self.is_hot(key) || write.throttles >= STUCK_THROTTLES) && self.open.len() < MAX_LANES {
            self.evidence = 0;
            self.open.insert(key, Lane { pacer: Pacer::new(now, START), waiting: VecDeque::new(), throttled_at: now });
        }
        self.divert(write)
    }

    /// Counts a throttle of this key, and says whether it now takes most of them.
    fn is_hot(&mut self, key: LaneId) -> bool {
        const WEIGHT_OF_OTHERS: u32 = 3;
        if key == self.suspect {
            self.evidence = self.evidence.saturating_add(1);
        } else if self.evidence >= WEIGHT_OF_OTHERS {
            self.evidence -= WEIGHT_OF_OTHERS;
        } else {
            self.suspect = key;
            self.evidence = 1;
        }
        key == self.suspect && self.evidence >= ENOUGH_EVIDENCE
    }

    fn next(&self) -> Option<(Instant, LaneId)> {
        let busy = self.open.iter().filter(|(_, lane)| !lane.waiting.is_empty());
        busy.map(|(id, lane)| (lane.pacer.ready_at(), *id)).min()
    }

    pub(super) fn ready_at(&self) -> Option<Instant> {
        self.next().map(|(time, _)| time)
    }

    /// A batch from a lane whose time has come, and what set that lane's pace.
    pub(super) fn take_batch(&mut self, now: Instant, units: u32) -> Option<(LaneId, Bound, Vec<Queued>)> {
        let (_, id) = self.next().filter(|(time, _)| *time <= now)?;
        let Lane { pacer, waiting, .. } = self.open.get_mut(&id)?;
        let writes = fill_batch(units.min(pacer.batch_units()), |fits| waiting.pop_front_if(|write| fits(write)));
        let bound = pacer.bound(now);
        pacer.spend(now, writes.iter().map(|write| write.item.units).sum());
        Some((id, bound, writes))
    }

    pub(super) fn learn(&mut self, now: Instant, id: LaneId, feedback: Feedback) {
        if let Some(lane) = self.open.get_mut(&id) {
            lane.pacer.learn(now, feedback);
        }
        self.open.retain(|_, lane| !lane.waiting.is_empty() || now < lane.throttled_at + COOLING_TIME);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ItemWrite;

    fn write(key: usize, throttles: u32) -> Queued {
        Queued { throttles, ..Queued::new(0, ItemWrite::empty(&key.to_string(), 1)) }
    }

    /// The keys that get a lane, after a thousand first throttles.
    fn hot_keys(key_of: fn(usize) -> usize) -> Vec<usize> {
        let mut lanes = Lanes::default();
        (0..1000).for_each(|number| drop(lanes.throttled(Instant::now(), write(key_of(number), 1))));
        (0..1000).filter(|&key| lanes.divert(write(key, 0)).is_none()).collect()
    }

    #[test]
    fn only_a_key_that_takes_most_throttles_is_hot() {
        assert_eq!(hot_keys(|number| if number % 10 == 0 { number } else { 7 }), [7]);
        assert_eq!(hot_keys(|number| if number % 2 == 0 { number } else { 7 }), [0; 0]);
        assert_eq!(hot_keys(|number| number % 8), [0; 0]);
    }

    #[test]
    fn stuck_keys_get_lanes_up_to_a_limit() {
        let mut lanes = Lanes::default();
        let given_back = (0..20).filter_map(|key| lanes.throttled(Instant::now(), write(key, STUCK_THROTTLES)));
        assert_eq!(given_back.count(), 20 - MAX_LANES);
    }

    #[test]
    fn a_lane_closes_once_it_is_empty_and_has_cooled() {
        let mut lanes = Lanes::default();
        let start = Instant::now();
        lanes.throttled(start, write(7, STUCK_THROTTLES));
        for (now, stays_open) in [(start, true), (start + COOLING_TIME, false)] {
            let (id, _, writes) = lanes.take_batch(now, 100).unwrap();
            let items = writes.len();
            let extra_units = 0.0;
            lanes.learn(now, id, Feedback { sent_at: now, items, throttled_items: 0, throttled_units: 0, extra_units });
            assert_eq!(lanes.divert(write(7, 0)).is_none(), stays_open);
        }
    }
}
