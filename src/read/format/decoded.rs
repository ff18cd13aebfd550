//! Decodes a file's bytes to UTF-8.

use std::io::{self, BufRead, Read};

use encoding_rs::{Decoder, Encoding, UTF_16BE, UTF_16LE};
use encoding_rs_rw::{DecodingReader, MalformedError};

use super::entry_point::{Boundary, Consumed, EntryPoint, Handover};
use super::record::count_lines;
use crate::error::FailureCode;

/// With a smaller output buffer than this, the decoding reader may hold back part of a character.
const LEAST_ROOM: usize = 64;

pub(super) fn is_utf16(encoding: &'static Encoding) -> bool {
    [UTF_16LE, UTF_16BE].contains(&encoding)
}

/// Names a place for a message. A whole file can be one line, so on the first the byte is given too, counted from 1.
pub(super) fn place_in_text(line: u64, byte: u64) -> String {
    if line == 1 { format!("line 1, byte {byte}") } else { format!("line {line}") }
}

/// Where a decoder gets its boundaries, and leaves its entry points.
#[derive(Default)]
pub(super) struct Points {
    pub(super) boundaries: Handover<Boundary>,
    pub(super) entry_points: Handover<EntryPoint>,
}

/// Counts lines, so that an error can say where the invalid bytes are.
pub(super) struct Decoded<'a, R> {
    reader: DecodingReader<Consumed<R>>,
    encoding: &'static Encoding,
    /// The end of the text that has been given, and the last boundary before it.
    end: EntryPoint,
    /// `None` for a file that can be entered anywhere.
    points: Option<&'a Points>,
}

impl<'a, R: BufRead> Decoded<'a, R> {
    /// `bytes` must start at `from`, which lies after any byte-order mark.
    pub(super) fn new(bytes: R, encoding: &'static Encoding, from: EntryPoint, points: Option<&'a Points>) -> Self {
        let bytes = Consumed { bytes, count: from.unpacked };
        let reader = DecodingReader::new(bytes, encoding.new_decoder_without_bom_handling());
        Self { reader, encoding, end: from, points }
    }

    /// Offers the end of `text` as an entry point, if a new decoder could go on from there.
    fn offer_entry_point(&mut self, text: &[u8], has_room: bool, points: &Points) {
        let is_neutral = |decoder: &Decoder| decoder.latin1_byte_compatible_up_to(&[]).is_some();
        // A decoder for UTF-16 never says that it is between two characters, so the text's own length is counted.
        if is_utf16(self.encoding) {
            self.end.unpacked += utf16_bytes(text);
        } else if self.reader.decoder_ref().is_some_and(is_neutral) {
            self.end.unpacked = self.reader.reader_ref().count;
        } else {
            return;
        }
        if let Some(boundary) = points.boundaries.take_up_to(self.end.unpacked) {
            self.end.boundary = Some(boundary);
        }
        if has_room {
            points.entry_points.offer(self.end.offset, || Some(self.end.clone()));
        }
    }
}

/// The length in UTF-16 of the characters that start in this UTF-8.
fn utf16_bytes(text: &[u8]) -> u64 {
    let length = |byte: &u8| match byte {
        0x80..0xc0 => 0,
        0xf0.. => 4,
        _ => 2,
    };
    text.iter().map(length).sum()
}

impl<R: BufRead> Read for Decoded<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.reader.read(buffer) {
            Ok(count) => {
                self.end.line += count_lines(&buffer[..count]);
                self.end.offset += count as u64;
                if let Some(points) = self.points {
                    self.offer_entry_point(&buffer[..count], buffer.len() >= LEAST_ROOM, points);
                }
                Ok(count)
            }
            Err(error) if MalformedError::wrapped_in(&error).is_some() => {
                let encoding = self.encoding.name();
                let cure = "save the file as UTF-8, or name its encoding, as in --encoding windows-1252";
                let place = place_in_text(self.end.line, self.end.offset + 1);
                Err(FailureCode::WrongEncoding.because(format!("{place} is not valid {encoding}; {cure}")).into())
            }
            Err(error) => Err(error),
        }
    }
}
