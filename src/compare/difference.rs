//! How one stored item differs from the source's, attribute by attribute.

use serde::Serialize;

use super::equality::Opener;
use crate::error::Result;
use crate::model::{Item, Origin, Schema, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ChangeOfKey {
    Changed,
    Added,
    Missing,
}

pub(crate) struct Difference {
    pub(crate) change: ChangeOfKey,
    pub(crate) key: Item,
    /// The number and the line of the record. A missing item has none.
    pub(crate) record: Option<(u64, u64)>,
    pub(crate) attributes: Vec<AttributeDifference>,
}

/// A value is `None` where that side lacks the attribute.
#[derive(Serialize)]
pub(crate) struct AttributeDifference {
    pub(crate) name: String,
    pub(crate) table: Option<Value>,
    pub(crate) source: Option<Value>,
}

impl Difference {
    /// `names` are the attributes that differ. If one of the items is lacking, all of the other's are listed.
    pub(super) fn between(
        [table, source]: [Option<&Item>; 2],
        names: &[String],
        origin: Option<&Origin>,
        opener: Opener,
        schema: &Schema,
    ) -> Result<Self> {
        let change = match (table, origin) {
            (_, None) => ChangeOfKey::Missing,
            (None, _) => ChangeOfKey::Added,
            _ => ChangeOfKey::Changed,
        };
        let key = table.or(source).map(|item| schema.key_attributes(item)).unwrap_or_default();
        let table = table.map(|item| opener.ungathered(item)).transpose()?;
        let source = source.map(|item| opener.ungathered(item)).transpose()?;
        let names = match (&table, &source) {
            (Some(only), None) | (None, Some(only)) => {
                only.iter().map(|(name, _)| name.to_string()).filter(|name| !schema.is_table_key(name)).collect()
            }
            _ => names.to_vec(),
        };
        let describe = |name: String| {
            let shown = |item: Option<&Item>| item?.get(&name).map(|value| opener.shown(&name, value));
            let table = shown(table.as_deref()).transpose()?;
            let source = shown(source.as_deref()).transpose()?;
            Ok(AttributeDifference { name, table, source })
        };
        let attributes = names.into_iter().map(describe).collect::<Result<_>>()?;
        Ok(Self { change, key, record: origin.map(|origin| (origin.record, origin.line)), attributes })
    }
}
