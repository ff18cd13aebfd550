//! Works out what held a load back, so that the report can say what would help.
//!
//! `UnprocessedItems` comes with no reason, so the reason is inferred from the keys: those of the
//! throttled items cluster in the table or index that throttles them.

use std::time::{Duration, Instant};

use super::held_back::{HeldBack, Limit};
use super::pacer::Bound;
use super::queued::Queued;
use crate::model::Schema;

/// Keys are counted in this many classes, by their hash.
const CLASSES: usize = 1024;
/// A key that takes this many units a second fills much of its partition alone.
const HOT_UNITS_PER_SECOND: f64 = 400.0;
/// Nothing is reported unless one limit held the load back for this long.
const WORTH_SAYING: Duration = Duration::from_secs(3);
const LONG_BEHIND: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Default)]
struct Count {
    units: f64,
    sent: f64,
    throttled: f64,
    record: u64,
}

/// How writes fall on the keys of the table or of one index.
struct Spread {
    index: Option<String>,
    counts: Vec<Count>,
}

impl Spread {
    fn busiest(&self) -> Count {
        self.counts.iter().copied().max_by(|a, b| a.units.total_cmp(&b.units)).unwrap_or_default()
    }

    /// How much likelier two throttled items are to share a key than any two items are.
    fn clustering(&self) -> f64 {
        let chance = |count: fn(&Count) -> f64| {
            let pairs = |items: f64| items * (items - 1.0);
            self.counts.iter().map(count).map(pairs).sum::<f64>() / pairs(self.counts.iter().map(count).sum()).max(1.0)
        };
        chance(|count| count.throttled) / chance(|count| count.sent).max(1.0 / CLASSES as f64)
    }
}

pub(super) struct Bottleneck {
    /// The spread of the table's keys, and then that of each global index's.
    spreads: Vec<Spread>,
    throttled_index: Option<String>,
    last_sent: Instant,
    writing: Duration,
    at_ceiling: Duration,
    throttled: Duration,
    sender_bound: Duration,
    /// The part of `sender_bound` that went by before the first write, while the file was being read.
    reading: Option<Duration>,
    /// The part of `throttled` that was spent on keys with a lane, and the number of a record with the last such
    /// key.
    in_lanes: (Duration, u64),
}

impl Bottleneck {
    pub(super) fn new(schema: &Schema, now: Instant) -> Self {
        let names = std::iter::once(None).chain(schema.global_indexes().map(|index| Some(index.name.clone())));
        Self {
            spreads: names.map(|index| Spread { index, counts: vec![Count::default(); CLASSES] }).collect(),
            throttled_index: None,
            last_sent: now,
            writing: Duration::ZERO,
            at_ceiling: Duration::ZERO,
            throttled: Duration::ZERO,
            sender_bound: Duration::ZERO,
            reading: None,
            in_lanes: (Duration::ZERO, 0),
        }
    }

    pub(super) fn sent(&mut self, now: Instant, bound: Bound) {
        let waited = now.saturating_duration_since(self.last_sent);
        self.last_sent = now;
        match bound {
            Bound::Ceiling => self.at_ceiling += waited,
            Bound::Throttles => self.throttled += waited,
            Bound::Sender => self.sender_bound += waited,
            Bound::Growing => {}
        }
        if bound != Bound::Sender {
            self.writing += waited;
        }
        self.reading.get_or_insert(self.sender_bound);
    }

    /// Whether the table has long been ready for more than this process can send.
    pub(super) fn is_outpaced(&self) -> bool {
        let behind = self.sender_bound - self.reading.unwrap_or_default();
        behind > LONG_BEHIND && behind > 4 * (self.at_ceiling + self.throttled)
    }

    pub(super) fn sent_in_lane(&mut self, now: Instant, shared: Bound, own: Bound, writes: &[Queued]) {
        if let (Bound::Sender, Bound::Throttles | Bound::Growing, Some(write)) = (shared, own, writes.first()) {
            self.in_lanes = (self.in_lanes.0 + now.saturating_duration_since(self.last_sent), write.ticket.record);
            self.sent(now, Bound::Throttles);
        } else {
            self.sent(now, shared);
        }
    }

    pub(super) fn blamed(&mut self, index: Option<String>) {
        self.throttled_index = index.or(self.throttled_index.take());
    }

    /// Counts a request's writes by their keys. Retries are left out, as they would make throttled keys look
    /// clustered.
    pub(super) fn count(&mut self, writes: &[Queued], is_throttled: impl Fn(&Queued) -> bool) {
        for write in writes.iter().filter(|write| write.throttles == 0) {
            let hashes =
                std::iter::once(Some(write.item.key.partition_hash())).chain(write.item.index_hashes.iter().copied());
            for (spread, hash) in self.spreads.iter_mut().zip(hashes) {
                if let Some(count) = hash.and_then(|hash| spread.counts.get_mut((hash % CLASSES as u64) as usize)) {
                    count.units += f64::from(write.item.stats.write_units());
                    count.sent += 1.0;
                    count.throttled += f64::from(u8::from(is_throttled(write)));
                    count.record = write.ticket.record;
                }
            }
        }
    }

