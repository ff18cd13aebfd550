//! Applies the rule's conditions to a record, before it is shaped.

use super::column_types::ColumnTypes;
use crate::error::Reason;
use crate::model::Item;
use crate::read::{Column, Operation};
use crate::settings::{Condition, Expression, Marks, Settings};
use crate::transform::expression::{holds, holds_for_partial};

pub(super) struct Filter {
    /// The types of the columns that the conditions read. A bad value in any other column does not reject a record
    /// that is left out.
    types: ColumnTypes,
    keeps: Option<Condition>,
    deletes: Option<Condition>,
    marks: Marks,
}

impl Filter {
    /// Takes the types that the conditions need out of `types`.
    pub(super) fn new(settings: &Settings, types: &mut ColumnTypes) -> Self {
        let read = Vec::from_iter(settings.conditions().flat_map(Expression::columns).map(Column::in_template));
        Self {
            types: types.split_off(|name| read.iter().any(|column| column.is_named(name))),
            keeps: settings.filter.clone(),
            deletes: settings.delete_when.clone(),
            marks: Marks::of(settings),
        }
    }

    /// Gives the operation to carry out, or `None` for a record that is left out.
    pub(super) fn apply(&self, record: &mut Item, mut operation: Operation) -> Result<Option<Operation>, Reason> {
        self.types.apply(record)?;
        if let (Some(condition), Operation::Put) = (&self.deletes, &operation)
            && holds(condition, record, self.marks)? == Some(true)
        {
            operation = Operation::Delete;
        }
        let Some(condition) = &self.keeps else { return Ok(Some(operation)) };
        let is_kept = match operation {
            // A delete often holds only the key, so it is left out only if its values make the condition false.
            Operation::Delete => holds_for_partial(condition, record, self.marks)? != Some(false),
            _ => holds(condition, record, self.marks)? == Some(true),
        };
        Ok(is_kept.then_some(operation))
    }
}
