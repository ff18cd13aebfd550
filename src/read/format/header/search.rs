//! Tells the header from the titles, labels and records around it.

use std::collections::HashSet;

use super::names::place_of;
use crate::error::{Failure, FailureCode, Result};
use crate::read::format::columns::{Column, Columns, same_name};
use crate::read::format::record::Sink;
use crate::settings::Settings;

/// How many of the rows below a header are searched for a better one.
pub(crate) const ROWS_COMPARED: usize = 100;

/// A row that is not empty, with its cells trimmed.
#[derive(Clone)]
pub(crate) struct Line {
    pub(crate) number: u64,
    pub(crate) cells: Vec<String>,
    /// Whether an empty row comes before it.
    pub(crate) follows_gap: bool,
}

impl Line {
    fn filled(&self) -> impl Iterator<Item = &String> {
        self.cells.iter().filter(|cell| !cell.is_empty())
    }

    /// The count of cells, without the empty ones at the end.
    fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    /// Whether a cell is a number or a date, as a record's often is. A year does not count, as headers have those too.
    fn has_number(&self) -> bool {
        let is_year = |cell: &str| cell.parse().is_ok_and(|number: u16| (1900..2100).contains(&number));
        self.filled().any(|cell| has_digit(cell) && !cell.contains(char::is_alphabetic) && !is_year(cell))
    }

    /// Whether it has all the names of `other`, as the header of a joined file does.
    fn repeats(&self, other: &Self) -> bool {
        let names: HashSet<String> = self.filled().map(|name| name.to_lowercase()).collect();
        other.filled().count() > 1 && other.filled().all(|name| names.contains(&name.to_lowercase()))
    }
}

/// Looks at rows until one is a header, and remembers the one that came nearest.
pub(crate) struct Search<'a> {
    columns: &'a Columns,
    missing: Vec<&'a Column>,
    nearest: Vec<String>,
}

impl<'a> Search<'a> {
    pub(crate) fn new(columns: &'a Columns) -> Self {
        Self { columns, missing: columns.key.iter().collect(), nearest: Vec::new() }
    }

    pub(crate) fn is_header(&mut self, cells: &[impl AsRef<str>]) -> bool {
        let missing: Vec<_> = self.columns.key.iter().filter(|column| place_of(column, cells).is_none()).collect();
        let is_header = missing.is_empty() && cells.iter().any(|cell| !cell.as_ref().trim().is_empty());
        if missing.len() < self.missing.len()
            || (missing.len() == self.missing.len() && cells.len() > self.nearest.len())
        {
            self.missing = missing;
            self.nearest = cells.iter().map(|cell| cell.as_ref().trim().to_owned()).collect();
        }
        is_header
    }

    pub(crate) fn has_seen_a_row(&self) -> bool {
        !self.nearest.is_empty()
    }

    pub(crate) fn failure(&self, cure: &str) -> Failure {
        self.columns.no_header(&self.missing, &self.nearest, cure)
    }

