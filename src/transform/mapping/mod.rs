//! Maps a record to items that the table will take.
//!
//! The settings are compiled once into a `Mapping`. It tells the readers which columns it needs, and then filters,
//! types, shapes and checks each record, and chooses the action that writes it.

mod check;
mod column_types;
mod columns;
mod deletes;
mod filter;
mod hidden;
mod key_settings;
mod list;
mod mapped;
mod mode;
mod record_keys;
mod rejected_keys;
mod shape;
mod template;
mod version;

use std::sync::Arc;

pub(crate) use check::{check_application_item, key_from_text};
pub(crate) use mapped::Mapped;
pub(crate) use record_keys::RecordKeys;
pub(crate) use template::Context;

use crate::error::{Reason, RejectCode, Result, quoted};
use crate::model::{Item, Key, KeyType, Schema, TableExpression, Value};
use crate::read::{Column, Columns, Event, Fields, Operation, open_dms_row};
use crate::settings::{Envelope, Marks, Mode, Settings};
use check::{Values, check_item, check_keys};
use column_types::ColumnTypes;
use columns::columns_for;
use deletes::Deletes;
use filter::Filter;
use key_settings::check_key_settings;
use mode::Writing;
use rejected_keys::RejectedKeys;
use shape::Shaper;
use template::find;

const LEFT_OUT_UPDATE: &str = "a condition leaves out an update, so any item that an earlier change stored stays; \
                               --delete-when would remove it";
const LEFT_OUT_DELETE: &str = "--where leaves out a delete, so any item that an earlier change stored stays";

pub(crate) struct Mapping {
    columns: Arc<Columns>,
    filter: Filter,
    shaper: Shaper,
    deletes: Deletes,
    rejected_keys: RejectedKeys,
    writing: Writing,
    marks: Marks,
    envelope: Option<Envelope>,
    split_list: Option<String>,
}

impl Mapping {
    /// Fails on settings that no record could satisfy.
    pub(crate) fn compile(settings: &Settings, schema: &Schema) -> Result<Self> {
        settings.check_mode()?;
        let shapes = settings.shapes();
        let checked = settings.check().and_then(|()| check_key_settings(settings, &shapes, schema));
        checked.map_err(|mistake| settings.locate(mistake))?;
        let columns = columns_for(settings, &shapes, schema);
        let writing = Writing::new(settings, &shapes, schema);
        let rejected_keys = RejectedKeys::new(settings, &shapes, &columns, schema);
        let mut types = ColumnTypes::new(settings, &shapes, &columns);
        let filter = Filter::new(settings, &mut types);
        let shaper = Shaper::new(settings, shapes, types);
        Ok(Self {
            deletes: Deletes::new(settings, &shaper, &columns, schema),
            rejected_keys,
            filter,
            shaper,
            writing,
            columns: Arc::new(columns),
            marks: Marks::of(settings),
            envelope: settings.envelope,
            split_list: settings.split_list.clone(),
        })
    }

    pub(crate) fn columns(&self) -> &Arc<Columns> {
        &self.columns
    }

    /// A warning, if a key or a name of the record has a character that cannot be seen.
    pub(crate) fn hidden_characters(&self, fields: &Fields) -> Option<String> {
        hidden::warning(fields, &self.columns)
    }

    pub(crate) fn map(
        &self,
        mut fields: Fields,
        schema: &Schema,
        context: &mut Context,
    ) -> Result<Vec<Mapped>, Reason> {
        if self.envelope == Some(Envelope::Dms) {
            fields = open_dms_row(fields, context.file)?;
        }
        let before = fields.change.as_mut().and_then(|change| change.before.take());
        let values = Values { typing: fields.typing, marks: self.marks };
        let event = fields.change.as_ref().map(|change| change.event);
        let mut all = self.map_row(fields, schema, context)?;
        match (event, before, all.as_slice()) {
            (Some(Event::Update), _, []) => (context.warn)(LEFT_OUT_UPDATE),
            (Some(Event::Delete), _, []) => (context.warn)(LEFT_OUT_DELETE),
            (_, Some(old_row), [only]) => all.extend(self.delete_of_old_key(old_row, values, only, schema, context)?),
            _ => {}
        }
        Ok(all)
    }

    /// The keys of a record that was rejected, or `None` if one of them cannot be determined.
    pub(crate) fn keys_of_reject(&self, fields: &Fields, schema: &Schema, context: &Context) -> Option<Vec<Key>> {
        self.rejected_keys.of(fields, schema, context)
    }

