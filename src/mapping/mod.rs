//! Makes a record into items that the table will take.

mod list;

use crate::error::quoted;
use crate::format::Fields;
use crate::item::{Binary, Item, Number, Value, check_attribute};
use crate::schema::{KeyAttribute, KeyType, Schema};
use crate::stored::{MARK, Stored, part};

/// What a record gives.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Mapped {
    pub(crate) item: Item,
    /// An item for each element of the list that a setting names.
    pub(crate) elements: Vec<Item>,
}

/// What the record's format can say.
#[derive(Clone, Copy)]
struct Origin {
    /// The key types that it can only write as text.
    keys_as_text: &'static [KeyType],
    /// Whether it could be a table's export, and so hold values that Riffle stored.
    typed: bool,
}

/// The error is why the record must be rejected.
pub(crate) fn map(
    fields: Fields,
    schema: &Schema,
    split_list: Option<&str>,
    warn: &mut dyn FnMut(&str),
) -> Result<Mapped, String> {
    let (mut item, origin) = match fields {
        Fields::Cells(item) => (item, Origin { keys_as_text: &[KeyType::N, KeyType::B], typed: false }),
        Fields::Json(item) => (item, Origin { keys_as_text: &[KeyType::B], typed: false }),
        Fields::Typed(item) => (item, Origin { keys_as_text: &[], typed: true }),
    };
    check(&mut item, origin, schema, warn)?;
    let Some(name) = split_list else {
        return Ok(Mapped { item, elements: Vec::new() });
    };
    let mut elements = list::split(&mut item, name, schema, warn)?;
    for (element, number) in elements.iter_mut().zip(1..) {
        check(element, origin, schema, warn)
            .map_err(|why| format!("in element {number} of {}, {why}", quoted(name)))?;
    }
    Ok(Mapped { item, elements })
}

fn check(item: &mut Item, origin: Origin, schema: &Schema, warn: &mut dyn FnMut(&str)) -> Result<(), String> {
    let from_text = origin.keys_as_text;
    for key in schema.table_keys() {
        let typed = item.get_mut(&key.name).map(|value| type_key(value, key, from_text));
        typed
            .unwrap_or_else(|| Err(missing(item, key)))
            .map_err(|why| format!("the key {} {why}", quoted(&key.name)))?;
    }
    for key in schema.index_keys() {
        let Some(value) = item.get_mut(&key.name) else {
            continue;
        };
        if is_empty(value) {
            // DynamoDB refuses these, and takes an item without them as not in the index.
            item.remove(&key.name);
            warn(&format!("the index key {} is empty or null, and was left off the item", quoted(&key.name)));
        } else {
            type_key(value, key, from_text).map_err(|why| format!("the index key {} {why}", quoted(&key.name)))?;
        }
    }
    for (name, value) in &*item {
        let checked = check_attribute(name, value).and_then(|()| check_stored_form(name, value, origin, schema, warn));
        checked.map_err(|why| format!("{} {why}", quoted(name)))?;
    }
    let looks_like_a_part = part::has_reserved_key(schema, item) || item.contains_key(part::DATA);
    if looks_like_a_part && !(origin.typed && part::is_part(schema, item)) {
        let (prefix, data) = (part::RESERVED_PREFIX, part::DATA);
        return Err(format!(
            "a sort key that starts with {prefix}, or an attribute {data}, marks the parts of split values"
        ));
    }
    Ok(())
}

/// A reader would replace such a value with what it seems to stand for.
fn check_stored_form(
    name: &str,
    value: &Value,
    origin: Origin,
    schema: &Schema,
    warn: &mut dyn FnMut(&str),
) -> Result<(), &'static str> {
    match Stored::recognise(name, value) {
        Ok(None) => Ok(()),
        _ if name == MARK && !origin.typed => Err("is the name under which Riffle gathers attributes; rename it"),
        _ if !origin.typed || schema.depends_on(name) => {
            Err("looks like a value that Riffle compressed, offloaded or split, and would be misread as one")
        }
        Ok(Some(_)) => {
            warn("a value that Riffle stored was kept as it is, and still needs any object or parts that it names");
            Ok(())
        }
        Err(why) => Err(why),
    }
}

fn missing(item: &Item, key: &KeyAttribute) -> String {
    match item.iter().find(|(name, _)| name.eq_ignore_ascii_case(&key.name)) {
        Some((name, _)) => format!("is missing; the record spells it {}", quoted(name)),
        None => "is missing".to_owned(),
    }
}

fn is_empty(value: &Value) -> bool {
    *value == Value::Null || (matches!(value, Value::S(_) | Value::B(_)) && value.size() == 0)
}

