//! An Excel workbook: one sheet's rows as records.

mod audit;
mod cell;
mod choice;
mod rows;
mod workbook;

use std::io::BufReader;

use calamine::Reader as _;

use super::guard::Guard;
use super::header::{Header, Line, Names, numbered};
use super::input::{Input, Reader, spool};
use super::record::{Fields, ReadAs, Record, Sink, Typing};
use crate::error::{Reason, RejectCode, Result, quoted};
use crate::model::{Item, Plain, Value};
use crate::settings::Format;
use choice::choose_sheet;
use rows::{Cell, Row, Rows, uncomputed_formulas};
use workbook::{Workbook, unreadable};

/// In an original, an object with this name stands for a cell that cannot be stored.
const UNREADABLE: &str = "unreadable";

pub(super) fn read(bytes: Reader, input: Input, guard: &Guard, sink: &mut dyn Sink) -> Result<()> {
    let (file, length) = spool(bytes)?;
    guard.count_packed(length);
    let formulas = audit::check(&file, length)?;
    let mut workbook = Workbook::new(BufReader::new(file)).map_err(unreadable)?;
    let (sheet, Line { number: header_line, cells: names, .. }) = choose_sheet(&mut workbook, input, sink)?;
    let header = Header::of_file(header_line, &names, Names::Written, input, sink)?;
    sink.begin(ReadAs { columns: names, ..ReadAs::plain(Format::Xlsx) })?;
    let uncomputed = uncomputed_formulas(&mut workbook, &sheet, formulas, &header)?;
    let mut rows = Rows::new(&mut workbook, &sheet, uncomputed)?;
    let last_skipped = header_line.saturating_add(input.settings.skip_rows.unwrap_or_default());
    let mut last_line = last_skipped;
    let mut is_set_apart = false;
    while let Some(Row { line, cells }) = rows.next()? {
        if line <= last_skipped {
            if line < header_line && input.settings.header_line.is_none() {
                sink.warn(line, "a row above the header was passed over");
            }
            continue;
        }
        header.warn_of_total(line, texts(&cells).next().unwrap_or_default(), sink);
        let only_cell = only_cell(&cells);
        let checked = header.check_row(line, || texts(&cells))?;
        let may_be_unknown_header = last_line == 0 && input.settings.skip_rows.is_none();
        if checked.is_ok() && (line > last_line + 1 || may_be_unknown_header) {
            header.warn_of_heading(line, may_be_unknown_header, texts(&cells), sink);
        }
        is_set_apart = only_cell.is_some() && (is_set_apart || line > last_line + 1);
        last_line = line;
        let original = original_of(&cells, &header)?;
        guard.count_unpacked(original.len() as u64, 0)?;
        let fields =
            checked.and_then(|()| only_cell.map_or(Ok(()), |cell| header.check_note(line, cell, is_set_apart, sink)));
        let fields = fields.and_then(|()| fields_of(cells, &header, &mut |warning| sink.warn(line, warning)));
        sink.record(Record::new(line, &original, fields, None))?;
    }
    Ok(())
}

fn only_cell(cells: &[Cell]) -> Option<&str> {
    if let [Some(Ok(Value::S(text)))] = cells { Some(text) } else { None }
}

/// The cells' text, for comparing with the header. Any other value becomes a NUL, which matches no name.
fn texts(cells: &[Cell]) -> impl Iterator<Item = &str> {
    cells.iter().map(|cell| match cell {
        None => "",
        Some(Ok(Value::S(text))) => text,
        Some(_) => "\0",
    })
}

fn fields_of(cells: Vec<Cell>, header: &Header, warn: &mut dyn FnMut(&str)) -> Result<Fields, Reason> {
    let mut values = Vec::with_capacity(cells.len());
    for (place, cell) in cells.into_iter().enumerate().filter_map(|(place, cell)| Some((place, cell?))) {
        let is_null = matches!(&cell, Ok(Value::S(text)) if header.is_null(text));
        if is_null || (cell.is_err() && header.is_unused(place)) {
            continue;
        }
        let name = || quoted(&name_at(header, place));
        let value = cell.map_err(|why| why.about(&name_at(header, place)))?;
        if cell::may_have_lost_digits(&value) {
            warn(&format!("{} has a number of 16 digits, and Excel keeps 15 of those that are typed in", name()));
        }
        values.push((place, value));
    }
    header.item(values.into_iter()).map(|item| Fields::put(item, Typing::Spreadsheet))
}

fn name_at(header: &Header, place: usize) -> String {
    // A repeated name is ambiguous, so a column that the settings call by its number keeps that name.
    let is_numbered = |attribute: &String| attribute.starts_with("column ") && *attribute == numbered(place);
    match header.names.get(place) {
        Some(name) if !name.is_empty() && !header.attributes.get(place).is_some_and(is_numbered) => name.clone(),
        _ => numbered(place),
    }
}

/// The row as a JSON object, by its header's names.
fn original_of(cells: &[Cell], header: &Header) -> Result<String> {
    let entry = |(place, cell): (usize, &Cell)| {
        let unreadable =
            |why: Reason| Value::M(Item::from_iter([(UNREADABLE.to_owned(), Value::S(why.to_string().into()))]));
        Some((name_at(header, place), cell.clone()?.unwrap_or_else(unreadable)))
    };
    let row: Item = cells.iter().enumerate().filter_map(entry).collect();
    Ok(serde_json::to_string(&Plain(&row)).map_err(std::io::Error::from)?)
}

/// Reads a reject's original row again.
pub(super) fn reread(original: Item, was_note: bool, header: &Header, sink: &mut dyn Sink) -> Result<Fields, Reason> {
    let mut cells = Vec::new();
    for (name, value) in original {
        let place = (0..header.names.len()).position(|place| name_at(header, place) == name);
        let place = place.ok_or_else(|| {
            RejectCode::UnnamedValue.because(format!("{} is not in the header, which read_as has", quoted(&name)))
        })?;
        cells.resize(cells.len().max(place + 1), None);
        cells[place] = Some(match value {
            Value::M(map) if map.contains_key(UNREADABLE) => {
                Err(RejectCode::InvalidValue.because("has not been mended"))
            }
            value => Ok(value),
        });
    }
    header.check_row(0, || texts(&cells)).map_err(|failure| RejectCode::MalformedRecord.because(failure.message))??;
    only_cell(&cells).map_or(Ok(()), |cell| header.check_note(0, cell, was_note, sink))?;
    fields_of(cells, header, &mut |_| {})
}
