//! Lays mutations out as frames, one after another in one buffer.

use std::mem;

use bytes::Bytes;

use super::body::encode;
use super::shuffle::Frame;
use crate::error::Result;
use crate::model::{Key, Mutation};

#[derive(Default)]
pub(crate) struct FrameEncoder {
    frames: Vec<u8>,
    /// The key and the body are kept from one mutation to the next, to spare allocations.
    key: Vec<u8>,
    body: Vec<u8>,
}

impl FrameEncoder {
    pub(crate) fn push(&mut self, mutation: Mutation) -> Result<()> {
        self.key.clear();
        self.key.extend_from_slice(mutation.own()?.key.as_bytes());
        let record = mutation.origin.record;
        let units = mutation.writes().fold(0, |units: u32, write| units.saturating_add(write.units));
        self.body.clear();
        self.body = encode(mutation, mem::take(&mut self.body))?;
        let frame = Frame { key: Key::from_bytes(&self.key), record, units, body: &self.body };
        frame.append_to(&mut self.frames);
        Ok(())
    }

    /// Adds a frame that is laid out already.
    pub(crate) fn push_frame(&mut self, frame: &Frame) {
        frame.append_to(&mut self.frames);
    }

    pub(crate) fn reserve(&mut self, bytes: usize) {
        self.frames.reserve(bytes);
    }

    pub(crate) fn len(&self) -> usize {
        self.frames.len()
    }

    pub(crate) fn into_bytes(self) -> Bytes {
        self.frames.into()
    }
}
