//! CSV and TSV.

use super::columns::same_name;
use super::header::{Header, Names, Search};
use super::input::Input;
use super::record::{Bookmark, Fields, ReadAs, Record, Sink, TextPosition, Typing};
use super::rows::{Row, Rows};
use super::text::Text;
use crate::error::{FailureCode, Reason, RejectCode, Result};
use crate::model::Value;
use crate::settings::{Delimiter, Format};

const QUOTING_RULE: &str = "a value that starts with a quote must end with one, and double each quote inside it";

struct Layout {
    /// The header's line, or 0 if the file has no header.
    line: u64,
    delimiter: u8,
    /// Whether the file puts a space after each delimiter, going by the header and the row below it.
    spaced: bool,
    names: Vec<String>,
}

pub(super) fn read(text: Text, format: Format, input: Input, sink: &mut dyn Sink) -> Result<()> {
    let head = text.whole_lines_of_head();
    let announced = announced_delimiter(head);
    let delimiters = match input.settings.delimiter.or(announced) {
        Some(Delimiter(given)) => vec![given],
        None if format == Format::Tsv => b"\t,;|".to_vec(),
        None => b",;\t|".to_vec(),
    };
    let first_line = 1 + u64::from(announced.is_some());
    let Layout { line, delimiter, spaced, names } = match input.settings.columns.as_slice() {
        [] => find_header(head, first_line, &delimiters, input)?,
        columns => fit_columns(head, first_line, &delimiters, columns, input)?,
    };
    let is_double_spaced = is_double_spaced(head, line, delimiter);
    let header = Header::of_file(line.max(1), &names, Names::Written, input, sink)?;
    if spaced {
        sink.warn(line.max(1), "the file puts a space after each delimiter, and that space is not stored");
    }
    sink.begin(ReadAs { columns: names, delimiter: Some(Delimiter(delimiter)), spaced, ..ReadAs::plain(Format::Csv) })?;
    let (text, from) = text.into_reader()?;
    let mut rows = Rows::new(text, from, delimiter, spaced);
    let mut is_set_apart = false;
    while let Some(row) = rows.next()? {
        let well_quoted = row.is_well_quoted();
        if !well_quoted && row.original.contains(['\r', '\n']) {
            // The open quote has swallowed the rows after it, and nothing tells where they start. So the whole file
            // fails.
            return Err(FailureCode::MalformedFile
                .because(format!("line {}: a quote is left unclosed; {QUOTING_RULE}", row.line)));
        }
        is_set_apart =
            row.line > line && (is_set_apart || (row.follows_empty_line && !is_double_spaced) || row.is_blank());
        if row.is_blank() || row.line == line || row.line < first_line {
            continue;
        }
        if row.line < line {
            sink.warn(row.line, "a row above the header was passed over");
            continue;
        }
        if delimiter == b'\t' && row.original.contains('"') && row.cells().any(|cell| cell.contains(['\r', '\n'])) {
            sink.warn(row.line, "quotes were read as in CSV, so one value spans several lines");
        }
        header.warn_of_total(row.line, row.cells().next().unwrap_or_default(), sink);
        let only_cell = row.only_cell();
        let checked = header.check_row(row.line, || row.cells())?;
        if checked.is_ok() && (is_set_apart || (line == 0 && row.line == first_line)) {
            header.warn_of_heading(row.line, row.cells(), sink);
        }
        is_set_apart &= only_cell.is_some();
        let fields = checked
            .and_then(|()| only_cell.map_or(Ok(()), |cell| header.check_note(row.line, cell, is_set_apart, sink)))
            .and_then(|()| fields_of(&row, well_quoted, &header, sink));
        let bookmark = Bookmark::in_text(row.offset, row.line, row.original).filter(|_| !is_set_apart);
        sink.record(Record::new(row.line, row.original, fields, bookmark))?;
    }
    Ok(())
}

/// Whether an empty line follows every row, as when a program on Windows ends its lines twice. An empty line then
/// does not mark a note.
fn is_double_spaced(head: &[u8], header_line: u64, delimiter: u8) -> bool {
    let mut rows = Rows::new(head, TextPosition::START, delimiter, false);
    let gaps = std::iter::from_fn(|| rows.next().ok().flatten().map(|row| (row.line, row.follows_empty_line)));
    gaps.filter(|(line, _)| *line > header_line.max(1)).take(2).filter(|(_, has_gap)| *has_gap).count() == 2
}

/// The delimiter that a first line such as `sep=;` names. Excel reads such lines too.
fn announced_delimiter(head: &[u8]) -> Option<Delimiter> {
    let line = head.split(|byte| matches!(byte, b'\r' | b'\n')).next()?;
    let (word, rest) = line.strip_prefix(b"\"").unwrap_or(line).split_at_checked(4)?;
    let (&delimiter, rest) = rest.split_first()?;
    let is_padding = rest.iter().all(|byte| [delimiter, b'"', b' '].contains(byte));
    char::from(delimiter).to_string().parse().ok().filter(|_| word.eq_ignore_ascii_case(b"sep=") && is_padding)
}

