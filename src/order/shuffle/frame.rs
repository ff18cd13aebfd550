//! A frame is a mutation's layout in a bin: what ordering needs, and then a body that only the dedupe opens.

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

    /// Takes the first frame off `frames`, copying nothing.
    pub(crate) fn take_from(frames: &mut Bytes) -> io::Result<Self> {
        let record = frames.try_get_u64_le()?;
        let units = frames.try_get_u32_le()?;
        Ok(Self { record, units, key: Key::from_bytes(take_field(frames)?), body: take_field(frames)? })
    }
}

pub(crate) fn append_frame(frames: &mut Vec<u8>, key: &Key, record: u64, units: u32, body: &[u8]) {
    frames.put_u64_le(record);
    frames.put_u32_le(units);
    for field in [key.as_bytes(), body] {
        frames.put_u32_le(field.len() as u32);
        frames.put_slice(field);
    }
}

fn take_field(frames: &mut Bytes) -> io::Result<Bytes> {
    let length = frames.try_get_u32_le()? as usize;
    if length > frames.len() { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(frames.split_to(length)) }
}
