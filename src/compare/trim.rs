//! Takes out of a mutation the large values and the list elements that the table has already.

use std::collections::HashSet;
use std::slice;

use super::dealing::is_part;
use super::equality::{Opener, Table};
use super::rules::Rules;
use super::trial::Family;
use crate::error::Result;
use crate::model::{Item, ItemStats, ItemWrite, Location, Mutation, Pointer, Request, Stored, Value, item_size};

/// Whether a mutation brings more than its own item.
pub(super) fn has_more_than_item(mutation: &Mutation) -> bool {
    !mutation.objects.is_empty() || mutation.writes().nth(1).is_some()
}

pub(super) fn trim(mutation: Mutation, stored: &Family, rules: &Rules, table: &dyn Table) -> Result<Mutation> {
    let own_key = mutation.own()?.key.clone();
    let opener = Opener { table, unwritten: slice::from_ref(&mutation) };
    let mut named = HashSet::new();
    let mut stages = Vec::new();
    for stage in &mutation.stages {
        let mut kept = Vec::new();
        for write in stage {
            if is_part(write) {
                kept.push(write.clone());
                continue;
            }
            let mut item = write.to_item()?;
            if let Some(old) = stored.get(&write.key) {
                reuse_values(&mut item, old, write, rules);
                if write.key != own_key && opener.differing(old, &item, &rules.ignored)?.is_empty() {
                    continue;
                }
            }
            named.extend(item.iter().filter_map(|(name, value)| pointer_in(name, value)).map(name_of));
            let stats = ItemStats { bytes: item_size(&item), ..write.stats };
            kept.push(ItemWrite { action: write.action.clone(), ..ItemWrite::new(&item, stats, &rules.schema)? });
        }
        stages.push(kept);
    }
    let is_named = |part: &ItemWrite| named.iter().any(|prefix| part.key.sort_bytes().starts_with(prefix.as_bytes()));
    stages.iter_mut().for_each(|stage| stage.retain(|write| !is_part(write) || is_named(write)));
    stages.retain(|stage| !stage.is_empty());
    let objects = mutation.objects.into_iter().filter(|object| named.contains(&object.key)).collect();
    Ok(Mutation { objects, stages, ..mutation })
}

/// Points an item at the old item's stored values wherever the checksums match.
fn reuse_values(item: &mut Item, old: &Item, write: &ItemWrite, rules: &Rules) {
    // Parts expire at the time that their parent had when they were written.
    let keeps_ttl = |name: &String| item.has_same(name, old) || (is_merge(write) && !item.contains_key(name));
    let keeps_ttl = rules.schema.ttl_attribute.as_ref().is_none_or(keeps_ttl);
    for (name, old_value) in old {
        let Some(value) = item.get_mut(name) else { continue };
        let Some((new, stored)) = pointer_in(name, value).zip(pointer_in(name, old_value)) else { continue };
        let is_in_same_place = match (&new.location, &stored.location) {
            (Location::Object { .. }, Location::Object { bucket, .. }) => rules.work_bucket.as_ref() == Some(bucket),
            (Location::Parts { .. }, Location::Parts { .. }) => keeps_ttl,
            _ => false,
        };
        let is_same = (new.kind, &new.sha256) == (stored.kind, &stored.sha256);
        if is_in_same_place && is_same && old_value.size() <= value.size() {
            *value = old_value.clone();
        }
    }
}

fn is_merge(write: &ItemWrite) -> bool {
    matches!(write.action.request(), Request::Update { .. })
}

fn pointer_in(name: &str, value: &Value) -> Option<Pointer> {
    if let Ok(Some(Stored::Pointer(pointer))) = Stored::recognise(name, value) { Some(pointer) } else { None }
}

/// The object's key, or the parts' prefix.
fn name_of(pointer: Pointer) -> String {
    match pointer.location {
        Location::Object { key, .. } => key,
        Location::Parts { prefix, .. } => prefix,
    }
}
