//! Maps a record to items that the table will take.
//!
//! The settings are compiled once into a `Mapping`. It tells the readers which columns it needs, and then
//! filters, types, shapes and checks each record, and chooses the action that writes it.

mod check;
mod column_types;
mod columns;
mod filter;
mod hidden;
mod key_settings;
mod list;
mod mode;
mod record_keys;
mod shape;
mod template;
mod version;

use std::sync::Arc;

pub(crate) use check::key_from_text;
pub(crate) use record_keys::RecordKeys;
pub(crate) use template::Context;

use crate::error::{Reason, RejectCode, Result, quoted};
use crate::model::{Action, Item, KeyType, Schema, TableExpression, item_size};
use crate::read::{Columns, Fields, Operation};
use crate::settings::{Marks, Mode, Settings};
use check::{Values, check_item, check_keys};
use column_types::ColumnTypes;
use columns::columns_for;
use filter::Filter;
use key_settings::check_key_settings;
use mode::Writing;
use shape::Shaper;

/// What a record gives under one primary key.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Mapped {
    /// A delete has only the key.
    pub(crate) item: Item,
    /// The size of `item`, as DynamoDB counts it.
    pub(crate) size: usize,
    pub(crate) action: Action,
    /// An item for each element of the list that `--split-list` names.
    pub(crate) elements: Vec<Item>,
}

pub(crate) struct Mapping {
    columns: Arc<Columns>,
    filter: Filter,
    shaper: Shaper,
    writing: Writing,
    marks: Marks,
    split_list: Option<String>,
    allows_deletes: bool,
}

impl Mapping {
    /// Fails on settings that no record could satisfy.
    pub(crate) fn compile(settings: &Settings, schema: &Schema) -> Result<Self> {
        settings.check_mode()?;
        let shapes = settings.shapes();
        let checked = settings.check().and_then(|()| check_key_settings(settings, &shapes, schema));
        checked.map_err(|mistake| settings.locate(mistake))?;
        let columns = columns_for(settings, &shapes, schema);
        let mut types = ColumnTypes::new(settings, &shapes, &columns);
        Ok(Self {
            filter: Filter::new(settings, &mut types),
            writing: Writing::new(settings, &shapes, schema),
            shaper: Shaper::new(settings, shapes, types),
            columns: Arc::new(columns),
            marks: Marks::of(settings),
            split_list: settings.split_list.clone(),
            allows_deletes: settings.allow_deletes,
        })
    }

    pub(crate) fn columns(&self) -> &Arc<Columns> {
        &self.columns
    }

    /// A warning, if a key or a name of the record has a character that cannot be seen.
    pub(crate) fn hidden_characters(&self, fields: &Fields) -> Option<String> {
        hidden::warning(fields, &self.columns)
    }

    pub(crate) fn map(&self, fields: Fields, schema: &Schema, context: &mut Context) -> Result<Vec<Mapped>, Reason> {
        let Fields { item: mut record, typing, operation } = fields;
        let values = Values { typing, marks: self.marks };
        let marked = self.writing.take_marked(&mut record);
        let Some(operation) = self.filter.apply(&mut record, operation)? else { return Ok(Vec::new()) };
        let deletes = matches!(operation, Operation::Delete) || self.writing.mode == Mode::Delete;
        let mut condition = self.admit(operation, schema)?;
        let items = self.shaper.shape(record, schema, context)?;
        let mut finish = |mut item: Item, number| {
            if deletes {
                check_keys(&mut item, values, schema)?;
                let key = schema.key_attributes(&item);
                return Ok(Mapped { size: item_size(&key), item: key, action: Action::Delete, elements: Vec::new() });
            }
            self.writing.check(&mut item, values.writes_as_text(KeyType::N), schema, context.warn)?;
            check_item(&mut item, values, schema, context.warn)?;
            let removals = self.shaper.removals(number, &marked, &item, schema);
            let elements = self.split_off(&mut item, values, schema, context.warn)?;
            let action = self.writing.action(&item, removals, condition.take(), schema)?;
            Ok(Mapped { size: item_size(&item), item, action, elements })
        };
        items
            .into_iter()
            .map(|(item, number)| finish(item, number).map_err(|why| self.shaper.about_item(number, why)))
            .collect()
    }

    /// Rejects an operation that the settings cannot carry out, and gives the record's own condition.
    fn admit(&self, operation: Operation, schema: &Schema) -> Result<Option<TableExpression>, Reason> {
        match operation {
            Operation::Put => Ok(None),
            Operation::PutIf(_)
                if self.writing.mode == Mode::Delete || self.split_list.is_some() || self.shaper.gives_several() =>
            {
                Err(RejectCode::UnsupportedWrite
                    .because("the record has a condition of its own, which holds only for the put of one item"))
            }
            Operation::PutIf(condition) => Ok(Some(*condition)),
            Operation::Delete => {
                let obstacle = match self.writing.mode {
                    _ if !self.allows_deletes => "which needs --allow-deletes",
                    Mode::Insert | Mode::Newer => "which modes insert and newer never make",
                    _ if !self.shaper.can_trace_deletes(schema) => {
                        "and under these rules its key does not tell of which item"
                    }
                    _ => return Ok(None),
                };
                Err(RejectCode::DeleteNotAllowed.because(format!("the record asks for a delete, {obstacle}")))
            }
        }
    }

    fn split_off(
        &self,
        item: &mut Item,
        values: Values,
        schema: &Schema,
        warn: &mut dyn FnMut(&str),
    ) -> Result<Vec<Item>, Reason> {
        let Some(name) = &self.split_list else { return Ok(Vec::new()) };
        let mut elements = list::split(item, name, schema, warn)?;
        for (element, number) in elements.iter_mut().zip(1..) {
            check_item(element, values, schema, warn)
                .map_err(|why| why.prefixed(&format!("in element {number} of {},", quoted(name))))?;
        }
        Ok(elements)
    }
}

#[cfg(test)]
mod tests;
