//! Tells each load that keeps old items which keys have been erased since. The note is stored with the load's undo
//! data, and expires with it.
//!
//! An erasure stores its notes, and then looks for undos that are running. An undo stores its hold, and then reads the
//! notes. So of two that race, at least one sees the other.

use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::name::Name;
use super::store::{Ledger, VERSION};
use crate::error::Result;
use crate::model::{ErasedKeys, Object};

/// Erasure note format 1.
#[derive(Serialize, Deserialize)]
struct StoredNote<K> {
    version: u32,
    keys: K,
}

/// A note bears attempt number 0, so that it is deleted whenever the undo data is.
fn notes_prefix(id: &str) -> String {
    format!("{}0000-erased-", Name::load(id).undo_prefix())
}

impl Ledger {
    pub(crate) async fn note_erasure(&self, load: &Name, keys: &ErasedKeys) -> Result<()> {
        let key = format!("{}{}.json", notes_prefix(&load.id), self.clock.new_id());
        self.bucket.store(&Object::json(key, &StoredNote { version: VERSION, keys })?).await
    }

    /// The keys that a load must skip. Only an undo has any.
    pub(crate) async fn erased_keys(&self, entry: &Entry) -> Result<ErasedKeys> {
        let mut erased = ErasedKeys::default();
        let Some(undone) = &entry.settings.undoes else { return Ok(erased) };
        // An undo gets notes of its own, as its staged writes can outlast the undo data that they came from.
        for id in [undone, &entry.name.id] {
            for object in self.bucket.list(&notes_prefix(id)).await? {
                if let Some(note) = self.read_large::<StoredNote<ErasedKeys>>(&object.key).await? {
                    erased.add_all(note.keys);
                }
            }
        }
        Ok(erased)
    }
}
