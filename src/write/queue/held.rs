//! A key group in the queue, and the one mutation of it that is being written.

use std::collections::VecDeque;
use std::time::Instant;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::error::{Result, internal};
use crate::model::{Action, ItemWrite, Mutation, Object, Origin, Outcome, Schema};
use crate::order::{Dedupe, GroupProgress, KeyGroup, MutationEnd};
use crate::write::queued::{MAX_BATCH_ITEMS, MAX_BATCH_UNITS, Queued, Ticket, Upload};

/// The memory that holding a key group takes, beside its own bytes.
const TRACKING_BYTES: usize = 768;

pub(super) struct Group {
    pub(super) dedupe: Dedupe,
    pub(super) progress: GroupProgress,
    pub(super) bytes: usize,
}

impl Group {
    /// Replays `progress`, and returns the first mutation that it does not record as finished.
    pub(super) fn begin(group: KeyGroup, progress: GroupProgress, schema: &Schema) -> Result<(Self, Mutation)> {
        let bytes = group.last.len() + TRACKING_BYTES;
        let (mut dedupe, mut mutation) = Dedupe::begin(group, schema)?;
        for (end, times) in &progress.ends {
            for _ in 0..*times {
                for write in mutation.writes().take(end.landed as usize) {
                    dedupe.result.count_item(write, &mutation.origin);
                }
                let next = dedupe.advance(end.outcome.clone(), mutation.origin, mutation.sibling, schema)?;
                mutation = next.ok_or_else(|| internal("the checkpoint has more writes of a key than the file"))?;
            }
        }
        Ok((Self { dedupe, progress, bytes }, mutation))
    }
}

pub(super) struct Held {
    pub(super) group: Group,
    pub(super) ticket: Ticket,
    pub(super) origin: Origin,
    pub(super) has_own_condition: bool,
    objects: Vec<Object>,
    stages: VecDeque<VecDeque<ItemWrite>>,
    /// The number of the next step to be released.
    next_step: u32,
    /// How many of the mutation's uploads and writes are queued or in flight.
    pub(super) open: usize,
    /// When a partition will have had time for the writes that this mutation last released.
    pub(super) partition_free_at: Option<Instant>,
    pub(super) not_before: Option<Instant>,
    pub(super) was_unanswered: bool,
    pub(super) end: MutationEnd,
}

impl Held {
    pub(super) fn new(mut group: Group, mutation: Mutation, not_before: Option<Instant>) -> Self {
        let keys_hash = hash_of_keys(&mutation);
        if keys_hash != group.progress.keys_hash {
            group.progress.steps.clear();
            group.progress.keys_hash = keys_hash;
        }
        let has_own_condition = matches!(mutation.action(), Action::PutIf(_));
        let Mutation { origin, objects, stages, sibling } = mutation;
        Self {
            group,
            ticket: Ticket { record: origin.record, sibling },
            origin,
            has_own_condition,
            objects,
            stages: stages.into_iter().filter(|stage| !stage.is_empty()).map(VecDeque::from).collect(),
            next_step: 0,
            open: 0,
            partition_free_at: None,
            not_before,
            was_unanswered: false,
            end: MutationEnd { outcome: Outcome::Landed, landed: 0 },
        }
    }

    pub(super) fn has_more_writes(&self) -> bool {
        self.end.outcome == Outcome::Landed && !self.stages.is_empty()
    }

    pub(super) fn count_landed(&mut self, write: &ItemWrite) {
        self.end.landed += 1;
        self.group.dedupe.result.count_item(write, &self.origin);
    }

    /// The next step's number, unless an earlier attempt has confirmed that step.
    fn take_step(&mut self) -> Option<u32> {
        let step = self.next_step;
        self.next_step += 1;
        (!self.group.progress.steps.contains(&step)).then_some(step)
    }

    pub(super) fn release_uploads(&mut self) -> Vec<Upload> {
        let objects = std::mem::take(&mut self.objects);
        let upload = |object| Some(Upload { ticket: self.ticket, step: self.take_step()?, object });
        let uploads: Vec<Upload> = objects.into_iter().filter_map(upload).collect();
        self.open = uploads.len();
        uploads
    }

    /// Releases at most one batch of the current stage, as all of a mutation's items go to one partition.
    pub(super) fn release_writes(&mut self) -> Vec<Queued> {
        let mut writes = Vec::new();
        let mut units = 0;
        while writes.len() < MAX_BATCH_ITEMS
            && let Some(stage) = self.stages.front_mut()
            && let Some(put) = stage.pop_front_if(|put| units == 0 || units + put.units <= MAX_BATCH_UNITS)
        {
            let ends_stage = self.stages.pop_front_if(|stage| stage.is_empty()).is_some();
            // The last write ends the mutation, so it is never skipped.
            match self.take_step().or(self.stages.is_empty().then_some(0)) {
                Some(step) => {
                    units += put.units;
                    writes.push(Queued { step, ..Queued::new(self.ticket, put) });
                }
                None => self.count_landed(&put),
            }
            if ends_stage && !writes.is_empty() {
                break;
            }
        }
        // The empty list is freed now, while it is in the CPU's cache, which is cheaper than a round trip later.
        self.stages.shrink_to_fit();
        self.open = writes.len();
        writes
    }
}

/// Hashes the keys of the steps that a resume can skip, which are all but the last.
fn hash_of_keys(mutation: &Mutation) -> u64 {
    let objects = mutation.objects.iter().map(|object| object.key.as_bytes());
    let items = mutation.writes().rev().skip(1).map(|write| write.key.as_bytes());
    objects.chain(items).fold(0, |hash, key| xxh3_64_with_seed(key, hash))
}
