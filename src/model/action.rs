//! What a write does to the item under its key, and the condition that it must meet.

use std::cmp::Ordering;

use super::guarded::{Guarded, GuardedKind};
use super::item::Item;
use super::schema::Schema;
use super::stored::{MARK, is_tombstone, tombstone};
use super::table_expression::TableExpression;
use crate::error::{Reason, RejectCode, quoted};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Action {
    #[default]
    Put,
    Delete,
    Insert,
    /// A put unless the stored item's version is equal or higher. It holds the name of the version attribute.
    Newer(String),
    /// A write unless the stored item's version is higher. It holds the name of the version attribute. A put with no
    /// version comes before every version.
    Change(String, ChangeKind),
    /// A put under the condition that the record brought.
    PutIf(Box<TableExpression>),
    Merge {
        removals: Vec<String>,
        creates: bool,
    },
    Guarded(Box<Guarded>),
}

/// The request that carries an action out.
pub(crate) enum Request<'a> {
    Put,
    Delete,
    Update { removals: &'a [String] },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ChangeKind {
    Put,
    /// The write's item holds the key and the version.
    Delete,
    /// The write's item is a tombstone, which is put.
    Tombstone,
}

/// How a write ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Landed,
    Skipped,
    /// The stored item rules out every record that the write stood for.
    KeyRejected(Reason),
    /// The write's own content was at fault, so another record of the same key may still be written.
    WriteRejected(Reason),
}

impl Action {
    /// Whether the write leaves the same item whatever was stored before.
    pub(crate) fn is_unconditional(&self) -> bool {
        matches!(self, Self::Put | Self::Delete)
    }

    /// Whether this write makes earlier writes of the same key unnecessary. An undo's write does, as the last of its
    /// records for a key has the latest old item.
    pub(crate) fn replaces_earlier(&self) -> bool {
        self.is_unconditional() || matches!(self, Self::Guarded(_))
    }

    pub(crate) fn request(&self) -> Request<'_> {
        match self {
            Self::Delete | Self::Change(_, ChangeKind::Delete) => Request::Delete,
            Self::Merge { removals, .. } => Request::Update { removals },
            Self::Guarded(guarded) => match &guarded.kind {
                GuardedKind::DeleteMissing | GuardedKind::Delete => Request::Delete,
                GuardedKind::Put => Request::Put,
                GuardedKind::Merge { removals } => Request::Update { removals },
            },
            Self::Put | Self::Insert | Self::Newer(_) | Self::Change(..) | Self::PutIf(_) => Request::Put,
        }
    }

    /// Whether a reader finds no item once the write has landed.
    pub(crate) fn deletes(&self) -> bool {
        matches!(self.request(), Request::Delete) || matches!(self, Self::Change(_, ChangeKind::Tombstone))
    }

    /// The name of the attribute by which the write is ordered against the stored item.
    pub(crate) fn version_attribute(&self) -> Option<&str> {
        if let Self::Newer(name) | Self::Change(name, _) = self { Some(name) } else { None }
    }

    pub(crate) fn condition(&self, item: &Item, schema: &Schema) -> Option<TableExpression> {
        let key = schema.partition_key.name.as_str();
        let by_version = |name: &str, text| match item.get(name) {
            Some(own) => TableExpression {
                values: Item::from_iter([(":the".to_owned(), own.clone())]),
                ..TableExpression::about(name, text)
            },
            None => TableExpression::about(name, "attribute_not_exists(#the)"),
        };
        Some(match self {
            Self::Put | Self::Delete => return None,
            Self::Insert => TableExpression::about(key, "attribute_not_exists(#the) OR attribute_exists(#deleted)")
                .naming("#deleted", tombstone::MARK),
            Self::Newer(version) => by_version(version, "attribute_not_exists(#the) OR #the < :the"),
            Self::Change(version, _) => by_version(version, "attribute_not_exists(#the) OR #the <= :the"),
            Self::PutIf(own) => (**own).clone(),
            Self::Guarded(guarded) => guarded.condition(item, schema),
            Self::Merge { removals, creates } => {
                // What is merged into a tombstone would be hidden, and would expire with it.
                let mut condition = TableExpression::about(tombstone::MARK, "attribute_not_exists(#the)");
                if !creates {
                    condition.text += " AND attribute_exists(#key_name)";
                    condition = condition.naming("#key_name", key);
                }
                // Removing a name from an item with gathered attributes would miss its copy in the gathered map.
                if !removals.is_empty() {
                    condition.text += " AND attribute_not_exists(#mark)";
                    condition = condition.naming("#mark", MARK);
                }
                condition
            }
        })
    }

    /// The outcome that `condition` would give for this stored item. Only DynamoDB can judge a record's own
    /// condition, so that counts as met.
    pub(crate) fn judge(&self, item: &Item, stored: Option<&Item>) -> Outcome {
        match (self, stored) {
            (Self::Guarded(guarded), _) if guarded.finds_expected(item, stored) || guarded.is_done(item, stored) => {
                Outcome::Landed
            }
            (Self::Guarded(guarded), _) if guarded.kind == GuardedKind::DeleteMissing => Outcome::Skipped,
            (Self::Guarded(_), _) => Outcome::KeyRejected(
                RejectCode::ChangedSince.because("the item is no longer as the load left it, so it stays as it is"),
            ),
            (Self::Insert, Some(stored)) if !is_tombstone(stored) => Outcome::Skipped,
            (Self::Newer(version) | Self::Change(version, _), Some(stored)) => {
                match (item.get(version), stored.get(version)) {
                    (Some(own), Some(theirs)) => match own.compare(theirs) {
                        Some(Ordering::Greater) => Outcome::Landed,
                        Some(Ordering::Equal) if matches!(self, Self::Change(..)) => Outcome::Landed,
                        Some(_) => Outcome::Skipped,
                        None => Outcome::KeyRejected(RejectCode::InvalidVersion.because(format!(
                            "the version {} has type {}, and the stored one {}; --type can convert a column",
                            quoted(version),
                            own.type_name(),
                            theirs.type_name()
                        ))),
                    },
                    (None, Some(_)) => Outcome::Skipped,
                    (_, None) => Outcome::Landed,
                }
            }
            (Self::Merge { .. }, Some(stored)) if is_tombstone(stored) => Outcome::KeyRejected(
                RejectCode::ItemNotFound.because("the item was deleted, and its tombstone can only be replaced whole"),
            ),
            (Self::Merge { creates: false, .. }, None) => Outcome::KeyRejected(
                RejectCode::ItemNotFound.because("the key is unknown: mode update changes only items that exist"),
            ),
            (Self::Merge { removals, .. }, Some(stored)) if !removals.is_empty() && stored.contains_key(MARK) => {
                Outcome::WriteRejected(
                    RejectCode::UnsupportedWrite
                        .because("nothing can be removed from an item with gathered attributes; put it whole"),
                )
            }
            _ => Outcome::Landed,
        }
    }

    /// The item under the key once the write has landed.
    pub(crate) fn apply(&self, item: Item, stored: Option<Item>) -> Option<Item> {
        match self.request() {
            Request::Delete => None,
            Request::Update { removals } => Some(
                stored
                    .into_iter()
                    .flatten()
                    .filter(|(name, _)| !removals.iter().any(|it| it == name))
                    .chain(item)
                    .collect(),
            ),
            Request::Put => Some(item),
        }
    }
}