    pub(super) fn verdict(&self, ceiling: f64, ceiling_follows_capacity: bool) -> Option<HeldBack> {
        let longest = self.at_ceiling.max(self.throttled).max(self.sender_bound);
        let (by, advice) = if longest < WORTH_SAYING {
            return None;
        } else if longest == self.throttled {
            self.throttles_verdict()
        } else if longest == self.sender_bound {
            let advice = "reading and sending were slower than the table; a nearer client or more CPU, which on Lambda comes with more memory, would help";
            (Limit::Client, advice.to_owned())
        } else if ceiling_follows_capacity {
            let cure = "raise that capacity, or set --max-wcu";
            (
                Limit::Ceiling,
                format!(
                    "the load kept to {ceiling:.0} write units a second, 80% of the table's or an index's capacity; {cure}"
                ),
            )
        } else {
            (Limit::Ceiling, format!("the load kept to {ceiling:.0} write units a second; raise --max-wcu"))
        };
        Some(HeldBack { by, advice })
    }

    fn throttles_verdict(&self) -> (Limit, String) {
        let is_hot = |spread: &&Spread| spread.busiest().units > HOT_UNITS_PER_SECOND * self.writing.as_secs_f64();
        let hottest =
            self.spreads.iter().rev().filter(is_hot).max_by(|a, b| a.busiest().units.total_cmp(&b.busiest().units));
        let clustered = self.spreads.iter().filter(|spread| spread.clustering() > 2.0);
        let clustered = clustered.max_by(|a, b| a.clustering().total_cmp(&b.clustering()));
        let index = clustered.or(hottest).and_then(|spread| spread.index.as_ref()).or(self.throttled_index.as_ref());
        let in_lane = (2 * self.in_lanes.0 > self.throttled).then_some(self.in_lanes.1);
        match (index, in_lane.or(hottest.map(|spread| spread.busiest().record))) {
            (Some(index), _) => {
                let cure = "give it more capacity or a key with more values, or create it after the load";
                (Limit::Index, format!("index {index} throttled writes; {cure}"))
            }
            (None, Some(record)) => {
                let cure = "a partition takes 1,000 write units a second, so spread its items over more keys";
                (Limit::HotKey, format!("the partition key of record {record} was throttled at a faster pace; {cure}"))
            }
            (None, None) => {
                let cure = "raise its warm throughput or its provisioned capacity before the load";
                (Limit::TableCapacity, format!("the table throttled a faster pace; {cure}"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{ItemStats, ItemWrite, KeyType, item_of};

    /// Ten seconds of 1,000 writes each. `row` gives a write's keys and whether it was throttled.
    fn verdict(bound: Bound, row: fn(usize) -> (usize, usize, bool)) -> Option<Limit> {
        let schema = Schema::simple().with_index("day", KeyType::S, None);
        let start = Instant::now();
        let mut bottleneck = Bottleneck::new(&schema, start);
        for number in 0..10_000 {
            let (partition, day, throttled) = row(number);
            let item = item_of(&json!({"pk": partition.to_string(), "day": day.to_string()}));
            let put = ItemWrite::new(&item, ItemStats::default(), &schema).unwrap();
            bottleneck.sent(start + Duration::from_millis(number as u64), bound);
            bottleneck.count(&[Queued::new(number as u64, put)], |_| throttled);
        }
        bottleneck.verdict(100.0, false).map(|held_back| held_back.by)
    }

    #[test]
    fn throttles_are_traced_to_their_keys() {
        assert_eq!(verdict(Bound::Throttles, |n| (n, n % 31, n % 97 == 0)), Some(Limit::TableCapacity));
        assert_eq!(verdict(Bound::Throttles, |n| (n % 2 * n, n % 31, n % 98 == 0)), Some(Limit::HotKey));
        assert_eq!(verdict(Bound::Throttles, |n| (n, n % 31, n % 31 < 5 && n % 11 == 0)), Some(Limit::Index));
        assert_eq!(verdict(Bound::Throttles, |n| (n, 0, n % 97 == 0)), Some(Limit::Index));
    }

    #[test]
    fn only_a_sender_that_is_long_behind_is_outpaced() {
        let is_outpaced = |bounds: &[(Bound, u64)]| {
            let mut now = Instant::now();
            let mut bottleneck = Bottleneck::new(&Schema::simple(), now);
            for &(bound, seconds) in bounds {
                now += Duration::from_secs(seconds);
                bottleneck.sent(now, bound);
            }
            bottleneck.is_outpaced()
        };
        assert!(is_outpaced(&[(Bound::Growing, 2), (Bound::Sender, 11)]));
        assert!(!is_outpaced(&[(Bound::Sender, 60), (Bound::Sender, 5)]), "the time to read does not count");
        assert!(!is_outpaced(&[(Bound::Throttles, 5), (Bound::Sender, 11)]));
        assert!(!is_outpaced(&[(Bound::Ceiling, 5), (Bound::Sender, 11)]));
    }

    #[test]
    fn without_throttles_the_pacer_knows() {
        assert_eq!(verdict(Bound::Ceiling, |n| (n, n, false)), Some(Limit::Ceiling));
        assert_eq!(verdict(Bound::Sender, |n| (n, n, false)), Some(Limit::Client));
        assert_eq!(verdict(Bound::Growing, |n| (n, n, false)), None);
    }
}
