//! DynamoDB's data model: values, numbers, sizes and keys.

mod check;
mod compare;
mod json;
mod key;
mod number;
mod plain;
mod sdk;
mod size;
mod typed;
mod value;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::{Serialize, Serializer};

pub(crate) use check::check_attribute;
pub(crate) use json::parse_json;
pub(crate) use key::Key;
pub(crate) use number::Number;
pub(crate) use plain::Plain;
pub(crate) use sdk::{from_sdk, to_sdk};
pub(crate) use size::{MAX_ITEM_BYTES, item_size, write_units};
pub(crate) use typed::{typed_item, typed_value};
pub(crate) use value::Item;

/// An attribute's value. Serialised as JSON, it is DynamoDB JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) enum Value {
    S(String),
    N(Number),
    B(Binary),
    #[serde(rename = "BOOL")]
    Bool(bool),
    #[serde(rename = "NULL", serialize_with = "write_null")]
    Null,
    L(Vec<Value>),
    M(Item),
    #[serde(rename = "SS")]
    Ss(Vec<String>),
    #[serde(rename = "NS")]
    Ns(Vec<Number>),
    #[serde(rename = "BS")]
    Bs(Vec<Binary>),
}

impl Value {
    /// DynamoDB's name for the value's type.
    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::S(_) => "S",
            Self::N(_) => "N",
            Self::B(_) => "B",
            Self::Bool(_) => "BOOL",
            Self::Null => "NULL",
            Self::L(_) => "L",
            Self::M(_) => "M",
            Self::Ss(_) => "SS",
            Self::Ns(_) => "NS",
            Self::Bs(_) => "BS",
        }
    }
}

fn write_null<S: Serializer>(serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bool(true)
}

/// Bytes that JSON shows as base64.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Binary(pub(crate) Bytes);

impl Binary {
    pub(crate) fn from_base64(text: &str) -> Result<Self, String> {
        BASE64_STANDARD.decode(text).map(|bytes| Self(bytes.into())).map_err(|_| "is not valid base64".to_owned())
    }
}

impl Serialize for Binary {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

/// Builds an item from plain JSON.
#[cfg(test)]
pub(crate) fn item_of(json: &serde_json::Value) -> Item {
    match parse_json(json.to_string().as_bytes()) {
        Ok(Value::M(item)) => item,
        other => panic!("not an item: {other:?}"),
    }
}
