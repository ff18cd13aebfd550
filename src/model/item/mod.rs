//! DynamoDB's data model: values, numbers, sizes and keys.

mod budget;
mod check;
mod compare;
mod json;
mod key;
mod number;
mod plain;
mod sdk;
mod size;
mod text;
mod typed;
mod value;
mod wire;

pub(crate) use budget::ValueBudget;
pub(crate) use check::check_attribute;
pub(crate) use json::{parse_json, parse_json_within};
pub(crate) use key::Key;
pub(crate) use number::Number;
pub(crate) use plain::Plain;
pub(crate) use sdk::{from_sdk, to_sdk};
pub(crate) use size::{MAX_ITEM_BYTES, READ_UNIT_BYTES, item_size, write_units};
pub(crate) use text::Text;
pub(crate) use typed::{has_key_tag, is_tagged, typed_item, typed_value};
pub(crate) use value::{Binary, Item, Value};

/// Builds an item from plain JSON.
#[cfg(test)]
pub(crate) fn item_of(json: &serde_json::Value) -> Item {
    match parse_json(json.to_string().as_bytes()) {
        Ok(Value::M(item)) => item,
        other => panic!("not an item: {other:?}"),
    }
}
