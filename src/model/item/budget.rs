//! Bounds the count of values in one record. A value of two bytes in a file takes up to 80 in memory.

use super::value::Value;
use crate::error::{Reason, RejectCode};

const MAX_VALUES: usize = 5_000_000;

/// How many more values a record may have.
pub(crate) struct ValueBudget(usize);

impl Default for ValueBudget {
    fn default() -> Self {
        Self(MAX_VALUES)
    }
}

impl ValueBudget {
    /// Enough for any record's value as a stored payload, in whose DynamoDB JSON each value counts twice. The rest is
    /// for a row's own columns, once they are gathered.
    pub(crate) const OF_PAYLOAD: Self = Self(2 * MAX_VALUES + MAX_VALUES / 5);

    /// Counts `values` against the budget. The error is worded to follow an attribute's name.
    pub(crate) fn spend(&mut self, values: usize) -> Result<(), Reason> {
        self.0 = self.0.checked_sub(values).ok_or_else(|| {
            RejectCode::TooManyValues.because("takes the record past the limit of 5 million values; store it as text")
        })?;
        Ok(())
    }

    /// Counts the values inside a list, a map or a set against the budget.
    pub(crate) fn spend_on(&mut self, value: &Value) -> Result<(), Reason> {
        self.spend(values_inside(value))
    }
}

fn values_inside(value: &Value) -> usize {
    match value {
        Value::L(list) => list.len() + list.iter().map(values_inside).sum::<usize>(),
        Value::M(map) => map.len() + map.iter().map(|(_, value)| values_inside(value)).sum::<usize>(),
        Value::Ss(set) => set.len(),
        Value::Ns(set) => set.len(),
        Value::Bs(set) => set.len(),
        Value::S(_) | Value::N(_) | Value::B(_) | Value::Bool(_) | Value::Null => 0,
    }
}
