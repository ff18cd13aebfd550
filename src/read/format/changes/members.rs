//! Gets at the members of an envelope's objects. Each function gives `None` for one that is missing or of another type.

use crate::model::{Item, Value};

pub(super) fn text<'a>(object: &'a Item, name: &str) -> Option<&'a str> {
    if let Some(Value::S(text)) = object.get(name) { Some(text) } else { None }
}

pub(super) fn object<'a>(object: &'a Item, name: &str) -> Option<&'a Item> {
    if let Some(Value::M(inner)) = object.get(name) { Some(inner) } else { None }
}

pub(super) fn take_object(object: &mut Item, name: &str) -> Option<Item> {
    if let Some(Value::M(inner)) = object.remove(name) { Some(inner) } else { None }
}

/// Reads a whole number, which may be written as text.
pub(super) fn whole<T: std::str::FromStr>(value: Option<&Value>) -> Option<T> {
    match value? {
        Value::N(number) => number.canonical().into_text().parse().ok(),
        Value::S(text) => text.parse().ok(),
        _ => None,
    }
}
