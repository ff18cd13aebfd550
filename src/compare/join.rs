//! Joins one portion of the source with the same portion of the table, key by key.

use bytes::Bytes;

use super::dealing::{Dealt, hash_of_part};
use super::difference::Difference;
use super::equality::{Opener, Table};
use super::joined::Joined;
use super::missing::Missing;
use super::rules::Rules;
use super::stored::StoredGroup;
use super::trial::{Family, Trial, live};
use super::trim::{has_more_than_item, trim};
use crate::error::Result;
use crate::model::{Action, Item, Key, Mutation, damaged_mutation, is_tombstone};
use crate::order::{Frame, FrameEncoder, KeyResult, decode_body};

struct Joiner<'a> {
    rules: &'a Rules,
    table: &'a dyn Table,
    missing: Missing<'a>,
    joined: Joined,
}

/// Compares the frames of one portion. `deletes_before` counts the missing items of the earlier portions.
pub(crate) fn join(
    source: &Bytes,
    stored: &[u8],
    deletes_before: u64,
    rules: &Rules,
    table: &dyn Table,
) -> Result<Joined> {
    let missing = Missing::new(rules, table, deletes_before);
    let mut joiner = Joiner { rules, table, missing, joined: Joined::default() };
    let source_frames = sorted(source)?;
    let stored_frames = sorted(stored)?;
    let mut records = source_frames.as_slice();
    let mut items = stored_frames.as_slice();
    while let Some(first) =
        records.first().into_iter().chain(items.first()).min_by(|a, b| order_of(a).cmp(&order_of(b)))
    {
        let of_source = take_key(&mut records, first);
        let of_table = StoredGroup::of(take_key(&mut items, first))?;
        joiner.join_key(
            &Key::from_bytes(Bytes::copy_from_slice(first.key.as_bytes())),
            of_source,
            &of_table,
            source,
        )?;
    }
    let Joiner { missing, mut joined, .. } = joiner;
    missing.finish(&mut joined)?;
    Ok(joined)
}

fn order_of<'a>(frame: &'a Frame) -> (&'a [u8], u64) {
    (frame.key.as_bytes(), frame.record)
}

fn sorted(mut bytes: &[u8]) -> Result<Vec<Frame<'_>>> {
    let mut frames = Vec::new();
    while !bytes.is_empty() {
        frames.push(Frame::take_from(&mut bytes).map_err(damaged_mutation)?);
    }
    frames.sort_by(|a, b| order_of(a).cmp(&order_of(b)));
    Ok(frames)
}

/// Takes off the leading frames that have the key of `first`.
fn take_key<'s, 'a>(frames: &mut &'s [Frame<'a>], first: &Frame) -> &'s [Frame<'a>] {
    let count = frames.iter().take_while(|frame| frame.key == first.key).count();
    frames.split_off(..count).unwrap_or_default()
}

