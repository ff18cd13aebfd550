//! Orders one bucket: resolves repeated keys, and spaces each partition key's items evenly.

use std::io;
use std::ops::Range;

use bytes::Bytes;

use super::frame::Entry;
use super::positions::{Position, Positions};
use crate::model::Schema;

/// The order of the items that share a partition key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Within {
    FileOrder,
    /// For a table with a global index: every key's first item might hold the same index key.
    HashOrder,
}

impl Within {
    pub(crate) fn of(schema: &Schema) -> Self {
        if schema.global_indexes().next().is_some() { Self::HashOrder } else { Self::FileOrder }
    }
}

/// The records of one primary key.
pub(crate) struct Turn {
    pub(crate) position: Position,
    pub(crate) last: Bytes,
    /// In file order.
    pub(crate) earlier: Vec<Bytes>,
}

/// Gives each primary key its turn.
#[derive(Default)]
pub(crate) struct Bucket {
    frames: Bytes,
    /// Sorted so that the records of a primary key stand together, in file order.
    records: Vec<Located>,
    turns: std::vec::IntoIter<Placed>,
    number: u32,
    given: u32,
    settled: Positions,
}

struct Located {
    partition_hash: u64,
    whole_hash: u64,
    record: u64,
    key_start: usize,
    key_length: u32,
    body_length: u32,
    units: u32,
}

struct Placed {
    /// Where the turn falls, with the whole bucket running from 0 to `u64::MAX`.
    moment: u64,
    records: Range<u32>,
}

impl Bucket {
    /// Bucket `number` of its load, less the turns that are `settled` already.
    pub(crate) fn order(frames: Bytes, within: Within, number: u32, settled: Positions) -> io::Result<Self> {
        let mut records = locate(&frames)?;
        let key = |record: &Located| &frames[record.key()];
        records.sort_unstable_by(|a, b| {
            let by_hash = (a.partition_hash, a.whole_hash).cmp(&(b.partition_hash, b.whole_hash));
            by_hash.then_with(|| (key(a), a.record).cmp(&(key(b), b.record)))
        });
        let mut turns = Vec::with_capacity(records.len());
        let mut end = 0;
        for collection in records.chunk_by(|a, b| a.partition_hash == b.partition_hash) {
            let first_turn = turns.len();
            for versions in collection.chunk_by(|a, b| a.whole_hash == b.whole_hash && key(a) == key(b)) {
                turns.push(Placed { moment: 0, records: end..end + versions.len() as u32 });
                end += versions.len() as u32;
            }
            space_evenly(&mut turns[first_turn..], &records, collection[0].partition_hash, within);
        }
        turns.sort_unstable_by_key(|turn| (turn.moment, turn.records.start));
        Ok(Self { frames, records, turns: turns.into_iter(), number, given: 0, settled })
    }

    /// Settled ones too.
    pub(crate) fn turn_count(&self) -> u32 {
        self.given + self.turns.len() as u32
    }
}

fn locate(frames: &Bytes) -> io::Result<Vec<Located>> {
    let mut rest = frames.clone();
    let mut records = Vec::new();
    while !rest.is_empty() {
        let Entry { key, record, units, body } = Entry::take_from(&mut rest)?;
        let key_length = key.as_bytes().len();
        records.push(Located {
            partition_hash: key.partition_hash(),
            whole_hash: key.whole_hash(),
            record,
            key_start: frames.len() - rest.len() - body.len() - Entry::LENGTH_BYTES - key_length,
            key_length: key_length as u32,
            body_length: body.len() as u32,
            units,
        });
    }
    Ok(records)
}

/// Spreads one partition key's turns over the whole bucket, giving each room in proportion to its
/// write units. The key's hash says where in that room a turn falls, so keys go in hash order.
fn space_evenly(turns: &mut [Placed], records: &[Located], phase: u64, within: Within) {
    let last = |turn: &Placed| &records[turn.records.end as usize - 1];
    if within == Within::FileOrder {
        turns.sort_unstable_by_key(|turn| (last(turn).record, turn.records.start));
    }
    let total: u128 = turns.iter().map(|turn| u128::from(last(turn).units)).sum();
    let mut before = 0;
    for turn in turns {
        let units = u128::from(last(turn).units);
        turn.moment = (((before << 64) + units * u128::from(phase)) / total.max(1)) as u64;
        before += units;
    }
}

impl Located {
    fn key(&self) -> Range<usize> {
        self.key_start..self.key_start + self.key_length as usize
    }

    fn body(&self) -> Range<usize> {
        let start = self.key().end + Entry::LENGTH_BYTES;
        start..start + self.body_length as usize
    }
}

impl Iterator for Bucket {
    type Item = Turn;

    fn next(&mut self) -> Option<Turn> {
        let (position, Range { start, end }) = loop {
            let (position, turn) = (Position::new(self.number, self.given), self.turns.next()?);
            self.given += 1;
            if !self.settled.has(position) {
                break (position, turn.records);
            }
        };
        let (last, earlier) = self.records[start as usize..end as usize].split_last()?;
        let body = |record: &Located| self.frames.slice(record.body());
        Some(Turn { position, last: body(last), earlier: earlier.iter().map(body).collect() })
    }
}
