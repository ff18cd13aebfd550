//! Checks an item against the table's requirements, and converts its keys to the table's types.

use super::shape::kind_of;
use crate::error::{Reason, RejectCode, quoted};
use crate::model::{
    Item, KeyAttribute, KeyType, MARK, Schema, Stored, Value, ValueBudget, check_attribute, is_tombstone, part,
    tombstone,
};
use crate::read::Typing;
use crate::settings::{Marks, convert};

/// How a record's values were written, which decides what may be converted without a setting.
#[derive(Clone, Copy)]
pub(super) struct Values {
    pub(super) typing: Typing,
    pub(super) marks: Marks,
}

impl Values {
    /// Whether the format can write this key type only as text.
    pub(super) fn writes_as_text(self, kind: KeyType) -> bool {
        match kind {
            KeyType::S => false,
            KeyType::N => matches!(self.typing, Typing::Text | Typing::Spreadsheet),
            KeyType::B => self.typing != Typing::DynamoDb,
        }
    }

    /// Only DynamoDB's own types can come from a table's export, and so hold values that Riffle stored.
    fn may_be_stored_forms(self) -> bool {
        self.typing == Typing::DynamoDb
    }
}

/// Gives a key that was typed on the command line the table's types.
pub(crate) fn key_from_text(mut key: Item, schema: &Schema) -> Result<Item, Reason> {
    check_keys(&mut key, Values { typing: Typing::Text, marks: Marks::default() }, schema)?;
    Ok(key)
}

/// Checks an item that an application is about to put. DynamoDB itself cannot check the values that will be compressed.
pub(crate) fn check_application_item(item: &mut Item, schema: &Schema) -> Result<(), Reason> {
    let values = Values { typing: Typing::DynamoDb, marks: Marks::default() };
    check_keys(item, values, schema)?;
    if part::is_part(schema, item) {
        return Err(RejectCode::ReservedForm.because("the item is a part of a split value"));
    }
    let mut budget = ValueBudget::default();
    item.iter().try_for_each(|(name, value)| budget.spend_on(value).map_err(|why| why.about(name)))?;
    check_attributes(item, values, schema, &mut |_| {})
}

pub(super) fn check_keys(item: &mut Item, values: Values, schema: &Schema) -> Result<(), Reason> {
    for key in schema.table_keys() {
        let checked = match item.get_mut(&key.name) {
            Some(value) => type_key(value, key, values),
            None => Err(RejectCode::MissingKey.because(missing(item, key))),
        };
        checked.map_err(|why| why.about(&key.name).prefixed("the key"))?;
    }
    Ok(())
}

pub(super) fn check_item(
    item: &mut Item,
    values: Values,
    schema: &Schema,
    warn: &mut dyn FnMut(&str),
) -> Result<(), Reason> {
    check_keys(item, values, schema)?;
    for key in schema.index_keys() {
        let Some(value) = item.get_mut(&key.name) else {
            continue;
        };
        if value.is_empty_or_null() {
            // DynamoDB rejects an empty or null index key. Without the attribute, the item is simply not in that
            // index.
            item.remove(&key.name);
            warn(&format!("the index key {} is empty or null, and was left off the item", quoted(&key.name)));
        } else {
            type_key(value, key, values).map_err(|why| why.about(&key.name).prefixed("the index key"))?;
        }
    }
    check_attributes(item, values, schema, warn)
}

fn check_attributes(item: &Item, values: Values, schema: &Schema, warn: &mut dyn FnMut(&str)) -> Result<(), Reason> {
    for (name, value) in item {
        let checked = check_attribute(name, value).and_then(|()| check_stored_form(name, value, values, schema, warn));
        checked.map_err(|why| why.about(name))?;
    }
    let has_only_its_own = item.len() <= schema.table_keys().count() + tombstone::ATTRIBUTES_BESIDE_KEY;
    if is_tombstone(item) && !(values.may_be_stored_forms() && has_only_its_own) {
        return Err(RejectCode::ReservedForm.because("marks a deleted item; rename it").about(tombstone::MARK));
    }
    let looks_like_a_part = part::has_reserved_key(schema, item) || item.contains_key(part::DATA);
    if looks_like_a_part && !(values.may_be_stored_forms() && part::is_part(schema, item)) {
        return Err(RejectCode::ReservedForm.because(format!(
            "a sort key that starts with {}, or an attribute {}, marks the parts of split values",
            part::RESERVED_PREFIX,
            part::DATA
        )));
    }
    Ok(())
}

/// Rejects a value that only looks like a stored form, as a reader would try to restore it.
fn check_stored_form(
    name: &str,
    value: &Value,
    values: Values,
    schema: &Schema,
    warn: &mut dyn FnMut(&str),
) -> Result<(), Reason> {
    match Stored::recognise(name, value) {
        Ok(None) => Ok(()),
        _ if name == MARK && !values.may_be_stored_forms() => {
            Err(RejectCode::ReservedForm.because("is the name under which Riffle gathers attributes; rename it"))
        }
        _ if !values.may_be_stored_forms() || schema.depends_on(name) => Err(RejectCode::ReservedForm
            .because("looks like a value that Riffle compressed, offloaded or split, and would be misread as one")),
        Ok(Some(_)) => {
            warn("a value that Riffle stored was kept as it is, and still needs any object or parts that it names");
            Ok(())
        }
        Err(bad_form) => Err(RejectCode::ReservedForm.because(bad_form.to_string())),
    }
}

fn missing(item: &Item, key: &KeyAttribute) -> String {
    match item.iter().find(|(name, _)| name.eq_ignore_ascii_case(&key.name)) {
        Some((name, _)) => format!("is missing; the record spells it {}", quoted(name)),
        None => "is missing".to_owned(),
    }
}

fn type_key(value: &mut Value, key: &KeyAttribute, values: Values) -> Result<(), Reason> {
    let must_convert = match value {
        Value::S(_) => values.writes_as_text(key.kind),
        // A spreadsheet turns text such as 12 or TRUE into a number or a boolean unasked.
        Value::N(_) | Value::Bool(_) => values.typing == Typing::Spreadsheet && key.kind == KeyType::S,
        _ => false,
    };
    if must_convert {
        *value = convert(std::mem::replace(value, Value::Null), kind_of(key.kind), values.marks)?;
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
