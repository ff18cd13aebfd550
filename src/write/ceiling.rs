//! The most that a load may take, so that the table's other writers keep some capacity.

use std::num::NonZeroU32;

use super::pacer::SHARE_OF_CAPACITY;
use crate::aws::{Capacity, Consumed};

pub(super) struct Ceiling {
    max_wcu: Option<NonZeroU32>,
    pub(super) capacity: Capacity,
    consumed: Consumed,
}

impl Ceiling {
    pub(super) fn new(max_wcu: Option<NonZeroU32>, capacity: Capacity) -> Self {
        Self { max_wcu, capacity, consumed: Consumed::default() }
    }

    pub(super) fn follows_capacity(&self) -> bool {
        self.max_wcu.is_none()
    }

    pub(super) fn count(&mut self, consumed: &Consumed) {
        self.consumed.total += consumed.total;
        for (index, units) in &consumed.indexes {
            *self.consumed.indexes.entry(index.clone()).or_default() += units;
        }
    }

    /// The ceiling in units a second, indexes included. The table and each index have a capacity of their own, so
    /// this is the total at which the first of them reaches its share.
    pub(super) fn units_per_second(&self) -> f64 {
        if let Some(max_wcu) = self.max_wcu {
            return f64::from(max_wcu.get());
        }
        let Consumed { total, indexes } = &self.consumed;
        let table = self.capacity.table.map(|limit| (limit, Some(total - indexes.values().sum::<f64>())));
        let by_index = |(name, limit): &(String, f64)| {
            // Until DynamoDB has said what each index consumes, an index is taken to cost what the table does.
            (*limit, indexes.get(name).copied().or(indexes.is_empty().then_some(total / 2.0)))
        };
        let total_at_limit = |(limit, units): (f64, Option<f64>)| match units {
            _ if *total == 0.0 => limit,
            Some(units) if units > 0.0 => limit * total / units,
            _ => f64::INFINITY,
        };
        let limits = table.into_iter().chain(self.capacity.indexes.iter().map(by_index));
        SHARE_OF_CAPACITY * limits.map(total_at_limit).fold(f64::INFINITY, f64::min)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::aws::Consumed;

    fn ceiling(max_wcu: u32, table: Option<f64>, index: Option<f64>, index_units: f64) -> f64 {
        let indexes = index.map(|limit| ("by-day".to_owned(), limit)).into_iter().collect();
        let mut ceiling = Ceiling::new(
            NonZeroU32::new(max_wcu),
            Capacity { table, indexes, warm: Some(10.0), ..Capacity::default() },
        );
        let indexes = HashMap::from([("by-day".to_owned(), index_units)]);
        ceiling.count(&Consumed { total: 100.0 + index_units, indexes });
        ceiling.units_per_second()
    }

    #[test]
    fn the_first_of_the_table_and_its_indexes_to_reach_80_percent_sets_it() {
        assert_eq!(ceiling(0, None, None, 100.0), f64::INFINITY);
        assert_eq!(ceiling(0, Some(1000.0), None, 0.0), 800.0);
        assert_eq!(ceiling(0, Some(1000.0), Some(1000.0), 100.0), 1600.0);
        assert_eq!(ceiling(0, Some(1000.0), Some(100.0), 25.0), 400.0);
        assert_eq!(ceiling(0, Some(1000.0), Some(1.0), 0.0), 800.0);
    }

    #[test]
    fn the_setting_replaces_the_default() {
        assert_eq!(ceiling(5000, Some(1000.0), Some(100.0), 100.0), 5000.0);
    }
}
