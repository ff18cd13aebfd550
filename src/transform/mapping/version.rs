//! The attribute that mode `newer` compares. DynamoDB compares text byte by byte, so that 9 beats 10.

use std::cell::OnceCell;

use jiff::fmt::temporal::Pieces;

use crate::error::{Reason, RejectCode, quoted};
use crate::model::{Item, Schema, Value};
use crate::settings::{Marks, Settings, Shape, given_to};

pub(super) struct Version {
    pub(super) name: String,
    /// By a setting or by an index.
    is_typed: bool,
    marks: Marks,
    /// That of the first version in text.
    length: OnceCell<usize>,
}

impl Version {
    pub(super) fn new(settings: &Settings, shapes: &[Shape], schema: &Schema) -> Self {
        let name = settings.version_attribute.clone().unwrap_or_default();
        let has_type = |name: &str| given_to(&settings.types, name).is_some();
        let is_typed = has_type(&name)
            || shapes.iter().filter_map(|shape| shape.renamed_to(&name)).any(has_type)
            || schema.depends_on(&name);
        Self { name, is_typed, marks: Marks::of(settings), length: OnceCell::new() }
    }

    /// `is_cell` says that the format may have only text for a number.
    pub(super) fn check(&self, item: &mut Item, is_cell: bool, warn: &mut dyn FnMut(&str)) -> Result<(), Reason> {
        let about = |fault: &str| RejectCode::InvalidVersion.because(fault).about(&self.name).prefixed("the version");
        let Some(value) = item.get_mut(&self.name) else {
            // In another spelling it would be missing from every stored item, and so replace them all.
            let other = item.iter().find(|(name, _)| name.eq_ignore_ascii_case(&self.name));
            let hint = other.map(|(name, _)| format!("; the record spells it {}", quoted(name)));
            return Err(about("is missing").suffixed(&hint.unwrap_or_default()));
        };
        match &*value {
            Value::S(text) if text.is_empty() => return Err(about("is empty")),
            Value::S(text) if is_cell && !self.is_typed => match self.marks.number(text) {
                Ok(number) if number == number.canonical() => *value = Value::N(number),
                Err(_) if Pieces::parse(text).is_ok() => {}
                _ => {
                    return Err(about(
                        "is neither a plain number nor an ISO 8601 time; --type with N or S says what it is",
                    ));
                }
            },
            Value::S(_) | Value::N(_) | Value::B(_) => {}
            other => return Err(about(&format!("has type {}, which has no order", other.type_name()))),
        }
        if let Value::S(text) = value
            && *self.length.get_or_init(|| text.len()) != text.len()
        {
            warn(&about("differs in length from the first, and is compared as text, in which 9 beats 10").to_string());
        }
        Ok(())
    }
}
