//! DynamoDB JSON, in which an object such as `{"N": "7"}` stands for each value.

use super::json::parse_json;
use super::number::Number;
use super::text::Text;
use super::value::{Binary, Item, Value};
use crate::error::{Reason, RejectCode};

const MALFORMED: &str = r#"is not DynamoDB JSON, in which each value is an object such as {"S": "text"} or {"N": "7"}"#;

fn malformed() -> Reason {
    RejectCode::MalformedRecord.because(MALFORMED)
}

impl Item {
    pub(crate) fn from_typed_json(json: &[u8]) -> Result<Self, Reason> {
        match parse_json(json)? {
            Value::M(plain) => typed_item(plain),
            _ => Err(malformed().prefixed("the item")),
        }
    }
}

/// Reads the types out of an item that was parsed as plain JSON.
pub(crate) fn typed_item(plain: Item) -> Result<Item, Reason> {
    plain
        .into_iter()
        .map(|(name, value)| match typed_value(value) {
            Ok(value) => Ok((name, value)),
            Err(reason) => Err(reason.about(&name)),
        })
        .collect()
}

/// Normalises a type tag to DynamoDB's spelling. Data Pipeline writes `s`, `bOOL` and `nULLValue`.
fn standard_tag(tag: &str) -> Option<&'static str> {
    let tags = ["S", "N", "M", "L", "BOOL", "NULL", "B", "SS", "NS", "BS"];
    let known = tags.into_iter().find(|known| known.eq_ignore_ascii_case(tag));
    known.or_else(|| tag.eq_ignore_ascii_case("NULLValue").then_some("NULL"))
}

/// Whether the value looks like one in DynamoDB JSON. Its content may still be wrong.
pub(crate) fn is_tagged(value: &Value) -> bool {
    matches!(value, Value::M(map) if map.len() > 0 && map.iter().all(|(tag, _)| standard_tag(tag).is_some()))
}

/// Whether the value is a key in DynamoDB JSON.
pub(crate) fn has_key_tag(value: &Value) -> bool {
    let is_key = |(tag, content): (&Text, &Value)| match standard_tag(tag) {
        Some("S" | "N") => !matches!(content, Value::M(_)),
        Some("B") => true,
        _ => false,
    };
    matches!(value, Value::M(map) if map.iter().any(is_key))
}

pub(crate) fn typed_value(plain: Value) -> Result<Value, Reason> {
    let Value::M(tagged) = plain else {
        return Err(malformed());
    };
    // The Go SDK writes all ten tags, and nine of them as null.
    let mut entries = tagged.into_iter().filter(|(_, content)| !matches!(content, Value::Null));
    let (Some((tag, content)), None) = (entries.next(), entries.next()) else {
        return Err(malformed());
    };
    Ok(match (standard_tag(&tag).ok_or_else(malformed)?, content) {
        ("S", content) => Value::S(text(content)?.into()),
        ("N", content) => Value::N(number(content)?),
        ("B", content) => Value::B(binary(content)?),
        ("BOOL", flag @ Value::Bool(_)) => flag,
        ("NULL", Value::Bool(true)) => Value::Null,
        ("L", Value::L(list)) => Value::L(each(list, typed_value)?),
        ("M", Value::M(map)) => Value::M(
            map.into_iter().map(|(name, value)| Ok((name, typed_value(value)?))).collect::<Result<_, Reason>>()?,
        ),
        ("SS", Value::L(set)) => Value::Ss(each(set, text)?),
        ("NS", Value::L(set)) => Value::Ns(each(set, number)?),
        ("BS", Value::L(set)) => Value::Bs(each(set, binary)?),
        _ => return Err(malformed()),
    })
}

fn each<T>(list: Vec<Value>, read: fn(Value) -> Result<T, Reason>) -> Result<Vec<T>, Reason> {
    list.into_iter().map(read).collect()
}

fn text(content: Value) -> Result<String, Reason> {
    match content {
        Value::S(text) => Ok(text.into()),
        _ => Err(malformed()),
    }
}

fn number(content: Value) -> Result<Number, Reason> {
    match content {
        Value::N(number) => Ok(number),
        other => Number::parse(&text(other)?),
    }
}

fn binary(content: Value) -> Result<Binary, Reason> {
    match content {
        Value::M(map) => Binary::from_node(&map).ok_or_else(malformed),
        other => Binary::from_base64(&text(other)?),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::item::item_of;

    #[test]
    fn all_ten_types_read_back_as_written() {
        let written = json!({
            "s": {"S": ""}, "n": {"N": "1.50"}, "b": {"B": "AP8="}, "t": {"BOOL": false}, "z": {"NULL": true},
            "l": {"L": [{"N": "1"}]}, "m": {"M": {"S": {"S": "x"}}},
            "ss": {"SS": ["a"]}, "ns": {"NS": ["1", "2"]}, "bs": {"BS": ["AA=="]},
        });
        let item = typed_item(item_of(&written)).unwrap();
        assert_eq!(serde_json::to_value(&item).unwrap(), written);
    }

    #[test]
    fn other_tools_spellings_give_the_same_values() {
        let cases = [
            (
                json!({"m": {"k": {"l": [{"s": "v"}, {"n": "1"}]}}}),
                json!({"M": {"k": {"L": [{"S": "v"}, {"N": "1"}]}}}),
            ),
            (json!({"bOOL": false}), json!({"BOOL": false})),
            (json!({"nULLValue": true}), json!({"NULL": true})),
            (json!({"sS": ["x"]}), json!({"SS": ["x"]})),
            (json!({"B": null, "L": null, "N": "7", "NULL": null, "S": null}), json!({"N": "7"})),
            (json!({"B": {"type": "Buffer", "data": [0, 255]}}), json!({"B": "AP8="})),
            (json!({"BS": [{"0": 0, "1": 255}]}), json!({"BS": ["AP8="]})),
        ];
        for (written, standard) in cases {
            assert_eq!(json!(typed_item(item_of(&json!({"a": written}))).unwrap()), json!({"a": standard}));
        }
        for written in [json!({"S": null}), json!({"B": {"type": "Buffer", "data": [256]}}), json!({"B": {"1": 7}})] {
            assert!(typed_item(item_of(&json!({"a": written}))).is_err(), "{written}");
        }
    }

    #[test]
    fn malformed_values_name_their_attribute() {
        for value in [json!("x"), json!({}), json!({"S": 1}), json!({"S": "a", "N": "1"}), json!({"NULL": false})] {
            assert_eq!(
                typed_item(item_of(&json!({"a": value}))).unwrap_err().to_string(),
                format!("\"a\" {MALFORMED}")
            );
        }
        assert_eq!(
            typed_item(item_of(&json!({"a": {"B": "!"}}))).unwrap_err().to_string(),
            "\"a\" is not valid base64"
        );
    }
}