fn type_key(value: &mut Value, key: &KeyAttribute, from_text: &[KeyType]) -> Result<(), String> {
    if let Value::S(text) = value
        && from_text.contains(&key.kind)
    {
        *value = match key.kind {
            KeyType::N => Value::N(Number::parse(text.trim())?),
            _ => Value::B(Binary::from_base64(text.trim())?),
        };
    }
    match (key.kind, &*value) {
        _ if is_empty(value) => Err("is empty or null".to_owned()),
        (KeyType::S, Value::S(_)) | (KeyType::N, Value::N(_)) | (KeyType::B, Value::B(_)) => match value.size() {
            size if size > key.max_bytes => Err(format!("is {size} bytes long, and DynamoDB allows {}", key.max_bytes)),
            _ => Ok(()),
        },
        _ => Err(format!("has type {}, and the table needs {:?}", value.type_name(), key.kind)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::item::item_of;

    fn map(fields: fn(Item) -> Fields, record: serde_json::Value) -> Result<serde_json::Value, String> {
        let schema = Schema::simple().with_sort_key("n", KeyType::N).with_index("hash", KeyType::B, None);
        super::map(fields(item_of(&record)), &schema, None, &mut |_| {}).map(|mapped| json!(mapped.item))
    }

    #[test]
    fn only_key_cells_get_a_type() {
        assert_eq!(
            map(Fields::Cells, json!({"pk": "007", "n": " 007", "hash": "AP8=", "zip": "01100"})),
            Ok(json!({"pk": {"S": "007"}, "n": {"N": "007"}, "hash": {"B": "AP8="}, "zip": {"S": "01100"}}))
        );
    }

    #[test]
    fn a_bad_key_gives_its_name_and_fault() {
        let reason = |fields, record| map(fields, record).unwrap_err();
        assert_eq!(reason(Fields::Json, json!({"n": 1})), r#"the key "pk" is missing"#);
        assert!(reason(Fields::Json, json!({"PK": "a"})).ends_with(r#"the record spells it "PK""#));
        assert_eq!(reason(Fields::Json, json!({"pk": "", "n": 1})), r#"the key "pk" is empty or null"#);
        assert_eq!(reason(Fields::Json, json!({"pk": 1, "n": 1})), r#"the key "pk" has type N, and the table needs S"#);
        assert_eq!(reason(Fields::Cells, json!({"pk": "a", "n": "6,718"})), r#"the key "n" is not a number"#);
        assert_eq!(
            reason(Fields::Json, json!({"pk": "é".repeat(1025), "n": 1})),
            r#"the key "pk" is 2050 bytes long, and DynamoDB allows 2048"#
        );
        assert_eq!(
            reason(Fields::Json, json!({"pk": "a", "n": 1, "hash": true})),
            r#"the index key "hash" has type BOOL, and the table needs B"#
        );
    }

    #[test]
    fn an_empty_index_key_is_left_off_with_a_warning() {
        let schema = Schema::simple().with_index("day", KeyType::S, None);
        for empty in [json!(null), json!("")] {
            let mut warnings = 0;
            let record = Fields::Json(item_of(&json!({"pk": "a", "day": empty})));
            let item = super::map(record, &schema, None, &mut |_| warnings += 1).map(|mapped| mapped.item);
            assert_eq!((item, warnings), (Ok(item_of(&json!({"pk": "a"}))), 1));
        }
    }

    #[test]
    fn plain_input_may_not_imitate_a_stored_value() {
        let schema = Schema::simple().with_sort_key("sk", KeyType::S);
        let reason = |record| super::map(Fields::Json(item_of(&record)), &schema, None, &mut |_| {}).unwrap_err();
        assert!(reason(json!({"pk": "a", "sk": "b", "body": {"_riffle": 1}})).starts_with(r#""body" looks like"#));
        assert!(reason(json!({"pk": "a", "sk": "b", "_riffle": "x"})).contains("rename it"));
        assert!(reason(json!({"pk": "a", "sk": "~riffle#1"})).contains("marks the parts"));
    }

    #[test]
    fn typed_input_keeps_a_stored_value_only_if_it_is_well_formed() {
        let packed = crate::stored::Packed::new(&Value::S("x".repeat(100))).unwrap();
        let load = |value: Value| {
            let item = Item::from_iter([("pk".to_owned(), Value::S("a".into())), ("body".to_owned(), value)]);
            let mut warnings = 0;
            let mapped = super::map(Fields::Typed(item.clone()), &Schema::simple(), None, &mut |_| warnings += 1);
            mapped.map(|mapped| (mapped.item == item, warnings))
        };
        assert_eq!(load(Value::B(Binary(packed.body))), Ok((true, 1)));
        assert!(load(Value::M(item_of(&json!({"_riffle": 1})))).unwrap_err().contains("malformed"));
        assert!(load(Value::M(item_of(&json!({"_riffle": 2})))).unwrap_err().contains("does not know"));
    }
}
