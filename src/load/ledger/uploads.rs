//! Puts the loads of one object key in the order of their uploads.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::entry::{Entry, UploadOrder};
use super::name::{Name, hash};
use super::store::{Ledger, VERSION};
use super::stored::StoredUpload;
use crate::error::Result;
use crate::model::{Object, table_name};

/// A stored format.
#[derive(Serialize, Deserialize)]
struct StoredUploads {
    version: u32,
    newest: StoredUpload,
    /// The ids of the loads that may yet write, the oldest first.
    loads: Vec<String>,
}

/// Where a load stands among the uploads of its key.
pub(crate) enum InLine {
    /// It may start once these loads are over.
    After(Vec<Name>),
    /// A newer upload came first.
    Stale,
}

fn key_for(table: &str, entry: &Entry) -> String {
    format!("ledger/uploads/{}.json", hash(&json!([table, entry.source])))
}

impl Ledger {
    pub(crate) async fn line_up(&self, entry: &Entry, upload: &UploadOrder) -> Result<InLine> {
        let key = key_for(table_name(entry.table()), entry);
        self.until_swapped(&key, || self.try_to_line_up(&key, entry, upload)).await
    }

    async fn try_to_line_up(&self, key: &str, entry: &Entry, upload: &UploadOrder) -> Result<Option<InLine>> {
        let id = &entry.name.id;
        let after = |ids: &[String]| InLine::After(ids.iter().map(|id| Name::load(id)).collect());
        let (stored, e_tag) = self.read_of_table(entry.table(), |table| key_for(table, entry)).await?;
        let mut loads = Vec::new();
        if let Some(StoredUploads { newest, loads: listed, .. }) = stored {
            if let Some(place) = listed.iter().position(|listed| listed == id) {
                return Ok(Some(after(&listed[..place])));
            }
            if upload.is_before(&newest.into()) {
                return Ok(Some(InLine::Stale));
            }
            for earlier in listed {
                let may_write = |entry: Entry| !entry.state.is_closed() || entry.is_settling(self.clock.now());
                if self.entry(&Name::load(&earlier)).await?.is_some_and(may_write) {
                    loads.push(earlier);
                }
            }
        }
        let in_line = after(&loads);
        loads.push(id.to_owned());
        let joined =
            Object::json(key.to_owned(), &StoredUploads { version: VERSION, newest: upload.clone().into(), loads })?;
        Ok(self.bucket.swap(&joined, e_tag.as_deref()).await?.map(|_| in_line))
    }
}
