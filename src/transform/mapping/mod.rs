//! Makes a record into items that the table will take.

mod list;
mod mode;
mod shape;
mod template;
mod version;

pub(crate) use template::Context;

use super::typing::{Marks, convert};
use crate::error::{Reason, RejectCode, Result, quoted};
use crate::model::{Action, Item, KeyAttribute, KeyType, MARK, Schema, Stored, Value, check_attribute, part};
use crate::read::Fields;
use crate::settings::{Mode, Settings};
use mode::Writing;
use shape::Shaper;

/// What a record gives under one primary key.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Mapped {
    /// For a delete, only its key.
    pub(crate) item: Item,
    pub(crate) action: Action,
    /// An item for each element of the list that a setting names.
    pub(crate) elements: Vec<Item>,
}

/// What the record's format can say.
#[derive(Clone, Copy)]
struct Origin {
    /// The key types that it can only write as text.
    keys_as_text: &'static [KeyType],
    /// Whether text can turn into a number unasked, as it does in a spreadsheet.
    text_as_numbers: bool,
    /// Whether it could be a table's export, and so hold values that Riffle stored.
    typed: bool,
    marks: Marks,
}

impl Origin {
    fn text(marks: Marks) -> Self {
        Self { keys_as_text: &[KeyType::N, KeyType::B], text_as_numbers: false, typed: false, marks }
    }
}

pub(crate) struct Mapper {
    shaper: Shaper,
    writing: Writing,
    marks: Marks,
    split_list: Option<String>,
    allows_deletes: bool,
}

impl Mapper {
    /// Refuses settings that no record could satisfy.
    pub(crate) fn new(settings: &Settings, schema: &Schema) -> Result<Self> {
        settings.check_mode()?;
        Ok(Self {
            shaper: Shaper::new(settings, schema)?,
            writing: Writing::new(settings, schema),
            marks: Marks::of(settings),
            split_list: settings.split_list.clone(),
            allows_deletes: settings.allow_deletes,
        })
    }

    ///
    pub(crate) fn map(&self, fields: Fields, schema: &Schema, context: &mut Context) -> Result<Vec<Mapped>, Reason> {
        let text = Origin::text(self.marks);
        let plain = Origin { keys_as_text: &[], ..text };
        let (typed, mut condition) = (Origin { typed: true, ..plain }, None);
        let deletes = matches!(fields, Fields::Delete(_)) || self.writing.mode == Mode::Delete;
        let (mut record, origin) = match fields {
            Fields::Cells(item) => (item, text),
            Fields::Sheet(item) => (item, Origin { text_as_numbers: true, ..text }),
            Fields::Json(item) => (item, Origin { keys_as_text: &[KeyType::B], ..plain }),
            Fields::Typed(item) => (item, typed),
            Fields::Conditional(..) if deletes || self.split_list.is_some() || self.shaper.gives_several() => {
                return Err(RejectCode::UnsupportedWrite
                    .because("the record has a condition of its own, which holds only for the put of one item"));
            }
            Fields::Conditional(item, own) => {
                condition = Some(*own);
                (item, typed)
            }
            Fields::Delete(item) => self.check_delete(schema).map(|()| (item, typed))?,
        };
        let marked = self.writing.take_marked(&mut record);
        let items = self.shaper.shape(record, schema, context)?;
        let mut finish = |mut item: Item, number| {
            if deletes {
                check_keys(&mut item, origin, schema)?;
                return Ok(Mapped { item: schema.key_attributes(&item), action: Action::Delete, elements: Vec::new() });
            }
            self.writing.check(&mut item, origin.keys_as_text.contains(&KeyType::N), schema, context.warn)?;
            check(&mut item, origin, schema, context.warn)?;
            let removals = self.shaper.removals(number, &marked, &item, schema);
            let elements = self.split_off(&mut item, origin, schema, context.warn)?;
            Ok(Mapped { action: self.writing.action(&item, removals, condition.take(), schema)?, item, elements })
        };
        let finish = |(item, number)| finish(item, number).map_err(|why| self.shaper.about_item(number, why));
        items.into_iter().map(finish).collect()
    }

    /// For a delete that the file itself asks for.
    fn check_delete(&self, schema: &Schema) -> Result<(), Reason> {
        let obstacle = match self.writing.mode {
            _ if !self.allows_deletes => "which needs --allow-deletes",
            Mode::Insert | Mode::Newer => "which modes insert and newer never make",
            _ if !self.shaper.can_trace_deletes(schema) => "and under these rules its key does not tell of which item",
            _ => return Ok(()),
        };
        Err(RejectCode::DeleteNotAllowed.because(format!("the record asks for a delete, {obstacle}")))
    }

    fn split_off(
        &self,
        item: &mut Item,
        origin: Origin,
        schema: &Schema,
        warn: &mut dyn FnMut(&str),
    ) -> Result<Vec<Item>, Reason> {
        let Some(name) = &self.split_list else { return Ok(Vec::new()) };
        let mut elements = list::split(item, name, schema, warn)?;
        for (element, number) in elements.iter_mut().zip(1..) {
            check(element, origin, schema, warn)
                .map_err(|why| why.prefixed(&format!("in element {number} of {},", quoted(name))))?;
        }
        Ok(elements)
    }
}

