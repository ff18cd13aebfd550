//! The places at which compressed text, or text in another encoding, can be entered midway.
//!
//! A decompressor offers a `Boundary` now and then. The decoder above it makes an `EntryPoint` of that and its own
//! position, and the sink gets the point with the first record that starts after it.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, BufRead, Read};

use bytes::Bytes;

/// The least distance between two points, in unpacked bytes. A resume reads about this much a second time.
const SPACING: u64 = 128 << 10;
/// Reading runs ahead of the records by fewer points than this, unless a record is huge or there are no bookmarks.
const MAX_WAITING: usize = 32;

/// All that it takes to go on unpacking and decoding a file from one place in its text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct EntryPoint {
    /// The place in bytes of the text as UTF-8, and its line.
    pub(crate) offset: u64,
    pub(crate) line: u64,
    /// The entry point's offset in the unpacked file, counted before its text is decoded to UTF-8.
    pub(crate) unpacked: u64,
    /// For a compressed file, the last boundary before that place.
    pub(crate) boundary: Option<Boundary>,
}

/// The start of a zstd frame, a gzip member, or a block inside a gzip member.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Boundary {
    /// How many bytes of the file come before it, and what they unpack to.
    pub(crate) packed: u64,
    pub(crate) unpacked: u64,
    pub(crate) in_member: Option<InMember>,
}

/// What a gzip member's later blocks and its checksum need of its earlier blocks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct InMember {
    /// A block can start inside a byte. These are the bits of the byte before the boundary that belong to it.
    pub(crate) bits: u8,
    pub(crate) bit_count: u8,
    /// The last 32 KiB that were unpacked, which the next block may repeat.
    pub(crate) window: Bytes,
    /// The checksum and the length of the member so far. As in gzip's trailer, the length wraps.
    pub(crate) crc: u32,
    pub(crate) length: u32,
}

/// A queue of values, each with its offset, from a reader that runs ahead to one that follows it.
pub(super) struct Handover<T>(RefCell<Queue<T>>);

struct Queue<T> {
    things: VecDeque<(u64, T)>,
    last_place: u64,
}

impl<T> Default for Handover<T> {
    fn default() -> Self {
        Self(RefCell::new(Queue { things: VecDeque::new(), last_place: 0 }))
    }
}

impl<T> Handover<T> {
    /// Adds what `make` gives, unless `place` is close to the last one.
    pub(super) fn offer(&self, place: u64, make: impl FnOnce() -> Option<T>) {
        let queue = &mut *self.0.borrow_mut();
        let Some(thing) = (place >= queue.last_place + SPACING).then(make).flatten() else { return };
        if queue.things.len() == MAX_WAITING {
            queue.things.pop_front();
        }
        queue.things.push_back((place, thing));
        queue.last_place = place;
    }

    /// Takes out all that lie at or before `place`, and gives the last of them.
    pub(super) fn take_up_to(&self, place: u64) -> Option<T> {
        let things = &mut self.0.borrow_mut().things;
        std::iter::from_fn(|| things.pop_front_if(|(own, _)| *own <= place)).last().map(|(_, thing)| thing)
    }
}

/// Counts the bytes that have been consumed.
pub(super) struct Consumed<R> {
    pub(super) bytes: R,
    pub(super) count: u64,
}

impl<R: Read> Read for Consumed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(buffer).inspect(|count| self.count += *count as u64)
    }
}

impl<R: BufRead> BufRead for Consumed<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.bytes.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.count += count as u64;
        self.bytes.consume(count);
    }
}
