//! Orders one bin: resolves repeated keys, and spaces each partition key's items evenly.

use std::io;
use std::ops::Range;

use bytes::Bytes;

use super::frame::Frame;
use super::positions::{Position, Positions};
use crate::model::Schema;

/// The order of the items that share a partition key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ItemOrder {
    FileOrder,
    /// Used when the table has a global index. In file order, the first items of all partition keys might share one
    /// index key, and so overload it.
    HashOrder,
}

impl ItemOrder {
    pub(crate) fn of(schema: &Schema) -> Self {
        if schema.global_indexes().next().is_some() { Self::HashOrder } else { Self::FileOrder }
    }
}

/// The records of one primary key.
pub(crate) struct KeyGroup {
    pub(crate) position: Position,
    pub(crate) last: Bytes,
    /// The bodies before the last one, in file order.
    pub(crate) earlier: Vec<Bytes>,
}

/// Gives its key groups in their write order.
pub(crate) struct Bin {
    frames: Bytes,
    /// Sorted so that the records of a primary key stand together, in file order.
    records: Vec<Located>,
    groups: std::vec::IntoIter<Placed>,
    number: u32,
    given: u32,
    confirmed: Positions,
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
    /// Where the group falls, with the whole bin running from 0 to `u64::MAX`.
    offset: u64,
    records: Range<u32>,
}

impl Bin {
    /// Orders bin `number` of a load. The groups that are `confirmed` already will be passed over.
    pub(crate) fn order(frames: Bytes, item_order: ItemOrder, number: u32, confirmed: Positions) -> io::Result<Self> {
        let mut records = locate(&frames)?;
        let key = |record: &Located| &frames[record.key()];
        records.sort_unstable_by(|a, b| {
            let by_hash = (a.partition_hash, a.whole_hash).cmp(&(b.partition_hash, b.whole_hash));
            by_hash.then_with(|| (key(a), a.record).cmp(&(key(b), b.record)))
        });
        let mut groups = Vec::with_capacity(records.len());
        let mut end = 0;
        for collection in records.chunk_by(|a, b| a.partition_hash == b.partition_hash) {
            let first_group = groups.len();
            for versions in collection.chunk_by(|a, b| a.whole_hash == b.whole_hash && key(a) == key(b)) {
                groups.push(Placed { offset: 0, records: end..end + versions.len() as u32 });
                end += versions.len() as u32;
            }
            space_evenly(&mut groups[first_group..], &records, collection[0].partition_hash, item_order);
        }
        groups.sort_unstable_by_key(|group| (group.offset, group.records.start));
        Ok(Self { frames, records, groups: groups.into_iter(), number, given: 0, confirmed })
    }

    /// Counts all of the bin's groups, including those that were confirmed before or have been given out.
    pub(crate) fn group_count(&self) -> u32 {
        self.given + self.groups.len() as u32
    }
}

fn locate(frames: &[u8]) -> io::Result<Vec<Located>> {
    let mut rest = frames;
    let mut records = Vec::new();
    while !rest.is_empty() {
        let Frame { key, record, units, body } = Frame::take_from(&mut rest)?;
        let key_length = key.as_bytes().len();
        records.push(Located {
            partition_hash: key.partition_hash(),
            whole_hash: key.whole_hash(),
            record,
            key_start: frames.len() - rest.len() - body.len() - Frame::LENGTH_BYTES - key_length,
            key_length: key_length as u32,
            body_length: body.len() as u32,
            units,
        });
    }
    Ok(records)
}

/// Spreads one partition key's groups over the whole bin, giving each room in proportion to its
/// write units. The key's hash says where in that room a group falls, so keys go in hash order.
fn space_evenly(groups: &mut [Placed], records: &[Located], phase: u64, item_order: ItemOrder) {
    let last = |group: &Placed| &records[group.records.end as usize - 1];
    if item_order == ItemOrder::FileOrder {
        groups.sort_unstable_by_key(|group| (last(group).record, group.records.start));
    }
    let total: u128 = groups.iter().map(|group| u128::from(last(group).units)).sum();
    let mut before = 0;
    for group in groups {
        let units = u128::from(last(group).units);
        group.offset = (((before << 64) + units * u128::from(phase)) / total.max(1)) as u64;
        before += units;
    }
}

impl Located {
    fn key(&self) -> Range<usize> {
        self.key_start..self.key_start + self.key_length as usize
    }

    fn body(&self) -> Range<usize> {
        let start = self.key().end + Frame::LENGTH_BYTES;
        start..start + self.body_length as usize
    }
}

impl Iterator for Bin {
    type Item = KeyGroup;

    fn next(&mut self) -> Option<KeyGroup> {
        let (position, Range { start, end }) = loop {
            let position = Position::new(self.number, self.given);
            let group = self.groups.next()?;
            self.given += 1;
            if !self.confirmed.has(position) {
                break (position, group.records);
            }
        };
        let (last, earlier) = self.records[start as usize..end as usize].split_last()?;
        let body = |record: &Located| self.frames.slice(record.body());
        Some(KeyGroup { position, last: body(last), earlier: earlier.iter().map(body).collect() })
    }
}
