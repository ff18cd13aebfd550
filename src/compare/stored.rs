//! What the table has under one key of the join.

use super::dealing::Dealt;
use super::rules::Rules;
use super::trial::Family;
use crate::error::Result;
use crate::model::{Item, Key, damaged_mutation};
use crate::order::Frame;

#[derive(Default)]
pub(super) struct StoredGroup<'a> {
    pub(super) own: Option<Dealt<'a>>,
    /// Each element's JSON, and whether it lies in scope by itself.
    elements: Vec<(&'a [u8], bool)>,
}

impl<'a> StoredGroup<'a> {
    pub(super) fn of(frames: &[Frame<'a>]) -> Result<Self> {
        let mut group = Self::default();
        for frame in frames {
            match Dealt::of(frame)? {
                Dealt::Element { json, is_inside } => group.elements.push((json, is_inside)),
                own => group.own = Some(own),
            }
        }
        Ok(group)
    }

    pub(super) fn is_outside(&self) -> bool {
        matches!(self.own, Some(Dealt::Outside))
    }

    /// The JSON of an item in scope that has no elements.
    pub(super) fn only_item(&self) -> Option<&'a [u8]> {
        if let (Some(Dealt::Inside(json)), []) = (self.own, self.elements.as_slice()) { Some(json) } else { None }
    }

    /// The JSON of the elements in scope. An element is in scope if its parent is, or the source `has_records` for it.
    fn elements_in_scope(&self, has_records: bool) -> impl Iterator<Item = &'a [u8]> {
        let has_parent = has_records || matches!(self.own, Some(Dealt::Inside(_)));
        let elements =
            self.elements.iter().filter(move |(_, is_inside)| !self.is_outside() && (has_parent || *is_inside));
        elements.map(|(json, _)| *json)
    }

    pub(super) fn count_in_scope(&self, has_records: bool) -> u64 {
        u64::from(matches!(self.own, Some(Dealt::Inside(_)))) + self.elements_in_scope(has_records).count() as u64
    }

    /// The items in scope, and any tombstone.
    pub(super) fn family(&self, has_records: bool, rules: &Rules) -> Result<Family> {
        let own = if let Some(Dealt::Inside(json) | Dealt::Tombstone(json)) = self.own { Some(json) } else { None };
        let with_key = |json| -> Result<(Key, Item)> {
            let item = Item::from_typed_json(json).map_err(damaged_mutation)?;
            Ok((rules.schema.key_of(&item).ok_or_else(|| damaged_mutation("it has no key"))?, item))
        };
        own.into_iter().chain(self.elements_in_scope(has_records)).map(with_key).collect()
    }
}
