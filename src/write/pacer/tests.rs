//! The pacer against simulated tables, in simulated time.

use std::collections::VecDeque;

use super::*;

const SECONDS: f64 = 60.0;

#[derive(Clone)]
struct Table {
    /// How the items fall on the partitions, as relative weights.
    partitions: Vec<usize>,
    /// The same for an index, which takes a further write of each item.
    index: Vec<usize>,
    /// A limit on the whole table, in the first and the second half of the run.
    capacity: [f64; 2],
    item_units: u32,
    /// The real cost of an item, over what the writer expects.
    surcharge: f64,
    round_trip: f64,
    stray_items: f64,
    stray_requests: f64,
    ceiling: f64,
}

fn even() -> Table {
    Table {
        partitions: vec![1; 8],
        index: Vec::new(),
        capacity: [1e9; 2],
        item_units: 1,
        surcharge: 1.0,
        round_trip: 0.01,
        stray_items: 0.0,
        stray_requests: 0.0,
        ceiling: f64::INFINITY,
    }
}

/// Tokens, with one second's worth in reserve.
#[derive(Clone)]
struct Reserve {
    tokens: f64,
    at: f64,
}

impl Reserve {
    fn holds(&mut self, now: f64, rate: f64, units: f64) -> bool {
        *self = Self { tokens: (self.tokens + (now - self.at) * rate).min(rate), at: now };
        self.tokens >= units
    }
}

struct Run {
    /// The time and consumed units of each accepted item.
    accepted: Vec<(f64, f64)>,
    throttled_share: f64,
}

impl Run {
    fn rate(&self, from: f64, to: f64) -> f64 {
        let item_order = self.accepted.iter().filter(|(time, _)| (from..to).contains(time));
        item_order.map(|(_, units)| units).sum::<f64>() / (to - from)
    }
}

fn pick(weights: &[usize], random: &mut fastrand::Rng) -> Option<usize> {
    let mut ticket = random.usize(..weights.iter().sum::<usize>().max(1));
    weights.iter().position(|&weight| ticket.checked_sub(weight).map(|rest| ticket = rest).is_none())
}

fn simulate(table: &Table, seed: u64) -> Run {
    let mut random = fastrand::Rng::with_seed(seed);
    let start = Instant::now();
    let instant = |seconds: f64| start + Duration::from_secs_f64(seconds);
    let mut pacer = Pacer::new(start, DEFAULT_START);
    pacer.set_ceiling(table.ceiling);

    let cost = f64::from(table.item_units) * table.surcharge;
    let copies = if table.index.is_empty() { 1 } else { 2 };
    let expected = table.item_units * copies;
    let full = Reserve { tokens: 1e9, at: 0.0 };
    let mut reserves = vec![full; 1 + table.partitions.len() + table.index.len()];
    let mut retries: VecDeque<Vec<usize>> = VecDeque::new();
    let mut answers: VecDeque<(f64, Feedback, Vec<Vec<usize>>)> = VecDeque::new();
    let mut now = 0.0f64;
    let mut accepted = Vec::new();
    let mut throttles = 0;
    while now < SECONDS {
        let ready = (pacer.ready_at() - start).as_secs_f64().max(now);
        if answers.front().is_some_and(|answer| answer.0 <= ready || answers.len() >= 128) {
            let (at, feedback, throttled) = answers.pop_front().unwrap();
            now = now.max(at);
            pacer.learn(instant(now), feedback);
            retries.extend(throttled);
            continue;
        }
        now = ready + 1e-6;
        let items = (pacer.batch_units().min(400) / expected).clamp(1, 25) as usize;
        pacer.spend(instant(now), items as u32 * expected);
        let capacity = table.capacity[usize::from(now > SECONDS / 2.0)];
        let stray_request = random.f64() < table.stray_requests;
        let mut throttled = Vec::new();
        for _ in 0..items {
            let needs = retries.pop_front().unwrap_or_else(|| {
                let partition = pick(&table.partitions, &mut random).map(|it| 1 + it);
                let index = pick(&table.index, &mut random).map(|it| 1 + table.partitions.len() + it);
                [Some(0), partition, index].into_iter().flatten().collect()
            });
            let fits = needs.iter().all(|&it| reserves[it].holds(now, if it == 0 { capacity } else { 1000.0 }, cost));
            if fits && !stray_request && random.f64() >= table.stray_items {
                needs.iter().for_each(|&it| reserves[it].tokens -= cost);
                accepted.push((now, cost * f64::from(copies)));
            } else {
                throttled.push(needs);
            }
        }
        throttles += throttled.len();
        let feedback = Feedback {
            sent_at: instant(now),
            items,
            throttled_items: throttled.len(),
            throttled_units: throttled.len() as u32 * expected,
            extra_units: (items - throttled.len()) as f64 * f64::from(expected) * (table.surcharge - 1.0),
        };
        answers.push_back((now + table.round_trip, feedback, throttled));
    }
    Run { throttled_share: throttles as f64 / (throttles + accepted.len()) as f64, accepted }
}

