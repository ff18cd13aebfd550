//! Settings that give something to a name: `NAME=VALUE` as a flag, and in a rule a table or a list of those.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde::ser::{Serialize, Serializer};

use super::kind::Kind;
use super::template::Template;

/// A column or an attribute, and what a setting gives it. It parses from `NAME=VALUE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Named<T> {
    pub(crate) name: String,
    pub(crate) value: T,
}

fn from_halves<T: FromStr<Err: ToString>>(halves: Option<(&str, &str)>, example: &str) -> Result<Named<T>, String> {
    let (name, value) =
        halves.filter(|(name, _)| !name.is_empty()).ok_or(format!("expected a pair such as {example}"))?;
    Ok(Named { name: name.to_owned(), value: value.parse().map_err(|error: T::Err| error.to_string())? })
}

impl FromStr for Named<Kind> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        from_halves(text.rsplit_once('='), "price=N")
    }
}

impl FromStr for Named<Template> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        from_halves(text.split_once('='), "pk=USER#{id}")
    }
}

impl FromStr for Named<String> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        from_halves(text.rsplit_once('='), "old=new")
    }
}

pub(crate) fn given_to<'a, T>(pairs: &'a [Named<T>], name: &str) -> Option<&'a T> {
    pairs.iter().find(|pair| pair.name == name).map(|pair| &pair.value)
}

/// Adds the pairs of `fallback` whose names `pairs` does not have.
pub(super) fn or<T>(mut pairs: Vec<Named<T>>, mut fallback: Vec<Named<T>>) -> Vec<Named<T>> {
    fallback.retain(|pair| given_to(&pairs, &pair.name).is_none());
    pairs.append(&mut fallback);
    pairs
}

pub(super) fn serialize<T: Serialize, S: Serializer>(pairs: &[Named<T>], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|pair| (&pair.name, &pair.value)))
}

pub(super) fn deserialize<'de, T, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Named<T>>, D::Error>
where
    T: Deserialize<'de>,
    Named<T>: FromStr<Err = String>,
{
    deserializer.deserialize_any(Pairs(PhantomData))
}

struct Pairs<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Pairs<T>
where
    Named<T>: FromStr<Err = String>,
{
    type Value = Vec<Named<T>>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(r#"a table such as { name = "value" }"#)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry().transpose());
        entries.map(|entry| entry.map(|(name, value)| Named { name, value })).collect()
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let texts = std::iter::from_fn(|| list.next_element::<String>().transpose());
        texts.map(|text| text?.parse().map_err(A::Error::custom)).collect()
    }
}
