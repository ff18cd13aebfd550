//! Staged format 2: a mutation as the body of a frame, in memory, in scratch files and in staged runs.
//!
//! Postcard writes no names, so the order of the fields and variants below is the format. A new variant goes
//! last, and nothing else ever changes.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::error::{Result, internal};
use crate::model::{
    Action, ChangeKind, Guarded, GuardedKind, Item, ItemStats, ItemWrite, Key, Mutation, Object, Origin,
    TableExpression, damaged_mutation,
};

#[derive(Serialize, Deserialize)]
struct Body {
    record: u64,
    line: u64,
    original: String,
    objects: Vec<StoredObject>,
    stages: Vec<Vec<StoredWrite>>,
}

#[derive(Serialize, Deserialize)]
struct StoredObject {
    key: String,
    content_type: String,
    metadata: Vec<(String, String)>,
    body: Bytes,
}

#[derive(Serialize, Deserialize)]
struct StoredWrite {
    key: Bytes,
    units: u32,
    bytes: usize,
    near_limit: bool,
    compressed: bool,
    offloaded: bool,
    split: bool,
    index_hashes: Vec<Option<u64>>,
    json: Bytes,
}

/// Follows the body, unless that is a record's only mutation and a plain put. Format 1 had no trailers.
#[derive(Serialize, Deserialize)]
struct Trailer {
    sibling: Option<u32>,
    /// The action of the record's own item. Its parts and list elements are plain puts, unless this is `Each`.
    action: StoredAction,
}

#[derive(Serialize, Deserialize)]
enum StoredAction {
    Put,
    Delete,
    Insert,
    Newer {
        version_attribute: String,
    },
    PutIf {
        text: String,
        names: BTreeMap<String, String>,
        values_json: String,
    },
    Merge {
        removals: Vec<String>,
        creates: bool,
    },
    ChangePut {
        version_attribute: String,
    },
    ChangeDelete {
        version_attribute: String,
    },
    ChangeTombstone {
        version_attribute: String,
    },
    Guarded {
        kind: StoredGuard,
        expected_json: Option<String>,
    },
    /// The action of each write, if any but the last is not a plain put. They are bytes, so that they cannot nest.
    Each(Vec<Vec<u8>>),
}

#[derive(Serialize, Deserialize)]
enum StoredGuard {
    DeleteMissing,
    Delete,
    Put,
    Merge { removals: Vec<String> },
}

/// Appends a mutation's body to `bytes`.
pub(super) fn encode(mutation: Mutation, bytes: Vec<u8>) -> Result<Vec<u8>> {
    let action = match mutation.writes().rev().skip(1).all(|write| write.action == Action::Put) {
        true => StoredAction::of(mutation.action().clone())?,
        false => {
            let as_bytes =
                |it: &ItemWrite| postcard::to_stdvec(&StoredAction::of(it.action.clone())?).map_err(internal);
            StoredAction::Each(mutation.writes().map(as_bytes).collect::<Result<_>>()?)
        }
    };
    let needs_trailer = mutation.sibling.is_some() || !matches!(action, StoredAction::Put);
    let trailer = needs_trailer.then_some(Trailer { sibling: mutation.sibling, action });
    let Mutation { origin: Origin { record, line, original }, objects, stages, .. } = mutation;
    let body = Body {
        record,
        line,
        original,
        objects: convert_all(objects),
        stages: stages.into_iter().map(convert_all).collect(),
    };
    let bytes = postcard::to_extend(&body, bytes).map_err(internal)?;
    match trailer {
        Some(trailer) => postcard::to_extend(&trailer, bytes).map_err(internal),
        None => Ok(bytes),
    }
}

pub(crate) fn decode_body(bytes: &[u8]) -> Result<Mutation> {
    let (Body { record, line, original, objects, stages }, rest) =
        postcard::take_from_bytes(bytes).map_err(damaged_mutation)?;
    let mut mutation = Mutation {
        origin: Origin { record, line, original },
        objects: convert_all(objects),
        stages: stages.into_iter().map(convert_all).collect(),
        sibling: None,
    };
    if !rest.is_empty() {
        let Trailer { sibling, action } = postcard::from_bytes(rest).map_err(damaged_mutation)?;
        mutation.sibling = sibling;
        let mut writes = mutation.stages.iter_mut().flatten();
        if let StoredAction::Each(actions) = action {
            for (write, action) in writes.zip(actions) {
                write.action =
                    postcard::from_bytes::<StoredAction>(&action).map_err(damaged_mutation)?.into_action()?;
            }
        } else if let Some(own) = writes.next_back() {
            own.action = action.into_action()?;
        }
    }
    Ok(mutation)
}

