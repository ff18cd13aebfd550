//! The columns that the table's keys and the settings ask of a file.

use std::collections::BTreeSet;

use crate::error::{Failure, Result, closest, quoted};
use crate::model::{Item, Schema, Value};
use crate::settings::{Field, Mistake, Mode, Piece, Settings, Shape, given_to};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Column {
    pub(super) name: String,
    /// In a template, `a.b` may lead into the column `a`.
    root: Option<String>,
}

impl Column {
    fn plain(name: &str) -> Self {
        Self { name: name.to_owned(), root: None }
    }

    fn in_template(name: &str) -> Self {
        Self { root: name.split_once('.').map(|(root, _)| root.to_owned()), ..Self::plain(name) }
    }

    pub(super) fn spellings(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.name.as_str()).chain(self.root.as_deref())
    }
}

pub(super) fn same_name(column: &str, name: &str) -> bool {
    // Asked of every cell, and most are ASCII.
    if column.is_ascii() && name.is_ascii() {
        return column.trim().eq_ignore_ascii_case(name.trim());
    }
    column.trim().chars().flat_map(char::to_lowercase).eq(name.trim().chars().flat_map(char::to_lowercase))
}

#[derive(Clone)]
pub(crate) struct Columns {
    table: String,
    settings: Settings,
    shapes: Vec<Shape>,
    /// What the table's key is made of, the partition key's first.
    pub(super) needed: Vec<Column>,
    /// What the settings name.
    named: Vec<Column>,
    index_keys: Vec<Column>,
}

impl Columns {
    pub(crate) fn new(settings: &Settings, schema: &Schema) -> Self {
        let shapes = settings.shapes();
        let sources_in = |shape: &Shape, key: &str| match given_to(&shape.set, key) {
            Some(template) => template.columns().map(Column::in_template).collect(),
            None => vec![Column::plain(shape.renamed_to(key).unwrap_or(key))],
        };
        let sources = |key: &str| shapes.iter().flat_map(|shape| sources_in(shape, key)).collect::<Vec<_>>();
        let is_column = |name: &&String| !shapes.iter().any(|shape| shape.makes(name));
        let mut named: Vec<_> =
            settings.types.iter().map(|it| &it.name).filter(is_column).map(|it| Column::plain(it)).collect();
        for shape in &shapes {
            let listed = shape.drop.iter().chain(shape.only.iter().flatten()).filter(is_column);
            let is_set = |name: &&String| given_to(&settings.set, name).is_some();
            let renamed = shape.rename.iter().map(|pair| &pair.name);
            named.extend(listed.filter(|name| !is_set(name)).chain(renamed).map(|name| Column::plain(name)));
            let in_templates = shape.set.iter().flat_map(|pair| pair.value.columns());
            named.extend(in_templates.chain(shape.when.as_deref()).map(Column::in_template));
        }
        Self {
            table: schema.table.clone(),
            settings: settings.clone(),
            needed: distinct(schema.table_keys().flat_map(|key| sources(&key.name))),
            index_keys: distinct(schema.index_keys().flat_map(|key| sources(&key.name))),
            named: distinct(named),
            shapes,
        }
    }

    /// The column by which a plain record is told from a typed one.
    pub(super) fn first_needed(&self) -> &str {
        self.needed.first().map_or("", |column| &column.name)
    }

    pub(super) fn has_plain_key(&self, record: &Item) -> bool {
        self.needed.first().is_some_and(|Column { name, root }| match record.get(name) {
            Some(value) => !matches!(value, Value::M(_)),
            None => root.as_ref().is_some_and(|root| record.contains_key(root)),
        })
    }

    pub(super) fn spellings(&self) -> impl Iterator<Item = &str> {
        self.needed.iter().chain(&self.index_keys).chain(&self.named).flat_map(Column::spellings)
    }

    pub(super) fn is_unused(&self, column: &str) -> bool {
        let is_in_template = |name: &str| Column::in_template(name).spellings().any(|it| it == column);
        self.shapes.iter().all(|shape| {
            let name = given_to(&shape.rename, column).map_or(column, String::as_str);
            let is_left_out = shape.drop.iter().any(|it| it == column)
                || shape.only.as_ref().is_some_and(|only| !only.iter().any(|it| it == column || it == name));
            is_left_out
                && !shape
                    .set
                    .iter()
                    .flat_map(|pair| pair.value.columns())
                    .chain(shape.when.as_deref())
                    .any(is_in_template)
        }) && !self.needed.iter().any(|needed| needed.name == column)
    }

    /// Whether a template takes the value of the folder `name=value`.
    pub(super) fn uses_folder(&self, name: &str) -> bool {
        let mut pieces = self.shapes.iter().flat_map(|shape| &shape.set).flat_map(|pair| &pair.value.pieces);
        pieces.any(|piece| matches!(piece, Piece::Field(Field::Folder(used), _) if used == name))
    }

    /// Whether mode `newer` compares this column.
    pub(super) fn is_version(&self, column: &str) -> bool {
        let version = self.settings.version_attribute.as_ref().filter(|_| self.settings.mode == Some(Mode::Newer));
        let gives = |shape: &Shape, version: &str| match given_to(&shape.set, version) {
            Some(template) => template.columns().any(|it| it == column),
            None => shape.renamed_to(version).unwrap_or(version) == column,
        };
        version.is_some_and(|version| self.shapes.iter().any(|shape| gives(shape, version)))
    }

