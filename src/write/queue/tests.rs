use std::collections::{HashMap, HashSet};

use bytes::Bytes;

use super::*;
use crate::aws::Backoff;
use crate::error::RejectCode;
use crate::model::{ItemWrite, Mutation, Object, Origin};
use crate::order::encode_body;
use crate::write::queued::{MAX_BATCH_UNITS, Queued};

fn queue() -> Queue {
    Queue::new(Schema::simple(), Unfinished::new(), Instant::now(), Duration::from_secs(15), Backoff::new(1))
}

fn body(record: u64, objects: usize, stages: &[Vec<(String, u32)>]) -> Bytes {
    let put = |(name, units): &(String, u32)| ItemWrite::empty(name, *units);
    let mutation = Mutation {
        origin: Origin { record, line: record, original: String::new() },
        objects: vec![Object::new(String::new(), "", ""); objects],
        stages: stages.iter().map(|stage| stage.iter().map(put).collect()).collect(),
        sibling: None,
    };
    encode_body(mutation).unwrap()
}

fn group(mut earlier: Vec<Bytes>) -> KeyGroup {
    KeyGroup { position: Default::default(), last: earlier.pop().unwrap(), earlier }
}

fn name(write: &Queued) -> String {
    String::from_utf8(write.item.key.as_bytes()[4..].to_vec()).unwrap()
}

#[test]
fn under_any_throttles_each_record_settles_once_and_in_order() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut queue = queue();
        let mut now = Instant::now();
        // For each record: its uploads, its parts and whether the table takes its own item.
        let mut records = Vec::new();
        let mut expected = HashMap::new();
        for key in 0..60 {
            let mut versions = Vec::new();
            for _ in 0..random.usize(1..4) {
                let record = records.len();
                let objects = random.usize(..3);
                let parts = random.usize(..3).pow(5);
                let valid = random.u8(..4) > 0;
                let stage = (0..parts).map(|part| (format!("{record}/{part}"), random.u32(1..300))).collect();
                versions.push(body(record as u64 + 1, objects, &[stage, vec![(key.to_string(), random.u32(1..800))]]));
                records.push((objects, parts, valid));
                if valid {
                    expected.insert(key.to_string(), record as u64 + 1);
                }
            }
            queue.admit(Instant::now(), group(versions)).unwrap();
        }

        let mut table = HashMap::new();
        let mut settled = Vec::new();
        while !queue.is_empty() {
            now += Duration::from_millis(50);
            if let Some(Upload { ticket, step, .. }) = random.bool().then(|| queue.take_upload()).flatten() {
                records[ticket.record as usize - 1].0 -= 1;
                settled.extend(queue.finished(now, ticket, Some(step)).unwrap());
            }
            let from_lane = queue.lanes.take_batch(now, 1000).map(|(_, _, batch)| batch);
            let Some(batch) = from_lane.or_else(|| queue.take_batch(now, 1000)) else { continue };
            assert!(batch.len() == 1 || batch.iter().map(|write| write.item.units).sum::<u32>() <= MAX_BATCH_UNITS);
            assert_eq!(batch.iter().map(name).collect::<HashSet<_>>().len(), batch.len());
            let is_part = |write: &Queued| name(write).contains('/');
            if batch.iter().any(|write| !is_part(write) && !records[write.ticket.record as usize - 1].2) {
                settled.extend(queue.invalid(now, batch, RejectCode::RejectedByTable.because("")).unwrap());
                continue;
            }
            for write in batch {
                let (objects, parts, _) = &mut records[write.ticket.record as usize - 1];
                assert!(*objects == 0 && (is_part(&write) || *parts == 0), "seed {seed}: written too early");
                if random.u8(..3) == 0 {
                    queue.throttled(now, write);
                    continue;
                } else if is_part(&write) {
                    *parts -= 1;
                } else {
                    assert_eq!(table.insert(name(&write), write.ticket.record), None);
                }
                settled.extend(queue.answered(now, &write, Outcome::Landed).unwrap());
            }
        }
        let counted: u64 = settled.iter().map(|key| key.written + key.superseded + key.rejects.len() as u64).sum();
        assert_eq!(counted, records.len() as u64, "seed {seed}");
        assert_eq!(settled.iter().map(KeyResult::records).sum::<u64>(), counted, "seed {seed}");
        assert_eq!((table, queue.held_bytes), (expected, 0), "seed {seed}");
    }
}

#[test]
fn an_item_that_keeps_being_throttled_lets_the_others_pass() {
    let mut queue = queue();
    for record in 0..10 {
        queue.admit(Instant::now(), group(vec![body(record, 0, &[vec![(record.to_string(), 1)]])])).unwrap();
    }
    let now = Instant::now();
    let mut sent = Vec::new();
    while let Some(write) = queue.take_batch(now, 1).and_then(|mut batch| batch.pop()) {
        sent.push(write.ticket.record);
        if write.ticket.record == 0 {
            queue.throttled(now, write);
        }
    }
    assert_eq!(sent, [0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);
    assert!(queue.ready_at(now) > Some(now));
}

#[test]
fn a_keys_next_write_waits_until_an_unanswered_one_has_settled() {
    let mut queue = queue();
    let now = Instant::now();
    queue
        .admit(Instant::now(), group((0..2).map(|record| body(record, 0, &[vec![("a".to_owned(), 1)]])).collect()))
        .unwrap();
    let write = Queued { unanswered: 1, ..queue.take_batch(now, 1).unwrap().remove(0) };
    queue.invalid(now, vec![write], RejectCode::RejectedByTable.because("")).unwrap();
    assert_eq!(queue.ready_at(now), Some(now + Duration::from_secs(15)));
}

#[test]
fn a_resume_passes_over_a_confirmed_part_only_if_its_key_is_the_same() {
    let now = Instant::now();
    let with_part = |part: &str| group(vec![body(1, 0, &[vec![(part.to_owned(), 1)], vec![("item".to_owned(), 1)]])]);
    for (part, next) in [("part", "item"), ("other part", "other part")] {
        let mut stopped = queue();
        stopped.admit(now, with_part("part")).unwrap();
        let write = stopped.take_batch(now, 1).unwrap().remove(0);
        stopped.answered(now, &write, Outcome::Landed).unwrap();

        let mut resumed = Queue { begun: stopped.take_progress(), ..queue() };
        resumed.admit(now, with_part(part)).unwrap();
        assert_eq!(name(&resumed.take_batch(now, 1).unwrap()[0]), next);
    }
}
