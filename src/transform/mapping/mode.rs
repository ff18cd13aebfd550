//! Decides how a record's item is to be written.

use super::mapped::Mapped;
use super::version::Version;
use crate::error::{Reason, RejectCode, quoted};
use crate::model::{
    Action, ChangeKind, Item, KeyAttribute, MARK, MAX_CHANGES, Schema, TableExpression, Text, Value, is_tombstone, part,
};
use crate::settings::{Mode, Settings, Shape};

pub(super) struct Writing {
    pub(super) mode: Mode,
    remove_marker: Option<String>,
    version: Option<Version>,
}

impl Writing {
    pub(super) fn new(settings: &Settings, shapes: &[Shape], schema: &Schema) -> Self {
        Self {
            mode: settings.mode.unwrap_or_default(),
            remove_marker: settings.remove_marker.clone(),
            version: Version::new(settings, shapes, schema),
        }
    }

    /// Takes out the columns whose value is the `--remove-marker`, and gives their names.
    pub(super) fn take_marked(&self, record: &mut Item) -> Vec<String> {
        let Some(marker) = &self.remove_marker else { return Vec::new() };
        let is_marked = |(_, value): &(Text, Value)| matches!(value, Value::S(text) if text == marker);
        let (marked, rest): (Vec<_>, Vec<_>) = std::mem::take(record).into_iter().partition(is_marked);
        *record = rest.into_iter().collect();
        marked.into_iter().map(|(name, _)| name.into()).collect()
    }

    /// Rejects an empty index key in a merge. It must run before such a key is taken off the item.
    pub(super) fn check_index_keys(&self, item: &Item, schema: &Schema) -> Result<(), Reason> {
        let is_emptied = |key: &&KeyAttribute| {
            !schema.is_table_key(&key.name) && item.get(&key.name).is_some_and(Value::is_empty_or_null)
        };
        if self.merges()
            && let Some(key) = schema.index_keys().find(is_emptied)
        {
            return Err(RejectCode::InvalidKey.because(format!(
                "the index key {} is empty or null; to remove it, use --remove-marker",
                quoted(&key.name)
            )));
        }
        Ok(())
    }

    /// The version that is compared for this item. A part of a split value has none.
    pub(super) fn version_for(&self, item: &Item, schema: &Schema) -> Option<&Version> {
        self.version.as_ref().filter(|_| !part::has_reserved_key(schema, item))
    }

    /// The delete of an item whose key and version are checked.
    pub(super) fn delete(&self, item: &Item, schema: &Schema) -> Mapped {
        let mut key = schema.key_attributes(item);
        let mut action = Action::Delete;
        if let Some(Version { name, .. }) = self.version_for(item, schema)
            && let Some(version) = item.get(name)
        {
            key.insert(name.clone(), version.clone());
            action = Action::Change(name.clone(), ChangeKind::Delete);
        }
        Mapped::new(key, action)
    }

    fn merges(&self) -> bool {
        matches!(self.mode, Mode::Merge | Mode::Update)
    }

    /// Chooses the item's action. `own` is the condition that the record brought, if any.
    pub(super) fn action(
        &self,
        item: &Item,
        removals: Vec<String>,
        own: Option<TableExpression>,
        schema: &Schema,
    ) -> Result<Action, Reason> {
        let version = self.version.as_ref().map(|version| version.name.clone());
        let action = match self.mode {
            Mode::Put | Mode::Delete => Action::Put,
            // A part of a split value is always a plain put. Its key is unique to that value, so it can replace
            // nothing else.
            _ if part::is_part(schema, item) => return Ok(Action::Put),
            Mode::Insert => Action::Insert,
            Mode::Newer => version.map_or(Action::Put, Action::Newer),
            Mode::Changes => version.map_or(Action::Put, |name| Action::Change(name, ChangeKind::Put)),
            Mode::Merge | Mode::Update if item.contains_key(MARK) => {
                return Err(RejectCode::UnsupportedWrite
                    .because("the record has gathered attributes, which cannot be merged; put it whole"));
            }
            Mode::Merge | Mode::Update if is_tombstone(item) => {
                return Err(RejectCode::UnsupportedWrite
                    .because("the record is a tombstone, which would hide the item that it is merged into"));
            }
            Mode::Merge | Mode::Update => match item.len() - schema.table_keys().count() + removals.len() {
                ..=MAX_CHANGES => Action::Merge { removals, creates: self.mode == Mode::Merge },
                count => {
                    return Err(RejectCode::TooManyValues.because(format!(
                        "the record changes {count} attributes, and DynamoDB's 4 KB expression holds {MAX_CHANGES}"
                    )));
                }
            },
        };
        match own {
            Some(own) if self.mode == Mode::Put => Ok(Action::PutIf(Box::new(own))),
            Some(own) if !is_condition_of(&action, &own, item, schema) => Err(RejectCode::UnsupportedWrite
                .because("the record has a condition of its own, which only mode put honours")),
            _ => Ok(action),
        }
    }
}

/// Whether a record's own condition is just the one that `riffle prepare` gives a record with this action.
fn is_condition_of(action: &Action, own: &TableExpression, item: &Item, schema: &Schema) -> bool {
    // Files that were prepared by the first release have no term for tombstones.
    let first_of_insert = || TableExpression::about(&schema.partition_key.name, "attribute_not_exists(#the)");
    action.condition(item, schema).as_ref() == Some(own) || (*action == Action::Insert && *own == first_of_insert())
}
