//! Unpacks gzip from any boundary between two blocks, and still verifies each member's checksum.

use std::io::{self, BufRead, Read};

use bytes::Bytes;
use flate2::bufread::GzDecoder;
use miniz_oxide::inflate::TINFLStatus;
use miniz_oxide::inflate::core::{BlockBoundaryState, DecompressorOxide, decompress, inflate_flags};

use super::entry_point::{Boundary, Consumed, Handover, InMember};

/// Deflate's window: how much of the earlier output a block can copy from, and so how much a resume needs.
const WINDOW_BYTES: usize = 32 << 10;
const BUFFER_BYTES: usize = WINDOW_BYTES + (128 << 10);
const FLAGS: u32 = inflate_flags::TINFL_FLAG_HAS_MORE_INPUT
    | inflate_flags::TINFL_FLAG_USING_NON_WRAPPING_OUTPUT_BUF
    | inflate_flags::TINFL_FLAG_STOP_ON_BLOCK_BOUNDARY;

pub(super) struct Gunzip<'a, R> {
    input: Consumed<R>,
    stage: Stage,
    inflater: Box<DecompressorOxide>,
    /// The member's latest bytes. `filled` of them are there, and `given` have been read.
    buffer: Vec<u8>,
    filled: usize,
    given: usize,
    crc: crc32fast::Hasher,
    member_length: u32,
    unpacked: u64,
    boundaries: &'a Handover<Boundary>,
}

#[derive(Clone, Copy)]
enum Stage {
    Header,
    Blocks,
    Trailer,
}

impl<'a, R: BufRead> Gunzip<'a, R> {
    /// `bytes` must start at the boundary `from`.
    pub(super) fn new(bytes: R, from: &Boundary, boundaries: &'a Handover<Boundary>) -> io::Result<Self> {
        let mut gunzip = Self {
            input: Consumed { bytes, count: from.packed },
            stage: Stage::Header,
            inflater: Box::default(),
            buffer: vec![0; BUFFER_BYTES],
            filled: 0,
            given: 0,
            crc: crc32fast::Hasher::new(),
            member_length: 0,
            unpacked: from.unpacked,
            boundaries,
        };
        if let Some(in_member) = &from.in_member {
            gunzip.enter(in_member)?;
        }
        Ok(gunzip)
    }

    fn enter(&mut self, InMember { bits, bit_count, window, crc, length }: &InMember) -> io::Result<()> {
        if *bit_count >= 8 || window.len() > WINDOW_BYTES {
            return Err(io::Error::other("the saved place in the gzip archive is not valid"));
        }
        let state = BlockBoundaryState { num_bits: *bit_count, bit_buf: *bits, ..BlockBoundaryState::default() };
        *self.inflater = DecompressorOxide::from_block_boundary_state(&state);
        self.buffer[..window.len()].copy_from_slice(window);
        self.filled = window.len();
        self.given = window.len();
        self.crc = crc32fast::Hasher::new_with_initial(*crc);
        self.member_length = *length;
        self.stage = Stage::Blocks;
        Ok(())
    }

    fn read_header(&mut self) -> io::Result<()> {
        // The crate reads the header when its decoder is made, and keeps an error for the first read.
        let mut decoder = GzDecoder::new(&mut self.input);
        if decoder.header().is_none() {
            return Err(decoder.read(&mut [0]).err().unwrap_or_else(|| io::Error::other("invalid gzip header")));
        }
        self.inflater.init();
        self.filled = 0;
        self.given = 0;
        self.crc.reset();
        self.member_length = 0;
        self.stage = Stage::Blocks;
        Ok(())
    }

    /// Unpacks up to the end of a block, the input's buffer or the room. All earlier bytes must have been read.
    fn inflate(&mut self) -> io::Result<()> {
        if self.filled == BUFFER_BYTES {
            self.buffer.copy_within(BUFFER_BYTES - WINDOW_BYTES.., 0);
            self.filled = WINDOW_BYTES;
            self.given = WINDOW_BYTES;
        }
        let input = self.input.fill_buf()?;
        let is_at_end = input.is_empty();
        let (status, consumed, written) = decompress(&mut self.inflater, input, &mut self.buffer, self.filled, FLAGS);
        self.input.consume(consumed);
        self.crc.update(&self.buffer[self.filled..][..written]);
        self.member_length = self.member_length.wrapping_add(written as u32);
        self.unpacked += written as u64;
        self.filled += written;
        match status {
            TINFLStatus::Done => self.stage = Stage::Trailer,
            TINFLStatus::BlockBoundary => {
                self.boundaries.offer(self.unpacked, || Some(self.boundary(Some(self.in_member()?))));
            }
            TINFLStatus::NeedsMoreInput if is_at_end && written == 0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            TINFLStatus::NeedsMoreInput | TINFLStatus::HasMoreOutput => {}
            _ => return Err(io::Error::other("corrupt deflate stream")),
        }
        Ok(())
    }

    fn in_member(&self) -> Option<InMember> {
        let state = self.inflater.block_boundary_state()?;
        Some(InMember {
            bits: state.bit_buf,
            bit_count: state.num_bits,
            window: Bytes::copy_from_slice(&self.buffer[self.filled.saturating_sub(WINDOW_BYTES)..self.filled]),
            crc: self.crc.clone().finalize(),
            length: self.member_length,
        })
    }

    fn boundary(&self, in_member: Option<InMember>) -> Boundary {
        Boundary { packed: self.input.count, unpacked: self.unpacked, in_member }
    }

    fn read_trailer(&mut self) -> io::Result<()> {
        let mut trailer = [[0; 4]; 2];
        self.input.read_exact(trailer.as_flattened_mut())?;
        if trailer.map(u32::from_le_bytes) != [self.crc.clone().finalize(), self.member_length] {
            return Err(io::Error::other("its checksum does not match its content"));
        }
        self.boundaries.offer(self.unpacked, || Some(self.boundary(None)));
        self.stage = Stage::Header;
        Ok(())
    }
}

impl<R: BufRead> Read for Gunzip<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.given == self.filled {
            match self.stage {
                Stage::Header if self.input.fill_buf()?.is_empty() => return Ok(0),
                Stage::Header => self.read_header()?,
                Stage::Blocks => self.inflate()?,
                Stage::Trailer => self.read_trailer()?,
            }
        }
        let count = (&self.buffer[self.given..self.filled]).read(buffer)?;
        self.given += count;
        Ok(count)
    }
}
