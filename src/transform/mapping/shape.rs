//! Makes a record's columns into the attributes that the settings ask for.

use std::borrow::Cow;
use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::column_types::{ColumnTypes, typed};
use super::columns::is_made;
use super::template::{Context, find, render};
use crate::error::{Reason, RejectCode, quoted};
use crate::model::{Item, KeyType, Schema, Text, Value, ValueBudget};
use crate::read::Columns;
use crate::settings::{Field, Kind, Marks, Named, Settings, Shape, Template, boolean, given_to};
use crate::transform::expression::holds;

#[derive(Clone)]
pub(super) struct Shaper {
    marks: Marks,
    merges: bool,
    /// `column_types` apply to the file's columns before shaping, and `attribute_types` to what `set` and `rename`
    /// make.
    column_types: ColumnTypes,
    attribute_types: Vec<Named<Kind>>,
    /// Empty when a record is stored as it is.
    shapes: Vec<Shape>,
}

impl Shaper {
    pub(super) fn new(settings: &Settings, mut shapes: Vec<Shape>, column_types: ColumnTypes) -> Self {
        let attribute_types = settings.types.iter().filter(|pair| is_made(&pair.name, &shapes)).cloned().collect();
        for only in shapes.iter_mut().filter_map(|shape| shape.only.as_mut()) {
            only.extend(settings.compared_version().map(str::to_owned));
        }
        shapes.retain(|shape| *shape != Shape::default() || settings.items.len() > 1);
        Self { marks: Marks::of(settings), merges: settings.merges(), column_types, attribute_types, shapes }
    }

    /// A shaper that builds only the key and the version, so that no other column can reject a delete.
    pub(super) fn for_deletes(&self, version: Option<&str>, columns: &Columns, schema: &Schema) -> Self {
        let mut shaper = self.clone();
        shaper.column_types = shaper.column_types.split_off(|column| columns.identifies(column));
        for shape in &mut shaper.shapes {
            shape.set.retain(|pair| schema.is_table_key(&pair.name) || version == Some(&pair.name));
            shape.only = Some(version.into_iter().map(str::to_owned).collect());
        }
        shaper
    }

    /// Gives each item with the number of its shape, from 1.
    pub(super) fn shape(
        &self,
        mut record: Item,
        schema: &Schema,
        context: &mut Context,
    ) -> Result<Vec<(Item, usize)>, Reason> {
        self.column_types.apply(&mut record)?;
        let Some((last, others)) = self.shapes.split_last() else { return Ok(vec![(record, 1)]) };
        // The items are copies, so they share a budget of their own.
        let mut budget = ValueBudget::default();
        let mut build = |shape, record: Cow<Item>, number| match self.build(shape, record, schema, &mut budget, context)
        {
            Ok(item) => Ok(item.map(|item| (item, number))),
            Err(why) => Err(self.about_item(number, why)),
        };
        let mut items = Vec::with_capacity(self.shapes.len());
        for (shape, number) in others.iter().zip(1..) {
            items.extend(build(shape, Cow::Borrowed(&record), number)?);
        }
        // The last item takes the record's values, which spares copying them.
        items.extend(build(last, Cow::Owned(record), self.shapes.len())?);
        Ok(items)
    }

    /// Whether the key of a delete in the file is enough to find the one item that its record once gave.
    pub(super) fn can_trace_deletes(&self, schema: &Schema) -> bool {
        let is_of_the_file =
            |field: &Field| matches!(field, Field::Record | Field::File | Field::Stem | Field::Folder(_));
        let has_key_of_the_file = |shape: &Shape| {
            let templates = schema.table_keys().filter_map(|key| given_to(&shape.set, &key.name));
            templates.flat_map(Template::fields).any(is_of_the_file)
        };
        !self.gives_several() && !self.shapes.iter().any(|shape| shape.is_conditional() || has_key_of_the_file(shape))
    }

    pub(super) fn gives_several(&self) -> bool {
        self.shapes.len() > 1
    }

