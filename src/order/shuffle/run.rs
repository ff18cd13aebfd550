//! A run: frames in the order of their slots, behind an index, so that a bin is one range of it.

use std::io;
use std::ops::Range;

use bytes::{Buf, BufMut, Bytes};

use super::slots::SLOTS;

/// The staged format's version, which covers frames and their bodies too. Version 1 differs only in that no body has
/// a trailer.
const VERSION: u32 = 2;

/// Where each slot starts in a run, and where the last one ends.
pub(crate) struct RunIndex(Vec<u32>);

impl RunIndex {
    /// The part of a run that holds the version and the index.
    pub(crate) const BYTES: Range<usize> = 0..size_of::<u32>() * (SLOTS + 2);

    pub(crate) fn parse(mut bytes: &[u8]) -> io::Result<Self> {
        let version = bytes.try_get_u32_le()?;
        let starts = (0..=SLOTS).map(|_| bytes.try_get_u32_le()).collect::<Result<Vec<_>, _>>()?;
        if !(1..=VERSION).contains(&version) || !starts.is_sorted() {
            return Err(io::Error::other("it is damaged, or of a later release"));
        }
        Ok(Self(starts))
    }

    pub(crate) fn bytes_of(&self, slots: Range<usize>) -> Range<usize> {
        self.0[slots.start] as usize..self.0[slots.end] as usize
    }
}

/// Lays out a run. `frames` must come in the order of their slots.
pub(super) fn join<'a>(frames: impl Iterator<Item = (usize, &'a [u8])>, bytes: usize) -> Bytes {
    let mut run = Vec::with_capacity(RunIndex::BYTES.end + bytes);
    run.resize(RunIndex::BYTES.end, 0);
    let mut starts = Vec::with_capacity(SLOTS + 1);
    for (slot, frame) in frames {
        starts.resize(slot + 1, run.len() as u32);
        run.extend_from_slice(frame);
    }
    starts.resize(SLOTS + 1, run.len() as u32);
    let mut index = &mut run[RunIndex::BYTES];
    [VERSION].into_iter().chain(starts).for_each(|number| index.put_u32_le(number));
    run.into()
}
