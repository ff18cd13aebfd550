//! The attribute that modes `newer`, `changes` and `delete` compare. DynamoDB compares text byte by byte, so "9" counts
//! as newer than "10".

use jiff::fmt::temporal::Pieces;

use crate::error::{Reason, RejectCode, quoted};
use crate::model::{Item, Schema, Value};
use crate::read::{Change, Event};
use crate::settings::{Envelope, Marks, Mode, Settings, Shape, given_to};

pub(super) struct Version {
    pub(super) name: String,
    /// Whether `--type` or an index gives the attribute its type.
    is_typed: bool,
    /// Whether the envelope gives the version, and not a column.
    is_position: bool,
    /// In mode `delete`, a record needs no version.
    is_optional: bool,
    marks: Marks,
}

impl Version {
    /// `None` if the mode compares no version.
    pub(super) fn new(settings: &Settings, shapes: &[Shape], schema: &Schema) -> Option<Self> {
        let name = settings.compared_version()?.to_owned();
        let has_type = |name: &str| given_to(&settings.types, name).is_some();
        let is_typed = has_type(&name)
            || shapes.iter().filter_map(|shape| shape.renamed_to(&name)).any(has_type)
            || schema.depends_on(&name);
        Some(Self {
            name,
            is_typed,
            is_position: settings.envelope.is_some_and(Envelope::wraps_row),
            is_optional: settings.mode == Some(Mode::Delete),
            marks: Marks::of(settings),
        })
    }

    fn fault(&self, why: &str) -> Reason {
        RejectCode::InvalidVersion.because(why).about(&self.name).prefixed("the version")
    }

    /// Gives an item its checked version, or none where the record may lack one. `is_cell` says that the format writes
    /// numbers as text.
    pub(super) fn settle(
        &self,
        item: &mut Item,
        change: Option<&Change>,
        is_cell: bool,
        warn: &mut dyn FnMut(&str),
    ) -> Result<(), Reason> {
        let is_snapshot = change.is_some_and(|change| change.event == Event::Snapshot);
        if self.is_position {
            if item.contains_key(&self.name) {
                return Err(self.fault("would replace a column of that name; choose another --version-attribute"));
            }
            match change.and_then(|change| change.position.clone()) {
                Some(position) => item.insert(self.name.clone(), position),
                None if is_snapshot => {}
                None => return Err(self.fault("is missing, as the record has no log position that Riffle knows")),
            }
        }
        if (is_snapshot || self.is_optional) && item.get(&self.name).is_none_or(Value::is_empty_or_null) {
            if self.is_optional {
                warn(&self.fault("is missing, so the item is deleted whatever its own").to_string());
            }
            item.remove(&self.name);
            return Ok(());
        }
        self.check(item, is_cell)
    }

    /// Checks an item's version, and makes a plain number in text a Number.
    fn check(&self, item: &mut Item, is_cell: bool) -> Result<(), Reason> {
        let about = |why: &str| self.fault(why);
        let Some(value) = item.get_mut(&self.name) else {
            // A name in another case gives only a hint. If it were accepted, no stored item would have that attribute,
            // so every item would be overwritten.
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
        Ok(())
    }
}