/// Holds a table to a share of its limit and of throttles, at a short and a long round trip.
fn check(table: Table, limit: f64, least_share: f64, most_throttled: f64) {
    for (seed, round_trip) in [(1, 0.002), (2, 0.1)] {
        let run = simulate(&Table { round_trip, ..table.clone() }, seed);
        let share = run.rate(0.0, SECONDS) / limit;
        let throttled = run.throttled_share;
        assert!(
            share >= least_share && throttled <= most_throttled,
            "{round_trip} s: share {share:.3}, throttled {throttled:.3}"
        );
    }
}

#[test]
fn an_even_table() {
    check(even(), 8000.0, 0.93, 0.03);
}

#[test]
fn one_hot_partition() {
    check(Table { partitions: vec![7, 1, 1, 1, 1, 1, 1, 1], ..even() }, 2000.0, 0.93, 0.03);
}

#[test]
fn a_hot_index() {
    check(Table { index: vec![2, 1, 1], ..even() }, 4000.0, 0.93, 0.03);
}

#[test]
fn a_provisioned_table_far_below_the_starting_pace() {
    check(Table { capacity: [500.0; 2], ..even() }, 500.0, 0.9, 0.08);
}

#[test]
fn items_of_400_units() {
    check(Table { item_units: 400, partitions: vec![1], ..even() }, 1000.0, 0.9, 0.35);
    check(Table { item_units: 400, capacity: [4000.0; 2], partitions: vec![1; 64], ..even() }, 4000.0, 0.9, 0.1);
}

#[test]
fn capacity_that_doubles_or_halves() {
    for capacity in [[3000.0, 6000.0], [6000.0, 3000.0]] {
        check(Table { capacity, ..even() }, 4500.0, 0.93, 0.04);
        let settled = simulate(&Table { capacity, ..even() }, 3).rate(SECONDS / 2.0 + 10.0, SECONDS);
        assert!(settled > 0.93 * capacity[1], "{settled}");
    }
}

#[test]
fn it_recovers_after_a_spell_in_which_everything_is_throttled() {
    for item_units in [1, 400] {
        let run = simulate(&Table { capacity: [0.0, 4000.0], item_units, partitions: vec![1; 64], ..even() }, 5);
        let settled = run.rate(SECONDS / 2.0 + 20.0, SECONDS);
        assert!(settled > 0.9 * 4000.0, "{item_units} units: {settled}");
    }
}

#[test]
fn stray_throttles_do_not_wind_it_down() {
    for stray_items in [0.001, 0.02, 0.1, 0.3] {
        check(Table { stray_items, ..even() }, 8000.0, 0.85, stray_items + 0.06);
    }
    check(Table { stray_requests: 0.02, ..even() }, 8000.0, 0.7, 0.08);
}

#[test]
fn the_ceiling_holds_for_what_is_really_consumed() {
    for (item_units, surcharge) in [(1, 1.0), (1, 3.0), (10, 0.5), (400, 1.0)] {
        let table = Table { ceiling: 2000.0, item_units, surcharge, partitions: vec![1; 200], ..even() };
        let run = simulate(&table, 4);
        for from in (0..55).map(f64::from) {
            let rate = run.rate(from, from + 5.0);
            assert!((1900.0..=2100.0).contains(&rate), "{item_units} units at {surcharge}: {rate} from {from} s");
        }
    }
}

#[test]
fn the_pace_does_not_grow_while_something_else_holds_the_load_back() {
    let start = Instant::now();
    let mut pacer = Pacer::new(start, 1000.0);
    (1..100).for_each(|second| pacer.spend(start + Duration::from_secs(second), 25));
    assert_eq!(pacer.rate, 1000.0);
}

#[test]
fn the_pace_starts_at_the_least_warm_throughput() {
    let start = |warm, warm_in_indexes| starting_pace(&Capacity { warm, warm_in_indexes, ..Capacity::default() });
    assert_eq!(start(Some(40_000.0), None), 40_000.0);
    assert_eq!(start(Some(40_000.0), Some(6000.0)), 6000.0);
    assert_eq!(start(None, Some(6000.0)), DEFAULT_START);
}