impl Joiner<'_> {
    fn join_key(&mut self, key: &Key, of_source: &[Frame], stored: &StoredGroup, source: &Bytes) -> Result<()> {
        self.joined.findings.in_scope += stored.count_in_scope(!of_source.is_empty());
        if of_source.is_empty() {
            return self.missing.see_unclaimed(key, stored, &mut self.joined);
        }
        // A frame with no body stands for a rejected record, and only keeps its key from being missing.
        let records = Vec::from_iter(of_source.iter().filter(|frame| !frame.body.is_empty()));
        let Some(last) = records.last() else { return Ok(()) };
        self.joined.findings.full_write_units += u64::from(last.units);
        let mutation = decode_body(last.body)?;
        if records.len() == 1 && is_stored_already(&mutation, stored)? {
            self.joined.findings.changes.unchanged += 1;
            self.joined.unwritten.add_unwritten(KeyResult::of_skipped(mutation));
            return Ok(());
        }

        let family = stored.family(true, self.rules)?;
        let trimmed = self.trimmed(records.len() == 1, mutation, &family)?;
        let trimmed_frame = (!trimmed.is_empty()).then(|| Frame::take_from(&mut trimmed.as_ref())).transpose();
        let trimmed_frame = trimmed_frame.map_err(damaged_mutation)?;
        let (records, buffer) = match &trimmed_frame {
            Some(frame) => (vec![frame], &trimmed),
            None => (records, source),
        };
        let bodies = Vec::from_iter(records.iter().map(|frame| buffer.slice_ref(frame.body)));
        let trial = Trial::run(&bodies, &family, stored.is_outside(), self.rules)?;
        // Only a stored part's hash is known, so a record that differs from that part is always written.
        let is_uncertain = trial.is_uncertain() || matches!(stored.own, Some(Dealt::Part(_)));
        let must_write = self.judge(key, &family, &trial)? || is_uncertain;
        self.missing.see_surplus(key, &family, &trial, must_write, &mut self.joined)?;
        if !must_write {
            self.joined.unwritten.add_unwritten(trial.result);
            return Ok(());
        }
        records.iter().for_each(|frame| self.joined.writes.push_frame(frame));
        trial
            .left
            .iter()
            .try_for_each(|(key, left)| self.joined.old_items.note(family.get(key), left.as_ref(), self.rules))
    }

    /// The frame of a key's only mutation, without what the table has already. It is empty if there is nothing to trim.
    fn trimmed(&self, is_only: bool, mutation: Mutation, stored: &Family) -> Result<Bytes> {
        let mut frame = FrameEncoder::default();
        if is_only && has_more_than_item(&mutation) && !stored.is_empty() {
            frame.push(trim(mutation, stored, self.rules, self.table)?)?;
        }
        Ok(frame.into_bytes())
    }

    /// Counts the key, and says whether the trial has changed anything.
    fn judge(&mut self, key: &Key, stored: &Family, trial: &Trial) -> Result<bool> {
        let Self { rules, table, joined, .. } = self;
        let opener = Opener { table: *table, unwritten: &trial.landed };
        let mut differs = false;
        let mut moves_tombstone = false;
        for (key, left) in &trial.left {
            moves_tombstone |= differ_as_tombstones(stored.get(key), left.as_ref(), rules);
            let items = [live(stored.get(key)), live(left.as_ref())];
            let names = match items {
                [Some(old), Some(new)] => opener.differing(old, new, &rules.ignored)?,
                _ => Vec::new(),
            };
            if items[0].is_some() == items[1].is_some() && names.is_empty() {
                continue;
            }
            differs = true;
            if rules.lists_differences {
                let origin = trial.landed.last().map(|mutation| &mutation.origin);
                joined.differences.push(Difference::between(items, &names, origin, opener, &rules.schema)?);
            }
        }
        let changes = &mut joined.findings.changes;
        match live(stored.get(key)) {
            Some(old) if differs => joined.findings.count_changed(|| rules.schema.key_attributes(old)),
            None if differs => changes.added += 1,
            _ if trial.landed.is_empty() && trial.result.has_rejects() => {}
            _ => changes.unchanged += 1,
        }
        Ok(differs || moves_tombstone)
    }
}

/// Whether the stored item has the exact bytes that the mutation would write. Most unchanged keys need no `Trial`.
fn is_stored_already(mutation: &Mutation, stored: &StoredGroup) -> Result<bool> {
    let own = mutation.own()?;
    let only_sets = match &own.action {
        Action::Merge { removals, .. } => removals.is_empty(),
        action => !action.deletes(),
    };
    Ok(match stored.own {
        _ if !only_sets || has_more_than_item(mutation) => false,
        Some(Dealt::Part(hash)) => hash == hash_of_part(own.to_item()?)?,
        _ => stored.only_item() == Some(&own.json),
    })
}

/// Whether a tombstone is added, removed or changed. Readers never see one, but it must be written to block late
/// updates. Its TTL is new in every load, so only its version is compared, if there is one.
fn differ_as_tombstones(old: Option<&Item>, new: Option<&Item>, rules: &Rules) -> bool {
    match ([old, new].map(|item| item.filter(|item| is_tombstone(item))), &rules.version_attribute) {
        ([Some(old), Some(new)], Some(version)) => !old.has_same(version, new),
        ([Some(old), Some(new)], None) => !old.is_same(new),
        ([old, new], _) => old.is_some() || new.is_some(),
    }
}
