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
mod summary;

use std::io;
use std::mem;
use std::ops::Range;

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub(crate) use bin::{Bin, ItemOrder, KeyGroup};
pub(crate) use frame::Frame;
pub(crate) use positions::{Position, Positions};
pub(crate) use run::RunIndex;
pub(crate) use slots::Portion;
pub(crate) use summary::Summary;

use scratch::Scratch;
use slots::SLOTS;

/// The memory that ordering a bin needs for each record, beside the record itself.
const ORDERING_BYTES: usize = 72;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub(crate) memory_bytes: usize,
    pub(crate) scratch_bytes: u64,
}

/// Holds the frames of one segment or one run, by slot.
pub(crate) struct Shuffle {
    budget: Budget,
    /// The frames that have not spilled, and the slot and place of each.
    frames: Vec<u8>,
    places: Places,
    is_sorted: bool,
    slot_bytes: Vec<u64>,
    pub(crate) summary: Summary,
    /// The scratch file. The `Spill` owns it while a spill is under way.
    scratch: Option<Scratch>,
    spilled_bytes: u64,
    /// Whether to spill before the memory is full.
    spills_early: bool,
    /// The last spill's empty buffers.
    spare: (Vec<u8>, Places),
}

/// The slot of each frame, and where it lies among the frames.
type Places = Vec<(u16, Range<usize>)>;

/// Frames on their way to the scratch file. Another thread can write them while the shuffle takes more.
pub(crate) struct Spill {
    frames: Vec<u8>,
    places: Places,
    scratch: Option<Scratch>,
}

impl Spill {
    pub(crate) fn write(mut self) -> io::Result<Self> {
        sort(&mut self.places);
        let scratch = match &mut self.scratch {
            Some(scratch) => scratch,
            none => none.insert(Scratch::new()?),
        };
        scratch.write_run(by_slot(&self.places, &self.frames))?;
        self.frames.clear();
        self.places.clear();
        Ok(self)
    }
}

impl Shuffle {
    pub(crate) fn new(budget: Budget) -> Self {
        Self {
            budget,
            frames: Vec::new(),
            places: Vec::new(),
            is_sorted: false,
            slot_bytes: vec![0; SLOTS],
            summary: Summary::default(),
            scratch: None,
            spilled_bytes: 0,
            spills_early: false,
            spare: Default::default(),
        }
    }

    /// Sets the source's length. Frames take about three times as much, and if they will not fit in memory, spilling
    /// starts early.
    pub(crate) fn expect_source_of(&mut self, bytes: u64) {
        self.spills_early |= bytes >= self.budget.memory_bytes as u64 / 3;
    }

    /// The caller then spills, if `must_spill` says so.
    pub(crate) fn push(&mut self, frame: &Frame) {
        let hash = frame.key.whole_hash();
        let slot = (hash % SLOTS as u64) as usize;
        let start = self.frames.len();
        frame.append_to(&mut self.frames);
        self.places.push((slot as u16, start..self.frames.len()));
        let bytes = (self.frames.len() - start + ORDERING_BYTES) as u64;
        self.slot_bytes[slot] += bytes;
        let record_and_units = (u128::from(frame.record) << 32) | u128::from(frame.units);
        self.summary.add(Summary {
            digest: xxh3_64_with_seed(&record_and_units.to_le_bytes(), hash),
            records: 1,
            bytes,
            slot_bytes: self.slot_bytes[slot].saturating_sub(self.summary.slot_bytes),
        });
    }

    pub(crate) fn must_spill(&self) -> bool {
        if self.is_memory_full() {
            return self.has_scratch_room();
        }
        // An early spill must leave room for the last, which may be of the whole memory.
        let needed = self.spilled_bytes + (self.frames.len() + self.budget.memory_bytes) as u64;
        self.spills_early && self.bytes_in_memory() >= self.spill_bytes() && needed <= self.budget.scratch_bytes
    }

    /// Small spills fit the CPU's cache, and leave little to wait for at the end. They grow with the scratch file, as
    /// reading a bin takes one read per spill.
    fn spill_bytes(&self) -> usize {
        let memory_bytes = self.budget.memory_bytes;
        usize::try_from(self.spilled_bytes / 64).unwrap_or(usize::MAX).clamp(memory_bytes / 16, memory_bytes / 2)
    }

