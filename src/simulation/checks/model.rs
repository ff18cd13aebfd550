//! The serial model: what the manual says of applying records one by one. It shares no code with the writer.

use std::cmp::Ordering;

use crate::model::{Item, is_tombstone};
use crate::report::Records;
use crate::settings::Mode;
use crate::simulation::feed::{COLOUR, Condition, Flaw, Recipe, Record, VERSION, text, tombstone};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Applied,
    Skipped,
    Rejected,
}

/// Applies one record to the item under its key.
pub(super) fn apply(recipe: Recipe, record: &Record, stored: &mut Option<Item>) -> Effect {
    let mode = recipe.mode;
    let is_buried = stored.as_ref().is_some_and(is_tombstone);
    if record.is_left_out() {
        return Effect::Skipped;
    }
    if record.flaw.is_some() || (mode == Mode::Update && stored.is_none()) {
        return Effect::Rejected;
    }
    if is_buried && matches!(mode, Mode::Merge | Mode::Update) {
        return Effect::Rejected;
    }
    let order = stored.as_ref().and_then(|stored| by_version(&record.item, stored));
    let applies = match (mode, record.condition) {
        (Mode::Insert, _) => stored.is_none() || is_buried,
        (Mode::Newer, _) => order.is_none_or(Ordering::is_gt),
        _ if recipe.has_versions => order.is_none_or(Ordering::is_ge),
        (_, Some(Condition::Absent)) => stored.is_none(),
        (_, Some(Condition::Exists)) => stored.is_some(),
        (_, Some(Condition::IsRed)) => stored.as_ref().is_some_and(|item| item.get(COLOUR) == Some(&text("red"))),
        _ => true,
    };
    if !applies {
        return Effect::Skipped;
    }
    match mode {
        _ if record.is_delete => {
            let version = record.item.get(VERSION).filter(|_| recipe.has_tombstones);
            *stored = version.map(|version| tombstone(record.key, version.clone()));
        }
        Mode::Merge | Mode::Update => stored.get_or_insert_default().extend(record.item.clone()),
        _ => *stored = Some(record.item.clone()),
    }
    Effect::Applied
}

fn by_version(own: &Item, other: &Item) -> Option<Ordering> {
    own.get(VERSION)?.compare(other.get(VERSION)?)
}

/// Applies the records that one key has in one segment, and counts them as the manual's table of repeated keys does.
pub(super) fn apply_group(recipe: Recipe, group: &[&Record], stored: &mut Option<Item>, counts: &mut Records) {
    let mut effects = Vec::new();
    for (place, record) in group.iter().enumerate() {
        // Inside one group, a delete holds off a lower version even with no tombstone.
        let is_higher =
            |other: &&Record| other.flaw.is_none() && by_version(&other.item, &record.item) == Some(Ordering::Greater);
        let is_late = recipe.has_versions && group[..place].iter().filter(|other| other.is_delete).any(is_higher);
        effects.push(if is_late && record.flaw.is_none() { Effect::Skipped } else { apply(recipe, record, stored) });
    }
    for (place, (record, effect)) in group.iter().zip(&effects).enumerate() {
        let later = group.iter().zip(&effects).skip(place + 1);
        let applied_later: Vec<&Record> = later.filter(|(_, it)| **it == Effect::Applied).map(|(it, _)| *it).collect();
        let is_superseded = match recipe.mode {
            _ if record.flaw == Some(Flaw::Reader) || record.is_left_out() => false,
            Mode::Merge | Mode::Update => {
                record.item.iter().all(|(name, _)| applied_later.iter().any(|later| later.item.contains_key(name)))
            }
            _ => applied_later.iter().any(|later| later.condition.is_none()),
        };
        let count = match effect {
            _ if is_superseded => &mut counts.superseded,
            Effect::Applied => &mut counts.written,
            Effect::Skipped => &mut counts.skipped,
            Effect::Rejected => &mut counts.rejected,
        };
        *count += 1;
        counts.read += 1;
    }
}
