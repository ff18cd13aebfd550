//! The fast path for plain rows, the usual kind. Their ends are quick to find, and any thread can split them.
//!
//! A plain row is valid CSV, has a line end, and has no effect on the rows after it. Every other row goes through
//! `Rows::next`.

use memchr::{memchr, memchr3};

use super::row::{CellEnd, Row, Split};
use super::syntax::Syntax;
use crate::read::format::record::BYTE_ORDER_MARK;

/// The length without its line end of the row with which `text` starts, if that row is plain.
pub(super) fn length_of(text: &[u8], syntax: Syntax) -> Option<usize> {
    let row = &text[..end_of_row(text, syntax)?];
    // With a letter or a digit in a cell, a row is neither blank nor padding.
    let has_value = row.iter().any(|byte| byte.is_ascii_alphanumeric() && *byte != syntax.delimiter);
    let is_plain = has_value && !row.starts_with(BYTE_ORDER_MARK.as_bytes()) && !row.ends_with(b"\\");
    is_plain.then_some(row.len())
}

fn end_of_row(text: &[u8], syntax: Syntax) -> Option<usize> {
    let mut place = 0;
    loop {
        place += memchr3(b'\r', b'\n', b'"', &text[place..])?;
        if text[place] != b'"' {
            return Some(place);
        }
        let starts_cell = match text[..place] {
            [] => true,
            [.., last] if last == syntax.delimiter => true,
            [.., delimiter, b' '] => syntax.spaced && delimiter == syntax.delimiter,
            _ => false,
        };
        if !starts_cell || !syntax.has_quotes() {
            place += 1;
            continue;
        }
        place += quoted_length(&text[place..])?;
        if ![syntax.delimiter, b'\r', b'\n'].contains(text.get(place)?) {
            return None;
        }
    }
}

/// The length of the quoted value with which `text` starts, with its quotes. `None` if it is not closed.
fn quoted_length(text: &[u8]) -> Option<usize> {
    let mut length = 0;
    // A doubled quote closes the value and opens it again.
    while text.get(length) == Some(&b'"') {
        length += memchr(b'"', &text[length + 1..])? + 2;
    }
    Some(length)
}

/// A plain row's cells.
pub(super) struct Cells<'a> {
    original: &'a str,
    syntax: Syntax,
    values: String,
    ends: Vec<CellEnd>,
    spaces: usize,
}

impl<'a> Cells<'a> {
    pub(super) fn split(original: &'a str, syntax: Syntax, columns: usize) -> Self {
        let values = String::with_capacity(original.len());
        let ends = Vec::with_capacity(columns.min(original.len() + 1));
        let mut cells = Self { original, syntax, values, ends, spaces: 0 };
        let mut start = 0;
        while let Some(rest) = original.get(start..) {
            let end = start + cells.push_value(rest);
            cells.ends.push(CellEnd { value: cells.values.len() as u32, written: end as u32 });
            let has_space = syntax.spaced && original.as_bytes().get(end + 1) == Some(&b' ');
            cells.spaces += usize::from(has_space);
            start = end + 1 + usize::from(has_space);
        }
        cells
    }

    /// Takes the value with which `text` starts, and gives its length as it is written.
    fn push_value(&mut self, text: &str) -> usize {
        let quoted = quoted_length(text.as_bytes()).filter(|length| *length > 0 && self.syntax.has_quotes());
        let Some(length) = quoted else {
            let length = memchr(self.syntax.delimiter, text.as_bytes()).unwrap_or(text.len());
            self.values.push_str(text.get(..length).unwrap_or_default());
            return length;
        };
        let mut inside = text.get(1..length - 1).unwrap_or_default();
        while let Some((before, after)) = inside.split_once('"') {
            self.values.push_str(before);
            self.values.push('"');
            inside = after.get(1..).unwrap_or_default();
        }
        self.values.push_str(inside);
        length
    }

    pub(super) fn row(&self, line: u64) -> Row<'_> {
        let Self { original, syntax, spaces, .. } = *self;
        let split = Split { length: original.len(), spaces, has_line_end: true, ..Split::default() };
        Row { line, offset: 0, original, empty_lines_before: 0, syntax, split, cells: &self.values, ends: &self.ends }
    }
}
