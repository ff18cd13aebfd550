//! What became of one key group's records.

use crate::model::{ItemWrite, Items, LargeItem, Mutation, Origin, Outcome, Reject};
use crate::order::shuffle::Position;

/// How a record ends that is not rejected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RecordEnd {
    Written,
    Superseded,
    Skipped,
}

/// A key group's counts, which are tallied only once the whole group is done. A resume recomputes them from the group's
/// progress.
#[derive(Debug, Default)]
pub(crate) struct KeyResult {
    pub(crate) position: Position,
    /// How many mutations the group had, as the shuffle gave it.
    mutations: u64,
    /// How many of them were not the first of a record.
    later_siblings: u64,
    pub(crate) written: u64,
    pub(crate) superseded: u64,
    /// The number and the line of a record that was superseded, and of the one that was written in its place.
    pub(crate) collision: Option<[(u64, u64); 2]>,
    pub(crate) skipped: u64,
    pub(crate) rejects: Vec<Reject>,
    /// The rejects of records that have other mutations, which may have been written.
    pub(crate) partial_rejects: Vec<Reject>,
    /// How many deletes of missing items did not go ahead.
    pub(crate) spared: u64,
    pub(crate) items: Items,
    pub(crate) largest_item: Option<LargeItem>,
}

impl KeyResult {
    pub(super) fn new(position: Position, mutations: usize) -> Self {
        Self { position, mutations: mutations as u64, ..Self::default() }
    }

    /// How many records are no longer pending. This comes from the group's size and not from the counts
    /// of its outcomes, so that a mutation that is lost or counted twice breaks the report's sum.
    pub(crate) fn records(&self) -> u64 {
        self.mutations.saturating_sub(self.later_siblings)
    }

    /// Adds a group that needs no write, whose records therefore count as skipped in place of written.
    pub(crate) fn add_unwritten(&mut self, mut other: Self) {
        self.mutations += other.mutations;
        self.later_siblings += other.later_siblings;
        self.superseded += other.superseded;
        self.collision = self.collision.into_iter().chain(other.collision).min();
        self.skipped += other.skipped + other.written;
        self.rejects.append(&mut other.rejects);
        self.partial_rejects.append(&mut other.partial_rejects);
    }

    /// The result of a key's only mutation, which needs no write.
    pub(crate) fn of_skipped(mutation: Mutation) -> Self {
        let mut result = Self::new(Position::default(), 1);
        result.count_mutation(mutation.origin, mutation.sibling, &Outcome::Skipped, RecordEnd::Skipped);
        result
    }

    pub(crate) fn has_rejects(&self) -> bool {
        !self.rejects.is_empty() || !self.partial_rejects.is_empty()
    }

    /// `if_landed` is the record's end if the write that covered it landed.
    pub(super) fn count_mutation(
        &mut self,
        origin: Origin,
        sibling: Option<u32>,
        outcome: &Outcome,
        if_landed: RecordEnd,
    ) {
        if !origin.is_record() {
            self.later_siblings += 1;
            self.spared += u64::from(*outcome != Outcome::Landed);
            return;
        }
        // A record's mutations finish separately. The first counts the record as written, whatever their outcomes.
        match sibling {
            Some(0) => self.written += 1,
            Some(_) => self.later_siblings += 1,
            None => {}
        }
        let end = match outcome {
            Outcome::Landed => if_landed,
            Outcome::Skipped => RecordEnd::Skipped,
            Outcome::KeyRejected(reason) | Outcome::WriteRejected(reason) => {
                let rejects = if sibling.is_some() { &mut self.partial_rejects } else { &mut self.rejects };
                rejects.push(Reject { origin, reason: reason.clone() });
                return;
            }
        };
        match (end, sibling) {
            (RecordEnd::Written, None) => self.written += 1,
            (RecordEnd::Superseded, None) => self.superseded += 1,
            (RecordEnd::Skipped, None) => self.skipped += 1,
            (RecordEnd::Written, Some(_)) => {}
            (RecordEnd::Superseded, Some(_)) => self.items.superseded += 1,
            (RecordEnd::Skipped, Some(_)) => self.items.skipped += 1,
        }
    }

    /// Counts a write that has landed.
    pub(crate) fn count_item(&mut self, ItemWrite { stats, action, .. }: &ItemWrite, origin: &Origin) {
        if action.deletes() {
            self.items.deleted += 1;
            return;
        }
        self.items.add(Items {
            written: 1,
            compressed: stats.compressed.into(),
            split: stats.split.into(),
            offloaded: stats.offloaded.into(),
            near_limit: stats.near_limit.into(),
            ..Items::default()
        });
        if self.largest_item.is_none_or(|largest| stats.bytes > largest.bytes) {
            self.largest_item = Some(LargeItem { record: origin.record, line: origin.line, bytes: stats.bytes });
        }
    }
}
