//! Conversions to and from the AWS SDK's values.

use std::collections::HashMap;

use aws_sdk_dynamodb::primitives::Blob;
use aws_sdk_dynamodb::types::AttributeValue;

use super::number::Number;
use super::value::{Binary, Item, Value};
use crate::error::{FailureCode, Result};

type SdkItem = HashMap<String, AttributeValue>;

pub(crate) fn to_sdk(item: Item) -> SdkItem {
    item.into_iter().map(|(name, value)| (name.into(), value_to_sdk(value))).collect()
}

fn value_to_sdk(value: Value) -> AttributeValue {
    let blob = |binary: Binary| Blob::new(binary.0);
    match value {
        Value::S(text) => AttributeValue::S(text.into()),
        Value::N(number) => AttributeValue::N(number.into_text()),
        Value::B(binary) => AttributeValue::B(blob(binary)),
        Value::Bool(flag) => AttributeValue::Bool(flag),
        Value::Null => AttributeValue::Null(true),
        Value::L(list) => AttributeValue::L(list.into_iter().map(value_to_sdk).collect()),
        Value::M(map) => AttributeValue::M(to_sdk(map)),
        Value::Ss(set) => AttributeValue::Ss(set),
        Value::Ns(set) => AttributeValue::Ns(set.into_iter().map(Number::into_text).collect()),
        Value::Bs(set) => AttributeValue::Bs(set.into_iter().map(blob).collect()),
    }
}

pub(crate) fn from_sdk(item: SdkItem) -> Result<Item> {
    item.into_iter().map(|(name, value)| Ok((name, value_from_sdk(value)?))).collect()
}

fn value_from_sdk(value: AttributeValue) -> Result<Value> {
    let binary = |blob: Blob| Binary(blob.into_inner().into());
    let number = |text: String| {
        Number::parse(&text).map_err(|reason| FailureCode::UnreadableValue.because(format!("a value {reason}")))
    };
    Ok(match value {
        AttributeValue::S(text) => Value::S(text.into()),
        AttributeValue::N(text) => Value::N(number(text)?),
        AttributeValue::B(blob) => Value::B(binary(blob)),
        AttributeValue::Bool(flag) => Value::Bool(flag),
        AttributeValue::Null(_) => Value::Null,
        AttributeValue::L(list) => Value::L(list.into_iter().map(value_from_sdk).collect::<Result<_, _>>()?),
        AttributeValue::M(map) => Value::M(from_sdk(map)?),
        AttributeValue::Ss(set) => Value::Ss(set),
        AttributeValue::Ns(set) => Value::Ns(set.into_iter().map(number).collect::<Result<_, _>>()?),
        AttributeValue::Bs(set) => Value::Bs(set.into_iter().map(binary).collect()),
        _ => return Err(FailureCode::UnreadableValue.because("a value has a type that this release does not know")),
    })
}
