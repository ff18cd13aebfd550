use std::collections::{HashMap, HashSet};

use super::*;
use crate::model::{Key, Value};

const ROOMY: Budget = Budget { memory_bytes: 1 << 30, scratch_bytes: 1 << 30 };
const SPILLING: Budget = Budget { memory_bytes: 256 << 10, ..ROOMY };

/// A partition key, a sort key and write units.
type Row = (usize, usize, u32);

/// Gives each group as the rows' indexes in the file, the winner last.
fn shuffle(rows: &[Row], budget: Budget, item_order: ItemOrder) -> Vec<Vec<usize>> {
    let mut segments = vec![Shuffle::new(budget)];
    for (index, &(partition, sort, units)) in rows.iter().enumerate() {
        let key = Key::new(&Value::S(partition.to_string().into()), Some(&Value::S(sort.to_string().into())));
        let segment = segments.last_mut().unwrap();
        let key = Key::from_bytes(key.as_bytes());
        segment.push(&Frame { key, record: index as u64, units, body: index.to_string().as_bytes() });
        if segment.must_spill() {
            segment.spill().unwrap();
        }
        assert!(segment.scratch.as_ref().map_or(0, Scratch::len) <= budget.scratch_bytes);
        if segment.is_full() {
            segments.push(Shuffle::new(budget));
        }
    }
    let groups = segments.into_iter().flat_map(|mut segment| {
        let is_roomy = budget.memory_bytes == ROOMY.memory_bytes;
        let count = if is_roomy { 1 } else { segment.summary.bin_count(budget.memory_bytes / 4) };

        (0..count).flat_map(move |number| {
            Bin::order(segment.take(Portion { number, count }).unwrap(), item_order, number, Positions::default())
                .unwrap()
        })
    });
    let index = |body: &bytes::Bytes| str::from_utf8(body).unwrap().parse().unwrap();
    groups.map(|group| group.earlier.iter().chain([&group.last]).map(index).collect()).collect()
}

fn written(rows: &[Row], budget: Budget, item_order: ItemOrder) -> Vec<Row> {
    shuffle(rows, budget, item_order).iter().map(|group| rows[*group.last().unwrap()]).collect()
}

fn grid(users: usize, messages: usize) -> Vec<Row> {
    (0..users).flat_map(|user| (0..messages).map(move |message| (user, message, 1))).collect()
}

#[test]
fn keys_of_equal_size_take_turns() {
    let order = written(&grid(50, 100), ROOMY, ItemOrder::FileOrder);
    for (message, round) in order.chunks(50).enumerate() {
        assert!(round.iter().all(|row| row.1 == message));
        assert!(round.iter().map(|row| row.0).eq(order[..50].iter().map(|row| row.0)));
    }
    assert!(!order[..50].is_sorted(), "keys go in hash order");
}

#[test]
fn a_large_key_is_spread_over_the_whole_load() {
    let mut rows = grid(9000, 1);
    rows.extend((0..1000).map(|message| (9000, message, 1)));
    for budget in [ROOMY, SPILLING] {
        for stretch in written(&rows, budget, ItemOrder::FileOrder).chunks(1000) {
            let share = stretch.iter().filter(|row| row.0 == 9000).count();
            assert!((70..=130).contains(&share), "{share}");
        }
    }
}

#[test]
fn spacing_follows_write_units() {
    // Each key's heavy items all come first in the file.
    let rows: Vec<Row> =
        grid(8, 1000).into_iter().map(|(user, n, _)| (user, n, if n < user * 20 { 30 } else { 1 })).collect();
    let order = written(&rows, ROOMY, ItemOrder::FileOrder);
    let units_of =
        |rows: &[Row], user| rows.iter().filter(|row| row.0 == user).map(|row| f64::from(row.2)).sum::<f64>();
    for end in (500..order.len()).step_by(500) {
        let done: Vec<f64> = (0..8).map(|user| units_of(&order[..end], user) / units_of(&rows, user)).collect();
        assert!(done.iter().all(|share| (share - done[0]).abs() < 0.03), "{done:?}");
    }
}

#[test]
fn with_a_global_index_neighbours_differ_in_their_sort_keys_too() {
    let order = written(&grid(500, 32), ROOMY, ItemOrder::HashOrder);
    for stretch in order.chunks(250) {
        assert!(stretch.iter().map(|row| row.1).collect::<HashSet<_>>().len() >= 30);
    }
}

#[test]
fn the_result_equals_a_plain_map_whatever_the_budget() {
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let partitions = random.usize(1..40);
        let sorts = random.usize(1..40);
        let rows: Vec<Row> = (0..random.usize(..1500))
            .map(|_| (random.usize(..partitions), random.usize(..sorts), random.u32(1..400)))
            .collect();
        let scratch_bytes = *random.choice(&[0, 20_000, 1 << 30]).unwrap();
        let budget = Budget { memory_bytes: random.usize(1000..100_000), scratch_bytes };
        let groups = shuffle(&rows, budget, if random.bool() { ItemOrder::FileOrder } else { ItemOrder::HashOrder });

        let key = |index: usize| (rows[index].0, rows[index].1);
        let expected: HashMap<_, _> = (0..rows.len()).map(|index| (key(index), index)).collect();
        let table: HashMap<_, _> = groups.iter().flatten().map(|&index| (key(index), index)).collect();
        assert_eq!(table, expected, "seed {seed}");
        assert_eq!(groups.iter().map(Vec::len).sum::<usize>(), rows.len(), "seed {seed}");
        assert!(groups.iter().all(|group| group.is_sorted() && group.iter().all(|&index| key(index) == key(group[0]))));
        if scratch_bytes == 1 << 30 {
            assert_eq!(groups.len(), expected.len(), "seed {seed}: a repeated key costs no write");
        }
    }
}

#[test]
fn portions_hold_each_frame_once_even_when_they_share_a_slot() {
    for budget in [ROOMY, SPILLING] {
        let mut shuffle = Shuffle::new(budget);
        for record in 0..20_000 {
            let key = Key::new(&Value::S(record.to_string().into()), None);
            shuffle.push(&Frame { key: Key::from_bytes(key.as_bytes()), record, units: 1, body: b"body" });
            if shuffle.must_spill() {
                shuffle.spill().unwrap();
            }
        }
        for count in [2, 1024, 4096] {
            let mut records = Vec::new();
            for number in 0..count {
                let before = records.len();
                let mut frames = &shuffle.read(Portion { number, count }).unwrap()[..];
                while !frames.is_empty() {
                    records.push(Frame::take_from(&mut frames).unwrap().record);
                }
                assert!(records.len() - before <= 30_000 / count as usize + 12, "portion {number} of {count}");
            }
            records.sort_unstable();
            assert!(records.into_iter().eq(0..20_000), "{count} portions");
        }
    }
}

/// A checkpoint of one release must mean the same to the next.
#[test]
fn the_order_never_changes() {
    let rows: Vec<Row> = grid(3, 3).into_iter().map(|(user, n, _)| (user, n, 1 + (user * n) as u32)).collect();
    assert_eq!(shuffle(&rows, ROOMY, ItemOrder::FileOrder).concat(), [3, 6, 0, 4, 7, 1, 5, 2, 8]);
    assert_eq!(shuffle(&rows, ROOMY, ItemOrder::HashOrder).concat(), [3, 0, 7, 5, 2, 8, 4, 1, 6]);
}
