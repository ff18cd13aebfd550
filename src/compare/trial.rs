//! Applies one key's records to a copy of its stored items, as the writer would to the table.

use std::collections::BTreeMap;
use std::mem;

use bytes::Bytes;

use super::dealing::is_part;
use super::rules::Rules;
use crate::error::{RejectCode, Result, internal};
use crate::model::{Action, Item, Key, Mutation, Origin, Outcome, is_tombstone, part};
use crate::order::{Dedupe, KeyGroup, KeyResult, Position};

/// The item under a key, and the elements of its split list.
pub(super) type Family = BTreeMap<Key, Item>;

pub(super) struct Trial {
    /// What the writes leave under each key that they touch.
    pub(super) left: BTreeMap<Key, Option<Item>>,
    /// The mutations that would land.
    pub(super) landed: Vec<Mutation>,
    pub(super) result: KeyResult,
}

/// The item, unless it is a tombstone.
pub(super) fn live(item: Option<&Item>) -> Option<&Item> {
    item.filter(|item| !is_tombstone(item))
}

impl Trial {
    /// Tries the mutations in `bodies` on the `stored` items. Rejects them all if the item `is_outside` the scope.
    pub(super) fn run(bodies: &[Bytes], stored: &Family, is_outside: bool, rules: &Rules) -> Result<Self> {
        if is_outside {
            return Self::reject_all(bodies, "the item that is stored under its key lies outside --scope", rules);
        }
        let mut leaves_scope = false;
        let mut left = BTreeMap::<Key, Option<Item>>::new();
        let mut landed = Vec::new();
        let result = for_each_mutation(bodies, rules, |mutation| {
            let own = mutation.own()?;
            let item = own.to_item()?;
            let current = left.get(&own.key).map_or(stored.get(&own.key), Option::as_ref);
            let outcome = own.action.judge(&item, current);
            if matches!(outcome, Outcome::KeyRejected(_) | Outcome::WriteRejected(_)) {
                return Ok(outcome);
            }
            let applied = own.action.apply(item, current.cloned());
            let is_data = |item: &&Item| !part::has_reserved_key(&rules.schema, item);
            leaves_scope |= live(applied.as_ref()).filter(is_data).is_some_and(|item| !rules.scope.has(item));
            if outcome == Outcome::Landed {
                for element in mutation.writes().rev().skip(1).filter(|write| !is_part(write)) {
                    left.insert(element.key.clone(), Some(element.to_item()?));
                }
                left.insert(own.key.clone(), applied);
                landed.push(mutation);
            }
            Ok(outcome)
        })?;
        if leaves_scope {
            return Self::reject_all(bodies, "the item lies outside --scope", rules);
        }
        Ok(Self { left, landed, result })
    }

    fn reject_all(bodies: &[Bytes], why: &str, rules: &Rules) -> Result<Self> {
        let result =
            for_each_mutation(bodies, rules, |_| Ok(Outcome::KeyRejected(RejectCode::OutOfScope.because(why))))?;
        Ok(Self { left: BTreeMap::new(), landed: Vec::new(), result })
    }

    /// Whether the result rests on a record's own condition, which only DynamoDB can judge.
    pub(super) fn is_uncertain(&self) -> bool {
        self.landed.len() > 1 && self.landed.iter().any(|mutation| matches!(mutation.action(), Action::PutIf(_)))
    }
}

/// Gives `judge` each mutation that the writer would send, given the outcomes that it returns.
fn for_each_mutation(
    bodies: &[Bytes],
    rules: &Rules,
    mut judge: impl FnMut(Mutation) -> Result<Outcome>,
) -> Result<KeyResult> {
    let (last, earlier) = bodies.split_last().ok_or_else(|| internal("a key has no records"))?;
    let group = KeyGroup { position: Position::default(), last: last.clone(), earlier: earlier.to_vec() };
    let (mut dedupe, first) = Dedupe::begin(group, &rules.schema)?;
    let mut next = Some(first);
    while let Some(mut mutation) = next {
        let original = mem::take(&mut mutation.origin.original);
        let origin = Origin { original, ..mutation.origin.clone() };
        let sibling = mutation.sibling;
        next = dedupe.advance(judge(mutation)?, origin, sibling, &rules.schema)?;
    }
    Ok(dedupe.result)
}
