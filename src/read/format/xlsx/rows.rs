//! Streams a sheet's rows.

use std::fs::File;
use std::io::BufReader;

use calamine::{DataRef, XlsxCellReader};
use rangemap::RangeSet;

use super::workbook::{Workbook, unreadable};
use super::{audit, cell};
use crate::error::{FailureCode, Reason, RejectCode, Result};
use crate::model::Value;
use crate::read::format::header::Header;
use crate::read::format::record::{MAX_RECORD_BYTES, record_too_long};

const MAX_COLUMNS: u32 = 16_384;
const MAX_ROWS: u32 = 1_048_576;
/// Bounds the memory that the places of formulas with no result can take.
const MAX_UNCOMPUTED_RANGES: usize = 1 << 20;

/// A cell that is not empty, with its row and column from 0.
type Placed = ((u32, u32), Result<Value, Reason>);

/// Numbers the cells column by column, so that a formula that is filled down a column makes one range.
fn cell_number((row, column): (u32, u32)) -> u64 {
    u64::from(column) * u64::from(MAX_ROWS) + u64::from(row)
}

/// Finds the formulas with no saved result, which would pass for empty cells or zeros. Programs that write workbooks
/// may leave those for Excel to work out. It gives the `cell_number` of each.
pub(super) fn uncomputed_formulas(
    workbook: &mut Workbook,
    sheet: &str,
    formulas: audit::Formulas,
    header: &Header,
) -> Result<RangeSet<u64>> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(unreadable)?;
    let mut found = RangeSet::new();
    while formulas.exist
        && let Some(cell) = cells.next_cell_with_formula_metadata().map_err(unreadable)?
    {
        let has_no_result = match cell.value {
            DataRef::Float(number) => formulas.are_stale && number == 0.0,
            DataRef::DateTime(time) => formulas.are_stale && time.as_f64() == 0.0,
            value => value == DataRef::Empty,
        };
        if cell.formula.is_some() && has_no_result && cell.pos.0 < MAX_ROWS && !header.is_unused(cell.pos.1 as usize) {
            let number = cell_number(cell.pos);
            found.insert(number..number + 1);
        }
        if found.len() > MAX_UNCOMPUTED_RANGES {
            return Err(FailureCode::LimitExceeded
                .because("over a million formulas have no saved result; open the workbook and save it"));
        }
    }
    Ok(found)
}

/// A cell's value, why it cannot be stored, or `None` if the cell is empty.
pub(super) type Cell = Option<Result<Value, Reason>>;

/// A row with at least one cell that is not blank. Empty cells at its end are left out.
pub(super) struct Row {
    pub(super) line: u64,
    pub(super) cells: Vec<Cell>,
}

pub(super) struct Rows<'a> {
    reader: XlsxCellReader<'a, BufReader<File>>,
    uncomputed: RangeSet<u64>,
    /// The first cell of the next row, once it has been read.
    ahead: Option<Placed>,
    last_place: Option<(u32, u32)>,
    has_ended: bool,
}

impl<'a> Rows<'a> {
    pub(super) fn new(workbook: &'a mut Workbook, sheet: &str, uncomputed: RangeSet<u64>) -> Result<Self> {
        let reader = workbook.worksheet_cells_reader(sheet).map_err(unreadable)?;
        Ok(Self { reader, uncomputed, ahead: None, last_place: None, has_ended: false })
    }

    pub(super) fn next(&mut self) -> Result<Option<Row>> {
        let mut row = Row { line: 0, cells: Vec::new() };
        let mut bytes = 0;
        while let Some(((index, column), value)) = self.next_cell()? {
            let line = u64::from(index) + 1;
            if line != row.line && !row.is_blank() {
                self.ahead = Some(((index, column), value));
                break;
            } else if line != row.line {
                row = Row { line, cells: Vec::new() };
                bytes = 0;
            }
            bytes += value.as_ref().map_or(0, Value::size);
            if bytes > MAX_RECORD_BYTES {
                return Err(record_too_long(line, ""));
            }
            row.cells.resize(column as usize, None);
            row.cells.push(Some(value));
        }
        Ok(Some(row).filter(|row| !row.is_blank()))
    }

    fn next_cell(&mut self) -> Result<Option<Placed>> {
        while self.ahead.is_none() && !self.has_ended {
            let Some((cell, style)) = self.reader.next_cell_with_style_id().map_err(unreadable)? else {
                self.has_ended = true;
                break;
            };
            let place @ (row, column) = cell.get_position();
            if row >= MAX_ROWS || column >= MAX_COLUMNS || self.last_place.replace(place) >= Some(place) {
                return Err(FailureCode::MalformedFile
                    .because("the workbook is damaged: a cell is out of order or outside the sheet"));
            }
            let format = self.reader.styles().get(style).and_then(|style| style.number_format.as_ref());
            let value = match self.uncomputed.contains(&cell_number(place)) {
                true => Some(Err(RejectCode::InvalidValue
                    .because("is a formula with no saved result; open the workbook and save it"))),
                false => cell::value_of(cell.get_value(), format.map_or("", |format| &format.format_code)),
            };
            self.ahead = value.map(|value| (place, value));
        }
        Ok(self.ahead.take())
    }
}

impl Row {
    fn is_blank(&self) -> bool {
        self.cells.iter().flatten().all(|cell| matches!(cell, Ok(Value::S(text)) if text.trim().is_empty()))
    }
}
