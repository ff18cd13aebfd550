//! Finds the stored items that a source lacks, and builds their deletes.

use std::collections::BTreeMap;

use super::difference::Difference;
use super::equality::{Opener, Table};
use super::joined::Joined;
use super::rules::Rules;
use super::stored::StoredGroup;
use super::trial::{Family, Trial, live};
use crate::error::Result;
use crate::model::{
    Action, Guarded, GuardedKind, Item, ItemStats, ItemWrite, Key, MARK, Mutation, Schema, Value, element, item_size,
};

pub(super) struct Missing<'a> {
    rules: &'a Rules,
    table: &'a dyn Table,
    deletes_before: u64,
    /// Items whose keys look like elements of a list that this load does not split, by their parent's key.
    suspects: BTreeMap<Key, Vec<(Key, Family)>>,
}

impl<'a> Missing<'a> {
    pub(super) fn new(rules: &'a Rules, table: &'a dyn Table, deletes_before: u64) -> Self {
        Self { rules, table, deletes_before, suspects: BTreeMap::new() }
    }

    /// Counts as missing what is stored under a key that the source lacks, unless it may be a list's element.
    pub(super) fn see_unclaimed(&mut self, key: &Key, stored: &StoredGroup, joined: &mut Joined) -> Result<()> {
        if !self.rules.finds_missing || stored.count_in_scope(false) == 0 {
            return Ok(());
        }
        let family = stored.family(false, self.rules)?;
        match element::place_in_any(key.sort_bytes()).filter(|place| !place.parent.is_empty()) {
            Some(place) => self.suspects.entry(key.with_sort(place.parent)).or_default().push((key.clone(), family)),
            None => self.remove_family(key, &family, joined)?,
        }
        Ok(())
    }

    /// Counts as missing the elements past their list's new length. `is_written` says if the parent will be written.
    pub(super) fn see_surplus(
        &self,
        key: &Key,
        stored: &Family,
        trial: &Trial,
        is_written: bool,
        joined: &mut Joined,
    ) -> Result<()> {
        let list = self.rules.split_list.as_deref().filter(|_| self.rules.finds_missing);
        let Some((list, Some(Some(parent)))) = list.map(|list| (list, trial.left.get(key))) else { return Ok(()) };
        let opener = Opener { table: self.table, unwritten: &trial.landed };
        let Some(count) = count_of(&*opener.ungathered(parent)?, list) else { return Ok(()) };
        let is_surplus =
            |key: &Key| element::place_in(key.sort_bytes(), list).is_some_and(|place| place.number > count);
        let surplus = Vec::from_iter(stored.iter().filter(|(key, _)| is_surplus(key)).map(|(_, item)| item));
        if surplus.is_empty() {
            return Ok(());
        }
        let check = is_written.then(|| check_of_count(parent, list, &self.rules.schema)).transpose()?;
        self.remove(check, [surplus], joined)
    }

    /// Fetches the parents of the `suspects`. A suspect is missing unless its parent counts it among a list's elements.
    pub(super) fn finish(self, joined: &mut Joined) -> Result<()> {
        const PARENTS_AT_ONCE: usize = 100;
        let schema = &self.rules.schema;
        for suspects in Vec::from_iter(&self.suspects).chunks(PARENTS_AT_ONCE) {
            let found = self.table.items(suspects.iter().filter_map(|(key, _)| schema.attributes_of(key)).collect())?;
            let parents = BTreeMap::from_iter(found.iter().filter_map(|item| Some((schema.key_of(item)?, item))));
            for (parent_key, children) in suspects {
                let parent = parents.get(parent_key).map(|parent| self.opener().ungathered(parent)).transpose()?;
                for (key, family) in *children {
                    let place = element::place_in_any(key.sort_bytes());
                    let is_missing = match place.zip(parent.as_ref()) {
                        Some((place, parent)) => count_of(parent, place.list).is_some_and(|count| place.number > count),
                        None => true,
                    };
                    if is_missing {
                        self.remove_family(key, family, joined)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn opener(&self) -> Opener<'_> {
        Opener { table: self.table, unwritten: &[] }
    }

    /// Deletes the parent before its elements, so that they are kept if the parent's delete does not land.
    fn remove_family(&self, key: &Key, family: &Family, joined: &mut Joined) -> Result<()> {
        let elements = family.iter().filter(|(other, _)| *other != key).map(|(_, item)| item);
        self.remove(None, [Vec::from_iter(live(family.get(key))), elements.collect()], joined)
    }

    /// Counts items as missing. Each stage of their deletes is sent only if all before it have landed.
    fn remove<const N: usize>(
        &self,
        check: Option<ItemWrite>,
        stages: [Vec<&Item>; N],
        joined: &mut Joined,
    ) -> Result<()> {
        let Rules { schema, deletes_missing, lists_differences, .. } = self.rules;
        for &item in stages.iter().flatten() {
            joined.findings.count_missing(|| schema.key_attributes(item));
            if *lists_differences {
                joined.differences.push(Difference::between([Some(item), None], &[], None, self.opener(), schema)?);
            }
            if *deletes_missing {
                joined.old_items.note(Some(item), None, self.rules)?;
            }
        }
        if !deletes_missing {
            return Ok(());
        }
        let mut writes = Vec::from_iter(check.map(|check| vec![check]));
        for stage in stages.iter().filter(|stage| !stage.is_empty()) {
            writes.push(stage.iter().map(|item| delete_of(item, schema)).collect::<Result<_>>()?);
        }
        // The writer tells mutations apart by their record and sibling, and these have no record.
        let sibling = Some((self.deletes_before + joined.findings.changes.missing) as u32);
        joined.deletes.push(Mutation { stages: writes, sibling, ..Mutation::default() })
    }
}

/// Deletes an item if it is still as it was read.
pub(crate) fn delete_of(stored: &Item, schema: &Schema) -> Result<ItemWrite> {
    let stats = ItemStats { bytes: item_size(stored), ..ItemStats::default() };
    let guarded = Guarded { kind: GuardedKind::DeleteMissing, expected: Some(stored.clone()) };
    let write = ItemWrite::new(&schema.key_attributes(stored), stats, schema)?;
    Ok(ItemWrite {
        units: schema.write_units(stored, stats.bytes),
        action: Action::Guarded(Box::new(guarded)),
        ..write
    })
}

/// A write that changes nothing, and lands only if a parent has this count for its list. It comes before the deletes of
/// the elements past that count, as the table may have rejected the write that lowered it.
fn check_of_count(parent: &Item, list: &str, schema: &Schema) -> Result<ItemWrite> {
    let holder = if parent.contains_key(list) { list } else { MARK };
    let mut item = schema.key_attributes(parent);
    item.extend(parent.get(holder).map(|value| (holder.to_owned(), value.clone())));
    let lacks_count = !item.contains_key(holder);
    let removals = Vec::from_iter(lacks_count.then(|| list.to_owned()));
    let guarded = Guarded { kind: GuardedKind::Merge { removals }, expected: Some(item.clone()) };
    let write = ItemWrite::new(&item, ItemStats { bytes: item_size(&item), ..ItemStats::default() }, schema)?;
    Ok(ItemWrite { action: Action::Guarded(Box::new(guarded)), ..write })
}

/// How many elements an ungathered parent says that its split list has. `None` if the count may be among gathered
/// attributes that could not be read, so that no element is known to be surplus.
fn count_of(parent: &Item, list: &str) -> Option<usize> {
    match parent.get(list) {
        Some(Value::N(count)) => Some(count.canonical().into_text().parse().unwrap_or_default()),
        None if parent.contains_key(MARK) => None,
        _ => Some(0),
    }
}
