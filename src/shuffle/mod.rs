//! Puts records in an order in which every stretch is a fair sample of the whole file.
//!
//! Records are dealt into slots by a hash of the whole primary key, so that each slot is such a
//! sample and holds every record of its keys. Neighbouring slots make a bucket, which is small
//! enough to be ordered in memory.

mod bucket;
mod frame;
mod scratch;

use std::io;
use std::ops::Range;

pub(crate) use bucket::{Bucket, Turn, Within};
pub(crate) use frame::Entry;
use scratch::Scratch;

const SLOTS: usize = 1024;
/// What ordering a bucket needs for each record, beside the record itself.
const ORDERING_BYTES: usize = 72;
/// Enough for a fair sample. A bucket is read in no order, which is quicker if it fits the CPU's cache.
const BUCKET_RECORDS: usize = 8192;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub(crate) memory_bytes: usize,
    pub(crate) scratch_bytes: u64,
}

/// A stretch of the file that is read whole before any of it is written.
pub(crate) struct Segment {
    budget: Budget,
    within: Within,
    /// The frames that have not spilled, and the slot and place of each.
    frames: Vec<u8>,
    places: Vec<(u16, Range<usize>)>,
    /// The memory that each slot will need in a bucket.
    slot_bytes: Vec<usize>,
    fullest_slot_bytes: usize,
    records: usize,
    scratch: Option<Scratch>,
}

impl Segment {
    pub(crate) fn new(budget: Budget, within: Within) -> Self {
        Self {
            budget,
            within,
            frames: Vec::new(),
            places: Vec::new(),
            slot_bytes: vec![0; SLOTS],
            fullest_slot_bytes: 0,
            records: 0,
            scratch: None,
        }
    }

    pub(crate) fn push(&mut self, entry: &Entry) -> io::Result<()> {
        let slot = (entry.key.whole_hash() % SLOTS as u64) as usize;
        let start = self.frames.len();
        entry.append_to(&mut self.frames);
        self.places.push((slot as u16, start..self.frames.len()));
        self.records += 1;
        self.slot_bytes[slot] += self.frames.len() - start + ORDERING_BYTES;
        self.fullest_slot_bytes = self.fullest_slot_bytes.max(self.slot_bytes[slot]);
        if self.is_memory_full() && self.has_scratch_room() { self.spill() } else { Ok(()) }
    }

    /// Whether the segment must end here, for want of scratch space or because a bucket would
    /// outgrow the memory, as it does when one key repeats without end.
    pub(crate) fn is_full(&self) -> bool {
        const LEAST_SLOT_LIMIT: usize = 64 << 20;
        self.is_memory_full() || self.fullest_slot_bytes > (self.budget.memory_bytes / 2).max(LEAST_SLOT_LIMIT)
    }

    fn is_memory_full(&self) -> bool {
        self.frames.len() + self.places.len() * ORDERING_BYTES >= self.budget.memory_bytes
    }

    /// Leaves room for one more spill, which a segment's end needs.
    fn has_scratch_room(&self) -> bool {
        self.scratch.as_ref().map_or(0, Scratch::len) + 2 * self.frames.len() as u64 <= self.budget.scratch_bytes
    }

    fn spill(&mut self) -> io::Result<()> {
        let scratch = match &mut self.scratch {
            Some(scratch) => scratch,
            none => none.insert(Scratch::new()?),
        };
        self.places.sort_unstable_by_key(|(slot, place)| (*slot, place.start));
        scratch.write_run(self.places.iter().map(|(slot, place)| (usize::from(*slot), &self.frames[place.clone()])))?;
        self.frames.clear();
        self.places.clear();
        Ok(())
    }

    /// Each bucket is read and ordered only when it is asked for.
    pub(crate) fn into_buckets(mut self) -> io::Result<Box<dyn Iterator<Item = io::Result<Bucket>>>> {
        if self.scratch.is_some() {
            self.spill()?;
        }
        let Self { budget, within, frames, slot_bytes, records, scratch, .. } = self;
        let Some(mut scratch) = scratch else {
            return Ok(Box::new(std::iter::once_with(move || Bucket::order(frames.into(), within))));
        };
        let sample_bytes = (slot_bytes.iter().sum::<usize>() / records.max(1)).saturating_mul(BUCKET_RECORDS);
        // One bucket is being written, one waits, and one is being ordered.
        let groups = group_slots(&slot_bytes, sample_bytes.min(budget.memory_bytes / 4));
        Ok(Box::new(groups.into_iter().map(move |slots| Bucket::order(scratch.read(slots)?.into(), within))))
    }
}

fn group_slots(slot_bytes: &[usize], bucket_bytes: usize) -> Vec<Range<usize>> {
    let mut groups = Vec::new();
    let (mut start, mut bytes) = (0, 0);
    for (slot, &more) in slot_bytes.iter().enumerate() {
        if bytes > 0 && bytes + more > bucket_bytes {
            groups.push(start..slot);
            (start, bytes) = (slot, 0);
        }
        bytes += more;
    }
    groups.push(start..slot_bytes.len());
    groups
}

#[cfg(test)]
mod tests;