    fn map_row(&self, fields: Fields, schema: &Schema, context: &mut Context) -> Result<Vec<Mapped>, Reason> {
        let Fields { item: mut record, typing, operation, change, .. } = fields;
        let change = change.as_deref();
        let values = Values { typing, marks: self.marks };
        let marked = self.writing.take_marked(&mut record);
        if change.is_some_and(|change| change.event == Event::Snapshot) {
            self.take_empty_version(&mut record);
        }
        let Some(operation) = self.filter.apply(&mut record, operation)? else { return Ok(Vec::new()) };
        let is_delete = matches!(operation, Operation::Delete) || self.writing.mode == Mode::Delete;
        let mut condition = self.admit(operation)?;
        let shaper = self.deletes.shaper.as_ref().filter(|_| is_delete).unwrap_or(&self.shaper);
        let doubt = is_delete.then(|| self.doubt_about_key(&record)).flatten();
        let items = shaper.shape(record, schema, context)?;
        let mut finish = |mut item: Item, number| {
            if let Some(version) = self.writing.version_for(&item, schema) {
                version.settle(&mut item, change, values.writes_as_text(KeyType::N), context.warn)?;
            }
            if is_delete {
                check_keys(&mut item, values, schema)?;
                if let Some(doubt) = &doubt {
                    (context.warn)(doubt);
                }
                return Ok(self.writing.delete(&item, schema));
            }
            self.writing.check_index_keys(&item, schema)?;
            check_item(&mut item, values, schema, context.warn)?;
            let removals = shaper.removals(number, &marked, &item, schema);
            let elements = self.split_off(&mut item, values, schema, context.warn)?;
            let action = self.writing.action(&item, removals, condition.take(), schema)?;
            Ok(Mapped { elements, ..Mapped::new(item, action) })
        };
        items
            .into_iter()
            .map(|(item, number)| finish(item, number).map_err(|why| shaper.about_item(number, why)))
            .collect()
    }

    /// A warning, if a delete lacks a column from which its key is built.
    fn doubt_about_key(&self, record: &Item) -> Option<String> {
        let is_lacking = |column: &&Column| column.spellings().all(|name| find(record, name).is_none());
        let Column { name, .. } = self.columns.key.iter().find(is_lacking).filter(|_| self.columns.needs_key)?;
        Some(format!("a delete has no {}, so its key may differ from that of its row", quoted(name)))
    }

    /// In Parquet, a full load's missing version is empty text, which the version's `--type` would reject.
    fn take_empty_version(&self, record: &mut Item) {
        for column in &self.columns.version {
            if record.get(column).is_some_and(Value::is_empty_or_null) {
                record.remove(column);
            }
        }
    }

    /// An update can give its row another key, as when that is built from an e-mail address. The item under the old key
    /// is then deleted, with the version of `current`.
    fn delete_of_old_key(
        &self,
        mut old_row: Item,
        values: Values,
        current: &Mapped,
        schema: &Schema,
        context: &Context,
    ) -> Result<Option<Mapped>, Reason> {
        // An old row that gives no key, or that `--where` leaves out, has no item.
        let old_item = || {
            self.filter.apply(&mut old_row, Operation::Delete).ok()??;
            let mut item = self.deletes.old_item(old_row, schema, context)?;
            check_keys(&mut item, values, schema).ok()?;
            Some(item)
        };
        let Some(old_item) = old_item().filter(|item| schema.key_of(item) != schema.key_of(&current.item)) else {
            return Ok(None);
        };
        self.deletes.admit_move()?;
        let mut moved = current.item.clone();
        moved.extend(schema.key_attributes(&old_item));
        Ok(Some(self.writing.delete(&moved, schema)))
    }

    /// Rejects an operation that the settings cannot carry out, and gives the record's own condition.
    fn admit(&self, operation: Operation) -> Result<Option<TableExpression>, Reason> {
        match operation {
            Operation::Put => Ok(None),
            Operation::PutIf(_)
                if self.writing.mode == Mode::Delete || self.split_list.is_some() || self.shaper.gives_several() =>
            {
                Err(RejectCode::UnsupportedWrite
                    .because("the record has a condition of its own, which holds only for the put of one item"))
            }
            Operation::PutIf(condition) => Ok(Some(*condition)),
            Operation::Delete => self.deletes.admit().map(|()| None),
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
