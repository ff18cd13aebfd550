//! A record's layout in a bin: what ordering needs, then a body that only the writer opens.

use std::io;

use bytes::{Buf, BufMut, Bytes};

use crate::model::Key;

pub(crate) struct Frame {
    pub(crate) key: Key,
    /// The record's number in the file.
    pub(crate) record: u64,
    pub(crate) units: u32,
    pub(crate) body: Bytes,
}

impl Frame {
    /// The key and the body each follow their length.
    pub(super) const LENGTH_BYTES: usize = size_of::<u32>();

    pub(super) fn append_to(&self, frames: &mut Vec<u8>) {
        frames.put_u64_le(self.record);
        frames.put_u32_le(self.units);
        for field in [self.key.as_bytes(), &self.body] {
            frames.put_u32_le(field.len() as u32);
            frames.put_slice(field);
        }
    }

    /// Takes the first frame off `frames`, copying nothing.
    pub(super) fn take_from(frames: &mut Bytes) -> io::Result<Self> {
        let (record, units) = (frames.try_get_u64_le()?, frames.try_get_u32_le()?);
        Ok(Self { record, units, key: Key::from_bytes(take_field(frames)?), body: take_field(frames)? })
    }
}

fn take_field(frames: &mut Bytes) -> io::Result<Bytes> {
    let length = frames.try_get_u32_le()? as usize;
    if length > frames.len() { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(frames.split_to(length)) }
}
