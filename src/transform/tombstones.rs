//! Makes each delete into the put of a tombstone.

use std::time::Duration;

use super::mapping::Mapped;
use crate::error::{FailureCode, Result, quoted};
use crate::model::{Action, ChangeKind, Schema, Value, item_size, tombstone};
use crate::settings::Settings;

#[derive(Clone)]
pub(super) struct Tombstones {
    ttl_attribute: String,
    expiry: Value,
}

impl Tombstones {
    /// Fails unless the table can expire them. `schema` must have its TTL attribute, and `expiry` counts from 1970.
    pub(super) fn new(schema: &Schema, settings: &Settings, expiry: Duration) -> Result<Self> {
        let table = &schema.table;
        let problem = match &schema.ttl_attribute {
            None => format!("--tombstone needs a TTL to remove its tombstones; turn that on for table {table}"),
            Some(name) if schema.is_table_key(name) || settings.compared_version() == Some(name) => {
                format!(
                    "--tombstone cannot set the TTL {} of table {table}, which is a key or the version",
                    quoted(name)
                )
            }
            Some(name) => {
                return Ok(Self { ttl_attribute: name.clone(), expiry: Value::N((expiry.as_secs() as usize).into()) });
            }
        };
        Err(FailureCode::InvalidSettings.because(problem))
    }

    /// Leaves any other write as it is.
    pub(super) fn replace_delete(&self, Mapped { item, size, action, .. }: &mut Mapped) {
        let Action::Change(_, kind @ ChangeKind::Delete) = action else { return };
        *kind = ChangeKind::Tombstone;
        item.insert(tombstone::MARK.to_owned(), Value::Bool(true));
        item.insert(self.ttl_attribute.clone(), self.expiry.clone());
        *size = item_size(&*item);
    }
}
