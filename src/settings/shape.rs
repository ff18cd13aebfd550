//! The settings that make a record's columns into the attributes of one item, or of several.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::Settings;
use super::named::{self, Named, given_to};
use super::template::Template;
use crate::error::quoted;

/// One of the items that each record gives: a `[[rule.item]]` table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Shape {
    /// The column that must have a value for the item to be made.
    pub when: Option<String>,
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
    /// Whether the attribute comes from `set` or `rename`, and so need not be a column.
    pub(crate) fn makes(&self, attribute: &str) -> bool {
        given_to(&self.set, attribute).is_some() || self.renamed_to(attribute).is_some()
    }

    pub(crate) fn renamed_to(&self, attribute: &str) -> Option<&str> {
        self.rename.iter().find(|pair| pair.value == attribute).map(|pair| pair.name.as_str())
    }
}

/// A setting that no file could satisfy: the name that it is about, and what is wrong.
pub(crate) struct Mistake {
    pub(crate) name: String,
    pub(crate) problem: String,
}

impl Mistake {
    pub(crate) fn about(name: &str, problem: &str) -> Self {
        Self { name: name.to_owned(), problem: format!("{} {problem}", quoted(name)) }
    }
}

impl Settings {
    /// A shape for each item that a record gives, with what the rule says for all of them.
    pub(crate) fn shapes(&self) -> Vec<Shape> {
        let complete = |own: &Shape| {
            let kept = self.set.iter().filter(|pair| !own.drop.contains(&pair.name));
            Shape {
                drop: [own.drop.as_slice(), &self.drop].concat(),
                rename: named::or(own.rename.clone(), self.rename.clone()),
                set: named::or(own.set.clone(), kept.cloned().collect()),
                ..own.clone()
            }
        };
        if self.items.is_empty() {
            vec![complete(&Shape::default())]
        } else {
            self.items.iter().map(complete).collect()
        }
    }

    /// Finds what is wrong whatever the table and the file.
    pub(crate) fn check(&self) -> Result<(), Mistake> {
        once(self.types.iter().map(|pair| &pair.name), "is given two types; remove one")?;
        once(self.columns.iter().filter(|name| !name.is_empty()), "is in columns twice; rename one")?;
        if let Some(mark) = self.thousands.filter(|mark| mark.0 == self.decimal.map_or('.', |decimal| decimal.0)) {
            return Err(Mistake::about(&mark.0.to_string(), "marks both thousands and decimals; set --decimal too"));
        }
        for shape in self.shapes() {
            once(shape.rename.iter().map(|pair| &pair.name), "is renamed twice; use set to copy a column")?;
            let made = || shape.rename.iter().map(|pair| &pair.value).chain(shape.set.iter().map(|pair| &pair.name));
            once(made(), "is made twice by rename and set; remove one")?;
            if made().any(String::is_empty) {
                return Err(Mistake::about("", "is no name for an attribute; use drop to leave a column out"));
            }
        }
        Ok(())
    }
}

fn once<'a>(mut names: impl Iterator<Item = &'a String>, problem: &str) -> Result<(), Mistake> {
    let mut seen = HashSet::new();
    names.find(|name| !seen.insert(*name)).map_or(Ok(()), |name| Err(Mistake::about(name, problem)))
}
