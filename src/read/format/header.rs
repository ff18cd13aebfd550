//! A table's header: the first row that holds the columns that the key needs.

use std::collections::HashSet;

use super::columns::{Column, Columns, same_name};
use super::input::Input;
use super::record::Sink;
use crate::error::{Failure, FailureCode, Reason, RejectCode, Result, quoted};
use crate::model::{Item, Value};
use crate::settings::{Kind, Marks, Settings, convert};

const NOTE: &str = "the row seems to be a note, not a record with a key; if it is one, delete the empty row above it";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Names {
    /// The names were typed by people, who leave spaces around them and may add a type in brackets.
    Written,
    Exact,
}

/// Splits a name such as `price (N)`, as DynamoDB's console writes it, into the name and the type.
fn split_type(name: &str) -> Option<(&str, Kind)> {
    let (name, kind) = name.trim().strip_suffix(')')?.rsplit_once(" (")?;
    Some((name.trim_end(), Kind::of_dynamodb(kind)?))
}

/// What the settings and messages call a column with no name, such as the index that pandas writes.
pub(super) fn unnamed(place: usize) -> String {
    format!("column {}", place + 1)
}

fn holds((place, cell): (usize, &str), column: &Column) -> bool {
    if cell.trim().is_empty() {
        return column.name.starts_with("column ") && column.name == unnamed(place);
    }
    let untyped = split_type(cell).map(|(name, _)| name);
    column.spellings().any(|name| same_name(cell, name) || untyped.is_some_and(|cell| same_name(cell, name)))
}

/// Looks at rows until one is a header, and remembers the one that came nearest.
pub(super) struct Search<'a> {
    columns: &'a Columns,
    missing: Vec<&'a Column>,
    nearest: Vec<String>,
}

impl<'a> Search<'a> {
    pub(super) fn new(columns: &'a Columns) -> Self {
        Self { columns, missing: columns.key.iter().collect(), nearest: Vec::new() }
    }

    pub(super) fn is_header(&mut self, cells: &[impl AsRef<str>]) -> bool {
        let lacks = |column: &&Column| !cells.iter().map(AsRef::as_ref).enumerate().any(|cell| holds(cell, column));
        let missing: Vec<_> = self.columns.key.iter().filter(lacks).collect();
        let is_header = missing.is_empty() && cells.iter().any(|cell| !cell.as_ref().trim().is_empty());
        if missing.len() < self.missing.len()
            || (missing.len() == self.missing.len() && cells.len() > self.nearest.len())
        {
            self.missing = missing;
            self.nearest = cells.iter().map(|cell| cell.as_ref().trim().to_owned()).collect();
        }
        is_header
    }

    pub(super) fn failure(&self, cure: &str) -> Failure {
        self.columns.no_header(&self.missing, &self.nearest, cure)
    }
}

pub(super) struct Header {
    /// The columns' names as the file has them, trimmed. An unnamed column's is empty.
    pub(super) names: Vec<String>,
    pub(super) attributes: Vec<String>,
    kinds: Vec<Option<Kind>>,
    unused: Vec<bool>,
    /// The names of the key's columns. A later row can be a repeated header only if it has them all.
    key_names: Vec<String>,
    /// Whether a row with only a first cell has all that the key needs.
    first_is_enough: bool,
    marks: Marks,
    /// The value of `--remove-marker`, which is never converted to its column's type.
    remove_marker: Option<Value>,
    warnings: Vec<String>,
}

