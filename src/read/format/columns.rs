//! The columns that a mapping needs. Readers find a header by them, and name the ones that a file lacks.

use crate::error::{Failure, FailureCode, Result, closest, quoted};
use crate::model::{Item, Value};
use crate::settings::{Mistake, Named, as_computed};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Column {
    pub(crate) name: String,
    /// In a template, `a.b` may be a path into the column `a`, which is then its root.
    root: Option<String>,
    /// For a column that `{=a + b}` reads, the name `=a + b`. A file with that column needs neither `a` nor `b`.
    field: Option<String>,
}

impl Column {
    pub(crate) fn plain(name: &str) -> Self {
        Self { name: name.to_owned(), root: None, field: None }
    }

    pub(crate) fn in_template(name: &str) -> Self {
        Self { root: name.split_once('.').map(|(root, _)| root.to_owned()), ..Self::plain(name) }
    }

    pub(crate) fn in_computed_field(name: &str, field: &str) -> Self {
        Self { field: Some(field.to_owned()), ..Self::in_template(name) }
    }

    pub(crate) fn is_named(&self, name: &str) -> bool {
        self.spellings().any(|spelling| spelling == name)
    }

    /// The names under which a file may have the column.
    pub(crate) fn spellings(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.name.as_str()).chain(self.root.as_deref()).chain(self.field.as_deref())
    }
}

/// Compares names whatever their case and the spaces around them.
pub(super) fn same_name(a: &str, b: &str) -> bool {
    // Every cell is compared with a name, and most differ from it in their first letter.
    let initial = |name: &str| name.bytes().next().filter(u8::is_ascii_graphic);
    if initial(a).zip(initial(b)).is_some_and(|(a, b)| !a.eq_ignore_ascii_case(&b)) {
        return false;
    }
    a.trim().chars().flat_map(char::to_lowercase).eq(b.trim().chars().flat_map(char::to_lowercase))
}

/// The columns that one of a record's items uses.
pub(crate) struct Selection {
    pub(crate) only: Option<Vec<String>>,
    pub(crate) dropped: Vec<String>,
    /// Templates and conditions read these, whether or not they are stored.
    pub(crate) read: Vec<Column>,
}

impl Selection {
    fn uses(&self, column: &str) -> bool {
        let lists = |names: &Vec<String>| names.iter().any(|name| name == column);
        let is_stored = !lists(&self.dropped) && self.only.as_ref().is_none_or(lists);
        is_stored || self.read.iter().flat_map(Column::spellings).any(|name| name == column)
    }
}

#[derive(Default)]
pub(crate) struct Columns {
    pub(crate) table: String,
    /// The columns that the table's key is made of, starting with the partition key's.
    pub(crate) key: Vec<Column>,
    /// Whether a record without the key is rejected. Under `when` it may be skipped instead.
    pub(crate) needs_key: bool,
    pub(crate) index_keys: Vec<Column>,
    /// The columns that the settings name. A header must have them all.
    pub(crate) named: Vec<Column>,
    /// Names in settings such as `--compress`, which do no harm if the file lacks them.
    pub(crate) optional: Vec<String>,
    /// The names that `--type` gives a type.
    pub(crate) typed: Vec<String>,
    /// The columns with no `--type` on the two sides of each `<` or the like in an expression.
    pub(crate) ordered: Vec<[Vec<String>; 2]>,
    /// The names that expressions have in double quotes.
    pub(crate) quoted: Vec<String>,
    /// The columns that the compared version is made of.
    pub(crate) version: Vec<String>,
    /// The names of the `name=value` folders that templates read.
    pub(crate) folders: Vec<String>,
    pub(crate) renames: Vec<Named<String>>,
    /// One for each item that a record gives.
    pub(crate) selections: Vec<Selection>,
    /// The line of the rules on which each name stands.
    pub(crate) rule_lines: Vec<Named<usize>>,
}

impl Columns {
    /// The column by which a plain JSON record is told from one in DynamoDB JSON.
    pub(super) fn first_of_key(&self) -> &str {
        self.key.first().map_or("", |column| &column.name)
    }

    pub(super) fn has_plain_key(&self, record: &Item) -> bool {
        self.key.first().is_some_and(|column| match record.get(&column.name) {
            Some(value) => !matches!(value, Value::M(_)),
            None => column.spellings().any(|name| record.contains_key(name)),
        })
    }

    pub(super) fn spellings(&self) -> impl Iterator<Item = &str> {
        self.key.iter().chain(&self.index_keys).chain(&self.named).flat_map(Column::spellings)
    }

    /// Whether every item drops some columns or takes only some. Otherwise `is_unused` is false for every column.
    pub(super) fn may_leave_out(&self) -> bool {
        self.selections.iter().all(|selection| selection.only.is_some() || !selection.dropped.is_empty())
    }

