//! Combines consecutive merges of one key into a single update.

use std::collections::{BTreeMap, HashSet, VecDeque};

use bytes::Bytes;

use super::result::RecordEnd;
use crate::error::Result;
use crate::model::{
    Action, GuardedKind, Item, ItemStats, ItemWrite, MAX_CHANGES, MAX_ITEM_BYTES, Mutation, Schema, Text, Value,
    item_size,
};
use crate::order::body::decode_body;

/// Each attribute's last value, or `None` to remove it, and the place of the record that gave that.
type Changes = BTreeMap<Text, (Option<Value>, usize)>;

/// Combines as many of the leading records as one request can hold, and says what becomes of each.
pub(super) fn leading(bodies: &VecDeque<Bytes>, schema: &Schema) -> Result<(Mutation, Vec<RecordEnd>)> {
    let mut changes = Changes::new();
    let mut bytes = 0;
    let mut count = 0;
    for body in bodies {
        let mutation = decode_body(body)?;
        let Action::Merge { removals, .. } = mutation.action() else { break };
        let sets = mutation.own()?.to_item()?.into_iter().map(|(name, value)| (name, Some(value)));
        let own: Vec<_> = sets.chain(removals.iter().map(|name| (name.into(), None))).collect();
        let size = |value: &Option<Value>| value.as_ref().map_or(0, Value::size);
        let replaced: Vec<usize> = own.iter().filter_map(|(name, _)| Some(size(&changes.get(name)?.0))).collect();
        bytes += own.iter().map(|(_, value)| size(value)).sum::<usize>();
        bytes -= replaced.iter().sum::<usize>();
        if count > 0 && (changes.len() + own.len() - replaced.len() > MAX_CHANGES || bytes > MAX_ITEM_BYTES) {
            break;
        }
        changes.extend(own.into_iter().map(|(name, value)| (name, (value, count))));
        count += 1;
    }
    // Every record sets the key's attributes, so the last record always counts as written.
    let mut ends = vec![RecordEnd::Superseded; count];
    changes.values().for_each(|(_, place)| ends[*place] = RecordEnd::Written);
    let written = bodies.iter().zip(&ends).filter(|(_, end)| **end == RecordEnd::Written);
    let records = written.map(|(body, _)| decode_body(body)).collect::<Result<_>>()?;
    Ok((join(records, changes, schema)?, ends))
}

/// Folds a key's earlier undo merges into the last. A load that compared twice can have two lines of undo data for a
/// key, and after a merge each may restore different attributes.
pub(super) fn with_earlier_undos<'a>(
    last: Mutation,
    earlier: impl DoubleEndedIterator<Item = &'a Bytes>,
    schema: &Schema,
) -> Result<Mutation> {
    let mut guarded = match last.action() {
        Action::Guarded(guarded) if matches!(guarded.kind, GuardedKind::Merge { .. }) => guarded.clone(),
        _ => return Ok(last),
    };
    let mut item = last.own()?.to_item()?;
    for body in earlier.rev() {
        let other = decode_body(body)?;
        if let Action::Guarded(other_guarded) = other.action() {
            guarded.take_in(&mut item, other_guarded, &other.own()?.to_item()?);
        }
    }
    let write = ItemWrite::new(&item, ItemStats { bytes: item_size(&item), ..ItemStats::default() }, schema)?;
    Ok(Mutation { stages: vec![vec![ItemWrite { action: Action::Guarded(guarded), ..write }]], ..last })
}

fn join(records: Vec<Mutation>, changes: Changes, schema: &Schema) -> Result<Mutation> {
    let mut joined = Mutation::default();
    let mut stats = ItemStats::default();
    let mut creates = false;
    for mut record in records {
        let own = record.own()?;
        creates = matches!(own.action, Action::Merge { creates: true, .. });
        stats.compressed |= own.stats.compressed;
        stats.offloaded |= own.stats.offloaded;
        stats.split |= own.stats.split;
        stats.near_limit |= own.stats.near_limit;
        record.stages.pop();
        joined.objects.append(&mut record.objects);
        joined.stages.append(&mut record.stages);
        joined.origin = record.origin;
        joined.sibling = record.sibling;
    }
    drop_replaced_writes(&mut joined.stages);
    let removals = changes.iter().filter(|(_, (value, _))| value.is_none()).map(|(name, _)| name.to_string()).collect();
    let item: Item = changes.into_iter().filter_map(|(name, (value, _))| Some((name, value?))).collect();
    let write = ItemWrite::new(&item, ItemStats { bytes: item_size(&item), ..stats }, schema)?;
    joined.stages.push(vec![ItemWrite { action: Action::Merge { removals, creates }, ..write }]);
    Ok(joined)
}

/// The records' split lists have the same keys. Only the last write of each is kept, as an earlier one could land late.
fn drop_replaced_writes(stages: &mut [Vec<ItemWrite>]) {
    let mut keys = HashSet::new();
    for stage in stages.iter_mut().rev() {
        stage.retain(|write| keys.insert(write.key.clone()));
    }
}
