//! Unpacks zstd from the start of any frame. Inside a frame, the library's state cannot be saved.

use std::io::{self, BufRead, Read};

use zstd::stream::raw::{Decoder, Operation};

use super::entry_point::{Boundary, Consumed, Handover};

pub(super) struct ZstdFrames<'a, R> {
    input: Consumed<R>,
    decoder: Decoder<'static>,
    is_between_frames: bool,
    unpacked: u64,
    boundaries: &'a Handover<Boundary>,
}

impl<'a, R: BufRead> ZstdFrames<'a, R> {
    /// `bytes` must start at the boundary `from`.
    pub(super) fn new(bytes: R, from: &Boundary, boundaries: &'a Handover<Boundary>) -> io::Result<Self> {
        let input = Consumed { bytes, count: from.packed };
        Ok(Self { input, decoder: Decoder::new()?, is_between_frames: true, unpacked: from.unpacked, boundaries })
    }
}

impl<R: BufRead> Read for ZstdFrames<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !buffer.is_empty() {
            let input = self.input.fill_buf()?;
            let is_at_end = input.is_empty();
            if is_at_end && self.is_between_frames {
                break;
            }
            let status = self.decoder.run_on_buffers(input, buffer)?;
            self.input.consume(status.bytes_read);
            self.unpacked += status.bytes_written as u64;
            self.is_between_frames = status.remaining == 0;
            if self.is_between_frames {
                let boundary = Boundary { packed: self.input.count, unpacked: self.unpacked, in_member: None };
                self.boundaries.offer(self.unpacked, || Some(boundary));
            }
            if status.bytes_written > 0 {
                return Ok(status.bytes_written);
            } else if is_at_end && !self.is_between_frames {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(0)
    }
}