/// Gives the key's attributes their types.
pub(crate) fn key_from_text(mut key: Item, schema: &Schema) -> Result<Item, Reason> {
    check_keys(&mut key, Origin::text(Marks::default()), schema).map(|()| key)
}

fn check_keys(item: &mut Item, origin: Origin, schema: &Schema) -> Result<(), Reason> {
    for key in schema.table_keys() {
        let typed = item.get_mut(&key.name).map(|value| type_key(value, key, origin));
        typed
            .unwrap_or_else(|| Err(RejectCode::MissingKey.because(missing(item, key))))
            .map_err(|why| why.about(&key.name).prefixed("the key"))?;
    }
    Ok(())
}

fn check(item: &mut Item, origin: Origin, schema: &Schema, warn: &mut dyn FnMut(&str)) -> Result<(), Reason> {
    check_keys(item, origin, schema)?;
    for key in schema.index_keys() {
        let Some(value) = item.get_mut(&key.name) else {
            continue;
        };
        if value.is_empty_or_null() {
            // DynamoDB refuses these, and takes an item without them as not in the index.
            item.remove(&key.name);
            warn(&format!("the index key {} is empty or null, and was left off the item", quoted(&key.name)));
        } else {
            type_key(value, key, origin).map_err(|why| why.about(&key.name).prefixed("the index key"))?;
        }
    }
    for (name, value) in &*item {
        let checked = check_attribute(name, value).and_then(|()| check_stored_form(name, value, origin, schema, warn));
        checked.map_err(|why| why.about(name))?;
    }
    let looks_like_a_part = part::has_reserved_key(schema, item) || item.contains_key(part::DATA);
    if looks_like_a_part && !(origin.typed && part::is_part(schema, item)) {
        let (prefix, data) = (part::RESERVED_PREFIX, part::DATA);
        return Err(RejectCode::ReservedForm.because(format!(
            "a sort key that starts with {prefix}, or an attribute {data}, marks the parts of split values"
        )));
    }
    Ok(())
}

/// A reader would replace such a value with what it seems to stand for.
fn check_stored_form(
    name: &str,
    value: &Value,
    origin: Origin,
    schema: &Schema,
    warn: &mut dyn FnMut(&str),
) -> Result<(), Reason> {
    match Stored::recognise(name, value) {
        Ok(None) => Ok(()),
        _ if name == MARK && !origin.typed => {
            Err(RejectCode::ReservedForm.because("is the name under which Riffle gathers attributes; rename it"))
        }
        _ if !origin.typed || schema.depends_on(name) => Err(RejectCode::ReservedForm
            .because("looks like a value that Riffle compressed, offloaded or split, and would be misread as one")),
        Ok(Some(_)) => {
            warn("a value that Riffle stored was kept as it is, and still needs any object or parts that it names");
            Ok(())
        }
        Err(bad_form) => Err(RejectCode::ReservedForm.because(bad_form.to_string())),
    }
}

fn missing(item: &Item, key: &KeyAttribute) -> String {
    let holds_records = |value: &Value| matches!(value, Value::L(list) if matches!(list.first(), Some(Value::M(it)) if it.contains_key(&key.name)));
    if let Some((name, _)) = item.iter().find(|(name, _)| name.eq_ignore_ascii_case(&key.name)) {
        format!("is missing; the record spells it {}", quoted(name))
    } else if let Some((name, _)) = item.iter().find(|(_, value)| holds_records(value)) {
        format!(
            "is missing; to load the records inside this one, point --records at them, as in {}",
            quoted(&format!("/{name}"))
        )
    } else {
        "is missing".to_owned()
    }
}

fn type_key(value: &mut Value, key: &KeyAttribute, origin: Origin) -> Result<(), Reason> {
    let must_convert = match value {
        Value::S(_) => origin.keys_as_text.contains(&key.kind),
        Value::N(_) | Value::Bool(_) => origin.text_as_numbers && key.kind == KeyType::S,
        _ => false,
    };
    if must_convert {
        *value = convert(std::mem::replace(value, Value::Null), shape::kind_of(key.kind), origin.marks)?;
    }
    match (key.kind, &*value) {
        _ if value.is_empty_or_null() => Err(RejectCode::InvalidKey.because("is empty or null")),
        (KeyType::S, Value::S(_)) | (KeyType::N, Value::N(_)) | (KeyType::B, Value::B(_)) => {
            match value.size() {
                size if size > key.max_bytes => Err(RejectCode::InvalidKey
                    .because(format!("is {size} bytes long, and DynamoDB allows {}", key.max_bytes))),
                _ => Ok(()),
            }
        }
        (kind, Value::S(_) | Value::N(_) | Value::B(_)) => Err(RejectCode::InvalidKey
            .because(format!("has type {}, and the table needs {kind:?}; --type can convert it", value.type_name()))),
        (_, Value::M(map)) if map.contains_key("0") => {
            Err(RejectCode::InvalidKey
                .because("holds a whole column; in pandas, write the JSON with orient=\"records\""))
        }
        (kind, _) => {
            Err(RejectCode::InvalidKey.because(format!("has type {}, and the table needs {kind:?}", value.type_name())))
        }
    }
}

#[cfg(test)]
mod tests;
