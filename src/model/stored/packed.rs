//! A value as bytes, and back.

use std::io::{self, Read};

use bytes::Bytes;
use flate2::bufread::GzDecoder;
use sha2::{Digest, Sha256};

use super::compression::{Effort, Gzipped, gzip};
use super::pointer::{Location, Pointer};
use crate::error::{Failure, FailureCode, Result};
use crate::model::item::{Binary, Value, ValueBudget, parse_json_within, typed_value};

/// A value's payload, gzipped if that makes it smaller.
pub(crate) struct Packed {
    kind: &'static str,
    payload_bytes: usize,
    sha256: String,
    pub(crate) gzipped: bool,
    /// Whether any release would have made the same body.
    pub(crate) is_at_default_level: bool,
    pub(crate) body: Bytes,
}

impl Packed {
    pub(crate) fn new(value: &Value, effort: Effort) -> io::Result<Self> {
        let payload = payload_of(value)?;
        let kind = value.type_name();
        let Gzipped { member, is_at_default_level } = gzip(&payload, &format!("riffle:1:{kind}"), effort)?;
        let gzip = member.filter(|gzip| gzip.len() < payload.len());
        Ok(Self {
            kind,
            payload_bytes: payload.len(),
            sha256: hex::encode(Sha256::digest(&payload)),
            gzipped: gzip.is_some(),
            is_at_default_level,
            body: gzip.map_or(payload, Bytes::from),
        })
    }

    pub(crate) fn pointer(&self, location: Location) -> Pointer {
        Pointer {
            location,
            kind: self.kind,
            gzipped: self.gzipped,
            bytes: self.payload_bytes,
            sha256: self.sha256.clone(),
        }
    }

    /// The media type of `body`.
    pub(crate) fn content_type(&self) -> &'static str {
        match self.kind {
            _ if self.gzipped => "application/gzip",
            "S" => "text/plain; charset=utf-8",
            "B" => "application/octet-stream",
            _ => "application/json",
        }
    }
}

fn payload_of(value: &Value) -> io::Result<Bytes> {
    Ok(match value {
        Value::S(text) => Bytes::copy_from_slice(text.as_bytes()),
        Value::B(binary) => binary.0.clone(),
        other => serde_json::to_vec(other)?.into(),
    })
}

/// The checksum that a pointer to this value would have.
pub(crate) fn checksum(value: &Value) -> io::Result<String> {
    Ok(hex::encode(Sha256::digest(payload_of(value)?)))
}

impl Pointer {
    /// Checks the bytes of the object or the parts, and gives the payload.
    pub(crate) fn unpack(&self, body: Vec<u8>) -> Option<Vec<u8>> {
        let payload = if self.gzipped { inflate(&body, self.bytes).ok()? } else { body };
        (payload.len() == self.bytes && hex::encode(Sha256::digest(&payload)) == self.sha256).then_some(payload)
    }
}

/// Inflates exactly one gzip member, checking its CRC.
pub(crate) fn inflate(gzip: &[u8], max_bytes: usize) -> Result<Vec<u8>> {
    let mut decoder = GzDecoder::new(gzip);
    let mut payload = Vec::new();
    let read = decoder.by_ref().take((max_bytes as u64).saturating_add(1)).read_to_end(&mut payload);
    match read {
        Ok(bytes) if bytes > max_bytes => Err(unreadable(format!("inflates past the limit of {max_bytes} bytes"))),
        Ok(_) if decoder.get_ref().is_empty() => Ok(payload),
        _ => Err(unreadable("is damaged: it is not one whole gzip member")),
    }
}

pub(crate) fn value_of(kind: &str, payload: Vec<u8>) -> Result<Value> {
    let value = match kind {
        "S" => String::from_utf8(payload).ok().map(|text| Value::S(text.into())),
        "B" => Some(Value::B(Binary(payload.into()))),
        _ => parse_json_within(&payload, ValueBudget::OF_PAYLOAD).and_then(typed_value).ok(),
    };
    value
        .filter(|value| value.type_name() == kind)
        .ok_or_else(|| unreadable(format!("is damaged: it holds no value of type {kind}")))
}

/// `what_it_is` completes a sentence about a stored value.
pub(crate) fn unreadable(what_it_is: impl std::fmt::Display) -> Failure {
    FailureCode::UnreadableValue.because(format!("it {what_it_is}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_more_than_half_of_a_records_values_reads_back() {
        const ELEMENTS: usize = 2_500_001;
        let payload = format!(r#"{{"L":[{}{{"S":""}}]}}"#, r#"{"S":""},"#.repeat(ELEMENTS - 1));
        assert!(matches!(value_of("L", payload.into()), Ok(Value::L(list)) if list.len() == ELEMENTS));
    }
}