impl Header {
    /// Reads a header's names. Where the table or the settings spell a name in another case, the column takes their
    /// spelling.
    pub(super) fn new(names: &[impl AsRef<str>], how: Names, columns: &Columns, settings: &Settings) -> Result<Self> {
        let tidy: fn(&str) -> &str = if how == Names::Written { str::trim } else { |name| name };
        let names: Vec<String> = names.iter().map(|name| tidy(name.as_ref()).to_owned()).collect();
        let ambiguous = |name: &str| {
            FailureCode::BadHeader.because(format!("the header has two columns named {}; rename one", quoted(name)))
        };
        let is_literal =
            |name: &str| how == Names::Exact || columns.spellings().any(|spelling| same_name(name, spelling));
        let split = |name: &String| match split_type(name).filter(|_| !is_literal(name)) {
            Some((attribute, kind)) => (attribute.to_owned(), Some(kind)),
            None => (name.clone(), None),
        };
        let (mut attributes, mut kinds): (Vec<_>, Vec<_>) = names.iter().map(split).unzip();
        for (place, attribute) in attributes.iter_mut().enumerate().filter(|(_, attribute)| attribute.is_empty()) {
            *attribute =
                Some(unnamed(place)).filter(|name| columns.spellings().any(|it| it == name)).unwrap_or_default();
        }
        // A name may repeat with different types, as DynamoDB's console writes one column for each type that an
        // attribute has.
        let mut seen = HashSet::new();
        let mut warnings = Vec::new();
        for (attribute, kind) in attributes.iter().zip(&kinds).filter(|(attribute, _)| !attribute.is_empty()) {
            if !seen.insert((attribute.clone(), kind.map(Kind::name))) {
                return Err(ambiguous(attribute));
            }
        }
        for spelling in columns.spellings() {
            let is_holder = |name: &String| same_name(name, spelling) && !columns.spellings().any(|it| it == name);
            let Some(holder) = attributes.iter().find(|name| is_holder(name)).cloned() else { continue };
            if attributes.iter().any(|name| name == spelling) {
                continue;
            } else if attributes.iter().any(|name| is_holder(name) && *name != holder) {
                return Err(ambiguous(spelling));
            }
            attributes.iter_mut().filter(|name| **name == holder).for_each(|name| spelling.clone_into(name));
            warnings.push(format!("column {} is read as {}", quoted(&holder), quoted(spelling)));
        }
        let is_partly_typed = attributes.iter().zip(&kinds).any(|(name, kind)| kind.is_none() && !name.is_empty());
        for ((name, attribute), kind) in names.iter().zip(&attributes).zip(&kinds) {
            // In a header that types only some columns, "(M)" or "(N)" may mean millions or newtons.
            if let Some(kind) = *kind
                && is_partly_typed
                && !columns.typed.contains(attribute)
            {
                warnings.push(format!(
                    "column {} is read as {}, of type {}",
                    quoted(name),
                    quoted(attribute),
                    kind.name()
                ));
            }
        }
        let unused: Vec<bool> = attributes.iter().map(|name| columns.is_unused(name)).collect();
        for ((kind, attribute), is_unused) in kinds.iter_mut().zip(&attributes).zip(&unused) {
            // `--type` overrules the header, and an unused column needs no type.
            if *is_unused || columns.typed.contains(attribute) {
                *kind = None;
            }
        }
        let place_of = |column| names.iter().map(String::as_str).enumerate().position(|name| holds(name, column));
        let mut places: Vec<usize> = columns.key.iter().filter_map(place_of).collect();
        let first_is_enough = places.iter().all(|place| *place == 0);
        if places.is_empty() {
            places.extend(names.iter().position(|name| !name.is_empty()));
        }
        let key_names = places.into_iter().map(|place| names[place].clone()).collect();
        Ok(Self {
            names,
            attributes,
            kinds,
            unused,
            key_names,
            first_is_enough,
            marks: Marks::of(settings),
            remove_marker: settings.remove_marker.clone().map(Value::S),
            warnings,
        })
    }

    /// Reads a file's own header, checks it against the settings, and passes its warnings on.
    pub(super) fn of_file(
        line: u64,
        names: &[impl AsRef<str>],
        how: Names,
        input: Input,
        sink: &mut dyn Sink,
    ) -> Result<Self> {
        let header = Self::new(names, how, input.columns, input.settings)
            .map_err(|error| error.within(&format!("line {line}")))?;
        input.columns.check_header(&header.attributes)?;
        header
            .warnings
            .iter()
            .chain(&input.columns.likely_typos(&header.attributes))
            .for_each(|warning| sink.warn(line, warning));
        Ok(header)
    }

