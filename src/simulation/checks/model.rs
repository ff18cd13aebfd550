//! The serial model: what the manual says of applying records one by one. It shares no code with the writer.

use std::cmp::Ordering;

use crate::model::Item;
use crate::report::Records;
use crate::settings::Mode;
use crate::simulation::feed::{COLOUR, Condition, Flaw, Record, VERSION, text};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Applied,
    Skipped,
    Rejected,
}

/// Applies one record to the item under its key.
pub(super) fn apply(mode: Mode, record: &Record, stored: &mut Option<Item>) -> Effect {
    if record.flaw.is_some() || (mode == Mode::Update && stored.is_none()) {
        return Effect::Rejected;
    }
    let is_newer = |stored: &Item| {
        let versions = record.item.get(VERSION).zip(stored.get(VERSION));
        versions.is_none_or(|(own, theirs)| own.compare(theirs) == Some(Ordering::Greater))
    };
    let applies = match (mode, record.condition) {
        (Mode::Insert, _) | (_, Some(Condition::Absent)) => stored.is_none(),
        (Mode::Newer, _) => stored.as_ref().is_none_or(is_newer),
        (_, Some(Condition::Exists)) => stored.is_some(),
        (_, Some(Condition::IsRed)) => stored.as_ref().is_some_and(|item| item.get(COLOUR) == Some(&text("red"))),
        _ => true,
    };
    if !applies {
        return Effect::Skipped;
    }
    match mode {
        _ if record.is_delete => *stored = None,
        Mode::Merge | Mode::Update => stored.get_or_insert_default().extend(record.item.clone()),
        _ => *stored = Some(record.item.clone()),
    }
    Effect::Applied
}

/// Applies the records that one key has in one segment, and counts them as the manual's table of repeated keys does.
pub(super) fn apply_group(mode: Mode, group: &[&Record], stored: &mut Option<Item>, counts: &mut Records) {
    let effects: Vec<Effect> = group.iter().map(|record| apply(mode, record, stored)).collect();
    for (place, (record, effect)) in group.iter().zip(&effects).enumerate() {
        let later = group.iter().zip(&effects).skip(place + 1);
        let applied_later: Vec<&Record> = later.filter(|(_, it)| **it == Effect::Applied).map(|(it, _)| *it).collect();
        let is_superseded = match mode {
            _ if record.flaw == Some(Flaw::Reader) => false,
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
