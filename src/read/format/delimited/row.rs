//! One row of delimited text.

use super::syntax::Syntax;

/// Where a cell ends in its row's `cells`, and in its `original`.
#[derive(Clone, Copy)]
pub(super) struct CellEnd {
    pub(super) value: u32,
    pub(super) written: u32,
}

/// What splitting has found out about a row.
#[derive(Clone, Copy, Default)]
pub(super) struct Split {
    /// The length of the original without its line end.
    pub(super) length: usize,
    /// The length of the byte-order marks before the first cell.
    pub(super) lead: usize,
    /// How many delimiters were followed by a space that was dropped.
    pub(super) spaces: usize,
    pub(super) has_line_end: bool,
    pub(super) fault: Option<Fault>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    /// Text follows a closing quote.
    Misquoted,
    /// A quote has taken in line breaks and is not closed as it should be.
    Unclosed,
    /// The text ends right after a backslash.
    CutEscape,
    /// Escapes stand for bytes that are not UTF-8.
    NotUtf8,
}

pub(super) struct Row<'a> {
    pub(super) line: u64,
    pub(super) offset: u64,
    pub(super) original: &'a str,
    pub(super) empty_lines_before: u64,
    pub(super) syntax: Syntax,
    pub(super) split: Split,
    /// The cells' values, joined.
    pub(super) cells: &'a str,
    pub(super) ends: &'a [CellEnd],
}

impl<'a> Row<'a> {
    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    pub(super) fn fault(&self) -> Option<Fault> {
        self.split.fault
    }

    pub(super) fn has_line_end(&self) -> bool {
        self.split.has_line_end
    }

    pub(super) fn spans_lines(&self) -> bool {
        memchr::memchr2(b'\r', b'\n', self.original.as_bytes()).is_some()
    }

    pub(super) fn has_byte_order_mark(&self) -> bool {
        self.split.lead > 0
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let cells = self.cells;
        let ends = self.ends.iter().map(|end| end.value as usize);
        let starts = std::iter::once(0).chain(ends.clone());
        starts.zip(ends).map(move |(start, end)| cells.get(start..end).unwrap_or_default())
    }

    /// The cells as the file has them, with their quotes and escapes.
    pub(super) fn written(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let Self { original, syntax, .. } = *self;
        let ends = self.ends.iter().map(|end| end.written as usize);
        let after_delimiter =
            move |end: usize| end + 1 + usize::from(syntax.spaced && original.as_bytes().get(end + 1) == Some(&b' '));
        let starts = std::iter::once(self.split.lead).chain(ends.clone().map(after_delimiter));
        starts.zip(ends).map(move |(start, end)| original.get(start..end).unwrap_or_default())
    }

    /// Whether a space came between every delimiter and the value after it. Quoted values may do without.
    pub(super) fn is_spaced(&self) -> bool {
        let bare_values = self.written().skip(1).filter(|written| !written.is_empty() && !written.starts_with('"'));
        let spaces_before_quotes = self.original.matches(&format!("{} \"", char::from(self.syntax.delimiter))).count();
        self.split.spaces > 0 && self.split.spaces.saturating_sub(spaces_before_quotes) >= bare_values.count()
    }

    /// The first cell, if every other is empty.
    pub(super) fn only_cell(&self) -> Option<&'a str> {
        self.ends.first().is_some_and(|first| first.value as usize == self.cells.len()).then_some(self.cells)
    }

    pub(super) fn is_blank(&self) -> bool {
        if self.syntax.is_dump() {
            return self.written().all(str::is_empty);
        }
        self.cells.is_empty() || (self.cells.trim().is_empty() && !self.original.contains('"'))
    }

    /// Whether the row's quotes are valid CSV. The parser drops a misplaced quote and reads on, so each quoted cell is
    /// compared with how a writer would have quoted it.
    pub(super) fn is_well_quoted(&self) -> bool {
        let is_well_quoted = |(cell, written): (&str, &str)| match written.strip_prefix('"') {
            Some(quoted) => strip_escaped(quoted, cell) == Some("\""),
            None => true,
        };
        !self.original.contains('"') || self.cells().zip(self.written()).all(is_well_quoted)
    }
}

fn strip_escaped<'a>(written: &'a str, cell: &str) -> Option<&'a str> {
    cell.split_inclusive('"').try_fold(written, |rest, piece| {
        let rest = rest.strip_prefix(piece)?;
        if piece.ends_with('"') { rest.strip_prefix('"') } else { Some(rest) }
    })
}
