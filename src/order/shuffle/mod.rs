//! Puts records in an order in which every stretch is a fair sample of the whole file.
//!
//! Records are dealt into slots by a hash of the whole primary key, so that each slot is such a
//! sample and holds every record of its keys. Neighbouring slots make a bin, which is small
//! enough to be ordered in memory. Checkpoints name places in this order, so it never changes.

mod bin;
mod frame;
mod positions;
mod run;
mod scratch;
mod slots;

use std::io;
use std::mem;
use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub(crate) use bin::{Bin, ItemOrder, KeyGroup};
pub(crate) use frame::Frame;
pub(crate) use positions::{Position, Positions};
pub(crate) use run::RunIndex;
pub(crate) use slots::slots_of;

use scratch::Scratch;
use slots::SLOTS;

/// What ordering a bin needs for each record, beside the record itself.
const ORDERING_BYTES: usize = 72;
/// Enough for a fair sample. A bin is read in no order, which is quicker if it fits the CPU's cache.
const BIN_RECORDS: u64 = 8192;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub(crate) memory_bytes: usize,
    pub(crate) scratch_bytes: u64,
}

/// What some records come to. The parts of a segment add up to its whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Summary {
    /// Of all that decides the order, and of any text that it was made to cover.
    pub(crate) digest: u64,
    records: u64,
    /// The memory that they need in bins, and the most that one slot may need.
    bytes: u64,
    slot_bytes: u64,
}

impl Summary {
    pub(crate) fn add(&mut self, other: Self) {
        self.digest = self.digest.wrapping_add(other.digest);
        self.records += other.records;
        self.bytes += other.bytes;
        self.slot_bytes += other.slot_bytes;
    }

    pub(crate) fn cover(&mut self, record: u64, text: &str) {
        self.digest = self.digest.wrapping_add(xxh3_64_with_seed(text.as_bytes(), record));
    }

    /// How many equal ranges of slots give bins of no more than about `bin_bytes`.
    pub(crate) fn bin_count(&self, bin_bytes: usize) -> u32 {
        let count = self.records.div_ceil(BIN_RECORDS).max(self.bytes.div_ceil(bin_bytes as u64));
        count.min(SLOTS as u64).next_power_of_two() as u32
    }

    /// Whether a bin would outgrow the memory, as it does when one key repeats without end.
    pub(crate) fn has_full_slot(&self, memory_bytes: usize) -> bool {
        const LEAST_SLOT_LIMIT: usize = 64 << 20;
        self.slot_bytes > (memory_bytes / 2).max(LEAST_SLOT_LIMIT) as u64
    }
}

/// A stretch of the file that is read whole before any of it is written.
pub(crate) struct Shuffle {
    budget: Budget,
    /// The frames that have not spilled, and the slot and place of each.
    frames: Vec<u8>,
    places: Vec<(u16, Range<usize>)>,
    slot_bytes: Vec<u64>,
    pub(crate) summary: Summary,
    scratch: Option<Scratch>,
}

impl Shuffle {
    pub(crate) fn new(budget: Budget) -> Self {
        Self {
            budget,
            frames: Vec::new(),
            places: Vec::new(),
            slot_bytes: vec![0; SLOTS],
            summary: Summary::default(),
            scratch: None,
        }
    }

    pub(crate) fn push(&mut self, frame: &Frame) -> io::Result<()> {
        let (hash, start) = (frame.key.whole_hash(), self.frames.len());
        let slot = (hash % SLOTS as u64) as usize;
        frame.append_to(&mut self.frames);
        self.places.push((slot as u16, start..self.frames.len()));
        let bytes = (self.frames.len() - start + ORDERING_BYTES) as u64;
        self.slot_bytes[slot] += bytes;
        self.summary.add(Summary {
            digest: xxh3_64_with_seed(
                &((u128::from(frame.record) << 32) | u128::from(frame.units)).to_le_bytes(),
                hash,
            ),
            records: 1,
            bytes,
            slot_bytes: self.slot_bytes[slot].saturating_sub(self.summary.slot_bytes),
        });
        if self.is_memory_full() && self.has_scratch_room() { self.spill() } else { Ok(()) }
    }

    /// Whether the segment must end here, for want of scratch space or memory.
    pub(crate) fn is_full(&self) -> bool {
        self.is_memory_full() || self.summary.has_full_slot(self.budget.memory_bytes)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.summary.records == 0
    }

    pub(crate) fn has_spilled(&self) -> bool {
        self.scratch.is_some()
    }

    fn is_memory_full(&self) -> bool {
        self.frames.len() + self.places.len() * ORDERING_BYTES >= self.budget.memory_bytes
    }

    /// Leaves room for one more spill, which a segment's end needs.
    fn has_scratch_room(&self) -> bool {
        self.scratch.as_ref().map_or(0, Scratch::len) + 2 * self.frames.len() as u64 <= self.budget.scratch_bytes
    }

    fn sort(&mut self) {
        self.places.sort_unstable_by_key(|(slot, place)| (*slot, place.start));
    }

    fn spill(&mut self) -> io::Result<()> {
        self.sort();
        let scratch = match &mut self.scratch {
            Some(scratch) => scratch,
            none => none.insert(Scratch::new()?),
        };
        scratch.write_run(by_slot(&self.places, &self.frames))?;
        self.frames.clear();
        self.places.clear();
        Ok(())
    }

    /// For a segment that was given no scratch space.
    pub(crate) fn into_run(mut self) -> Bytes {
        self.sort();
        run::join(by_slot(&self.places, &self.frames), self.frames.len())
    }

    /// Gives a way to take the frames of some slots, once each.
    pub(crate) fn into_slots(mut self) -> io::Result<impl FnMut(Range<usize>) -> io::Result<Bytes>> {
        if self.has_spilled() {
            self.spill()?;
            (self.frames, self.places) = Default::default();
        }
        let mut is_sorted = false;
        Ok(move |slots: Range<usize>| {
            if let Some(scratch) = &mut self.scratch {
                return scratch.read(slots).map(Bytes::from);
            } else if slots.len() == SLOTS {
                self.places = Vec::new();
                return Ok(mem::take(&mut self.frames).into());
            } else if !mem::replace(&mut is_sorted, true) {
                self.sort();
            }
            let start = |slot| self.places.partition_point(|(other, _)| usize::from(*other) < slot);
            let frames = by_slot(&self.places[start(slots.start)..start(slots.end)], &self.frames);
            Ok(frames.map(|(_, frame)| frame).collect::<Vec<_>>().concat().into())
        })
    }
}

fn by_slot<'a>(places: &'a [(u16, Range<usize>)], frames: &'a [u8]) -> impl Iterator<Item = (usize, &'a [u8])> {
    places.iter().map(|(slot, place)| (usize::from(*slot), &frames[place.clone()]))
}

#[cfg(test)]
mod tests;
