//! Protects from `gc` the values that prepared files point to. No item points to them until a bulk put has run.

use serde::{Deserialize, Serialize};

use super::store::{Ledger, VERSION};
use crate::aws::Timestamp;
use crate::error::Result;
use crate::model::{Object, Schema};

/// A stored format.
#[derive(Serialize, Deserialize)]
pub(crate) struct Retention {
    version: u32,
    pub(crate) table: String,
    pub(crate) table_id: Option<String>,
    /// In milliseconds since 1970.
    pub(crate) until: u64,
}

fn key(id: &str) -> String {
    format!("ledger/prepared/{id}.json")
}

impl Ledger {
    pub(crate) async fn retain_values(&self, id: &str, schema: &Schema, until: Timestamp) -> Result<()> {
        let retention = Retention {
            version: VERSION,
            table: schema.table.clone(),
            table_id: schema.table_id.clone(),
            until: until.0,
        };
        self.bucket.store(&Object::json(key(id), &retention)?).await
    }

    pub(crate) async fn retention(&self, id: &str) -> Result<Option<Retention>> {
        Ok(self.read(&key(id)).await?.map(|(retention, _)| retention))
    }
}