    /// Whether the segment or run must end here, for lack of scratch space or memory.
    pub(crate) fn is_full(&self) -> bool {
        self.is_memory_full() || self.summary.has_full_slot(self.budget.memory_bytes)
    }

    /// Whether one slot, and not the lack of scratch space, is what ends the segment.
    pub(crate) fn is_crowded(&self, memory_bytes: usize) -> bool {
        self.summary.has_full_slot(memory_bytes) && self.has_scratch_room()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.summary.records == 0
    }

    pub(crate) fn has_spilled(&self) -> bool {
        self.spilled_bytes > 0
    }

    pub(crate) fn is_memory_full(&self) -> bool {
        self.bytes_in_memory() >= self.budget.memory_bytes
    }

    fn bytes_in_memory(&self) -> usize {
        self.frames.len() + self.places.len() * ORDERING_BYTES
    }

    /// Whether the frames in memory can be spilled, with room left for the last spill at the segment's end.
    fn has_scratch_room(&self) -> bool {
        self.spilled_bytes + 2 * self.frames.len() as u64 <= self.budget.scratch_bytes
    }

    /// Takes out the frames in memory. Until `end_spill`, only `push` and the read-only methods may be called.
    pub(crate) fn begin_spill(&mut self) -> Spill {
        let (frames, places) = mem::take(&mut self.spare);
        self.spilled_bytes += self.frames.len() as u64;
        self.spills_early = true;
        Spill {
            frames: mem::replace(&mut self.frames, frames),
            places: mem::replace(&mut self.places, places),
            scratch: self.scratch.take(),
        }
    }

    pub(crate) fn end_spill(&mut self, Spill { mut frames, mut places, scratch }: Spill) {
        frames.shrink_to(self.spill_bytes());
        places.shrink_to(self.spill_bytes() / ORDERING_BYTES);
        self.spare = (frames, places);
        self.scratch = scratch;
    }

    /// Moves the frames in memory to the scratch file.
    pub(crate) fn spill(&mut self) -> io::Result<()> {
        let spill = self.begin_spill().write()?;
        self.end_spill(spill);
        Ok(())
    }

    /// Moves the last frames to the scratch file, and frees their memory. Nothing may be pushed after this.
    pub(crate) fn set_aside(&mut self) -> io::Result<()> {
        if !self.places.is_empty() {
            self.spill()?;
        }
        self.frames = Vec::new();
        self.places = Vec::new();
        self.spare = Default::default();
        Ok(())
    }

    /// Lays the frames out as a staged run. The shuffle must not have spilled.
    pub(crate) fn into_run(mut self) -> Bytes {
        sort(&mut self.places);
        run::join(by_slot(&self.places, &self.frames), self.frames.len())
    }

    /// Like `read`, but a portion that is everything is moved out, and so can be taken only once.
    pub(crate) fn take(&mut self, portion: Portion) -> io::Result<Bytes> {
        if portion.count == 1 && !self.has_spilled() {
            self.places = Vec::new();
            return Ok(mem::take(&mut self.frames).into());
        }
        self.read(portion)
    }

    /// Gives the frames of a portion. Nothing may be pushed after this.
    pub(crate) fn read(&mut self, portion: Portion) -> io::Result<Bytes> {
        if self.has_spilled() {
            self.set_aside()?;
        }
        if let Some(scratch) = &mut self.scratch {
            return scratch.read(portion).map(Bytes::from);
        }
        if !self.is_sorted {
            sort(&mut self.places);
            self.is_sorted = true;
        }
        let start = |slot| self.places.partition_point(|(other, _)| usize::from(*other) < slot);
        let slots = portion.slots();
        let places = &self.places[start(slots.start)..start(slots.end)];
        let mut frames = Vec::with_capacity(portion.share_of(places.iter().map(|(_, place)| place.len()).sum()));
        by_slot(places, &self.frames).try_for_each(|(_, frame)| portion.keep(frame, &mut frames))?;
        Ok(frames.into())
    }
}

fn sort(places: &mut Places) {
    places.sort_unstable_by_key(|(slot, place)| (*slot, place.start));
}

fn by_slot<'a>(places: &'a [(u16, Range<usize>)], frames: &'a [u8]) -> impl Iterator<Item = (usize, &'a [u8])> {
    places.iter().map(|(slot, place)| (usize::from(*slot), &frames[place.clone()]))
}

#[cfg(test)]
mod tests;
