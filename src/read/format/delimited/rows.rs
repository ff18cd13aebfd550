//! Splits delimited text into rows, keeping each row's line and original.

use std::io::{BufRead, Chain};

use csv_core::ReadFieldResult;

use super::dump::{self, Cutter, Step};
use super::plain;
use super::row::{CellEnd, Fault, Row, Split};
use super::syntax::Syntax;
use crate::error::Result;
use crate::read::format::record::{BYTE_ORDER_MARK, MAX_RECORD_BYTES, TextPosition, as_text, record_too_long};

/// No header has more columns. The cells past this many count as one, so that a row of delimiters takes little memory.
const MAX_CELLS: usize = 1 << 20;

pub(super) struct Rows<R> {
    input: Chain<R, &'static [u8]>,
    /// Used unless the file is a dump.
    parser: csv_core::Reader,
    syntax: Syntax,
    position: Position,
    original: Vec<u8>,
    cells: Vec<u8>,
    ends: Vec<CellEnd>,
}

impl<R: BufRead> Rows<R> {
    pub(super) fn new(input: R, from: TextPosition, syntax: Syntax) -> Self {
        Self {
            syntax,
            // A line break is added at the end, so that an unclosed quote always shows as a row of several lines.
            input: input.chain(if syntax.is_dump() { b"".as_slice() } else { b"\n" }),
            parser: csv_core::ReaderBuilder::new().delimiter(syntax.delimiter).quoting(syntax.has_quotes()).build(),
            position: Position { line: from.line, offset: from.offset, after_return: false },
            original: Vec::new(),
            cells: vec![0; 1024],
            ends: Vec::new(),
        }
    }

    /// The first line on which the next row can start.
    pub(super) fn next_line(&self) -> u64 {
        self.position.line
    }

    /// Gives `take` the line, the offset and the text of each plain row that the input has in its buffer, up to the
    /// first other row. A row below an empty line is plain only if the file `is_double_spaced`.
    pub(super) fn each_plain(
        &mut self,
        is_double_spaced: bool,
        mut take: impl FnMut(u64, u64, &str) -> Result<()>,
    ) -> Result<()> {
        if self.syntax.is_dump() {
            return Ok(());
        }
        let buffer = self.input.fill_buf()?;
        let mut rest = buffer;
        loop {
            let (breaks, text) = rest.split_at(rest.iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count());
            let mut start = self.position;
            start.pass(breaks);
            let may_be_plain = start.line == self.position.line || is_double_spaced;
            let Some(length) = plain::length_of(text, self.syntax).filter(|_| may_be_plain) else { break };
            take(start.line, start.offset, as_text(&text[..length])?)?;
            self.position = start;
            self.position.pass(&text[..=length]);
            rest = &text[length + 1..];
        }
        let taken = buffer.len() - rest.len();
        self.input.consume(taken);
        Ok(())
    }

