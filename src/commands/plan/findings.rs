//! What a plan learns beyond a report's counts, gathered in fixed memory.

use std::collections::BTreeMap;

use async_trait::async_trait;
use serde::Serialize;
use serde_json::Value as Json;

use super::estimate;
use super::estimate::{Estimate, Totals};
use super::hot_keys::{HotKeys, Hottest};
use super::preview::{Preview, Sample};
use super::suggest::{Suggestion, suggestions};
use crate::aws::Capacity;
use crate::commands::dry_run::{MAX_BIN_BYTES, assume_landed};
use crate::error::{RejectCode, Result};
use crate::model::{Mutation, Reject, Schema};
use crate::order::Bin;
use crate::pipeline::{Destination, Tracker};
use crate::settings::Settings;
use crate::transform::TypeSurvey;

const SAMPLES: usize = 3;
const MOST_ATTRIBUTES: usize = 20;
/// The upper bounds of the size histogram's steps, in KB. Each KB costs one write unit.
const SIZE_STEPS: [usize; 7] = [1, 2, 4, 16, 64, 256, 400];

#[derive(Clone, Serialize)]
pub(crate) struct Findings {
    /// The first items as they would be stored, in DynamoDB JSON.
    pub(crate) samples: Vec<Json>,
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
    /// The attributes at fault in the others, beside the one that `reason` names.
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
    samples: BTreeMap<(u64, Option<u32>), bytes::Bytes>,
    reasons: BTreeMap<RejectCode, RejectGroup>,
    sizes: [u64; SIZE_STEPS.len()],
    hot_keys: HotKeys,
    columns: TypeSurvey,
    totals: Totals,
    pub(super) sample: Sample,
}

impl Survey {
    pub(super) fn new(schema: &Schema, settings: &Settings, tracker: &Tracker) -> Self {
        Self {
            schema: schema.clone(),
            tracker: tracker.clone(),
            settings: settings.clone(),
            samples: BTreeMap::new(),
            reasons: BTreeMap::new(),
            sizes: Default::default(),
            hot_keys: HotKeys::new(schema),
            columns: TypeSurvey::default(),
            totals: Totals::default(),
            sample: Sample::default(),
        }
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
            samples: self.samples.values().filter_map(|json| serde_json::from_slice(json).ok()).collect(),
            sizes: SIZE_STEPS
                .into_iter()
                .zip(self.sizes)
                .map(|(up_to_kb, items)| SizeStep { up_to_kb, items })
                .collect(),
            estimate: estimate::estimate(
                &self.totals,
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

    async fn write(&mut self, bin: Bin) -> Result<()> {
        let schema = self.schema.clone();
        let tracker = self.tracker.clone();
        assume_landed(bin, &schema, &tracker, |mutation, is_first| self.see_mutation(mutation, is_first))
    }
}

impl Survey {
    fn see_mutation(&mut self, mutation: &Mutation, is_first: bool) -> Result<()> {
        self.totals.add(mutation, is_first);
        for write in mutation.writes() {
            self.hot_keys.see(write);
            let step = SIZE_STEPS.iter().position(|kb| write.stats.bytes <= kb << 10);
            if let Some(step) = step
                && !write.action.deletes()
            {
                self.sizes[step] += 1;
            }
        }
        if !mutation.origin.is_record() {
            return Ok(());
        }
        let own = mutation.own()?;
        if is_first {
            self.sample.see(own, || self.tracker.line(mutation.origin.record, mutation.origin.line));
        }
        if !own.action.deletes() {
            self.samples.insert((mutation.origin.record, mutation.sibling), own.json.clone());
            if self.samples.len() > SAMPLES.max(self.settings.items.len()) {
                self.samples.pop_last();
            }
        }
        Ok(())
    }
}
