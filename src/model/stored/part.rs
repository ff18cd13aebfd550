//! The items that hold the pieces of a split value.

use crate::model::item::{Binary, Item, Value};
use crate::model::schema::{KeyType, Schema};

/// The attribute that holds a part's bytes.
pub(crate) const DATA: &str = "_riffle_part";
/// Names the load that wrote a part, as `<work bucket>/<id>`, so that `gc` can tell if it is over.
pub(crate) const LOAD: &str = "_riffle_load";
/// Starts every part's sort key. A tilde sorts after ASCII's letters and digits.
pub(crate) const RESERVED_PREFIX: &str = "~riffle#";
/// The bytes in one part. That leaves room for the longest keys, and keeps parts from counting as near the limit.
pub(crate) const DATA_BYTES: usize = 256 << 10;
pub(super) const MAX_COUNT: usize = 9999;
const NUMBER_DIGITS: usize = 4;

/// The key of the part with this number, counted from 1, in the collection of `parent`.
pub(crate) fn key(schema: &Schema, parent: &Item, prefix: &str, number: usize) -> Option<Item> {
    let partition = &schema.partition_key;
    let sort = schema.sort_key.as_ref()?;
    let text = format!("{prefix}{number:0NUMBER_DIGITS$}");
    let sort_value = match sort.kind {
        KeyType::S => Value::S(text.into()),
        KeyType::B => Value::B(Binary(text.into())),
        KeyType::N => return None,
    };
    Some(Item::from_iter([
        (partition.name.clone(), parent.get(&partition.name)?.clone()),
        (sort.name.clone(), sort_value),
    ]))
}

pub(crate) fn stamp(part: &mut Item, work_bucket: Option<&str>, load_id: &str) {
    part.insert(LOAD.to_owned(), stamp_of(work_bucket.unwrap_or_default(), load_id));
}

pub(crate) fn stamp_of(work_bucket: &str, load_id: &str) -> Value {
    Value::S(format!("{work_bucket}/{load_id}").into())
}

pub(crate) fn has_reserved_key(schema: &Schema, item: &Item) -> bool {
    schema.sort_bytes(item).is_some_and(|bytes| bytes.starts_with(RESERVED_PREFIX.as_bytes()))
}

pub(crate) fn is_part(schema: &Schema, item: &Item) -> bool {
    has_reserved_key(schema, item) && has_data(item)
}

/// Whether the item has the `DATA` attribute. In a table, only a part can have it.
pub(crate) fn has_data(item: &Item) -> bool {
    matches!(item.get(DATA), Some(Value::B(_)))
}

/// The sort key's prefix by which a pointer names this part, or `None` if the item is no part.
pub(crate) fn prefix_of<'a>(schema: &Schema, item: &'a Item) -> Option<&'a str> {
    let sort_key = str::from_utf8(schema.sort_bytes(item).filter(|_| is_part(schema, item))?).ok()?;
    sort_key.get(..sort_key.len().checked_sub(NUMBER_DIGITS)?)
}

/// Reads a part's stamp: its load's work bucket, which may be empty, and its load's id.
pub(crate) fn load_of(part: &Item) -> Option<(&str, &str)> {
    if let Some(Value::S(stamp)) = part.get(LOAD) { stamp.rsplit_once('/') } else { None }
}