    pub(super) fn next(&mut self) -> Result<Option<Row<'_>>> {
        let next_line = self.position.line;
        self.skip_line_breaks()?;
        self.original.clear();
        self.ends.clear();
        let Position { line, offset, .. } = self.position;
        let split = if self.syntax.is_dump() { self.split_dump()? } else { self.split_csv()? };
        let Some(split) = split else { return Ok(None) };
        self.position.pass(&self.original);
        let cells_length = self.ends.last().map_or(0, |end| end.value as usize);
        let mut row = Row {
            line,
            offset,
            original: as_text(&self.original[..split.length])?,
            empty_lines_before: line - next_line,
            syntax: self.syntax,
            split,
            cells: as_text(&self.cells[..cells_length])?,
            ends: &self.ends,
        };
        if self.syntax.dialect.is_none() && !row.is_well_quoted() {
            row.split.fault = Some(Fault::Misquoted);
        }
        if row.fault() == Some(Fault::Misquoted) && row.spans_lines() {
            row.split.fault = Some(Fault::Unclosed);
        }
        Ok(Some(row))
    }

    fn split_csv(&mut self) -> Result<Option<Split>> {
        let mut split = Split { lead: self.skip_byte_order_marks()?, ..Split::default() };
        // Bytes that only began like a byte-order mark are the start of the first cell.
        let mut bytes = self.original.len() - split.lead;
        if bytes > 0 {
            self.parser.read_field(&self.original[split.lead..], &mut self.cells);
        }
        if split.lead > 0 && bytes == 0 && matches!(self.input.fill_buf()?, [b'\r' | b'\n', ..]) {
            // The parser would pass over the line break, and take the next line for this row.
            end_cell(&mut self.ends, 0, split.lead);
            return Ok(Some(Split { length: split.lead, has_line_end: true, ..split }));
        }
        loop {
            let input = self.input.fill_buf()?;
            let at_end = input.is_empty();
            let (result, read, written) = self.parser.read_field(input, &mut self.cells[bytes..]);
            self.original.extend(&input[..read]);
            self.input.consume(read);
            bytes += written;
            self.check_length(1)?;
            match result {
                ReadFieldResult::InputEmpty => {}
                ReadFieldResult::OutputFull => self.cells.resize(self.cells.len() * 2, 0),
                ReadFieldResult::Field { record_end: false } => {
                    end_cell(&mut self.ends, bytes, self.original.len() - 1);
                    split.spaces += usize::from(self.syntax.spaced && self.skip(b' ')?);
                }
                ReadFieldResult::Field { record_end: true } => {
                    split.length = self.original.len().saturating_sub(usize::from(!at_end));
                    let (_, added_line_break) = self.input.get_ref();
                    split.has_line_end = !added_line_break.is_empty();
                    end_cell(&mut self.ends, bytes, split.length);
                    return Ok(Some(split));
                }
                ReadFieldResult::End => return Ok(None),
            }
        }
    }

    fn split_dump(&mut self) -> Result<Option<Split>> {
        let mut cutter = Cutter::new(self.syntax);
        let mut line_end = 0;
        while line_end == 0 {
            let input = self.input.fill_buf()?;
            if input.is_empty() {
                break;
            }
            let mut read = 0;
            while line_end == 0 && read < input.len() {
                match cutter.step(input[read]) {
                    Step::Text => {}
                    Step::Delimiter => end_cell(&mut self.ends, 0, self.original.len() + read),
                    Step::LineEnd { bytes } => line_end = bytes,
                }
                read += 1;
            }
            self.original.extend(&input[..read]);
            self.input.consume(read);
            self.check_length(2)?;
        }
        if self.original.is_empty() {
            return Ok(None);
        }
        let length = self.original.len() - line_end;
        let mut split = Split { length, has_line_end: line_end > 0, fault: cutter.fault(), ..Split::default() };
        end_cell(&mut self.ends, 0, length);
        self.cells.clear();
        let mut start = 0;
        for end in &mut self.ends {
            let written = as_text(&self.original[start..end.written as usize])?;
            match dump::unescape(written, self.syntax) {
                Some(value) => self.cells.extend(value.as_bytes()),
                None => split.fault = split.fault.or(Some(Fault::NotUtf8)),
            }
            end.value = self.cells.len() as u32;
            start = end.written as usize + 1;
        }
        Ok(Some(split))
    }

    fn check_length(&self, line_end_bytes: usize) -> Result<()> {
        if self.original.len() > MAX_RECORD_BYTES + line_end_bytes {
            let likely_cause = if self.syntax.has_quotes() { "; is a quote left unclosed?" } else { "" };
            return Err(record_too_long(self.position.line, likely_cause));
        }
        Ok(())
    }

    /// Passes over the marks that joined files leave at the start of a row, and gives their length.
    fn skip_byte_order_marks(&mut self) -> Result<usize> {
        let mark = BYTE_ORDER_MARK.as_bytes();
        for &byte in mark.iter().cycle().take(MAX_CELLS) {
            if !self.skip(byte)? {
                break;
            }
        }
        Ok(self.original.len() - self.original.len() % mark.len())
    }

    /// If `byte` comes next, adds it to the original but not to any cell.
    fn skip(&mut self, byte: u8) -> Result<bool> {
        let is_next = self.input.fill_buf()?.first() == Some(&byte);
        if is_next {
            self.original.push(byte);
            self.input.consume(1);
        }
        Ok(is_next)
    }

    fn skip_line_breaks(&mut self) -> Result<()> {
        // Where a CR or an LF alone can be a value's first character, an empty line comes as a blank row instead.
        let is_break = |byte: &&u8| match byte {
            b'\n' => !self.syntax.crlf,
            b'\r' => !self.syntax.has_bare_returns(),
            _ => false,
        };
        loop {
            let input = self.input.fill_buf()?;
            let breaks = input.iter().take_while(is_break).count();
            if breaks == 0 {
                return Ok(());
            }
            self.position.pass(&input[..breaks]);
            self.input.consume(breaks);
        }
    }
}

fn end_cell(ends: &mut Vec<CellEnd>, value: usize, written: usize) {
    ends.truncate(MAX_CELLS);
    ends.push(CellEnd { value: value as u32, written: written as u32 });
}

/// Counts LF, CRLF and a lone CR as one line break each.
#[derive(Clone, Copy)]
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
