//! Gives a record's columns the types that `--type` names.

use std::mem;

use super::columns::is_made_always;
use crate::error::Reason;
use crate::model::{Item, Value, ValueBudget};
use crate::read::Columns;
use crate::settings::{Kind, Marks, Named, Settings, Shape, convert};

#[derive(Clone)]
pub(super) struct ColumnTypes {
    types: Vec<Named<Kind>>,
    marks: Marks,
}

impl ColumnTypes {
    pub(super) fn new(settings: &Settings, shapes: &[Shape], columns: &Columns) -> Self {
        let is_of_column = |pair: &&Named<Kind>| !is_made_always(&pair.name, shapes) && !columns.is_unused(&pair.name);
        Self { types: settings.types.iter().filter(is_of_column).cloned().collect(), marks: Marks::of(settings) }
    }

    /// Takes out the types of some columns, so that they can be applied separately.
    pub(super) fn split_off(&mut self, is_taken: impl Fn(&str) -> bool) -> Self {
        Self { types: self.types.extract_if(.., |pair| is_taken(&pair.name)).collect(), marks: self.marks }
    }

    pub(super) fn apply(&self, record: &mut Item) -> Result<(), Reason> {
        let mut budget = ValueBudget::default();
        for Named { name, value: kind } in &self.types {
            if let Some(value) = record.get_mut(name) {
                *value = typed(name, mem::replace(value, Value::Null), *kind, self.marks)?;
                budget.spend_on(value).map_err(|why| why.about(name))?;
            }
        }
        Ok(())
    }
}

pub(super) fn typed(name: &str, value: Value, kind: Kind, marks: Marks) -> Result<Value, Reason> {
    convert(value, kind, marks).map_err(|why| why.about(name))
}
