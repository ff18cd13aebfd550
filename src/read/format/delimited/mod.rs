//! CSV, TSV and the dialects that databases write.

mod dms;
mod dump;
mod fields;
mod head;
mod layout;
mod row;
mod rows;
mod signs;
mod syntax;

use std::io::{self, Read};

use super::header::{Header, Names};
use super::input::Input;
use super::padding::is_padding;
use super::record::{Bookmark, Fields, Flaw, ReadAs, Record, Sink, TextPosition};
use super::text::Text;
use crate::error::{FailureCode, Reason, RejectCode, Result};
use crate::settings::{Dialect, Format, Settings};
use fields::{fields_of, is_short, quoting_rule};
use head::Head;
use layout::Layout;
use row::{Fault, Row};
use rows::Rows;
use signs::Signs;
use syntax::Syntax;

/// On a line of its own, this ends the data of Postgres's `COPY`.
const END_MARKER: &str = r"\.";

pub(super) fn read(text: Text, format: Format, input: Input, sink: &mut dyn Sink) -> Result<()> {
    let for_dms = dms::settings_for(text.whole_lines_of_head(), input);
    let input = Input { settings: for_dms.as_ref().unwrap_or(input.settings), ..input };
    let layout = layout::find(text.whole_lines_of_head(), format, input, sink)?;
    let header = Header::of_file(layout.header_line.max(1), &layout.names, Names::Written, input, sink)?;
    header.check_order_of_text()?;
    sink.begin(layout.syntax.to_read_as(layout.names.clone()))?;
    let (mut text, mut from) = text.into_reader()?;
    if input.from.is_none() {
        io::copy(&mut text.by_ref().take(layout.start.offset), &mut io::sink())?;
        from = layout.start;
    }
    let mut rows = Rows::new(text, from, layout.syntax);
    let mut body = Body {
        layout: &layout,
        header: &header,
        settings: input.settings,
        signs: Signs::new(input.settings, layout.names.len(), layout.has_bare_words),
        // Every bookmark lies below the rows to skip.
        rows_to_skip: input.settings.skip_rows.filter(|_| input.from.is_none()).unwrap_or_default(),
        is_set_apart: false,
        has_ended: false,
    };
    while let Some(row) = rows.next()? {
        if row.fault() == Some(Fault::Unclosed) {
            // The open quote has swallowed the rows after it, and nothing tells where they start. So the whole file
            // fails.
            let message = format!("line {}: a quote is left unclosed; {}", row.line, quoting_rule(&row));
            return Err(FailureCode::MalformedFile.because(message));
        }
        if body.is_record(&row, sink)? {
            let record = body.record(&row, sink)?;
            sink.record(record)?;
        }
    }
    Ok(())
}

/// Tells the records from the other rows.
struct Body<'a> {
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

impl Body<'_> {
    fn is_record(&mut self, row: &Row, sink: &mut dyn Sink) -> Result<bool> {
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

    fn record<'r>(&mut self, row: &Row<'r>, sink: &mut dyn Sink) -> Result<Record<'r>> {
        let header = self.header;
        let depends_on_last_row = self.signs.is_open();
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
        let bookmark = Bookmark::in_text(row.offset, row.line, row.original);
        let bookmark = bookmark.filter(|_| !self.is_set_apart && !depends_on_last_row);
        let flaw = if is_cut || may_be_cut {
            Some(Flaw::Cut)
        } else if lacks_cells || (fields.is_err() && row.len() > header.names.len()) {
            Some(Flaw::Uneven)
        } else {
            (row.syntax.dialect.is_none() && self.signs.may_hold_rows(row)).then_some(Flaw::HoldsRows)
        };
        Ok(Record { flaw, ..Record::new(row.line, row.original, fields, bookmark) })
    }

    /// Whether this is the first row under `--columns`, and no setting says where the records start.
    fn may_be_unknown_header(&self, row: &Row) -> bool {
        let is_first = self.layout.header_line == 0 && row.line == self.layout.start.line;
        let has_null = || row.syntax.is_dump() && row.written().any(|written| row.syntax.is_null(written));
        is_first && self.settings.skip_rows.is_none() && !has_null()
    }
}

fn check_note(row: &Row, is_set_apart: bool, header: &Header, sink: &mut dyn Sink) -> Result<(), Reason> {
    let only_cell = row.only_cell().filter(|_| !row.syntax.is_dump());
    only_cell.map_or(Ok(()), |cell| header.check_note(row.line, cell, is_set_apart, sink))
}

/// Reads a reject's original row again. `was` is the code with which it was rejected.
pub(super) fn reread(
    original: &str,
    was: Option<RejectCode>,
    read_as: &ReadAs,
    header: &Header,
    settings: &Settings,
    sink: &mut dyn Sink,
) -> Result<Fields, Reason> {
    let malformed = |why: &str| RejectCode::MalformedRecord.because(why);
    header.check_order_of_text().map_err(|failure| RejectCode::ExpressionFailed.because(failure.message))?;
    // Setting the dialect is one way to mend a reject.
    let syntax = match settings.dialect {
        Some(dialect) if read_as.dialect != Some(dialect) => {
            Head { text: original.as_bytes(), start: TextPosition::START }
                .syntax(Syntax::of(read_as).delimiter, settings)
        }
        _ => Syntax::of(read_as),
    };
    let mut rows = Rows::new(original.as_bytes(), TextPosition::START, syntax);
    let row = rows.next().ok().flatten().ok_or_else(|| malformed("the original is empty"))?;
    header.check_row(row.line, || row.cells()).map_err(|failure| malformed(&failure.message))??;
    check_note(&row, was == Some(RejectCode::Note), header, sink)?;
    let is_still_cut = was == Some(RejectCode::CutRecord) && row.len() < header.names.len();
    let fields = fields_of(&row, is_still_cut, header, sink)?;
    if matches!(rows.next(), Ok(None)) { Ok(fields) } else { Err(malformed("the original holds more than one row")) }
}
