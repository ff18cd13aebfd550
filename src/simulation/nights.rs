//! Watches the writes of mirrors: their order, and that each comes after its undo data.

use super::fakes::{Objects, Table, WORK_BUCKET};
use crate::model::{Item, ItemWrite, part};

#[derive(Default)]
pub(super) struct Nights {
    /// The latest night of which a write has landed.
    latest: usize,
    /// The table when the last night sent its first write.
    pub(super) before_last: Option<Vec<Item>>,
    /// The table once every mirror has ended.
    pub(super) mirrored: Vec<Item>,
}

/// A mirror: its load's id, and the number of its file.
#[derive(Clone)]
pub(super) struct Night {
    pub(super) id: String,
    pub(super) number: usize,
    pub(super) is_last: bool,
}

impl Nights {
    /// Gives a breach, if a write that changes an item has no undo data yet.
    pub(super) fn write_sent(
        &mut self,
        night: &Night,
        writes: &[&ItemWrite],
        objects: &Objects,
        table: &Table,
    ) -> Option<String> {
        if night.is_last {
            self.before_last.get_or_insert_with(|| table.items().cloned().collect());
        }
        let prefix = format!("undo/{}/", night.id);
        let lacks_undo_data = |write: &&&ItemWrite| {
            let item = write.to_item().unwrap();
            let stored = table.get(&item);
            let keys = format!(r#"{{"Keys":{}"#, serde_json::json!(table.schema.key_attributes(&item)));
            let has_key = |body: &[u8]| memchr::memmem::find(body, keys.as_bytes()).is_some();
            let changes = write.action.apply(item.clone(), stored.cloned()).as_ref() != stored;
            changes
                && !part::has_data(&item)
                && !objects.under(WORK_BUCKET, &prefix).any(|(_, file)| has_key(&file.body))
        };
        let key = String::from_utf8_lossy(writes.iter().find(lacks_undo_data)?.key.sort_bytes());
        Some(format!("a write with no undo data: night {} sends {key}", night.number))
    }

    /// Gives a breach, if a later night has written before.
    pub(super) fn write_arrived(&mut self, night: &Night) -> Option<String> {
        self.latest = self.latest.max(night.number);
        (night.number < self.latest)
            .then(|| format!("nights out of order: {} writes after {}", night.number, self.latest))
    }
}
