//! Undo format 1: how to take one item's change back, as a line of JSON.
//!
//! The line is a record of DynamoDB's incremental export, for the change from the item that a load left to the one that
//! it found. So an undo's rejects can be loaded like any export, which restores the old items unconditionally.

use serde::Serialize;

use super::action::Action;
use super::guarded::{Guarded, GuardedKind};
use super::item::{Item, Value, parse_json, typed_item};
use crate::error::{Reason, RejectCode};

#[derive(Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Reversal {
    #[serde(rename = "Keys")]
    pub(crate) key: Item,
    #[serde(rename = "OldImage", skip_serializing_if = "Option::is_none")]
    pub(crate) left: Option<Item>,
    #[serde(rename = "NewImage", skip_serializing_if = "Option::is_none")]
    pub(crate) found: Option<Item>,
}

impl Reversal {
    pub(crate) fn parse(line: &str) -> Result<Self, Reason> {
        let malformed = || RejectCode::MalformedRecord.because("the line is not undo data");
        let Value::M(mut fields) = parse_json(line.as_bytes())? else { return Err(malformed()) };
        let mut take = |name| match fields.remove(name) {
            Some(Value::M(image)) => typed_item(image).map(Some),
            Some(_) => Err(malformed()),
            None => Ok(None),
        };
        Ok(Self { key: take("Keys")?.ok_or_else(malformed)?, left: take("OldImage")?, found: take("NewImage")? })
    }

    /// The write that takes the change back. After a merge it touches only the attributes that differ.
    pub(crate) fn into_write(self, was_merge: bool) -> (Item, Action) {
        let Self { key, left, found } = self;
        let (item, kind, expected) = match (found, left) {
            (Some(found), Some(left)) if was_merge => {
                let touched = |image: &Item| -> Item {
                    let is_touched = |name: &str| key.contains_key(name) || !found.has_same(name, &left);
                    image.clone().into_iter().filter(|(name, _)| is_touched(name)).collect()
                };
                let added = left.iter().filter(|(name, _)| !found.contains_key(name));
                let removals = added.map(|(name, _)| name.to_string()).collect();
                (touched(&found), GuardedKind::Merge { removals }, Some(touched(&left)))
            }
            (Some(found), left) => (found, GuardedKind::Put, left),
            (None, left) => (key, GuardedKind::Delete, left),
        };
        (item, Action::Guarded(Box::new(Guarded { kind, expected })))
    }
}
