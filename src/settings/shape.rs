//! The settings that make a record's columns into the attributes of one item, or of several.

use serde::{Deserialize, Serialize};

use super::expression::Condition;
use super::named::{self, Named, given_to};
use super::template::Template;

/// One of the items that each record gives: a `[[rule.item]]` table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Shape {
    /// The column that must have a value for the item to be made.
    pub when: Option<String>,
    /// What must be true of the record for the item to be made.
    #[serde(rename = "where")]
    pub filter: Option<Condition>,
    /// The only columns to keep, beside the table's keys.
    pub only: Option<Vec<String>>,
    /// Columns, and attributes that the rule sets, to leave out.
    pub drop: Vec<String>,
    /// Each column's name as an attribute.
    #[serde(with = "named")]
    pub rename: Vec<Named<String>>,
    /// Attributes to add.
    #[serde(with = "named")]
    pub set: Vec<Named<Template>>,
}

impl Shape {
    /// Whether some records may not give this item.
    pub(crate) fn is_conditional(&self) -> bool {
        self.when.is_some() || self.filter.is_some()
    }

    /// Whether the attribute comes from `set` or `rename`, and so need not be a column.
    pub(crate) fn makes(&self, attribute: &str) -> bool {
        given_to(&self.set, attribute).is_some() || self.renamed_to(attribute).is_some()
    }

    pub(crate) fn renamed_to(&self, attribute: &str) -> Option<&str> {
        self.rename.iter().find(|pair| pair.value == attribute).map(|pair| pair.name.as_str())
    }
}
