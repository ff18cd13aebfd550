//! What a write does to the item under its key, and what can stand in its way.

use std::cmp::Ordering;

use super::item::Item;
use super::schema::Schema;
use super::stored::MARK;
use super::table_expression::TableExpression;
use crate::error::{Reason, RejectCode, quoted};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Action {
    #[default]
    Put,
    Delete,
    Insert,
    /// A put unless the stored item's version is as high. It holds the name of the version attribute.
    Newer(String),
    /// A put under the condition that the record brought.
    PutIf(Box<TableExpression>),
    Merge {
        removals: Vec<String>,
        creates: bool,
    },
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

    pub(crate) fn condition(&self, item: &Item, schema: &Schema) -> Option<TableExpression> {
        let about_key = |text| TableExpression::about(&schema.partition_key.name, text);
        match self {
            Self::Put | Self::Delete => None,
            Self::Insert => Some(about_key("attribute_not_exists(#the)")),
            Self::Newer(version) => Some(TableExpression {
                values: item.get(version).map(|own| (":the".to_owned(), own.clone())).into_iter().collect(),
                ..TableExpression::about(version, "attribute_not_exists(#the) OR #the < :the")
            }),
            Self::PutIf(own) => Some((**own).clone()),
            Self::Merge { removals, creates } if removals.is_empty() => {
                (!creates).then(|| about_key("attribute_exists(#the)"))
            }
            // An item with gathered attributes is left alone: removing a name would miss its copy in the gathered
            // map.
            Self::Merge { creates: true, .. } => Some(TableExpression::about(MARK, "attribute_not_exists(#the)")),
            Self::Merge { .. } => {
                let mut both = about_key("attribute_exists(#the) AND attribute_not_exists(#mark)");
                both.names.insert("#mark".to_owned(), MARK.to_owned());
                Some(both)
            }
        }
    }

    /// The outcome that `condition` would give for this stored item. Only DynamoDB can judge a record's own
    /// condition, so that counts as met.
    pub(crate) fn judge(&self, item: &Item, stored: Option<&Item>) -> Outcome {
        match (self, stored) {
            (Self::Insert, Some(_)) => Outcome::Skipped,
            (Self::Newer(version), Some(stored)) => match item.get(version).zip(stored.get(version)) {
                Some((own, theirs)) => match own.compare(theirs) {
                    Some(Ordering::Greater) => Outcome::Landed,
                    Some(_) => Outcome::Skipped,
                    None => Outcome::KeyRejected(RejectCode::InvalidVersion.because(format!(
                        "the version {} has type {}, and the stored one {}; --type can convert it",
                        quoted(version),
                        own.type_name(),
                        theirs.type_name()
                    ))),
                },
                None => Outcome::Landed,
            },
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
        match self {
            Self::Delete => None,
            Self::Merge { removals, .. } => {
                Some(stored.into_iter().flatten().filter(|(name, _)| !removals.contains(name)).chain(item).collect())
            }
            _ => Some(item),
        }
    }
}
