//! Lets the thread of a join ask for a value or an item. The driver makes the requests.

use std::sync::Arc;

use futures::TryStreamExt;

use super::tracker::Tracker;
use crate::compare::{Joined, Table};
use crate::error::{FailureCode, Result};
use crate::model::{Item, Location, Pointer, READ_UNIT_BYTES, part};
use crate::readback::{MAX_RESTORED_BYTES, ReadPace, Restorer, look_up};
use crate::runtime::Link;

#[derive(Clone)]
pub(super) struct TableAccess {
    pub(super) restorer: Arc<Restorer>,
    pub(super) pace: Arc<ReadPace>,
    pub(super) tracker: Tracker,
}

pub(super) struct LinkedTable<'a> {
    pub(super) access: TableAccess,
    pub(super) link: &'a Link<Joined>,
}

impl TableAccess {
    async fn payload(self, pointer: Pointer, parent: Item) -> Result<Option<Vec<u8>>> {
        if pointer.bytes > MAX_RESTORED_BYTES {
            return Ok(None);
        }
        if let Location::Parts { count, .. } = pointer.location {
            let units = ((count * part::DATA_BYTES).min(pointer.bytes) as f64 / READ_UNIT_BYTES).ceil();
            self.pace.wait_and_charge(units).await;
            self.tracker.count_reads(0, units);
        }
        match self.restorer.follow(&pointer, &parent).await {
            Err(failure) if matches!(failure.code, FailureCode::UnreadableValue | FailureCode::SourceNotFound) => {
                Ok(None)
            }
            payload => payload.map(Some),
        }
    }

    async fn items(self, keys: Vec<Item>) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        let mut batches = look_up(&self.pace, keys);
        while let Some(found) = batches.try_next().await? {
            self.tracker.count_reads(0, found.read_units);
            items.extend(found.items);
        }
        Ok(items)
    }
}

impl Table for LinkedTable<'_> {
    fn payload(&self, pointer: &Pointer, parent: &Item) -> Result<Option<Vec<u8>>> {
        let key = self.access.restorer.schema.key_attributes(parent);
        self.link.wait_for(self.access.clone().payload(pointer.clone(), key))
    }

    fn items(&self, keys: Vec<Item>) -> Result<Vec<Item>> {
        self.link.wait_for(self.access.clone().items(keys))
    }
}
