//! Tells the records below a header from the other rows, and parses them.

use super::fields::{fields_of, is_short};
use super::layout::Layout;
use super::plain::Cells;
use super::row::Row;
use super::signs::Signs;
use crate::error::{FailureCode, Reason, Result};
use crate::read::format::header::Header;
use crate::read::format::padding::is_padding;
use crate::read::format::record::{Bookmark, Content, Flaw, Parsed, Parser, Record, Warn};
use crate::settings::{Dialect, Settings};

/// On a line of its own, this ends the data of Postgres's `COPY`.
const END_MARKER: &str = r"\.";

/// The layout, header and settings with which a file's rows are parsed. As a `Parser`, it takes plain rows only.
pub(super) struct RowParser {
    pub(super) layout: Layout,
    pub(super) header: Header,
    pub(super) settings: Settings,
}

impl Parser for RowParser {
    fn parse(&self, line: u64, original: &str, _: Option<u64>, sink: &mut dyn Warn) -> Result<Parsed> {
        let cells = Cells::split(original, self.layout.syntax, self.layout.names.len());
        Body::new(self, 0).parse(&cells.row(line), sink)
    }
}

/// Goes through the rows in their order, and keeps what one row means for the next.
pub(super) struct Body<'a> {
    layout: &'a Layout,
    header: &'a Header,
    settings: &'a Settings,
    signs: Signs<'a>,
    rows_to_skip: u64,
    /// Whether an empty row has come, and since then nothing but lone cells.
    is_set_apart: bool,
    /// Whether `END_MARKER` has come.
    has_ended: bool,
}

impl<'a> Body<'a> {
    pub(super) fn new(RowParser { layout, header, settings }: &'a RowParser, rows_to_skip: u64) -> Self {
        let signs = Signs::new(settings, layout.names.len(), layout.has_bare_words);
        Self { layout, header, settings, signs, rows_to_skip, is_set_apart: false, has_ended: false }
    }

    /// Whether a plain row on this line is a record, on which the rows so far have no effect.
    pub(super) fn takes_plain_rows_at(&self, line: u64) -> bool {
        let is_waiting = self.rows_to_skip > 0 || self.is_set_apart || self.has_ended || self.signs.is_open();
        line > self.layout.header_line && !is_waiting
    }

    pub(super) fn is_record(&mut self, row: &Row, sink: &mut dyn Warn) -> Result<bool> {
        if row.line <= self.layout.header_line {
            if row.line < self.layout.header_line && !row.is_blank() {
                sink.warn(row.line, "a row above the header was passed over");
            }
            return Ok(false);
        }
        let empty_rows = if self.layout.is_double_spaced { 0 } else { row.empty_lines_before };
        if self.rows_to_skip > empty_rows {
            self.rows_to_skip -= empty_rows + 1;
            return Ok(false);
        }
        let follows_gap = empty_rows > std::mem::take(&mut self.rows_to_skip);
        self.is_set_apart |= !row.syntax.is_dump() && (follows_gap || row.is_blank());
        if row.is_blank() {
            return Ok(false);
        }
        if self.has_ended {
            let message = format!(r"line {}: text follows the \. that ends the data; delete one of them", row.line);
            return Err(FailureCode::MalformedFile.because(message));
        }
        self.has_ended = row.syntax.dialect == Some(Dialect::Postgres) && row.original == END_MARKER;
        if !row.syntax.is_dump() && row.original.bytes().all(is_padding) {
            sink.warn(row.line, "a line of NULs or Ctrl-Z was passed over");
            return Ok(false);
        }
        Ok(!self.has_ended)
    }

    pub(super) fn record<'r>(&mut self, row: &Row<'r>, sink: &mut dyn Warn) -> Result<Record<'r>> {
        let depends_on_last_row = self.signs.is_open();
        let content = Content::Parsed(self.parse(row, sink)?);
        let bookmark = Bookmark::in_text(row.offset, row.line, row.original);
        let bookmark = bookmark.filter(|_| !self.is_set_apart && !depends_on_last_row);
        Ok(Record { line: row.line, original: row.original, content, bookmark, first_read: None })
    }

    fn parse(&mut self, row: &Row, sink: &mut dyn Warn) -> Result<Parsed> {
        let header = self.header;
        if row.syntax.dialect.is_none() {
            self.signs.check(row, sink)?;
        }
        if !row.syntax.is_dump() {
            header.warn_of_total(row.line, row.cells().next().unwrap_or_default(), sink);
        }
        let checked = header.check_row(row.line, || row.cells())?;
        if checked.is_ok() && row.has_byte_order_mark() {
            sink.warn(row.line, "a byte-order mark at the start of a row was passed over");
        }
        if checked.is_ok() && (self.is_set_apart || self.may_be_unknown_header(row)) {
            header.warn_of_heading(row.line, !self.is_set_apart, row.cells(), sink);
        }
        self.is_set_apart &= row.only_cell().is_some();
        let lacks_cells = is_short(row, header) || (self.layout.fills_all_columns && row.len() < header.names.len());
        let is_cut = lacks_cells && !row.has_line_end();
        let fields = checked
            .and_then(|()| {
                if is_cut && !self.is_set_apart { Ok(()) } else { check_note(row, self.is_set_apart, header, sink) }
            })
            .and_then(|()| fields_of(row, is_cut, header, sink));
        let may_be_cut = fields.is_ok() && row.syntax.is_dump() && !row.has_line_end();
        if may_be_cut {
            sink.warn(
                row.line,
                "the last row has no line end, though its writer adds one, so its last value may be cut",
            );
        }
        let flaw = if is_cut || may_be_cut {
            Some(Flaw::Cut)
        } else if lacks_cells || (fields.is_err() && row.len() > header.names.len()) {
            Some(Flaw::Uneven)
        } else {
            (row.syntax.dialect.is_none() && self.signs.may_hold_rows(row)).then_some(Flaw::HoldsRows)
        };
        Ok(Parsed { fields, flaw })
    }

    /// Whether this is the first row under `--columns`, and no setting says where the records start.
    fn may_be_unknown_header(&self, row: &Row) -> bool {
        let is_first = self.layout.header_line == 0 && row.line == self.layout.start.line;
        let has_null = || row.syntax.is_dump() && row.written().any(|written| row.syntax.is_null(written));
        is_first && self.settings.skip_rows.is_none() && !has_null()
    }
}

pub(super) fn check_note(row: &Row, is_set_apart: bool, header: &Header, sink: &mut dyn Warn) -> Result<(), Reason> {
    let only_cell = row.only_cell().filter(|_| !row.syntax.is_dump());
    only_cell.map_or(Ok(()), |cell| header.check_note(row.line, cell, is_set_apart, sink))
}
