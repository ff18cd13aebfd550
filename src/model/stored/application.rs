//! Where an application's writer puts the values that it offloads: `values/app/<table>/<table id>/<random id>`.
//!
//! No ledger knows of these objects, so the key tells `gc` whose they are.

use super::marks::VALUES;
use crate::model::schema::{Schema, table_name};

/// Takes the place of a load's id in the object's key. No load has this id.
pub(crate) const OWNER: &str = "app";
/// Some emulators give a table no id.
const NO_TABLE_ID: &str = "none";

/// The folder of a table's objects, under `VALUES`.
pub(crate) fn folder(schema: &Schema) -> String {
    let table_id = schema.table_id.as_deref().unwrap_or(NO_TABLE_ID);
    format!("{OWNER}/{}/{table_id}", table_name(&schema.table))
}

/// Whether a writer stored the object with this key for this very table, and not for an earlier one of its name.
pub(crate) fn is_of_table(key: &str, schema: &Schema) -> bool {
    let own_folder = key.strip_prefix(VALUES).and_then(|path| path.rsplit_once('/')).map(|(folder, _)| folder);
    own_folder == Some(&folder(schema))
}
