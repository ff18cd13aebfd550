//! The scope: which stored items a source covers.

use std::borrow::Cow;

use super::equality::inflated;
use crate::aws::KeyRange;
use crate::model::{Item, KeyAttribute, KeyType, MARK, Number, Schema, Stored, Value};
use crate::settings::expression::{Comparison, Constant, Function, Logic, Node};
use crate::settings::{Condition, Marks};
use crate::transform::holds;

/// The condition of `--scope`. With none, the scope is the whole table.
#[derive(Clone)]
pub(super) struct Scope(Option<Condition>);

impl Scope {
    pub(super) fn new(condition: Option<Condition>) -> Self {
        Self(condition)
    }

    /// Whether an item is in scope. It is not if the condition fails on it, or reads a value that is stored elsewhere.
    pub(super) fn has(&self, item: &Item) -> bool {
        let Some(condition) = &self.0 else { return true };
        readable(condition, item).is_some_and(|item| holds(condition, &item, Marks::default()) == Ok(Some(true)))
    }

    /// The collections that hold every item in scope, if the condition limits the partition key to a list of values.
    pub(super) fn collections(&self, schema: &Schema) -> Option<Vec<KeyRange>> {
        let terms = terms_of(self.0.as_ref()?.0.root());
        let mut values = terms.iter().find_map(|term| values_of(&schema.partition_key, term))?;
        values.sort_by(|a, b| a.compare(b).unwrap_or(std::cmp::Ordering::Equal));
        values.dedup_by(|a, b| a.is_same(b));
        let sort_prefix = schema.sort_key.as_ref().and_then(|key| terms.iter().find_map(|term| prefix_of(key, term)));
        let name = &schema.partition_key.name;
        let collection = |value| KeyRange::Collection { key: (name.clone(), value), sort_prefix: sort_prefix.clone() };
        Some(values.into_iter().map(collection).collect())
    }
}

/// The item with the attributes that the condition reads restored, or `None` if that would take a request.
fn readable<'a>(Condition(expression): &Condition, item: &'a Item) -> Option<Cow<'a, Item>> {
    let mut readable = Cow::Borrowed(item);
    let is_present =
        |path: &str| item.contains_key(path) || path.split('.').next().is_some_and(|it| item.contains_key(it));
    let may_be_gathered = item.contains_key(MARK) && !expression.columns().all(is_present);
    for (name, value) in item.iter().filter(|(name, _)| expression.reads(name) || (may_be_gathered && *name == MARK)) {
        match Stored::recognise(name, value).ok()? {
            None => {}
            Some(Stored::Pointer(_)) => return None,
            Some(Stored::Compressed { kind, gzip }) => match inflated(kind, &gzip)? {
                Value::M(gathered) if name == MARK => {
                    readable.to_mut().extend(gathered.into_iter().filter(|(name, _)| !item.contains_key(name)));
                }
                value => readable.to_mut().insert(name.clone(), value),
            },
        }
    }
    Some(readable)
}

/// The conditions that are joined by `AND`.
fn terms_of(node: &Node) -> Vec<&Node> {
    match node {
        Node::Logic(Logic::All(terms)) => terms.iter().flat_map(terms_of).collect(),
        term => vec![term],
    }
}

/// The only values of a key that can meet a condition.
fn values_of(key: &KeyAttribute, condition: &Node) -> Option<Vec<Value>> {
    let Node::Logic(logic) = condition else { return None };
    match logic {
        Logic::Compare(Comparison::Equal, sides) => match &**sides {
            [column, constant] | [constant, column] if is_column(key, column) => Some(vec![value_of(key, constant)?]),
            _ => None,
        },
        Logic::In(column, options) if is_column(key, column) => options.iter().map(|it| value_of(key, it)).collect(),
        Logic::Any(terms) => Some(terms.iter().map(|term| values_of(key, term)).collect::<Option<Vec<_>>>()?.concat()),
        _ => None,
    }
}

/// The key's name, and the text with which it must start to meet a condition.
fn prefix_of(key: &KeyAttribute, condition: &Node) -> Option<(String, String)> {
    let Node::Call(Function::BeginsWith, arguments) = condition else { return None };
    let [column, start] = arguments.as_slice() else { return None };
    match value_of(key, start)? {
        Value::S(start) if is_column(key, column) => Some((key.name.clone(), start.into())),
        _ => None,
    }
}

fn is_column(key: &KeyAttribute, node: &Node) -> bool {
    matches!(node, Node::Column(path) if path.column == key.name && path.steps.is_empty())
}

/// A constant that the key could have. One of another type is left out, as `pk = 7` is also true of the text `07`.
fn value_of(key: &KeyAttribute, node: &Node) -> Option<Value> {
    match (key.kind, node) {
        (KeyType::S, Node::Constant(Constant::Text(text))) if (1..=key.max_bytes).contains(&text.len()) => {
            Some(Value::S(text.clone().into()))
        }
        (KeyType::N, Node::Constant(Constant::Number(number))) => Number::from_decimal(number).ok().map(Value::N),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{Binary, Location, Packed, item_of};

    fn scope(text: &str) -> Scope {
        Scope::new(Some(text.parse().unwrap()))
    }

    #[test]
    fn a_scope_names_collections_only_if_it_rules_out_all_others() {
        let schema = Schema::from_key("things", "pk:S,sk:S").unwrap();
        let named = |text| {
            let describe = |range| match range {
                KeyRange::Collection { key: (_, Value::S(key)), sort_prefix } => {
                    key + &sort_prefix.unwrap_or_default().1
                }
                other => panic!("{other:?}"),
            };
            scope(text)
                .collections(&schema)
                .map(|ranges| ranges.into_iter().map(describe).collect::<Vec<_>>().join(" "))
        };
        assert_eq!(named("'a' = pk AND price > 1").unwrap(), "a");
        assert_eq!(named("(begins_with(sk, '#x') AND pk IN ('b', 'a', 'b'))").unwrap(), "a#x b#x");
        assert_eq!(named("pk = 'a' OR pk = 'b'").unwrap(), "a b");
        for text in [
            "true",
            "pk = 'a' OR sk = 'b'",
            "NOT pk = 'a'",
            "pk NOT IN ('a')",
            "pk = 7",
            "pk IN ('a', sk)",
            "pk.x = 'a'",
        ] {
            assert_eq!(named(text), None, "{text}");
        }
    }

    #[test]
    fn a_compressed_value_is_read_and_one_that_is_elsewhere_puts_its_item_outside() {
        let gathered = Packed::new(&Value::M(item_of(&json!({"kind": "x".repeat(500)}))), Default::default()).unwrap();
        let pointer = gathered.pointer(Location::Parts { prefix: "~riffle#1#".to_owned(), count: 1 }).to_value();
        let with_gathered = |value| Item::from_iter([(MARK.to_owned(), value)]);
        assert!(scope("begins_with(kind, 'x')").has(&with_gathered(Value::B(Binary(gathered.body)))));
        assert!(!scope("kind IS NULL").has(&with_gathered(pointer.clone())));
        assert!(scope("true").has(&with_gathered(pointer)));
        assert!(!scope("price > 1").has(&item_of(&json!({"price": "much"}))));
    }
}
