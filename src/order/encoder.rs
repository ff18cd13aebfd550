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
}

impl FrameEncoder {
    pub(crate) fn push(&mut self, mutation: Mutation) -> Result<()> {
        let key = Key::from_bytes(mutation.own()?.key.as_bytes());
        let units = mutation.writes().fold(0, |units: u32, write| units.saturating_add(write.units));
        Frame { key, record: mutation.origin.record, units, body: &[] }.append_to(&mut self.frames);
        let body_start = self.frames.len();
        self.frames = encode(mutation, mem::take(&mut self.frames))?;
        Frame::end_body(&mut self.frames, body_start);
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
