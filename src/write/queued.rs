//! A write that waits in a queue, and how such writes fill a batch.

use crate::model::{Action, ItemWrite, Object};

pub(super) const MAX_BATCH_ITEMS: usize = 25;

/// The units of one full-size item. Even a batch of number sets, which grow most as JSON, then stays under 16 MB.
pub(super) const MAX_BATCH_UNITS: u32 = 400;

/// Identifies the mutation that a write belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Ticket {
    pub(super) record: u64,
    pub(super) sibling: Option<u32>,
}

#[cfg(test)]
impl From<u64> for Ticket {
    fn from(record: u64) -> Self {
        Self { record, sibling: None }
    }
}

/// An offloaded value to store.
pub(super) struct Upload {
    pub(super) ticket: Ticket,
    pub(super) step: u32,
    pub(super) object: Object,
}

pub(crate) struct Queued {
    pub(super) ticket: Ticket,
    /// Its number among its mutation's uploads and writes.
    pub(super) step: u32,
    pub(super) item: ItemWrite,
    /// How often it was throttled.
    pub(super) throttles: u32,
    /// How often it was sent and got no answer.
    pub(super) unanswered: u32,
    /// How often its request's signature was refused.
    pub(super) unauthenticated: u32,
}

impl Queued {
    pub(super) fn new(ticket: impl Into<Ticket>, item: ItemWrite) -> Self {
        Self { ticket: ticket.into(), step: 0, item, throttles: 0, unanswered: 0, unauthenticated: 0 }
    }

    /// Whether it needs a request of its own.
    pub(super) fn is_single(&self) -> bool {
        self.item.action != Action::Put
    }
}

/// Fills a batch with up to `units` of writes, but always takes the first. `next_if` must give the next write if it
/// passes the test that it is handed.
pub(super) fn fill_batch(
    units: u32,
    mut next_if: impl FnMut(&dyn Fn(&Queued) -> bool) -> Option<Queued>,
) -> Vec<Queued> {
    let mut batch = Vec::new();
    let mut room = units.min(MAX_BATCH_UNITS);
    while batch.len() < MAX_BATCH_ITEMS
        && let Some(write) = next_if(&|write| batch.is_empty() || (write.item.units <= room && !write.is_single()))
    {
        if write.is_single() {
            return vec![write];
        }
        batch.reserve(MAX_BATCH_ITEMS - batch.len());
        room = room.saturating_sub(write.item.units);
        batch.push(write);
    }
    batch
}
