//! A write that goes ahead only while the stored item is as Riffle last knew it.

use super::item::Item;
use super::schema::Schema;
use super::table_expression::TableExpression;

/// The most attributes that a condition tests, so that it stays under DynamoDB's 4 KB and 300 operators.
const MAX_TESTED: usize = 120;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Guarded {
    pub(crate) kind: GuardedKind,
    /// The item that must be stored, or `None` for no item. For a merge it has only the key and what the merge touches.
    pub(crate) expected: Option<Item>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum GuardedKind {
    /// The delete of an item that a mirror's source lacks. The others are an undo's.
    DeleteMissing,
    Delete,
    Put,
    Merge {
        removals: Vec<String>,
    },
}

impl Guarded {
    /// The condition under which `item` is written. It cannot test that the stored item has no further attributes.
    pub(super) fn condition(&self, item: &Item, schema: &Schema) -> TableExpression {
        let key = &schema.partition_key.name;
        let Some(expected) = &self.expected else { return TableExpression::about(key, "attribute_not_exists(#the)") };
        let mut condition = TableExpression::about(key, "attribute_exists(#the)");
        let present = expected
            .iter()
            .filter(|(name, _)| !schema.is_table_key(name))
            .map(|(name, value)| (name.as_str(), Some(value)));
        let absent = self.touched(item).filter(|name| !expected.contains_key(name)).map(|name| (name, None));
        for (number, (name, value)) in present.chain(absent).take(MAX_TESTED).enumerate() {
            condition = condition.naming(&format!("#_{number}"), name);
            match value {
                Some(value) => {
                    condition.text += &format!(" AND #_{number} = :_{number}");
                    condition.values.insert(format!(":_{number}"), value.clone());
                }
                None => condition.text += &format!(" AND attribute_not_exists(#_{number})"),
            }
        }
        condition
    }

    pub(super) fn finds_expected(&self, item: &Item, stored: Option<&Item>) -> bool {
        match (&self.kind, &self.expected, stored) {
            (GuardedKind::Merge { .. }, Some(expected), Some(stored)) => {
                self.touched(item).all(|name| expected.has_same(name, stored))
            }
            (_, Some(expected), Some(stored)) => expected.is_same(stored),
            (_, expected, stored) => expected.is_none() && stored.is_none(),
        }
    }

    /// Whether the table already has what the write would leave.
    pub(crate) fn is_done(&self, item: &Item, stored: Option<&Item>) -> bool {
        match (&self.kind, stored) {
            (GuardedKind::DeleteMissing | GuardedKind::Delete, stored) => stored.is_none(),
            (GuardedKind::Put, Some(stored)) => item.is_same(stored),
            (GuardedKind::Merge { .. }, Some(stored)) => self.touched(item).all(|name| item.has_same(name, stored)),
            (_, None) => false,
        }
    }

    /// Combines two undos of merges on one key: this one also restores the attributes that only `earlier` touches.
    /// `item` and `earlier_item` are the items of their writes.
    pub(crate) fn take_in(&mut self, item: &mut Item, earlier: &Self, earlier_item: &Item) {
        let own = Vec::from_iter(self.touched(item).map(str::to_owned));
        let (GuardedKind::Merge { removals }, Some(expected)) = (&mut self.kind, &mut self.expected) else { return };
        let (GuardedKind::Merge { .. }, Some(earlier_expected)) = (&earlier.kind, &earlier.expected) else { return };
        for name in earlier.touched(earlier_item).filter(|name| !own.iter().any(|it| it == name)) {
            expected.extend(earlier_expected.get(name).map(|value| (name, value.clone())));
            match earlier_item.get(name) {
                Some(value) => item.extend([(name, value.clone())]),
                None => removals.push(name.to_owned()),
            }
        }
    }

    /// The attributes that the write sets or removes.
    fn touched<'a>(&'a self, item: &'a Item) -> impl Iterator<Item = &'a str> {
        let removals = if let GuardedKind::Merge { removals } = &self.kind { &removals[..] } else { &[] };
        item.iter().map(|(name, _)| name.as_str()).chain(removals.iter().map(String::as_str))
    }
}
