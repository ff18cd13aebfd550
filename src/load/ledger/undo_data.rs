//! Stores the old items of a comparison, from which its load can be undone.

use std::collections::BTreeMap;

use super::entry::Entry;
use super::name::Name;
use super::store::Ledger;
use crate::aws::Listed;
use crate::compare::OldItems;
use crate::error::Result;
use crate::model::Object;

impl Name {
    pub(crate) fn undo_prefix(&self) -> String {
        format!("undo/{}/", self.id)
    }

    fn undo_key(&self, (attempt, number): (u32, u32)) -> String {
        format!("{}{attempt:04}-{number:05}.jsonl", self.undo_prefix())
    }
}

impl Ledger {
    /// Gives the attempt and the number of the file of undo data, if the old items make one.
    pub(crate) async fn keep_old_items(
        &self,
        entry: &Entry,
        number: u32,
        old_items: OldItems,
    ) -> Result<Option<(u32, u32)>> {
        let OldItems { lines, value_names: names } = old_items;
        if !names.is_empty() {
            self.hold_names(entry, number, names).await?;
        }
        if lines.is_empty() {
            return Ok(None);
        }
        let file = (entry.attempts, number);
        self.bucket.store(&Object::new(entry.name.undo_key(file), "application/x-ndjson", lines)).await?;
        Ok(Some(file))
    }

    /// The unexpired files of a load's undo data, the oldest first. Any that a crash left beside them are omitted.
    pub(crate) async fn undo_files(&self, entry: &Entry) -> Result<Vec<Listed>> {
        let listed = self.bucket.list(&entry.name.undo_prefix()).await?;
        let mut by_key = BTreeMap::from_iter(listed.into_iter().map(|object| (object.key.clone(), object)));
        Ok(entry.order.undo.iter().filter_map(|file| by_key.remove(&entry.name.undo_key(file))).collect())
    }
}
