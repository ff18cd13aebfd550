//! CSV, TSV and the dialects that databases write.

mod body;
mod dms;
mod dump;
mod fields;
mod head;
mod layout;
mod plain;
mod row;
mod rows;
mod signs;
mod syntax;

use std::io::{self, BufRead, Read};
use std::sync::Arc;

use super::header::{Header, Names};
use super::input::Input;
use super::record::{Bookmark, Content, Fields, Parser, ReadAs, Record, Sink, TextPosition};
use super::text::Text;
use crate::error::{FailureCode, Reason, RejectCode, Result};
use crate::settings::{Format, Settings};
use body::{Body, RowParser, check_note};
use fields::{fields_of, quoting_rule};
use head::Head;
use row::Fault;
use rows::Rows;
use syntax::Syntax;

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
    // Every bookmark lies below the rows to skip.
    let rows_to_skip = input.settings.skip_rows.filter(|_| input.from.is_none()).unwrap_or_default();
    let rows = Rows::new(text, from, layout.syntax);
    read_rows(rows, &Arc::new(RowParser { layout, header, settings: input.settings.clone() }), rows_to_skip, sink)
}

fn read_rows(
    mut rows: Rows<impl BufRead>,
    row_parser: &Arc<RowParser>,
    rows_to_skip: u64,
    sink: &mut dyn Sink,
) -> Result<()> {
    let parser: &Arc<dyn Parser> = &(Arc::clone(row_parser) as _);
    let mut body = Body::new(row_parser, rows_to_skip);
    loop {
        if body.takes_plain_rows_at(rows.next_line()) {
            rows.each_plain(row_parser.layout.is_double_spaced, |line, offset, original| {
                let content = Content::Unparsed { parser, index: None };
                let bookmark = Bookmark::in_text(offset, line, original);
                sink.record(Record { line, original, content, bookmark, first_read: None })
            })?;
        }
        let Some(row) = rows.next()? else { return Ok(()) };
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

#[cfg(test)]
mod tests;