    /// The attributes that the item of shape `number` would have had from the `marked` columns.
    pub(super) fn removals(&self, number: usize, marked: &[String], item: &Item, schema: &Schema) -> Vec<String> {
        let Some(shape) = self.shapes.get(number - 1).filter(|_| !marked.is_empty()) else { return marked.to_vec() };
        let is_marked =
            |name: &str| marked.iter().any(|it| it == name || name.split_once('.').is_some_and(|path| it == path.0));
        let built = shape.set.iter().filter(|pair| pair.value.columns().any(is_marked)).map(|pair| pair.name.clone());
        let kept = marked.iter().filter_map(|column| Some(stored_as(shape, column, schema)?.to_owned()));
        kept.chain(built).filter(|name| !item.contains_key(name)).collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub(super) fn about_item(&self, number: usize, why: Reason) -> Reason {
        if self.gives_several() { why.prefixed(&format!("in item {number},")) } else { why }
    }

    /// `None` if the record does not give this shape's item.
    fn build(
        &self,
        shape: &Shape,
        record: Cow<Item>,
        schema: &Schema,
        budget: &mut ValueBudget,
        context: &mut Context,
    ) -> Result<Option<Item>, Reason> {
        if !self.applies(shape, &record, context)? {
            return Ok(None);
        }
        let mut made = SmallVec::<[_; 4]>::new();
        for pair in &shape.set {
            made.push(self.fill(pair, &record, schema, context)?);
        }
        let mut item = self.renamed(stored_columns(shape, record, schema, budget)?, shape, budget)?;
        for (Named { name, .. }, value) in shape.set.iter().zip(&mut made) {
            let Some(value) = value.take() else {
                item.remove(name);
                continue;
            };
            budget.spend_on(&value).map_err(|why| why.about(name))?;
            item.insert(name, value);
        }
        Ok(Some(item))
    }

    fn renamed(&self, columns: Item, shape: &Shape, budget: &mut ValueBudget) -> Result<Item, Reason> {
        if shape.rename.is_empty() {
            return Ok(columns);
        }
        let mut entries = Vec::from_iter(columns);
        for (name, value) in &mut entries {
            let Some(new_name) = given_to(&shape.rename, name) else { continue };
            *name = new_name.into();
            if let Some(kind) = given_to(&self.attribute_types, name) {
                *value = typed(name, std::mem::replace(value, Value::Null), *kind, self.marks)?;
                budget.spend_on(value).map_err(|why| why.about(name))?;
            }
        }
        Item::from_distinct(entries).map_err(|name| {
            RejectCode::RepeatedName
                .because(format!("a column is renamed to {}, which the record has already; drop one", quoted(&name)))
        })
    }

    fn applies(&self, shape: &Shape, record: &Item, context: &mut Context) -> Result<bool, Reason> {
        if let Some(condition) = &shape.filter
            && holds(condition, record, self.marks)? != Some(true)
        {
            return Ok(false);
        }
        let Some(column) = &shape.when else { return Ok(true) };
        let Some(value) = find(record, column) else { return Ok(false) };
        if *value == Value::Bool(false) || matches!(value, Value::S(text) if boolean(text) == Ok(false)) {
            (context.warn)(&format!(
                "{} is false, and the item is made, as `when` asks only for a value; to ask for true, use `where`",
                quoted(column)
            ));
        }
        Ok(true)
    }

    /// The value of an attribute that `set` names. `None` leaves the attribute off.
    fn fill(
        &self,
        Named { name, value: template }: &Named<Template>,
        record: &Item,
        schema: &Schema,
        context: &mut Context,
    ) -> Result<Option<Value>, Reason> {
        let (value, has_file_text) = match render(template, record, self.marks, context) {
            Ok(Ok(rendered)) => rendered,
            Ok(Err(column)) if schema.is_table_key(name) => {
                return Err(RejectCode::MissingKey.because(format!(
                    "the key {} needs {}, which is missing or empty",
                    quoted(name),
                    quoted(column)
                )));
            }
            Ok(Err(column)) => {
                if self.merges && template.columns().any(|other| find(record, other).is_some()) {
                    (context.warn)(&format!("{} is not built anew where {} is empty", quoted(name), quoted(column)));
                }
                return Ok(None);
            }
            Err(why) if why.code() == RejectCode::ExpressionFailed => return Err(why),
            Err(why) => return Err(why.suffixed(&format!(", so {} cannot be built", quoted(name)))),
        };
        let key = schema.all_keys().find(|key| key.name == *name);
        let kind = given_to(&self.attribute_types, name).copied().or(key.map(|key| kind_of(key.kind)));
        // A number in a key gets its canonical spelling, so that 7 and 7.0 give the same key.
        let value = match (value, key) {
            (Value::N(number), Some(_)) => Value::N(number.canonical()),
            (value, _) => value,
        };
        // `--decimal` and `--thousands` apply only to text from the file. Constants and parsed numbers always use a
        // point.
        let marks = if has_file_text { self.marks } else { Marks::default() };
        match kind.or(template.kind) {
            Some(kind) => typed(name, value, kind, marks).map(Some),
            None => Ok(Some(value)),
        }
    }
}

/// The columns that a shape stores, under their own names. One that `set` replaces may be among them. Only copies
/// count against the budget.
fn stored_columns(shape: &Shape, record: Cow<Item>, schema: &Schema, budget: &mut ValueBudget) -> Result<Item, Reason> {
    let is_stored = |column: &str| stored_as(shape, column, schema).is_some();
    match record {
        Cow::Owned(record) if shape.only.is_none() && shape.drop.is_empty() && shape.rename.is_empty() => Ok(record),
        Cow::Owned(mut record) => {
            record.retain(is_stored);
            Ok(record)
        }
        Cow::Borrowed(record) => {
            let copy = |(name, value): (&Text, &Value)| {
                budget.spend_on(value).map_err(|why| why.about(name))?;
                Ok((name.clone(), value.clone()))
            };
            record.iter().filter(|(column, _)| is_stored(column)).map(copy).collect()
        }
    }
}

/// The attribute's name under which a column is stored, or `None` if the shape leaves it out.
fn stored_as<'a>(shape: &'a Shape, column: &'a str, schema: &Schema) -> Option<&'a str> {
    let name = given_to(&shape.rename, column).map_or(column, String::as_str);
    let is_wanted = |only: &Vec<String>| only.iter().any(|it| it == column || it == name) || schema.is_table_key(name);
    let is_dropped = shape.drop.iter().any(|it| it == column) || given_to(&shape.set, name).is_some();
    (!is_dropped && shape.only.as_ref().is_none_or(is_wanted)).then_some(name)
}

pub(super) fn kind_of(key: KeyType) -> Kind {
    match key {
        KeyType::S => Kind::S,
        KeyType::N => Kind::N,
        KeyType::B => Kind::B,
    }
}
