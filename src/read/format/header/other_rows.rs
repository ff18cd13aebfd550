//! The rows below a header that are not records: repeated headers, totals and notes.

use std::collections::HashSet;

use super::definition::Header;
use crate::error::{FailureCode, Reason, RejectCode, Result};
use crate::read::format::columns::same_name;
use crate::read::format::record::Warn;

const NOTE: &str = "the row seems to be a note, not a record with a key; if it is one, delete the empty row above it";

impl Header {
    /// Whether a row with only a first cell has all that the key needs.
    fn first_is_enough(&self) -> bool {
        self.key_places.iter().all(|place| *place == 0)
    }

    /// Rejects a later row that is this header again, as when files are joined, and fails on one with other
    /// columns. A row is a header if it holds every name here, or nothing but such names.
    pub(crate) fn check_row<'a, I: Iterator<Item = &'a str>>(
        &self,
        line: u64,
        cells: impl Fn() -> I,
    ) -> Result<Result<(), Reason>> {
        let cells = || cells().map(|cell| cell.trim_start_matches(['\u{feff}', '\u{1a}']));
        if !self.key_names.iter().all(|name| cells().any(|cell| same_name(cell, name))) {
            return Ok(Ok(()));
        }
        let fold = |name: &str| name.trim().to_lowercase();
        let theirs: Vec<_> = cells().map(fold).collect();
        let ours: Vec<_> = self.names.iter().map(|name| fold(name)).collect();
        let named = |names: &[String]| names.iter().filter(|it| !it.is_empty()).cloned().collect::<HashSet<_>>();
        let their_names = named(&theirs);
        let our_names = named(&ours);
        let is_header = theirs == ours
            || (our_names.len().min(their_names.len()) > 1
                && (their_names.is_superset(&our_names) || their_names.is_subset(&our_names)));
        if !is_header {
            Ok(Ok(()))
        } else if their_names == our_names && theirs.iter().zip(&ours).all(|(a, b)| a == b) {
            Ok(Err(RejectCode::RepeatedHeader.because("the row repeats the header")))
        } else {
            let cure = "give each header a file of its own";
            Err(FailureCode::BadHeader.because(format!("line {line}: a second header has other columns; {cure}")))
        }
    }

    /// Warns of a row that starts with a word such as "Total". It is still loaded, as it could be a real record.
    pub(crate) fn warn_of_total(&self, line: u64, first_cell: &str, sink: &mut dyn Warn) {
        let word = first_cell.trim().trim_end_matches(':');
        if self.first_is_enough()
            && ["total", "totals", "subtotal", "grand total", "sum"].iter().any(|it| it.eq_ignore_ascii_case(word))
        {
            sink.warn(line, "a row that seems to hold totals is read as a record; if it is none, delete it");
        }
    }

    /// Warns of a row of words alone, which may be another table's header. Call it for a row after an empty one, and
    /// for the first row under `--columns`.
    pub(crate) fn warn_of_heading<'a>(
        &self,
        line: u64,
        is_first: bool,
        cells: impl Iterator<Item = &'a str>,
        sink: &mut dyn Warn,
    ) {
        let is_word = |cell: &str| !cell.contains(|it: char| it.is_ascii_digit() || it == '\0');
        let filled: Vec<&str> = cells.filter(|cell| !cell.is_empty()).collect();
        if filled.len() > 1 && filled.into_iter().all(is_word) {
            let cure = if is_first { "set --skip-rows 1, and if not, 0" } else { "delete it or split the file" };
            sink.warn(line, &format!("a row that may be a header is read as a record; if it is one, {cure}"));
        }
    }

    /// Catches a note below the data, which would otherwise load when the first column is the whole key. `only_cell`
    /// is the first cell of a row that has no other.
    pub(crate) fn check_note(
        &self,
        line: u64,
        only_cell: &str,
        is_set_apart: bool,
        sink: &mut dyn Warn,
    ) -> Result<(), Reason> {
        let reads_like_one = only_cell.trim().contains([' ', ':']) || only_cell.starts_with(['*', '#', '`']);
        if !reads_like_one || !self.first_is_enough() || self.names.iter().skip(1).all(String::is_empty) {
            Ok(())
        } else if self.key_places.is_empty() {
            // The key needs no column, so a record may well have a first cell alone.
            if is_set_apart {
                sink.warn(line, "a lone first cell below an empty row is stored; if it is no record, delete it");
            }
            Ok(())
        } else if is_set_apart {
            Err(RejectCode::Note.because(NOTE))
        } else {
            sink.warn(line, "a row with only a first cell is stored; if it is a note, put an empty row above it");
            Ok(())
        }
    }
}