    /// Whether no item uses the column. A bad value in it is then no reason to reject a record.
    pub(crate) fn is_unused(&self, column: &str) -> bool {
        !self.identifies(column) && !self.selections.iter().any(|selection| selection.uses(column))
    }

    /// Whether the key or the version is made of the column. A delete needs no other.
    pub(crate) fn identifies(&self, column: &str) -> bool {
        self.key.iter().any(|key| key.is_named(column)) || self.version.iter().any(|name| name == column)
    }

    /// Warns of each optional name that the header lacks, but has a near miss for.
    pub(super) fn likely_typos(&self, header: &[String]) -> Vec<String> {
        let warning = |name: &String| {
            let likely = closest(name, header.iter().map(String::as_str))?;
            Some(format!("the settings name {}, which is no column; did you mean {}?", quoted(name), quoted(likely)))
        };
        self.optional.iter().filter(|name| !header.contains(name)).filter_map(warning).collect()
    }

    /// `nearest` is the row that is most like a header. It may be data, so only a near miss from it is shown.
    pub(super) fn no_header(&self, missing: &[&Column], nearest: &[String], cure: &str) -> Failure {
        let first = missing.first().map_or("", |column| &column.name);
        let columns = missing.iter().map(|column| quoted(&column.name)).collect::<Vec<_>>().join(" or ");
        let cure = match self.near_miss(first, nearest) {
            Some(likely) => format!("the header has {}", quoted(likely)),
            None => how_to_compute(first, nearest).unwrap_or_else(|| cure.to_owned()),
        };
        let problem = format!("no header has a column {columns}, which table {} needs for its key; {cure}", self.table);
        FailureCode::BadHeader.because(Mistake { name: first.to_owned(), problem }.located(&self.rule_lines))
    }

    pub(super) fn check_header(&self, header: &[String]) -> Result<()> {
        let is_there = |column: &Column| column.spellings().any(|spelling| header.iter().any(|name| name == spelling));
        match self.named.iter().find(|column| !is_there(column)) {
            Some(column) => Err(self.lacking(&column.name, header)),
            None => Ok(()),
        }
    }

    pub(super) fn lacking(&self, name: &str, header: &[String]) -> Failure {
        let has = |name: &str| header.iter().any(|other| other == name);
        let before_renaming = self.renames.iter().find(|pair| pair.value == name).map(|pair| pair.name.as_str());
        let in_other_case = header.iter().map(String::as_str).find(|other| same_name(other, name));
        let fix = if self.renames.iter().any(|pair| pair.name == name && has(&pair.value)) {
            "rename takes the column first, and then its new name".to_owned()
        } else if let Some(fix) = how_to_compute(name, header) {
            fix
        } else if name.split(',').all(has) {
            "name one column at a time".to_owned()
        } else if let Some(likely) = before_renaming.or(self.near_miss(name, header)).or(in_other_case) {
            format!("did you mean {}?", quoted(likely))
        } else {
            format!("add it to the file, or take it out of the settings{}", self.note_on_quotes(name))
        };
        let mistake = Mistake::about(name, &format!("is no column of the file; {fix}"));
        FailureCode::BadHeader.because(mistake.located(&self.rule_lines))
    }

    pub(super) fn note_on_quotes(&self, name: &str) -> &'static str {
        if self.quoted.iter().any(|other| other == name) {
            "; in an expression, text goes in single quotes"
        } else {
            ""
        }
    }

    /// The column that `name` is likely a typo for, among those that the settings do not name too.
    pub(super) fn near_miss<'a>(&self, name: &str, header: &'a [String]) -> Option<&'a str> {
        let unclaimed = header.iter().map(String::as_str).filter(|other| !self.spellings().any(|it| it == *other));
        closest(name, unclaimed)
    }
}

/// The fix for a name such as `email|lower`, if it would compute a value from the header's columns.
pub(super) fn how_to_compute(name: &str, header: &[String]) -> Option<String> {
    let template = as_computed(name)?;
    let is_there = |column: &str| header.iter().any(|other| Column::in_template(column).is_named(other));
    template.columns().all(is_there).then(|| format!("to compute a value, write {}", quoted(template.text())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_whatever_their_case_and_the_spaces_around_them() {
        // U+212A is the Kelvin sign, whose lower case is the ASCII k.
        for (a, b) in [("id", "ID"), (" id", "Id\t"), ("\u{a0}id", "id"), ("År", "år"), ("\u{212a}m", "km"), ("", " ")]
        {
            assert!(same_name(a, b) && same_name(b, a), "{a:?} {b:?}");
        }
        for (a, b) in [("id", "pk"), ("id", "ids"), ("i d", "id"), ("år", "ar"), ("", "id")] {
            assert!(!same_name(a, b) && !same_name(b, a), "{a:?} {b:?}");
        }
    }
}
