//! What a plan learns from the writes that a load would make. Each bin can be looked at on a thread of its own.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::estimate::Totals;
use super::hot_keys::Sighting;
use super::preview::Sample;
use crate::commands::dry_run::assume_landed;
use crate::error::Result;
use crate::model::{Mutation, Schema};
use crate::order::Bin;
use crate::pipeline::Tracker;

/// The upper bounds of the size histogram's steps, in KB. Each KB costs one write unit.
pub(super) const SIZE_STEPS: [usize; 7] = [1, 2, 4, 16, 64, 256, 400];

/// What one bin has shown, and the partition keys of its writes.
pub(super) type OfBin = (Writes, Vec<Sighting>);

#[derive(Default)]
pub(super) struct Writes {
    /// The items of the first records, by the record's number and their place in it.
    pub(super) samples: BTreeMap<(u64, Option<u32>), Bytes>,
    most_samples: usize,
    pub(super) sizes: [u64; SIZE_STEPS.len()],
    pub(super) totals: Totals,
    pub(super) sample: Sample,
}

impl Writes {
    pub(super) fn new(most_samples: usize) -> Self {
        Self { most_samples, ..Self::default() }
    }

    pub(super) fn of_bin(mut self, bin: Bin, schema: &Schema, tracker: &Tracker) -> Result<OfBin> {
        let mut sightings = Vec::with_capacity(bin.group_count() as usize);
        assume_landed(bin, schema, tracker, |mutation, is_first| {
            mutation.writes().for_each(|write| Sighting::add_all(write, schema, &mut sightings));
            self.see_mutation(mutation, is_first, tracker)
        })?;
        Ok((self, sightings))
    }

    pub(super) fn merge(&mut self, later: Self) {
        later.samples.iter().for_each(|(place, json)| self.offer_sample(*place, json));
        self.sizes.iter_mut().zip(later.sizes).for_each(|(items, more)| *items += more);
        self.totals.merge(&later.totals);
        self.sample.merge(later.sample);
    }

    fn see_mutation(&mut self, mutation: &Mutation, is_first: bool, tracker: &Tracker) -> Result<()> {
        self.totals.add(mutation, is_first);
        for write in mutation.writes().filter(|write| !write.action.deletes()) {
            if let Some(step) = SIZE_STEPS.iter().position(|kb| write.stats.bytes <= kb << 10) {
                self.sizes[step] += 1;
            }
        }
        if !mutation.origin.is_record() {
            return Ok(());
        }
        let own = mutation.own()?;
        if is_first {
            self.sample.see(own, || tracker.line(mutation.origin.record, mutation.origin.line));
        }
        if !own.action.deletes() {
            self.offer_sample((mutation.origin.record, mutation.sibling), &own.json);
        }
        Ok(())
    }

    fn offer_sample(&mut self, place: (u64, Option<u32>), json: &Bytes) {
        if self.samples.len() < self.most_samples || self.samples.keys().next_back() > Some(&place) {
            self.samples.insert(place, json.clone());
        }
        if self.samples.len() > self.most_samples {
            self.samples.pop_last();
        }
    }
}
