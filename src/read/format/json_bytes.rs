//! The bytes under the streaming JSON parser: counted, kept for a record's original, and with NaN let through.

use std::cell::{Cell, RefCell};
use std::io::{self, BufRead, Read};

use super::decoded::place_in_text;
use super::json_text::Strings;
use super::record::{MAX_RECORD_BYTES, TextPosition, count_lines, record_too_long};
use crate::error::Result;

/// The most bytes to read for one record, with the comma and indentation before it.
pub(super) const ROOM: usize = MAX_RECORD_BYTES + 4096;

/// How far the parser has read. It takes one byte at a time, so this is exact.
pub(super) struct Position {
    pub(super) line: Cell<u64>,
    pub(super) offset: Cell<u64>,
    /// How many more bytes the current value may have.
    pub(super) room: Cell<usize>,
    last_byte: Cell<u8>,
    kept: RefCell<Option<Vec<u8>>>,
}

impl Position {
    pub(super) fn new(TextPosition { offset, line, .. }: TextPosition) -> Self {
        Self { line: line.into(), offset: offset.into(), room: ROOM.into(), last_byte: 0.into(), kept: None.into() }
    }

    /// The line and perhaps the byte, for a message.
    pub(super) fn place(&self) -> String {
        place_in_text(self.line.get(), self.offset.get())
    }

    /// Keeps the bytes from the next one on.
    pub(super) fn keep_from_next(&self) {
        self.kept.replace(Some(Vec::new()));
    }

    /// Keeps the bytes from the one that the parser has just looked at.
    pub(super) fn keep_from_last(&self) {
        self.kept.replace(Some(vec![self.last_byte.get()]));
    }

    pub(super) fn take_kept(&self) -> Vec<u8> {
        self.kept.take().unwrap_or_default()
    }
}

/// Gives the parser digits in place of `NaN` and `Infinity`, on which it would give up the whole file. The record's
/// original keeps those words, so the record alone is rejected.
pub(super) struct Tracked<'a, R> {
    input: R,
    position: &'a Position,
    strings: Strings,
    /// The letters still to come of such a word.
    rest_of_word: &'static [u8],
}

impl<'a, R: BufRead> Tracked<'a, R> {
    pub(super) fn new(input: R, position: &'a Position) -> Self {
        Self { input, position, strings: Strings::default(), rest_of_word: b"" }
    }

    pub(super) fn peek_past_spaces(&mut self) -> Result<Option<u8>> {
        loop {
            let buffer = self.input.fill_buf()?;
            let spaces = buffer.len() - buffer.trim_ascii_start().len();
            if spaces == 0 {
                return Ok(buffer.first().copied());
            }
            self.position.line.update(|line| line + count_lines(&buffer[..spaces]));
            self.position.offset.update(|offset| offset + spaces as u64);
            self.input.consume(spaces);
        }
    }

    fn for_parser(&mut self, byte: u8) -> u8 {
        if self.strings.holds(byte) {
            return byte;
        }
        self.rest_of_word = match (byte, self.rest_of_word) {
            (_, [next, rest @ ..]) if byte == *next => rest,
            (b'N', _) => b"aN",
            (b'I', _) => b"nfinity",
            _ => {
                self.rest_of_word = b"";
                return byte;
            }
        };
        b'1'
    }
}

impl<R: BufRead> Read for Tracked<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Position { line, offset, room, last_byte, kept } = self.position;
        if room.get() == 0 {
            return Err(record_too_long(line.get(), "; if it holds the records, point to them with --records").into());
        }
        let Some(slot) = buffer.first_mut() else { return Ok(0) };
        let Some(&byte) = self.input.fill_buf()?.first() else { return Ok(0) };
        self.input.consume(1);
        offset.update(|offset| offset + 1);
        room.update(|room| room - 1);
        line.update(|line| line + u64::from(byte == b'\n'));
        last_byte.set(byte);
        if let Some(kept) = &mut *kept.borrow_mut() {
            kept.push(byte);
        }
        *slot = self.for_parser(byte);
        Ok(1)
    }
}
