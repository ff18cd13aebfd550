//! A note for each uploaded file that waits for its marker, so that the sweep can find files that were never loaded.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::entry::AGE_PRECISION;
use super::name::hash;
use super::store::{Ledger, VERSION, parse};
use crate::error::Result;
use crate::model::Object;
use crate::read::PinnedObject;

const WAITING: &str = "ledger/waiting/";

/// The note for one waiting file, as the ledger stores it. Its fields are a stored format.
#[derive(Serialize, Deserialize)]
pub(crate) struct WaitingFile {
    version: u32,
    pub(crate) bucket: String,
    pub(crate) key: String,
    pub(crate) e_tag: String,
    /// In seconds since 1970.
    pub(crate) modified: i64,
    /// The name of its marker.
    pub(crate) marker: String,
    pub(crate) table: String,
    /// The work bucket of the load that should take it.
    pub(crate) work_bucket: String,
}

impl WaitingFile {
    pub(crate) fn new(object: PinnedObject, marker: &str, table: &str, work_bucket: &str) -> Self {
        let PinnedObject { bucket, key, e_tag, modified, .. } = object;
        let [marker, table, work_bucket] = [marker, table, work_bucket].map(str::to_owned);
        Self { version: VERSION, bucket, key, e_tag, modified, marker, table, work_bucket }
    }
}

impl Ledger {
    /// Each upload has a note of its own, so that deleting an earlier one's cannot lose it.
    pub(crate) async fn note_waiting(&self, file: &WaitingFile) -> Result<()> {
        let key = format!("{WAITING}{}.json", hash(&json!([file.bucket, file.key, file.e_tag, file.modified])));
        self.bucket.store(&Object::json(key, file)?).await
    }

    /// The keys of the notes that are older than `Timing::abandonment`.
    pub(crate) async fn overdue_notes(&self) -> Result<Vec<String>> {
        let notes = self.bucket.list(WAITING).await?.into_iter();
        let overdue = notes.filter(|note| self.clock.now().since(note.modified) >= self.timing.abandonment);
        Ok(overdue.map(|note| note.key).collect())
    }

    /// `None` if another sweep has deleted the note, or if by S3's own clock it is not overdue after all.
    pub(crate) async fn overdue_file(&self, key: &str) -> Result<Option<WaitingFile>> {
        let stored = self.bucket.read(key, None).await?;
        let overdue = stored.filter(|stored| stored.age + AGE_PRECISION >= self.timing.abandonment);
        overdue.map(|stored| self.parse_with(key, &stored, parse)).transpose()
    }
}
