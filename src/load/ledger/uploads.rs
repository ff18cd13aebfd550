//! Puts the loads of one object key in the order of their uploads.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::entry::{Entry, UploadOrder};
use super::name::{Name, hash};
use super::store::{Ledger, VERSION};
use super::stored::StoredUpload;
use crate::aws::Clients;
use crate::error::Result;
use crate::model::{Object, table_name};
use crate::read::{Pinned, Standing};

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
    pub(crate) async fn line_up(&self, clients: &Clients, entry: &Entry, upload: &UploadOrder) -> Result<InLine> {
        let key = key_for(table_name(entry.table()), entry);
        // Most keys are uploaded once, so a new load tries to create the file without reading it first. Not so for a
        // table named by ARN, whose file an earlier release may have stored under another key.
        if entry.attempts == 1 && table_name(entry.table()) == entry.table() {
            let first = stored_form(&key, upload, vec![entry.name.id.clone()])?;
            if self.bucket.swap(&first, None).await?.is_some() {
                return Ok(InLine::After(Vec::new()));
            }
        }
        self.until_swapped(&key, || self.try_to_line_up(clients, &key, entry, upload)).await
    }

    /// The load of the newest upload of the entry's key that has been lined up.
    pub(crate) async fn newest_upload(&self, entry: &Entry) -> Result<Option<Entry>> {
        let (stored, _) = self.read_of_table::<StoredUploads>(entry.table(), |table| key_for(table, entry)).await?;
        match stored.and_then(|mut stored| stored.loads.pop()) {
            Some(id) => self.entry(&Name::load(&id)).await,
            None => Ok(None),
        }
    }

    async fn try_to_line_up(
        &self,
        clients: &Clients,
        key: &str,
        entry: &Entry,
        upload: &UploadOrder,
    ) -> Result<Option<InLine>> {
        let id = &entry.name.id;
        let after = |ids: &[String]| InLine::After(ids.iter().map(|id| Name::load(id)).collect());
        let (stored, e_tag) = self.read_of_table(entry.table(), |table| key_for(table, entry)).await?;
        let mut loads = Vec::new();
        if let Some(StoredUploads { newest, loads: listed, .. }) = stored {
            if let Some(place) = listed.iter().position(|listed| listed == id) {
                return Ok(Some(after(&listed[..place])));
            }
            if is_stale(clients, entry, upload, &newest.into()).await? {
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
        Ok(self.bucket.swap(&stored_form(key, upload, loads)?, e_tag.as_deref()).await?.map(|_| in_line))
    }
}

fn stored_form(key: &str, newest: &UploadOrder, loads: Vec<String>) -> Result<Object> {
    Object::json(key.to_owned(), &StoredUploads { version: VERSION, newest: newest.clone().into(), loads })
}

/// Whether `newest`, which was read before this call, is a later upload than the entry's.
async fn is_stale(clients: &Clients, entry: &Entry, upload: &UploadOrder, newest: &UploadOrder) -> Result<bool> {
    let has_sequencers = upload.sequencer.is_some() && newest.sequencer.is_some();
    let (Pinned::Object(object), false) = (&entry.pinned, has_sequencers) else {
        return Ok(upload.is_before(newest));
    };
    // Times can mislead, as a multipart upload is dated when it began. The current object is the newest.
    Ok(match object.standing(clients).await? {
        Standing::Current => false,
        Standing::Replaced if object.version.is_none() => true,
        Standing::Replaced | Standing::Deleted => upload.is_before(newest),
    })
}
