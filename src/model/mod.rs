//! Items, keys, sizes, a table's schema, and what a write does. Nothing here does I/O.

mod action;
mod erased;
mod guarded;
mod item;
mod mutation;
mod object;
mod reversal;
mod schema;
mod stats;
mod stored;
mod table_expression;

pub(crate) use action::{Action, ChangeKind, Outcome, Request};
pub(crate) use erased::ErasedKeys;
pub(crate) use guarded::{Guarded, GuardedKind};
#[cfg(test)]
pub(crate) use item::item_of;
pub(crate) use item::{
    Binary, Item, Key, MAX_ITEM_BYTES, Number, Plain, READ_UNIT_BYTES, Text, Value, ValueBudget, check_attribute,
    from_sdk, has_key_tag, is_tagged, item_size, parse_json, to_sdk, typed_item, typed_value, write_units,
};
pub(crate) use mutation::{ItemWrite, Mutation, Origin, Reject, damaged_mutation};
pub(crate) use object::{Metadata, Object};
pub(crate) use reversal::Reversal;
pub(crate) use schema::{Index, KeyAttribute, KeyType, Schema, table_name};
pub(crate) use stats::ItemStats;
pub use stats::{Items, LargeItem};
pub(crate) use stored::{
    Effort, Location, MARK, Packed, Pointer, Stored, VALUES, application, checksum, element, for_each_name, inflate,
    is_tombstone, owner_of, parent, part, tombstone, unreadable, value_of,
};
pub(crate) use table_expression::{MAX_CHANGES, TableExpression};
