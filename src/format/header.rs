//! Finds the header: the first row that holds the table's key columns.

use std::collections::HashSet;

use super::Bookmark;
use super::rows::{Row, Rows};
use super::text::Text;
use crate::error::{Error, Result, quoted};
use crate::schema::Schema;

pub(super) struct Header {
    pub(super) line: u64,
    pub(super) delimiter: u8,
    /// Whether this row, and the next if the head holds it, put a space after each delimiter.
    pub(super) spaced: bool,
    /// Each column's name without its surrounding spaces. An unnamed column's is empty.
    pub(super) columns: Vec<String>,
}

/// The earliest such row wins, then the widest, then the first of `delimiters`.
pub(super) fn find(text: &Text, delimiters: &[u8], schema: &Schema) -> Result<Header> {
    let head = text.whole_lines_of_head();
    if head.is_empty() {
        return Err(Error::Input("the first line is longer than the limit of 1 MiB for a header".to_owned()));
    }
    let mut best: Option<Header> = None;
    let mut fewest_missing: Vec<&str> = schema.table_keys().map(|key| key.name.as_str()).collect();
    for &delimiter in delimiters {
        let mut rows = Rows::new(head, Bookmark::START, delimiter, delimiter != b' ');
        // The head may end inside a row, which is no fault of the file.
        while let Ok(Some(row)) = rows.next() {
            if best.as_ref().is_some_and(|best| row.line > best.line) {
                break;
            }
            let missing = missing_keys(&row, schema);
            if missing.is_empty() {
                if best.as_ref().is_none_or(|best| row.line < best.line || row.len() > best.columns.len()) {
                    let (line, columns) = (row.line, row.cells().map(|cell| cell.trim().to_owned()).collect());
                    let spaced = row.is_spaced() && rows.next().ok().flatten().is_none_or(|next| next.is_spaced());
                    best = Some(Header { line, delimiter, spaced, columns });
                }
                break;
            }
            if missing.len() < fewest_missing.len() {
                fewest_missing = missing;
            }
        }
    }
    best.ok_or_else(|| no_header(head, &fewest_missing, schema))
}

fn missing_keys<'a>(row: &Row, schema: &'a Schema) -> Vec<&'a str> {
    let names = schema.table_keys().map(|key| key.name.as_str());
    names.filter(|name| !row.cells().any(|cell| same_name(cell, name))).collect()
}

fn same_name(column: &str, key: &str) -> bool {
    column.trim().chars().flat_map(char::to_lowercase).eq(key.trim().chars().flat_map(char::to_lowercase))
}

fn no_header(head: &[u8], missing: &[&str], schema: &Schema) -> Error {
    let columns = missing.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(" or ");
    let cure = if head.contains(&0) {
        "if the file is UTF-16 with no byte-order mark, set --encoding"
    } else {
        "add it to the header row, or set --delimiter or --format if the file is laid out another way"
    };
    Error::Input(format!("no header has a column {columns}, which table {} needs for its key; {cure}", schema.table))
}

impl Header {
    /// Whether a later row is a header too, as when files are joined, and if so whether its columns
    /// are these in this order. It is one if it holds every name here, or nothing but such names.
    pub(super) fn repeated_in(&self, row: &Row, schema: &Schema) -> Option<bool> {
        let cells = || row.cells().map(|cell| cell.trim_start_matches('\u{feff}'));
        if !schema.table_keys().all(|key| cells().any(|cell| same_name(cell, &key.name))) {
            return None;
        }
        let fold = |name: &str| name.trim().to_lowercase();
        let (theirs, ours): (Vec<_>, Vec<_>) =
            (cells().map(fold).collect(), self.columns.iter().map(|it| fold(it)).collect());
        let named = |names: &[String]| names.iter().filter(|it| !it.is_empty()).cloned().collect::<HashSet<_>>();
        let (their_names, our_names) = (named(&theirs), named(&ours));
        let is_header = theirs == ours
            || (our_names.len().min(their_names.len()) > 1
                && (their_names.is_superset(&our_names) || their_names.is_subset(&our_names)));
        is_header.then(|| their_names == our_names && theirs.iter().zip(&ours).all(|(a, b)| a == b))
    }

    /// The attribute that each column fills. A column takes the spelling of the key that it holds.
    pub(super) fn attributes(&self, schema: &Schema) -> Result<Vec<String>> {
        let ambiguous = |name: &str| {
            Error::Input(format!("line {}: the header has two columns named {}; rename one", self.line, quoted(name)))
        };
        let mut seen = HashSet::new();
        if let Some(name) = self.columns.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
            return Err(ambiguous(name));
        }
        let mut attributes = self.columns.clone();
        for key in schema.all_keys() {
            if attributes.contains(&key.name) {
                continue;
            }
            let mut holders =
                attributes.iter_mut().filter(|name| same_name(name, &key.name) && !schema.depends_on(name));
            match (holders.next(), holders.next()) {
                (Some(name), None) => name.clone_from(&key.name),
                (Some(_), Some(_)) => return Err(ambiguous(&key.name)),
                (None, _) => {}
            }
        }
        Ok(attributes)
    }
}
