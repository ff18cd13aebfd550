//! Stored format 1: how a compressed, offloaded or split value describes itself.
//!
//! Tables hold these values for years, and the files in `readers/` read them too. Nothing here
//! changes without a new version number.

pub(crate) mod application;
mod compression;
pub(crate) mod element;
mod marks;
mod packed;
pub(crate) mod parent;
pub(crate) mod part;
mod pointer;
pub(crate) mod tombstone;

use bytes::Bytes;

pub(crate) use compression::Effort;
pub(crate) use marks::{MARK, VALUES};
pub(crate) use packed::{Packed, checksum, inflate, unreadable, value_of};
pub(crate) use pointer::{Location, Pointer};
pub(crate) use tombstone::is_tombstone;

use super::item::Value;
use marks::{BadForm, known_type};

/// A gzip header whose only optional field is the comment, which starts at `COMMENT_START`.
const GZIP_WITH_COMMENT: &[u8] = b"\x1f\x8b\x08\x10";
const COMMENT_START: usize = 10;

/// The id of the load that stored the offloaded value with this key, or else `application::OWNER`.
pub(crate) fn owner_of(key: &str) -> Option<&str> {
    Some(key.strip_prefix(VALUES)?.split_once('/')?.0)
}

/// Visits every text that could name a stored value, at any depth, as an application may have moved a pointer or kept
/// only a part of it.
pub(crate) fn for_each_name(value: &Value, visit: &mut impl FnMut(&str)) {
    let mut see = |text: &str| {
        if (text.starts_with("s3://") && text.contains(VALUES)) || text.starts_with(part::RESERVED_PREFIX) {
            visit(text);
        }
    };
    match value {
        Value::S(text) => see(text),
        Value::Ss(texts) => texts.iter().for_each(|text| see(text)),
        Value::L(values) => values.iter().for_each(|value| for_each_name(value, visit)),
        Value::M(map) => map.iter().for_each(|(_, value)| for_each_name(value, visit)),
        _ => {}
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Stored {
    Compressed { kind: &'static str, gzip: Bytes },
    Pointer(Pointer),
}

impl Stored {
    /// Recognises a compressed value or a pointer by its marks. It gives `None` for an ordinary value.
    #[inline]
    pub(crate) fn recognise(name: &str, value: &Value) -> Result<Option<Self>, BadForm> {
        if matches!(value, Value::B(_) | Value::M(_)) || name == MARK { Self::by_marks(name, value) } else { Ok(None) }
    }

    fn by_marks(name: &str, value: &Value) -> Result<Option<Self>, BadForm> {
        let stored = match value {
            Value::B(binary) => {
                compressed_type(&binary.0)?.map(|kind| Self::Compressed { kind, gzip: binary.0.clone() })
            }
            Value::M(map) if map.contains_key(MARK) => Some(Self::Pointer(Pointer::from_map(map)?)),
            _ => None,
        };
        if name == MARK && stored.as_ref().is_none_or(|stored| stored.kind() != "M") {
            return Err(BadForm::Malformed);
        }
        Ok(stored)
    }

    /// The type of the original value.
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Compressed { kind, .. } | Self::Pointer(Pointer { kind, .. }) => kind,
        }
    }

    /// The payload's length, as the value itself states it. A gzip member ends with that.
    pub(crate) fn payload_bytes(&self) -> usize {
        match self {
            Self::Compressed { gzip, .. } => gzip.last_chunk().map_or(0, |length| u32::from_le_bytes(*length) as usize),
            Self::Pointer(pointer) => pointer.bytes,
        }
    }
}

fn compressed_type(bytes: &[u8]) -> Result<Option<&'static str>, BadForm> {
    let comment = bytes.get(COMMENT_START..).filter(|_| bytes.starts_with(GZIP_WITH_COMMENT));
    let Some(versioned) = comment.and_then(|comment| comment.strip_prefix(b"riffle:")) else {
        return Ok(None);
    };
    let rest = versioned.strip_prefix(b"1:").ok_or(BadForm::UnknownVersion)?;
    known_type(rest.split(|&byte| byte == 0).next().unwrap_or_default()).map(Some)
}
