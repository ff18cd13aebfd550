//! How long a load would take and what it would cost.

use std::num::NonZeroU32;

use serde::Serialize;

use super::hot_keys::Hottest;
use super::preview::Preview;
use crate::aws::Capacity;
use crate::model::{Action, Mutation};
use crate::report::Report;
use crate::write::{DEFAULT_START, SHARE_OF_CAPACITY};

const PARTITION_UNITS: f64 = 1000.0;
/// The price of on-demand write units in us-east-1.
const DOLLARS_A_MILLION_UNITS: f64 = 0.625;
const DOLLARS_A_MILLION_READ_UNITS: f64 = 0.125;
const DOLLARS_A_THOUSAND_PUTS: f64 = 0.005;
/// The price of bulk put in its Standard tier, which counts an item as at least 1 KiB.
const DOLLARS_A_BULK_GIB: f64 = 0.1;
const EMPTY_TABLE: &str = "no item is there yet; replacing a larger one, or changing its index keys, costs more";

#[derive(Clone, Serialize)]
pub(crate) struct Estimate {
    pub(crate) seconds: f64,
    pub(crate) limited_by: String,
    pub(crate) dollars: f64,
    /// The cost through `riffle prepare` and DynamoDB's bulk put, if that can make these writes.
    pub(crate) bulk_put_dollars: Option<f64>,
    /// For a load that compares, the cost of writing every record instead. `bulk_put_dollars` then covers every record
    /// too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) full_load_dollars: Option<f64>,
    pub(crate) assumptions: Vec<String>,
}

impl Estimate {
    /// Adds the cost of a comparison's reads, and of a full load beside it. `can_bulk_put` says whether bulk put could
    /// do that full load.
    pub(super) fn add_comparison(&mut self, report: &Report, full_write_units: u64, can_bulk_put: bool) {
        let full_units = full_write_units as f64;
        self.seconds += report.seconds;
        self.dollars += report.read_units as f64 * DOLLARS_A_MILLION_READ_UNITS / 1e6;
        self.full_load_dollars = Some(full_units * DOLLARS_A_MILLION_UNITS / 1e6);
        // Bulk put bills by the KiB, which is what a write unit covers.
        self.bulk_put_dollars = can_bulk_put.then(|| full_units * DOLLARS_A_BULK_GIB / f64::from(1 << 20));
        let reads = format!(
            "${DOLLARS_A_MILLION_READ_UNITS} a million read units, and the comparison takes as long as it did here"
        );
        self.assumptions.retain(|assumption| assumption != EMPTY_TABLE);
        self.assumptions.push(reads);
    }
}

#[derive(Default)]
pub(super) struct Totals {
    units: u64,
    objects: u64,
    bulk_bytes: u64,
    is_beyond_bulk_put: bool,
}

impl Totals {
    pub(super) fn merge(&mut self, other: &Self) {
        self.units += other.units;
        self.objects += other.objects;
        self.bulk_bytes += other.bulk_bytes;
        self.is_beyond_bulk_put |= other.is_beyond_bulk_put;
    }

    pub(super) fn add(&mut self, mutation: &Mutation, is_first: bool) {
        self.objects += mutation.objects.len() as u64;
        self.is_beyond_bulk_put |=
            !is_first || matches!(mutation.action(), Action::Delete | Action::Change(..) | Action::Merge { .. });
        for write in mutation.writes() {
            self.units += u64::from(write.units);
            let index_units = write.units.saturating_sub(write.stats.write_units());
            self.bulk_bytes += write.stats.bytes.max(1024) as u64 + u64::from(index_units) * 1024;
        }
    }
}

/// Estimates a load's time, which its tightest limit sets, and its cost.
pub(super) fn estimate(
    totals: &Totals,
    hottest: &[Hottest],
    capacity: &Capacity,
    max_wcu: Option<NonZeroU32>,
    preview: Option<&Preview>,
) -> Estimate {
    let mut limits = Vec::new();
    let factor = preview.map_or(1.0, |preview| preview.units_factor);
    let mut limit = |units: u64, rate: f64, what: String| {
        limits.push((units as f64 * factor / rate, format!("{what}, {rate:.0} units a second")))
    };
    if let Some(most) = max_wcu {
        limit(totals.units, most.get().into(), "--max-wcu".to_owned());
    }
    let share = if max_wcu.is_some() { 1.0 } else { SHARE_OF_CAPACITY };
    for Hottest { index, write_units, keys, .. } in hottest {
        let (name, own) = match index {
            Some(index) => (format!("index {index}"), capacity.indexes.iter().find(|it| it.0 == *index).map(|it| it.1)),
            None => ("the table".to_owned(), capacity.table),
        };
        match (own, index, capacity.warm) {
            (Some(own), ..) => {
                limit(*write_units, own * share, format!("{:.0}% of the capacity of {name}", share * 100.0))
            }
            (None, None, Some(warm)) => limit(*write_units, warm, "the table's warm throughput".to_owned()),
            (None, None, None) => limit(*write_units, DEFAULT_START, "what a new on-demand table takes".to_owned()),
            (None, Some(_), _) => {}
        }
        if let Some(key) = keys.first() {
            limit(key.write_units, PARTITION_UNITS, format!("the hottest key of {name}"));
        }
    }
    let (seconds, limited_by) = limits.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    let assumptions = [
        Some(match preview {
            Some(_) => {
                "the stored items are like those sampled; the counts above take every write to succeed".to_owned()
            }
            None => EMPTY_TABLE.to_owned(),
        }),
        Some("nothing else writes, the table does not scale up, and the loader keeps up with it".to_owned()),
        Some(format!(
            "on-demand prices in us-east-1, ${DOLLARS_A_MILLION_UNITS} a million units, without storage or Lambda"
        )),
        (!totals.is_beyond_bulk_put)
            .then(|| format!("${DOLLARS_A_BULK_GIB:.2} a GiB for bulk put, in its Standard tier")),
        (totals.objects > 0).then(|| format!("${DOLLARS_A_THOUSAND_PUTS} for a thousand offloaded values")),
    ];
    let for_objects = totals.objects as f64 * DOLLARS_A_THOUSAND_PUTS / 1e3;
    let dollars = totals.units as f64 * factor * DOLLARS_A_MILLION_UNITS / 1e6 + for_objects;
    let in_bulk = totals.bulk_bytes as f64 * DOLLARS_A_BULK_GIB / f64::from(1 << 30) + for_objects;
    Estimate {
        seconds,
        limited_by,
        dollars,
        full_load_dollars: None,
        bulk_put_dollars: (!totals.is_beyond_bulk_put).then_some(in_bulk),
        assumptions: assumptions.into_iter().flatten().collect(),
    }
}
