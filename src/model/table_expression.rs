//! DynamoDB's expressions. Riffle's own hold a record's names and values only as placeholders.

use std::collections::BTreeMap;

use super::item::{Item, Text, Value};
use crate::error::{Reason, RejectCode};

const MAX_BYTES: usize = 4096;
/// The most attributes that one update can set or remove, so that its expression stays under 4 KB.
pub(crate) const MAX_CHANGES: usize = 500;

/// An expression's text, and what its placeholders stand for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct TableExpression {
    pub(crate) text: String,
    pub(crate) names: BTreeMap<String, String>,
    pub(crate) values: Item,
}

impl TableExpression {
    /// An expression in which `#the` stands for the attribute. No clause of an update uses that placeholder, so the
    /// two can share a request.
    pub(crate) fn about(attribute: &str, text: &str) -> Self {
        Self { text: text.to_owned(), names: [("#the".to_owned(), attribute.to_owned())].into(), values: Item::new() }
    }

    /// Adds what another placeholder stands for.
    pub(crate) fn naming(mut self, placeholder: &str, attribute: &str) -> Self {
        self.names.insert(placeholder.to_owned(), attribute.to_owned());
        self
    }

    /// A condition as a file has it.
    pub(crate) fn given(text: String, names: BTreeMap<String, String>, values: Item) -> Result<Self, Reason> {
        match text.len() {
            1..=MAX_BYTES => Ok(Self { text, names, values }),
            _ => Err(RejectCode::UnsupportedWrite
                .because(format!("the record's condition is empty, or longer than DynamoDB's {MAX_BYTES} bytes"))),
        }
    }

    /// An update expression. Its text is empty if there is nothing to change.
    pub(crate) fn update(attributes: impl IntoIterator<Item = (Text, Value)>, removals: &[String]) -> Self {
        let mut names = BTreeMap::new();
        let mut values = Vec::new();
        let mut sets = Vec::new();
        let mut tag_for = |name: String| {
            let tag = tag(names.len());
            names.insert(format!("#{tag}"), name);
            tag
        };
        for (name, value) in attributes {
            let tag = tag_for(name.into());
            sets.push(format!("#{tag}=:{tag}"));
            values.push((format!(":{tag}"), value));
        }
        let removes: Vec<_> = removals.iter().map(|name| format!("#{}", tag_for(name.clone()))).collect();
        let clauses = [("SET", sets), ("REMOVE", removes)].into_iter().filter(|(_, actions)| !actions.is_empty());
        let text = clauses.map(|(word, actions)| format!("{word} {}", actions.join(","))).collect::<Vec<_>>().join(" ");
        Self { text, names, values: values.into_iter().collect() }
    }
}

/// A short placeholder, in base 36. The expression's length is what limits how many clauses fit.
fn tag(number: usize) -> String {
    let digits = std::iter::successors(Some(number), |rest| Some(rest / 36).filter(|rest| *rest > 0));
    digits.filter_map(|rest| char::from_digit((rest % 36) as u32, 36)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_widest_update_fits_an_expression() {
        let attributes = (1..MAX_CHANGES).map(|number| (format!("a.b #:{number}").into(), Value::Null));
        let update = TableExpression::update(attributes, &["size".to_owned()]);
        assert_eq!((update.names.len(), update.values.len()), (MAX_CHANGES, MAX_CHANGES - 1));
        assert!(update.text.len() <= MAX_BYTES && update.text.starts_with("SET #0=:0,#1=:1,"), "{}", update.text);
    }
}
