//! Tombstone format 1: what a delete leaves behind, so that a late update cannot bring the item back. It holds the
//! key, the version, a TTL and `MARK`.

use crate::model::item::Item;

/// An item with this attribute is a tombstone. Riffle gives it the value true.
pub(crate) const MARK: &str = "_riffle_deleted";
/// The version, the TTL and the mark.
pub(crate) const ATTRIBUTES_BESIDE_KEY: usize = 3;

pub(crate) fn is_tombstone(item: &Item) -> bool {
    item.contains_key(MARK)
}