/// Finds the header and the delimiter. The earliest row with the key's columns wins, then the widest, then the first
/// of `delimiters`.
fn find_header(head: &[u8], first_line: u64, delimiters: &[u8], input: Input) -> Result<Layout> {
    if head.is_empty() {
        return Err(FailureCode::LimitExceeded.because("the first line is longer than the limit of 1 MiB for a header"));
    }
    let mut best = None::<Layout>;
    let mut search = Search::new(input.columns);
    for &delimiter in delimiters {
        let mut rows = Rows::new(head, TextPosition::START, delimiter, delimiter != b' ');
        // An error only ends the search, as the head of the file may stop in the middle of a row.
        while let Ok(Some(row)) = rows.next() {
            if best.as_ref().is_some_and(|best| row.line > best.line) {
                break;
            }
            if row.line >= first_line && search.is_header(&row.cells().collect::<Vec<_>>()) {
                if best.as_ref().is_none_or(|best| row.line < best.line || row.len() > best.names.len()) {
                    let line = row.line;
                    let names = row.cells().map(|cell| cell.trim().to_owned()).collect();
                    let spaced = row.is_spaced() && rows.next().ok().flatten().is_none_or(|next| next.is_spaced());
                    best = Some(Layout { line, delimiter, spaced, names });
                }
                break;
            }
        }
    }
    let cure = if head.contains(&0) {
        "if the file is UTF-16 with no byte-order mark, set --encoding"
    } else {
        "add it, build it with --set or --rename, or set --columns, --delimiter or --format if the file is laid out another way"
    };
    best.ok_or_else(|| search.failure(cure))
}

/// Chooses the delimiter for `--columns`: the one that splits the first rows into the count nearest to that of the
/// names.
fn fit_columns(head: &[u8], first_line: u64, delimiters: &[u8], names: &[String], input: Input) -> Result<Layout> {
    const ROWS_TRIED: usize = 20;
    let mut search = Search::new(input.columns);
    if !search.is_header(names) {
        return Err(search.failure("add it to --columns"));
    }
    let trial = |&delimiter: &u8| {
        let mut rows = Rows::new(head, TextPosition::START, delimiter, delimiter != b' ');
        let mut tried = 0;
        let mut layout = Layout { line: 0, delimiter, spaced: true, names: names.to_vec() };
        let mut misfit = 0;
        while tried < ROWS_TRIED
            && let Ok(Some(row)) = rows.next()
        {
            if row.line >= first_line && !row.is_blank() {
                // The first row repeats the names in `--columns`, so it is a header and no record.
                if row.len() == names.len()
                    && row.cells().zip(names).all(|(cell, name)| same_name(cell, name))
                    && tried == 0
                {
                    layout.line = row.line;
                }
                layout.spaced &= row.is_spaced();
                misfit += if row.len() == 1 && names.len() > 1 {
                    names.len()
                } else {
                    row.len().abs_diff(names.len()).min(1)
                };
                tried += 1;
            }
        }
        (misfit * ROWS_TRIED / tried.max(1), Layout { spaced: layout.spaced && tried > 0, ..layout })
    };
    let best = delimiters.iter().map(trial).min_by_key(|(misfit, _)| *misfit);
    best.map(|(_, layout)| layout).ok_or_else(|| search.failure("set --delimiter"))
}

/// Reads a reject's original row again.
pub(super) fn reread(
    original: &str,
    was_note: bool,
    read_as: &ReadAs,
    header: &Header,
    sink: &mut dyn Sink,
) -> Result<Fields, Reason> {
    let delimiter = read_as.delimiter.map_or(b',', |delimiter| delimiter.0);
    let mut rows = Rows::new(original.as_bytes(), TextPosition::START, delimiter, read_as.spaced);
    let row = rows.next().ok().flatten().ok_or_else(|| RejectCode::MalformedRecord.because("the original is empty"))?;
    header
        .check_row(row.line, || row.cells())
        .map_err(|failure| RejectCode::MalformedRecord.because(failure.message))??;
    row.only_cell().map_or(Ok(()), |cell| header.check_note(row.line, cell, was_note, sink))?;
    let fields = fields_of(&row, row.is_well_quoted(), header, sink)?;
    if matches!(rows.next(), Ok(None)) {
        Ok(fields)
    } else {
        Err(RejectCode::MalformedRecord.because("the original holds more than one row"))
    }
}

fn fields_of(row: &Row, well_quoted: bool, header: &Header, sink: &mut dyn Sink) -> Result<Fields, Reason> {
    let values = row.len();
    let columns = header.names.len();
    if !well_quoted {
        return Err(RejectCode::MalformedRecord.because(format!("text follows a closing quote; {QUOTING_RULE}")));
    } else if values > columns && row.cells().skip(columns).any(|cell| !cell.is_empty()) {
        return Err(RejectCode::UnnamedValue.because(format!(
            "the row has {values} values and the header {columns}; a value that holds the delimiter needs quotes"
        )));
    }
    let filled = row.cells().enumerate().filter(|(_, cell)| !cell.is_empty());
    let item = header.item(filled.map(|(place, cell)| (place, Value::S(cell.to_owned()))))?;
    if header.names.iter().skip(values).any(|name| !name.is_empty()) {
        sink.warn(row.line, "a row is shorter than the header, and its missing cells count as empty");
    } else if values > columns {
        sink.warn(row.line, "a row has empty cells past the header's last column");
    }
    Ok(Fields::put(item, Typing::Text))
}
