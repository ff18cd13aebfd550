//! Values as plain JSON: numbers with all their digits, binaries in base64 and sets as arrays.

use serde::ser::{Error, Serialize, Serializer};
use serde_json::value::RawValue;

use super::number::Number;
use super::value::{Item, Value};

pub(crate) struct Plain<'a, T>(pub(crate) &'a T);

impl Serialize for Plain<'_, Item> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, Plain(value))))
    }
}

impl Serialize for Plain<'_, Value> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::S(text) => text.serialize(serializer),
            Value::N(number) => Plain(number).serialize(serializer),
            Value::B(binary) => binary.serialize(serializer),
            Value::Bool(flag) => flag.serialize(serializer),
            Value::Null => serializer.serialize_unit(),
            Value::L(list) => serializer.collect_seq(list.iter().map(Plain)),
            Value::M(map) => Plain(map).serialize(serializer),
            Value::Ss(set) => set.serialize(serializer),
            Value::Ns(set) => serializer.collect_seq(set.iter().map(Plain)),
            Value::Bs(set) => set.serialize(serializer),
        }
    }
}

impl Serialize for Plain<'_, Number> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // DynamoDB takes spellings that JSON does not, such as +3 and .5.
        let as_spelled = RawValue::from_string(self.0.clone().into_text());
        let number = as_spelled.or_else(|_| RawValue::from_string(self.0.canonical().into_text()));
        number.map_err(S::Error::custom)?.serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::item::item_of;
    use crate::model::item::typed::typed_item;

    #[test]
    fn numbers_keep_their_digits_and_stay_json() {
        let typed = json!({"a": {"NS": ["0.10000000000000000000000001", "+3", ".5", "1.10"]}, "b": {"B": "AP8="}});
        let item = typed_item(item_of(&typed)).unwrap();
        assert_eq!(
            serde_json::to_string(&Plain(&item)).unwrap(),
            r#"{"a":[0.10000000000000000000000001,3,0.5,1.10],"b":"AP8="}"#
        );
    }
}