#[cfg(any(test, feature = "fuzz"))]
pub(crate) fn encode_body(mutation: Mutation) -> Result<Bytes> {
    encode(mutation, Vec::new()).map(Bytes::from)
}

fn convert_all<A, B: From<A>>(list: Vec<A>) -> Vec<B> {
    list.into_iter().map(B::from).collect()
}

impl From<Object> for StoredObject {
    fn from(Object { key, content_type, metadata, body }: Object) -> Self {
        Self { key, content_type, metadata, body }
    }
}

impl From<StoredObject> for Object {
    fn from(StoredObject { key, content_type, metadata, body }: StoredObject) -> Self {
        Self { key, content_type, metadata, body }
    }
}

impl From<ItemWrite> for StoredWrite {
    fn from(ItemWrite { key, units, stats, index_hashes, json, action: _ }: ItemWrite) -> Self {
        let ItemStats { bytes, near_limit, compressed, offloaded, split } = stats;
        Self { key: key.into_bytes(), units, bytes, near_limit, compressed, offloaded, split, index_hashes, json }
    }
}

impl From<StoredWrite> for ItemWrite {
    fn from(stored: StoredWrite) -> Self {
        let StoredWrite { key, units, bytes, near_limit, compressed, offloaded, split, index_hashes, json } = stored;
        let stats = ItemStats { bytes, near_limit, compressed, offloaded, split };
        Self { key: Key::from_bytes(key), units, stats, index_hashes, json, action: Action::Put }
    }
}

impl StoredAction {
    fn of(action: Action) -> Result<Self> {
        Ok(match action {
            Action::Put => Self::Put,
            Action::Delete => Self::Delete,
            Action::Insert => Self::Insert,
            Action::Newer(version_attribute) => Self::Newer { version_attribute },
            Action::PutIf(condition) => {
                let TableExpression { text, names, values } = *condition;
                Self::PutIf { text, names, values_json: serde_json::to_string(&values).map_err(internal)? }
            }
            Action::Merge { removals, creates } => Self::Merge { removals, creates },
            Action::Change(version_attribute, ChangeKind::Put) => Self::ChangePut { version_attribute },
            Action::Change(version_attribute, ChangeKind::Delete) => Self::ChangeDelete { version_attribute },
            Action::Change(version_attribute, ChangeKind::Tombstone) => Self::ChangeTombstone { version_attribute },
            Action::Guarded(guarded) => {
                let expected_json =
                    guarded.expected.as_ref().map(serde_json::to_string).transpose().map_err(internal)?;
                let kind = match guarded.kind {
                    GuardedKind::DeleteMissing => StoredGuard::DeleteMissing,
                    GuardedKind::Delete => StoredGuard::Delete,
                    GuardedKind::Put => StoredGuard::Put,
                    GuardedKind::Merge { removals } => StoredGuard::Merge { removals },
                };
                Self::Guarded { kind, expected_json }
            }
        })
    }

    fn into_action(self) -> Result<Action> {
        Ok(match self {
            Self::Put => Action::Put,
            Self::Delete => Action::Delete,
            Self::Insert => Action::Insert,
            Self::Newer { version_attribute } => Action::Newer(version_attribute),
            Self::PutIf { text, names, values_json } => {
                let values = Item::from_typed_json(values_json.as_bytes()).map_err(damaged_mutation)?;
                Action::PutIf(Box::new(TableExpression { text, names, values }))
            }
            Self::Merge { removals, creates } => Action::Merge { removals, creates },
            Self::ChangePut { version_attribute } => Action::Change(version_attribute, ChangeKind::Put),
            Self::ChangeDelete { version_attribute } => Action::Change(version_attribute, ChangeKind::Delete),
            Self::ChangeTombstone { version_attribute } => Action::Change(version_attribute, ChangeKind::Tombstone),
            Self::Guarded { kind, expected_json } => {
                let expected = expected_json.map(|json| Item::from_typed_json(json.as_bytes()));
                let kind = match kind {
                    StoredGuard::DeleteMissing => GuardedKind::DeleteMissing,
                    StoredGuard::Delete => GuardedKind::Delete,
                    StoredGuard::Put => GuardedKind::Put,
                    StoredGuard::Merge { removals } => GuardedKind::Merge { removals },
                };
                Action::Guarded(Box::new(Guarded { kind, expected: expected.transpose().map_err(damaged_mutation)? }))
            }
            Self::Each(_) => return Err(damaged_mutation("its actions are nested")),
        })
    }
}
