//! A frame is a mutation's layout in a bin: what ordering needs, and then a body that only the dedupe opens.

use std::io;

use bytes::{Buf, BufMut};

use crate::model::Key;

/// Borrows its bytes, as counting references to them would cost more than reading the frame.
pub(crate) struct Frame<'a> {
    pub(crate) key: Key<&'a [u8]>,
    /// The record's number in the file.
    pub(crate) record: u64,
    pub(crate) units: u32,
    pub(crate) body: &'a [u8],
}

impl<'a> Frame<'a> {
    /// The key and the body each follow their length.
    pub(super) const LENGTH_BYTES: usize = size_of::<u32>();

    /// Takes the first frame off `frames`.
    pub(crate) fn take_from(frames: &mut &'a [u8]) -> io::Result<Self> {
        let record = frames.try_get_u64_le()?;
        let units = frames.try_get_u32_le()?;
        Ok(Self { record, units, key: Key::from_bytes(take_field(frames)?), body: take_field(frames)? })
    }

    /// Makes the bytes from `start` on the body of the last frame, which was appended with none. This avoids a copy.
    pub(crate) fn end_body(frames: &mut [u8], start: usize) {
        let length = (frames.len() - start) as u32;
        frames[start - Self::LENGTH_BYTES..start].copy_from_slice(&length.to_le_bytes());
    }

    pub(crate) fn append_to(&self, frames: &mut Vec<u8>) {
        frames.put_u64_le(self.record);
        frames.put_u32_le(self.units);
        for field in [self.key.as_bytes(), self.body] {
            frames.put_u32_le(field.len() as u32);
            frames.put_slice(field);
        }
    }
}

fn take_field<'a>(frames: &mut &'a [u8]) -> io::Result<&'a [u8]> {
    let length = frames.try_get_u32_le()? as usize;
    frames.split_off(..length).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}
