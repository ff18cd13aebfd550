//! The map that stands in an item for a value kept elsewhere.

use super::marks::{BadForm, MARK, known_type};
use super::part;
use crate::model::item::{Item, Value};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Pointer {
    pub(crate) location: Location,
    /// The type of the original value.
    pub(crate) kind: &'static str,
    pub(crate) gzipped: bool,
    /// The payload's length and checksum, before any compression.
    pub(crate) bytes: usize,
    pub(crate) sha256: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    Object { bucket: String, key: String },
    Parts { prefix: String, count: usize },
}

impl Pointer {
    pub(crate) fn to_value(&self) -> Value {
        let text = |text: &str| Value::S(text.into());
        let mut fields = vec![
            (MARK, Value::N(1.into())),
            ("type", text(self.kind)),
            ("encoding", text(if self.gzipped { "gzip" } else { "identity" })),
            ("bytes", Value::N(self.bytes.into())),
            ("sha256", text(&self.sha256)),
        ];
        match &self.location {
            Location::Object { bucket, key } => fields.push(("s3", Value::S(format!("s3://{bucket}/{key}").into()))),
            Location::Parts { prefix, count } => {
                fields.extend([("prefix", text(prefix)), ("parts", Value::N((*count).into()))])
            }
        }
        Value::M(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }

    pub(super) fn from_map(map: &Item) -> Result<Self, BadForm> {
        let text = |name| match map.get(name) {
            Some(Value::S(text)) => Ok(text.as_str()),
            _ => Err(BadForm::Malformed),
        };
        let count = |name| match map.get(name) {
            Some(Value::N(number)) => number.canonical().into_text().parse::<usize>().map_err(|_| BadForm::Malformed),
            _ => Err(BadForm::Malformed),
        };
        if count(MARK)? != 1 {
            return Err(BadForm::UnknownVersion);
        }
        let location = if map.contains_key("s3") {
            let (bucket, key) =
                text("s3")?.strip_prefix("s3://").and_then(|rest| rest.split_once('/')).ok_or(BadForm::Malformed)?;
            Location::Object { bucket: bucket.to_owned(), key: key.to_owned() }
        } else {
            let count = Some(count("parts")?)
                .filter(|count| (1..=part::MAX_COUNT).contains(count))
                .ok_or(BadForm::Malformed)?;
            Location::Parts { prefix: text("prefix")?.to_owned(), count }
        };
        let gzipped = match text("encoding")? {
            "gzip" => true,
            "identity" => false,
            _ => return Err(BadForm::Malformed),
        };
        let sha256 = text("sha256")?.to_owned();
        if sha256.len() != 64 || !sha256.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f')) {
            return Err(BadForm::Malformed);
        }
        Ok(Self { location, kind: known_type(text("type")?.as_bytes())?, gzipped, bytes: count("bytes")?, sha256 })
    }
}
