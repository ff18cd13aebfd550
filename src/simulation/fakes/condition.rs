//! Evaluates the few kinds of condition that Riffle and the simulated files use.

use std::cmp::Ordering;

use crate::model::{Item, TableExpression};

/// `None` if the condition is malformed.
pub(super) fn holds(condition: &TableExpression, stored: Option<&Item>) -> Option<bool> {
    let mut any = false;
    for alternative in condition.text.split(" OR ") {
        let mut all = true;
        for term in alternative.split(" AND ") {
            all &= term_holds(term, condition, stored)?;
        }
        any |= all;
    }
    Some(any)
}

fn term_holds(
    term: &str,
    TableExpression { names, values, .. }: &TableExpression,
    stored: Option<&Item>,
) -> Option<bool> {
    let attribute = |name: &str| stored?.get(names.get(name).map_or(name, String::as_str));
    let compare = |name, value| attribute(name)?.compare(values.get(value)?);
    match term.split([' ', '(', ')']).collect::<Vec<_>>()[..] {
        ["attribute_exists", name, ""] => Some(attribute(name).is_some()),
        ["attribute_not_exists", name, ""] => Some(attribute(name).is_none()),
        [name, "=", value] => Some(attribute(name).zip(values.get(value)).is_some_and(|(a, b)| a.is_same(b))),
        [name, "<", value] => Some(compare(name, value) == Some(Ordering::Less)),
        [name, "<=", value] => Some(compare(name, value).is_some_and(Ordering::is_le)),
        _ => None,
    }
}
