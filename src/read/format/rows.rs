//! Splits delimited text into rows, keeping each row's line and original.

use std::io::{BufRead, Chain};

use csv_core::ReadFieldResult;

use super::record::{MAX_RECORD_BYTES, TextPosition, as_text, record_too_long};
use crate::error::Result;

pub(super) struct Rows<R> {
    input: Chain<R, &'static [u8]>,
    parser: csv_core::Reader,
    spaced: bool,
    position: Position,
    original: Vec<u8>,
    cells: Vec<u8>,
    ends: Vec<usize>,
}

pub(super) struct Row<'a> {
    pub(super) line: u64,
    pub(super) offset: u64,
    pub(super) original: &'a str,
    pub(super) follows_empty_line: bool,
    /// How many delimiters were followed by a space that was dropped.
    spaces: usize,
    cells: &'a str,
    ends: &'a [usize],
}

impl<R: BufRead> Rows<R> {
    /// When `spaced`, one space after a delimiter belongs to the delimiter.
    pub(super) fn new(input: R, from: TextPosition, delimiter: u8, spaced: bool) -> Self {
        Self {
            spaced,
            // A line break is added at the end, so that an unclosed quote always shows as a row of several lines.
            input: input.chain(b"\n".as_slice()),
            parser: csv_core::ReaderBuilder::new().delimiter(delimiter).build(),
            position: Position { line: from.line, offset: from.offset, after_return: false },
            original: Vec::new(),
            cells: vec![0; 1024],
            ends: Vec::new(),
        }
    }

    pub(super) fn next(&mut self) -> Result<Option<Row<'_>>> {
        let next_line = self.position.line;
        self.skip_line_breaks()?;
        self.original.clear();
        self.ends.clear();
        let Position { line, offset, .. } = self.position;
        let mut bytes = 0;
        let mut spaces = 0;
        let terminator = loop {
            let input = self.input.fill_buf()?;
            let at_end = input.is_empty();
            let (result, read, written) = self.parser.read_field(input, &mut self.cells[bytes..]);
            self.original.extend(&input[..read]);
            self.input.consume(read);
            bytes += written;
            if self.original.len() > MAX_RECORD_BYTES + 1 {
                return Err(record_too_long(line, "; is a quote left unclosed?"));
            }
            match result {
                ReadFieldResult::InputEmpty => {}
                ReadFieldResult::OutputFull => self.cells.resize(self.cells.len() * 2, 0),
                ReadFieldResult::Field { record_end: false } => {
                    self.ends.push(bytes);
                    spaces += usize::from(self.spaced && self.skip_space()?);
                }
                ReadFieldResult::Field { record_end: true } => break usize::from(!at_end),
                ReadFieldResult::End => return Ok(None),
            }
        };
        self.ends.push(bytes);
        self.position.pass(&self.original);
        let original = as_text(&self.original[..self.original.len().saturating_sub(terminator)])?;
        Ok(Some(Row {
            line,
            offset,
            original,
            follows_empty_line: line > next_line,
            spaces,
            cells: as_text(&self.cells[..bytes])?,
            ends: &self.ends,
        }))
    }

    fn skip_space(&mut self) -> Result<bool> {
        let is_space = self.input.fill_buf()?.starts_with(b" ");
        if is_space {
            self.original.push(b' ');
            self.input.consume(1);
        }
        Ok(is_space)
    }

    fn skip_line_breaks(&mut self) -> Result<()> {
        loop {
            let input = self.input.fill_buf()?;
            let breaks = input.iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
            if breaks == 0 {
                return Ok(());
            }
            self.position.pass(&input[..breaks]);
            self.input.consume(breaks);
        }
    }
}

impl<'a> Row<'a> {
    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let cells = self.cells;
        let starts = std::iter::once(&0).chain(self.ends);
        starts.zip(self.ends).map(move |(&start, &end)| cells.get(start..end).unwrap_or_default())
    }

    /// Whether a space came between every delimiter and the value after it.
    pub(super) fn is_spaced(&self) -> bool {
        self.spaces > 0 && self.spaces >= self.cells().skip(1).filter(|cell| !cell.is_empty()).count()
    }

    /// The first cell, if every other is empty.
    pub(super) fn only_cell(&self) -> Option<&'a str> {
        (self.ends.first() == self.ends.last()).then_some(self.cells)
    }

    pub(super) fn is_blank(&self) -> bool {
        self.cells.is_empty() || (self.cells.trim().is_empty() && !self.original.contains('"'))
    }

    /// Whether the row's quotes are valid. The parser drops a misplaced quote and reads on, so each quoted cell is
    /// compared with how a writer would have quoted it.
    pub(super) fn is_well_quoted(&self) -> bool {
        let after_last = || {
            self.cells().try_fold(self.original, |rest, cell| {
                let after = match rest.strip_prefix('"') {
                    Some(quoted) => strip_escaped(quoted, cell)?.strip_prefix('"')?,
                    None => rest.strip_prefix(cell)?,
                };
                let next = after.get(1..).unwrap_or_default();
                Some(next.strip_prefix(' ').filter(|_| self.spaces > 0).unwrap_or(next))
            })
        };
        !self.original.contains('"') || after_last().is_some()
    }
}

fn strip_escaped<'a>(written: &'a str, cell: &str) -> Option<&'a str> {
    cell.split_inclusive('"').try_fold(written, |rest, piece| {
        let rest = rest.strip_prefix(piece)?;
        if piece.ends_with('"') { rest.strip_prefix('"') } else { Some(rest) }
    })
}

/// Counts LF, CRLF and a lone CR as one line break each.
struct Position {
    line: u64,
    offset: u64,
    after_return: bool,
}

impl Position {
    fn pass(&mut self, text: &[u8]) {
        self.offset += text.len() as u64;
        for place in memchr::memchr2_iter(b'\r', b'\n', text) {
            let after_return = text[..place].last().map_or(self.after_return, |before| *before == b'\r');
            self.line += u64::from(text[place] == b'\r' || !after_return);
        }
        if let Some(last) = text.last() {
            self.after_return = *last == b'\r';
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_line_break_counts_once_wherever_the_text_is_cut() {
        let text = b"a\r\nb\rc\n\nd\r\r\ne";
        for cut in 0..=text.len() {
            let mut position = Position { line: 1, offset: 0, after_return: false };
            for piece in [&text[..cut], &[], &text[cut..]] {
                position.pass(piece);
            }
            assert_eq!((position.line, position.offset), (7, 13), "cut at {cut}");
        }
    }
}
