//! What a plan learns beyond a report's counts, gathered in fixed memory.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use async_trait::async_trait;
use serde::Serialize;

use super::estimate;
use super::estimate::Estimate;
use super::hot_keys::{HotKeys, Hottest};
use super::preview::Preview;
use super::suggest::{Suggestion, suggestions};
use super::writes::{OfBin, SIZE_STEPS, Writes};
use crate::aws::Capacity;
use crate::commands::dry_run::MAX_BIN_BYTES;
use crate::error::{RejectCode, Result};
use crate::model::{Item, Reject, Schema};
use crate::order::Bin;
use crate::pipeline::{Destination, Tracker};
use crate::runtime::{Computation, Machine};
use crate::settings::Settings;
use crate::transform::TypeSurvey;

const SAMPLES: usize = 3;
const MOST_ATTRIBUTES: usize = 20;

#[derive(Clone, Serialize)]
pub(crate) struct Findings {
    /// The first items as they would be stored.
    pub(crate) samples: Vec<Item>,
    #[serde(skip)]
    pub(crate) key_names: Vec<String>,
    /// The rejects by code, the commonest first.
    pub(crate) reject_reasons: Vec<RejectGroup>,
    pub(crate) sizes: Vec<SizeStep>,
    /// The hottest keys of the table, and then those of each global index.
    pub(crate) hottest_keys: Vec<Hottest>,
    pub(crate) estimate: Estimate,
    pub(crate) suggested_types: Vec<Suggestion>,
    /// `None` where every write is a plain put.
    pub(crate) preview: Option<Preview>,
}

/// The rejects that share a code.
#[derive(Clone, Serialize)]
pub(crate) struct RejectGroup {
    pub(crate) code: &'static str,
    /// The reason and the line of the first of them.
    pub(crate) reason: String,
    pub(crate) records: u64,
    pub(crate) first_line: u64,
    /// That line's file, in a plan for several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) first_source: Option<String>,
    /// The attributes at fault in the later rejects, apart from the one that `reason` names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) other_attributes: Vec<String>,
    #[serde(skip)]
    first_attribute: Option<String>,
}

#[derive(Clone, Serialize)]
pub(crate) struct SizeStep {
    pub(crate) up_to_kb: usize,
    pub(crate) items: u64,
}

/// The destination of a plan.
pub(super) struct Survey {
    schema: Schema,
    tracker: Tracker,
    settings: Settings,
    machine: Arc<dyn Machine>,
    reasons: BTreeMap<RejectCode, RejectGroup>,
    columns: TypeSurvey,
    pub(super) writes: Writes,
    hot_keys: HotKeys,
    /// The bins that other threads are looking at, oldest first.
    running: VecDeque<Computation<Result<OfBin>>>,
}

impl Survey {
    pub(super) fn new(schema: &Schema, settings: &Settings, tracker: &Tracker, machine: Arc<dyn Machine>) -> Self {
        Self {
            schema: schema.clone(),
            tracker: tracker.clone(),
            settings: settings.clone(),
            machine,
            reasons: BTreeMap::new(),
            columns: TypeSurvey::default(),
            writes: Writes::new(most_samples(settings)),
            hot_keys: HotKeys::new(schema),
            running: VecDeque::new(),
        }
    }

    /// Merges the oldest bins' results, until at most this many bins are still being examined.
    pub(super) async fn wait_until_running(&mut self, bins: usize) -> Result<()> {
        while self.running.len() > bins
            && let Some(oldest) = self.running.pop_front()
        {
            let (writes, sightings) = self.machine.result_of(oldest).await??;
            self.writes.merge(writes);
            sightings.into_iter().for_each(|sighting| self.hot_keys.see(sighting));
        }
        Ok(())
    }

    pub(super) fn finish(
        self,
        capacity: &Capacity,
        ttl_attribute: Option<String>,
        preview: Option<Preview>,
    ) -> Findings {
        let mut reject_reasons: Vec<RejectGroup> = self.reasons.into_values().collect();
        reject_reasons.sort_by_key(|reason| (std::cmp::Reverse(reason.records), reason.first_line));
        let hottest_keys = self.hot_keys.finish();
        Findings {
            samples: self.writes.samples.values().filter_map(|json| Item::from_typed_json(json).ok()).collect(),
            key_names: self.schema.table_keys().map(|key| key.name.clone()).collect(),
            sizes: SIZE_STEPS
                .into_iter()
                .zip(self.writes.sizes)
                .map(|(up_to_kb, items)| SizeStep { up_to_kb, items })
                .collect(),
            estimate: estimate::estimate(
                &self.writes.totals,
                &hottest_keys,
                capacity,
                self.settings.max_wcu,
                preview.as_ref(),
            ),
            preview,
            suggested_types: suggestions(self.columns, &Schema { ttl_attribute, ..self.schema }, &self.settings),
            reject_reasons,
            hottest_keys,
        }
    }
}

#[async_trait]
impl Destination for Survey {
    fn max_bin_bytes(&self) -> Option<usize> {
        Some(MAX_BIN_BYTES)
    }

    fn wants_types(&self) -> bool {
        true
    }

    fn see_types(&mut self, survey: TypeSurvey) {
        self.columns.merge(survey);
    }

    fn see_reject(&mut self, Reject { origin, reason }: &Reject) {
        let group = self.reasons.entry(reason.code()).or_insert_with(|| RejectGroup {
            code: reason.code().name(),
            reason: reason.to_string(),
            records: 0,
            first_line: origin.line,
            first_source: self.tracker.line(origin.record, origin.line).source.as_deref().map(str::to_owned),
            other_attributes: Vec::new(),
            first_attribute: reason.attribute().map(str::to_owned),
        });
        group.records += 1;
        let Some(attribute) = reason.attribute() else { return };
        let is_listed = group.first_attribute.iter().chain(&group.other_attributes).any(|listed| listed == attribute);
        if !is_listed && group.other_attributes.len() < MOST_ATTRIBUTES {
            group.other_attributes.push(attribute.to_owned());
        }
    }

    /// Examines the bin on another thread. Memory holds two such bins, and the next one that is being ordered.
    async fn write(&mut self, bin: Bin) -> Result<()> {
        let writes = Writes::new(most_samples(&self.settings));
        let schema = self.schema.clone();
        let tracker = self.tracker.clone();
        self.running.push_back(self.machine.compute(move || writes.of_bin(bin, &schema, &tracker)));
        self.wait_until_running(2).await
    }
}

/// How many sample items a plan keeps: at least enough to show every item of the first record.
fn most_samples(settings: &Settings) -> usize {
    SAMPLES.max(settings.items.len())
}