    /// For settings that are harmless where a file lacks their attribute, unless that is a slip.
    pub(super) fn likely_slips(&self, names: &[String]) -> Vec<String> {
        let Settings { compress, offload, keep, split_list, .. } = &self.settings;
        let named = compress.iter().chain(offload).map(|it| &it.attribute).chain(keep).chain(split_list);
        let absent = named.filter(|name| !names.contains(name) && !self.shapes.iter().any(|shape| shape.makes(name)));
        let slip = |name: &String| {
            let likely = closest(name, names.iter().map(String::as_str))?;
            Some(format!("the settings name {}, which is no column; did you mean {}?", quoted(name), quoted(likely)))
        };
        absent.filter_map(slip).collect()
    }

    pub(super) fn is_typed(&self, column: &str) -> bool {
        given_to(&self.settings.types, column).is_some()
    }

    /// `names` are those of the row that is most like a header. They may be data, so only a near miss is shown.
    pub(super) fn no_header(&self, missing: &[&Column], names: &[String], cure: &str) -> Failure {
        let first = missing.first().map_or("", |column| &column.name);
        let columns = missing.iter().map(|column| quoted(&column.name)).collect::<Vec<_>>().join(" or ");
        let cure =
            self.slip_for(first, names).map_or(cure.to_owned(), |likely| format!("the header has {}", quoted(likely)));
        let problem = format!("no header has a column {columns}, which table {} needs for its key; {cure}", self.table);
        self.settings.locate(Mistake { name: first.to_owned(), problem })
    }

    pub(super) fn check_header(&self, names: &[String]) -> Result<()> {
        let is_lacking =
            |column: &&Column| !column.spellings().any(|spelling| names.iter().any(|name| name == spelling));
        self.named.iter().find(is_lacking).map_or(Ok(()), |column| Err(self.lacking(column, names)))
    }

    fn lacking(&self, column: &Column, names: &[String]) -> Failure {
        let (name, has) = (column.name.as_str(), |name: &str| names.iter().any(|it| it == name));
        let before_renaming = self.shapes.iter().find_map(|shape| shape.renamed_to(name));
        let likely = before_renaming.or(self.slip_for(name, names));
        let fix = match likely.or(names.iter().map(String::as_str).find(|other| same_name(other, name))) {
            _ if self.shapes.iter().any(|shape| given_to(&shape.rename, name).is_some_and(|it| has(it))) => {
                Some("rename takes the column first, and then its new name".to_owned())
            }
            _ if name.split(',').all(has) => Some("name one column at a time".to_owned()),
            likely => likely.map(|likely| format!("did you mean {}?", quoted(likely))),
        };
        let fix = fix.unwrap_or_else(|| "add it to the file, or take it out of the settings".to_owned());
        self.settings.locate(Mistake::about(&column.name, &format!("is no column of the file; {fix}")))
    }

    fn slip_for<'a>(&self, name: &str, names: &'a [String]) -> Option<&'a str> {
        closest(name, names.iter().map(String::as_str).filter(|other| !self.spellings().any(|it| it == *other)))
    }
}

fn distinct(columns: impl IntoIterator<Item = Column>) -> Vec<Column> {
    columns.into_iter().fold(Vec::new(), |mut kept, column| {
        kept.extend((!kept.contains(&column)).then_some(column));
        kept
    })
}

/// Where no header lists the columns, only the records tell that the settings name one in vain.
pub(crate) struct UnseenColumns {
    columns: Columns,
    unseen: Vec<Column>,
    /// The first names that records had.
    names: BTreeSet<String>,
}

impl UnseenColumns {
    pub(crate) fn new(columns: Columns) -> Self {
        Self { unseen: columns.named.clone(), columns, names: BTreeSet::new() }
    }

    /// For a file with a header, or one whose start was checked by an earlier attempt.
    pub(crate) fn forget(&mut self) {
        self.unseen.clear();
    }

    pub(crate) fn see(&mut self, record: &Item) {
        const MOST_NAMES: usize = 1000;
        self.unseen.retain(|column| !column.spellings().any(|name| record.contains_key(name)));
        for (name, _) in record.iter().take_while(|_| !self.unseen.is_empty()) {
            if self.names.len() < MOST_NAMES && name.len() < MOST_NAMES && !self.names.contains(name) {
                self.names.insert(name.clone());
            }
        }
    }

    /// Judges once, before any write. A column can be absent by chance, but one that is a slip for another is a mistake.
    pub(crate) fn warnings(&mut self) -> Result<Vec<String>> {
        let names = Vec::from_iter(std::mem::take(&mut self.names));
        let warning = |column: Column| match self.columns.slip_for(&column.name, &names) {
            Some(_) => Err(self.columns.lacking(&column, &names)),
            None => Ok(format!("the settings name {}, which no record had when writing began", quoted(&column.name))),
        };
        std::mem::take(&mut self.unseen).into_iter().filter(|_| !names.is_empty()).map(warning).collect()
    }
}
