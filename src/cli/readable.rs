//! Items and values as a person would write them, shortened for the screen.

use indicatif::HumanBytes;
use serde_json::Value as Json;

use crate::model::{Item, Location, Stored, Text, Value};

const SHOWN_CHARS: usize = 60;
const SHOWN_ELEMENTS: usize = 12;
const SHOWN_ATTRIBUTES: usize = 48;

/// Shows the attributes that are named in `first`, such as the table's keys, before the others.
pub(super) fn show_item(item: &Item, first: &[String]) -> String {
    let mut attributes = Vec::from_iter(item);
    attributes.sort_by_key(|(name, _)| first.iter().position(|other| other == name.as_str()).unwrap_or(first.len()));
    let show = |(name, value): (&Text, &Value)| format!("{}: {}", show_text(name), show_attribute(name, value));
    format!("{{{}}}", show_some(attributes.into_iter(), SHOWN_ATTRIBUTES, show))
}

/// Says what a compressed, offloaded or split value stands for, as its own bytes tell a person nothing.
pub(super) fn show_attribute(name: &str, value: &Value) -> String {
    let Ok(Some(stored)) = Stored::recognise(name, value) else { return show_value(value) };
    let form = match &stored {
        Stored::Compressed { .. } => format!("compressed to {}", HumanBytes(value.size() as u64)),
        Stored::Pointer(pointer) if matches!(pointer.location, Location::Object { .. }) => "offloaded".to_owned(),
        Stored::Pointer(_) => "split".to_owned(),
    };
    format!("({}, {form})", HumanBytes(stored.payload_bytes() as u64))
}

/// Numbers keep every digit, and sets stand in `<<` and `>>`, as in PartiQL.
pub(super) fn show_value(value: &Value) -> String {
    let binary = |bytes: &[u8]| format!("({} of binary)", HumanBytes(bytes.len() as u64));
    match value {
        Value::S(text) => show_text(text),
        Value::N(number) => number.as_text().to_owned(),
        Value::B(bytes) => binary(&bytes.0),
        Value::Bool(flag) => flag.to_string(),
        Value::Null => "null".to_owned(),
        Value::L(list) => format!("[{}]", show_some(list.iter(), SHOWN_ELEMENTS, show_value)),
        Value::M(map) => {
            let show = |(name, value): (&Text, &Value)| format!("{}: {}", show_text(name), show_value(value));
            format!("{{{}}}", show_some(map.iter(), SHOWN_ELEMENTS, show))
        }
        Value::Ss(set) => show_set(set, |text| show_text(text)),
        Value::Ns(set) => show_set(set, |number| number.as_text().to_owned()),
        Value::Bs(set) => show_set(set, |bytes| binary(&bytes.0)),
    }
}

fn show_set<T>(members: &[T], show: impl Fn(&T) -> String) -> String {
    format!("<<{}>>", show_some(members.iter(), SHOWN_ELEMENTS, show))
}

fn show_text(text: &str) -> String {
    let shown: String = text.chars().take(SHOWN_CHARS).collect();
    let ellipsis = if shown.len() < text.len() { "..." } else { "" };
    Json::from(shown + ellipsis).to_string()
}

fn show_some<T>(mut all: impl Iterator<Item = T>, most: usize, show: impl Fn(T) -> String) -> String {
    let mut shown = Vec::from_iter(all.by_ref().take(most).map(show));
    let more = all.count();
    if more > 0 {
        shown.push(format!("and {more} more"));
    }
    shown.join(", ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{Binary, Effort, Packed, item_of, typed_item};

    #[test]
    fn every_type_can_be_told_from_the_others_and_the_keys_come_first() {
        let typed = json!({
            "a": {"N": "0.10000000000000000000000001"}, "b": {"S": "7"}, "c": {"NS": ["1"]}, "d": {"B": "AP8="},
            "e": {"L": [{"BOOL": true}, {"NULL": true}, {"M": {"S": {"SS": ["x"]}}}]}, "sk": {"N": "1"}, "pk": {"S": "p"},
        });
        assert_eq!(
            show_item(&typed_item(item_of(&typed)).unwrap(), &["pk".to_owned(), "sk".to_owned()]),
            r#"{"pk": "p", "sk": 1, "a": 0.10000000000000000000000001, "b": "7", "c": <<1>>, "d": (2 B of binary), "e": [true, null, {"S": <<"x">>}]}"#
        );
    }

    #[test]
    fn long_and_stored_values_are_summed_up() {
        let long = Value::S("é".repeat(1024).into());
        assert_eq!(show_value(&long), format!("\"{}...\"", "é".repeat(60)));
        assert!(show_value(&Value::L(vec![Value::Null; 20])).ends_with("null, and 8 more]"));
        let packed = Packed::new(&long, Effort::default()).unwrap();
        let pointer = packed.pointer(Location::Object { bucket: "b".to_owned(), key: "k".to_owned() });
        assert_eq!(show_attribute("v", &pointer.to_value()), "(2.00 KiB, offloaded)");
        assert!(show_attribute("v", &Value::B(Binary(packed.body))).starts_with("(2.00 KiB, compressed to "));
    }
}