    /// The row of `below` that is the header, if `first` is only a title. It fails if either could be the header.
    /// `is_split_alike` says that all were split at the same delimiter.
    pub(crate) fn better_header<'r>(
        &self,
        first: &Line,
        below: &'r [Line],
        is_split_alike: bool,
        sink: &mut dyn Sink,
    ) -> Result<Option<&'r Line>> {
        if self.columns.key.is_empty() {
            return self.header_below_title(first, below, is_split_alike, sink);
        }
        let is_pair = first.filled().count() <= 2;
        let is_rival = |row: &Line| !row.has_number() && has_all(&self.columns.key, row) && !row.repeats(first);
        let spells_key = |row: &Line| self.columns.key.iter().all(|column| row.cells.contains(&column.name));
        // A record's key can equal the key column's name, so only stronger signs that `first` is a label fail the file.
        for (place, rival) in below.iter().enumerate().filter(|(_, row)| is_rival(row)) {
            let is_label = if rival.filled().count() == 1 {
                first.has_number() && rival.follows_gap
            } else {
                let has_code = first.filled().any(|cell| has_digit(cell)) && spells_key(rival) && !spells_key(first);
                rival.width() > first.width() || first.has_number() || (is_pair && (rival.follows_gap || has_code))
            };
            if is_label {
                return Err(FailureCode::BadHeader.because(either(first, rival)));
            }
            if is_pair || rival.follows_gap || place == 0 {
                sink.warn(first.number, &either(first, rival));
                break;
            }
        }
        Ok(None)
    }

    /// With no key column to look for, a header is recognised as the start of a table that is wider than `first`.
    fn header_below_title<'r>(
        &self,
        first: &Line,
        below: &'r [Line],
        is_split_alike: bool,
        sink: &mut dyn Sink,
    ) -> Result<Option<&'r Line>> {
        const ROWS_OF_A_TITLE: usize = 3;
        const ROWS_OF_A_TABLE: usize = 3;
        if !self.columns.named.is_empty() && has_all(&self.columns.named, first) {
            return Ok(None);
        }
        let is_wider = |row: &Line| row.filled().count() > 1 && !row.has_number() && row.width() > first.width();
        for (place, row) in below.iter().enumerate().filter(|(_, row)| is_wider(row)) {
            let records = &below[place + 1..below.len().min(place + 1 + ROWS_OF_A_TABLE)];
            let fits = |record: &Line| record.width() <= row.width() && record.cells.len() > first.width();
            if records.is_empty() || !records.iter().all(fits) {
                continue;
            }
            // The values of a file of one column can hold delimiters too, so a title must show more than that.
            let has_numbers = records.iter().any(Line::has_number);
            let is_padded = is_split_alike && first.cells.len() == row.cells.len();
            let is_set_apart = row.follows_gap && (place == 0 || has_numbers || row.width() > 2);
            let is_near_table = place < ROWS_OF_A_TITLE && row.width() > 2 && (has_numbers || is_split_alike);
            if first.filled().count() == 1 && (is_padded || is_set_apart || is_near_table) {
                return Ok(Some(row));
            }
            let would_misread = is_split_alike || first.filled().count() > 1;
            if would_misread && (row.follows_gap || place == 0) {
                return Err(FailureCode::BadHeader.because(either(first, row)));
            }
            sink.warn(first.number, &either(first, row));
            break;
        }
        Ok(None)
    }

    /// Tells whether a file has a header though `--columns` names its columns. Gives the line of `first` if that row
    /// repeats those names, and 0 if it is a record.
    pub(crate) fn header_under_columns(&self, first: &Line, settings: &Settings, sink: &mut dyn Sink) -> Result<u64> {
        let names = &settings.columns;
        let is_same = |place: usize| same_name(&first.cells[place], &names[place]);
        let mut key_places = self.columns.key.iter().filter_map(|column| place_of(column, names));
        if first.cells.len() != names.len() || !key_places.all(is_same) {
            return Ok(0);
        }
        let same = (0..names.len()).filter(|place| is_same(*place)).count();
        let is_repeated = |place: usize| first.cells.iter().filter(|other| **other == first.cells[place]).count() > 1;
        let is_certain =
            same == names.len() || (same > 1 && (0..names.len()).all(|place| is_same(place) || is_repeated(place)));
        let line = first.number;
        match settings.skip_rows {
            Some(1..) if is_certain => Err(FailureCode::BadHeader.because(format!(
                "line {line} is a header, and is passed over anyway; leave out --skip-rows, or to skip rows below it, add --header-line {line}"
            ))),
            _ if is_certain => Ok(line),
            None if same * 2 > names.len() => {
                sink.warn(line, "the first row has most of the names in --columns, and was passed over as a header");
                Ok(line)
            }
            _ => Ok(0),
        }
    }
}

fn has_digit(cell: &str) -> bool {
    cell.contains(|character: char| character.is_ascii_digit())
}

fn has_all(columns: &[Column], row: &Line) -> bool {
    columns.iter().all(|column| place_of(column, &row.cells).is_some())
}

fn either(first: &Line, second: &Line) -> String {
    format!("line {} and line {} could each be the header; name one with --header-line", first.number, second.number)
}
