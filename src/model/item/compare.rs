//! Compares values as DynamoDB does.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::hash::Hash;

use super::number::Number;
use super::value::{Item, Value};

impl Value {
    /// Orders two strings, two numbers or two binaries. Any other pair gives `None`.
    pub(crate) fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::S(a), Self::S(b)) => Some(a.cmp(b)),
            (Self::N(a), Self::N(b)) => Some(a.compare(b)),
            (Self::B(a), Self::B(b)) => Some(a.0.cmp(&b.0)),
            _ => None,
        }
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        let spelled = |set: &[Number]| set.iter().map(|it| it.canonical().into_text()).collect::<Vec<_>>();
        match (self, other) {
            (Self::N(a), Self::N(b)) => a.compare(b).is_eq(),
            (Self::L(a), Self::L(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is_same(b)),
            (Self::M(a), Self::M(b)) => a.is_same(b),
            (Self::Ss(a), Self::Ss(b)) => have_same_members(a, b),
            (Self::Ns(a), Self::Ns(b)) => have_same_members(&spelled(a), &spelled(b)),
            (Self::Bs(a), Self::Bs(b)) => have_same_members(a, b),
            _ => self == other,
        }
    }
}

impl Item {
    /// Whether two items are equal, ignoring how numbers are spelled and the order of sets.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().zip(other).all(|(a, b)| a.0 == b.0 && a.1.is_same(b.1))
    }

    /// Whether both items have the same value under this name, or neither has one.
    pub(crate) fn has_same(&self, name: &str, other: &Self) -> bool {
        match (self.get(name), other.get(name)) {
            (Some(own), Some(others)) => own.is_same(others),
            (own, others) => own.is_none() && others.is_none(),
        }
    }
}

fn have_same_members<T: Hash + Eq>(a: &[T], b: &[T]) -> bool {
    a.iter().collect::<HashSet<_>>() == b.iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_ordered_by_value() {
        let rising = ["-1E3", "-12.5", "-12", "-.5", "0", "1E-130", "0.11", "0.2", "9", "10", "10.01", "9e125"];
        let numbers = rising.map(|text| Number::parse(text).unwrap());
        for ((i, a), (j, b)) in numbers.iter().enumerate().flat_map(|a| numbers.iter().enumerate().map(move |b| (a, b)))
        {
            assert_eq!(a.compare(&b.canonical()), i.cmp(&j), "{a:?} {b:?}");
        }
    }

    #[test]
    fn an_item_is_the_same_as_what_dynamodb_returns_of_it() {
        let item = |json: &str| Item::from_typed_json(json.as_bytes()).unwrap();
        let sent = item(r#"{"a": {"L": [{"NS": ["1.0", "2"]}, {"N": "1e1"}]}, "b": {"SS": ["x", "y"]}}"#);
        assert!(sent.is_same(&item(r#"{"a": {"L": [{"NS": ["2", "1"]}, {"N": "10"}]}, "b": {"SS": ["y", "x"]}}"#)));
        assert!(!sent.is_same(&item(r#"{"a": {"L": [{"NS": ["2", "1"]}, {"N": "1"}]}, "b": {"SS": ["y", "x"]}}"#)));
    }
}
