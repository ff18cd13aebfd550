//! Finds the keys of a record that was rejected, so that a mirror does not delete their items as missing.

use super::check::{Values, check_keys};
use super::column_types::ColumnTypes;
use super::shape::Shaper;
use super::template::Context;
use crate::model::{Key, Schema};
use crate::read::{Columns, Fields};
use crate::settings::{Marks, Settings, Shape};

pub(super) struct RejectedKeys {
    /// For each shape, two shapers that build only the key: one ignores the shape's condition, the other applies it.
    shapers: Vec<[Shaper; 2]>,
    marks: Marks,
}

impl RejectedKeys {
    pub(super) fn new(settings: &Settings, shapes: &[Shape], columns: &Columns, schema: &Schema) -> Self {
        let types = ColumnTypes::new(settings, shapes, columns);
        let shaper_for = |shape| Shaper::new(settings, vec![shape], types.clone()).for_deletes(None, columns, schema);
        let both_for =
            |shape: &Shape| [Shape { when: None, filter: None, ..shape.clone() }, shape.clone()].map(shaper_for);
        Self { shapers: shapes.iter().map(both_for).collect(), marks: Marks::of(settings) }
    }

    /// `None` if one of the keys cannot be determined.
    pub(super) fn of(&self, fields: &Fields, schema: &Schema, context: &Context) -> Option<Vec<Key>> {
        let quietly = &mut Context { record: context.record, file: context.file, warn: &mut |_| {} };
        let values = Values { typing: fields.typing, marks: self.marks };
        let mut keys = Vec::new();
        for [always, conditional] in &self.shapers {
            let built = always.shape(fields.item.clone(), schema, quietly).and_then(|mut items| {
                items.iter_mut().try_for_each(|(item, _)| check_keys(item, values, schema))?;
                Ok(items)
            });
            match built {
                Ok(items) => keys.extend(items.iter().filter_map(|(item, _)| schema.key_of(item))),
                // A record that does not give a conditional item usually lacks the columns of its key.
                Err(_) if conditional.shape(fields.item.clone(), schema, quietly).is_ok_and(|it| it.is_empty()) => {}
                Err(_) => return None,
            }
        }
        (!keys.is_empty()).then_some(keys)
    }
}