    /// Whether no item uses this column. A bad value in it is then no reason to reject the record.
    pub(super) fn is_unused(&self, place: usize) -> bool {
        self.unused.get(place) == Some(&true)
    }

    /// Takes the cells that are not empty, each with its place.
    pub(super) fn item(&self, cells: impl Iterator<Item = (usize, Value)>) -> Result<Item, Reason> {
        let mut entries = Vec::with_capacity(self.attributes.len().min(cells.size_hint().1.unwrap_or_default()));
        for (place, value) in cells {
            let name = self.attributes.get(place).filter(|name| !name.is_empty());
            let name = name.ok_or_else(|| {
                RejectCode::UnnamedValue.because(format!(
                    "{0} has a value but no name; --drop '{0}' or --rename '{0}=NAME' can settle it",
                    unnamed(place)
                ))
            })?;
            let value = match self.kinds[place].filter(|_| self.remove_marker.as_ref() != Some(&value)) {
                Some(kind) => convert(value, kind, self.marks)
                    .map_err(|why| why.about(name).suffixed("; --type can overrule the type that its header gives"))?,
                None => value,
            };
            entries.push((name.clone(), value));
        }
        Item::from_distinct(entries)
            .map_err(|name| RejectCode::RepeatedName.because("has a value in two of its columns").about(&name))
    }

    /// Rejects a later row that is this header again, as when files are joined, and fails on one with other
    /// columns. A row is a header if it holds every name here, or nothing but such names.
    pub(super) fn check_row<'a, I: Iterator<Item = &'a str>>(
        &self,
        line: u64,
        cells: impl Fn() -> I,
    ) -> Result<Result<(), Reason>> {
        let cells = || cells().map(|cell| cell.trim_start_matches('\u{feff}'));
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
    pub(super) fn warn_of_total(&self, line: u64, first_cell: &str, sink: &mut dyn Sink) {
        let word = first_cell.trim().trim_end_matches(':');
        if self.first_is_enough
            && ["total", "totals", "subtotal", "grand total", "sum"].iter().any(|it| it.eq_ignore_ascii_case(word))
        {
            sink.warn(line, "a row that seems to hold totals is read as a record; if it is none, delete it");
        }
    }

    /// Warns of a row of words alone, which may be another table's header. It is asked of a row after an empty one,
    /// and of the first row under `--columns`.
    pub(super) fn warn_of_heading<'a>(&self, line: u64, cells: impl Iterator<Item = &'a str>, sink: &mut dyn Sink) {
        let is_word = |cell: &str| !cell.contains(|it: char| it.is_ascii_digit() || it == '\0');
        let filled: Vec<&str> = cells.filter(|cell| !cell.is_empty()).collect();
        if filled.len() > 1 && filled.into_iter().all(is_word) {
            sink.warn(
                line,
                "a row that may be a header is read as a record; if it is one, delete it or split the file",
            );
        }
    }

    /// Catches a note below the data, which would otherwise load when the first column is the whole key. `only_cell`
    /// is the first cell of a row that has no other.
    pub(super) fn check_note(
        &self,
        line: u64,
        only_cell: &str,
        is_set_apart: bool,
        sink: &mut dyn Sink,
    ) -> Result<(), Reason> {
        let reads_like_one = only_cell.trim().contains([' ', ':']) || only_cell.starts_with(['*', '#', '`']);
        if !reads_like_one || !self.first_is_enough || self.names.iter().skip(1).all(String::is_empty) {
            Ok(())
        } else if is_set_apart {
            Err(RejectCode::Note.because(NOTE))
        } else {
            sink.warn(line, "a row with only a first cell is stored; if it is a note, put an empty row above it");
            Ok(())
        }
    }
}
