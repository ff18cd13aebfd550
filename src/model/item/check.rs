//! What DynamoDB demands of any attribute.

use std::collections::HashSet;
use std::hash::Hash;

use super::value::Value;
use crate::error::{Reason, RejectCode};

const MAX_NAME_BYTES: usize = 65_535;
/// The most levels of nesting, with the attribute itself as level 1.
const MAX_LEVELS: usize = 32;

/// The error completes a sentence about the attribute.
pub(crate) fn check_attribute(name: &str, value: &Value) -> Result<(), Reason> {
    check_entry(name, value, 1)
}

fn check_entry(name: &str, value: &Value, level: usize) -> Result<(), Reason> {
    match name.len() {
        0 => Err(RejectCode::InvalidValue.because("has an empty name, or holds one, which DynamoDB refuses")),
        1..=MAX_NAME_BYTES => check_value(value, level),
        _ => Err(RejectCode::InvalidValue.because("has a name longer than DynamoDB's 65,535 bytes, or holds one")),
    }
}

fn check_value(value: &Value, level: usize) -> Result<(), Reason> {
    if level > MAX_LEVELS {
        return Err(RejectCode::InvalidValue.because("is nested deeper than DynamoDB's 32 levels"));
    }
    match value {
        Value::L(list) => list.iter().try_for_each(|element| check_value(element, level + 1)),
        Value::M(map) => map.iter().try_for_each(|(name, entry)| check_entry(name, entry, level + 1)),
        Value::Ss(set) => check_set(set.iter()),
        Value::Ns(set) => check_set(set.iter().map(|number| number.canonical().into_text())),
        Value::Bs(set) => check_set(set.iter()),
        Value::S(_) | Value::N(_) | Value::B(_) | Value::Bool(_) | Value::Null => Ok(()),
    }
}

fn check_set(members: impl ExactSizeIterator<Item = impl Hash + Eq>) -> Result<(), Reason> {
    match members.len() {
        0 => Err(RejectCode::InvalidValue.because("holds an empty set, which DynamoDB refuses")),
        count if members.collect::<HashSet<_>>().len() < count => {
            Err(RejectCode::InvalidValue.because("holds a set with a repeated member"))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::item::number::Number;

    #[test]
    fn a_scalar_may_sit_inside_31_containers() {
        let nested = |depth| (0..depth).fold(Value::Null, |inner, _| Value::L(vec![inner]));
        assert_eq!(check_attribute("a", &nested(31)), Ok(()));
        assert!(check_attribute("a", &nested(32)).unwrap_err().to_string().contains("32 levels"));
    }

    #[test]
    fn sets_need_distinct_members() {
        let numbers = |texts: &[&str]| Value::Ns(texts.iter().map(|text| Number::parse(text).unwrap()).collect());
        assert_eq!(check_attribute("a", &numbers(&["1", "10"])), Ok(()));
        assert!(check_attribute("a", &numbers(&["1", "1.0"])).unwrap_err().to_string().contains("repeated"));
        assert!(check_attribute("a", &numbers(&[])).unwrap_err().to_string().contains("empty set"));
    }
}
