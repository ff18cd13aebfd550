//! Gives each element of a list an item of its own, in its parent's collection.

use std::mem;

use crate::error::{Reason, RejectCode, quoted};
use crate::model::{Binary, Item, KeyType, Schema, Value, element, item_size};

const MAX_ELEMENTS: usize = 100_000;
/// The most bytes of keys for all elements together. Each repeats its parent's key, so a long key makes a small
/// record large.
const MAX_KEY_BYTES: usize = 32 << 20;
/// The attribute that holds an element that is not a map.
const VALUE: &str = "value";

/// Takes a list's elements out as items, and leaves their count in the list's place.
pub(super) fn split(
    parent: &mut Item,
    name: &str,
    schema: &Schema,
    warn: &mut dyn FnMut(&str),
) -> Result<Vec<Item>, Reason> {
    let (Some(sort_key), Some(parent_sort)) = (&schema.sort_key, schema.sort_bytes(parent)) else {
        return Ok(Vec::new());
    };
    // Such a record and another record's element could overwrite each other.
    if element::place_in(parent_sort, name).is_some() {
        return Err(RejectCode::KeyConflict
            .because(format!("the sort key has the form that the elements of {} take", quoted(name))));
    }
    let prefix = parent_sort.to_vec();
    let key = schema.key_attributes(parent);
    let list = match parent.get_mut(name) {
        Some(Value::L(list)) if !schema.depends_on(name) => mem::take(list),
        None | Some(Value::Null) => return Ok(Vec::new()),
        Some(_) => {
            warn(&format!("{} is not a list that can be split, and was stored as it is", quoted(name)));
            return Ok(Vec::new());
        }
    };
    let most = MAX_ELEMENTS.min(MAX_KEY_BYTES / (item_size(&key) + name.len() + "##".len()));
    if list.len() > most {
        return Err(RejectCode::TooManyValues.because(format!(
            "{} has {} elements, and at most {most} can be split off",
            quoted(name),
            list.len()
        )));
    }
    parent.insert(name.to_owned(), Value::N(list.len().into()));

    let to_item = |(element, number): (Value, usize)| {
        let mut item = match element {
            Value::M(map) => map,
            other => Item::from_iter([(VALUE.to_owned(), other)]),
        };
        let sort = [&prefix, element::suffix(name, number).as_bytes()].concat();
        let sort = match sort_key.kind {
            KeyType::B => Value::B(Binary(sort.into())),
            _ => Value::S(String::from_utf8(sort).unwrap_or_default().into()),
        };
        for (key_name, value) in key
            .clone()
            .into_iter()
            .filter(|(it, _)| *it != sort_key.name)
            .chain([(sort_key.name.as_str().into(), sort)])
        {
            if item.get(&key_name).is_some_and(|own| !own.is_same(&value)) {
                return Err(RejectCode::KeyConflict.because(format!(
                    "element {number} of {} has a {} of its own",
                    quoted(name),
                    quoted(&key_name)
                )));
            }
            item.insert(key_name, value);
        }
        schema.inherit_ttl(parent, &mut item);
        Ok(item)
    };
    list.into_iter().zip(1..).map(to_item).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::model::{Item, KeyType, Schema, item_of};
    use crate::read::{Fields, Typing};
    use crate::transform::mapping::tests::mapped;

    fn split(record: serde_json::Value) -> Result<Vec<Item>, String> {
        let schema = Schema::simple().with_sort_key("sk", KeyType::S).with_index("by", KeyType::S, None);
        let schema = Schema { ttl_attribute: Some("ttl".to_owned()), ..schema };
        mapped("split_list = 'replies'", Fields::put(item_of(&record), Typing::Json), &schema).map(|(items, _)| items)
    }

    #[test]
    fn elements_get_readable_keys_and_the_parents_ttl() {
        let mapped =
            split(json!({"pk": "a", "sk": "t", "by": "ann", "ttl": 9, "replies": [{"by": "bo"}, [7]]})).unwrap();
        assert_eq!(mapped[0], item_of(&json!({"pk": "a", "sk": "t", "by": "ann", "ttl": 9, "replies": 2})));
        assert_eq!(
            mapped[1..],
            [
                item_of(&json!({"pk": "a", "sk": "t#replies#000001", "ttl": 9, "by": "bo"})),
                item_of(&json!({"pk": "a", "sk": "t#replies#000002", "ttl": 9, "value": [7]})),
            ]
        );
    }

    #[test]
    fn one_bad_element_rejects_the_whole_record() {
        let reason = |sk: &str, replies| split(json!({"pk": "a", "sk": sk, "replies": replies})).unwrap_err();
        assert_eq!(reason("t", json!([1, {"sk": "mine"}])), r#"element 2 of "replies" has a "sk" of its own"#);
        assert!(reason("t", json!([{"by": 1}])).starts_with(r#"in element 1 of "replies", the index key "by""#));
        assert!(reason("t", json!([1, {"m": {"": 1}}])).contains(r#""replies" has an empty name, or holds one"#));
        assert!(reason(&"t".repeat(1020), json!([1])).contains("DynamoDB allows 1024"));
        assert!(reason("t#replies#000001", json!([])).contains("the form that the elements"));
        assert!(reason("t", json!(vec![0; 100_001])).contains("at most 100000"));
    }
}
