//! Where the reading of compressed text, or of another encoding, can start again.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::pipeline::PartEntry;
use crate::read::{Boundary, EntryPoint, InMember};

#[derive(Serialize, Deserialize)]
pub(super) struct StoredEntryPoint {
    part: usize,
    offset: u64,
    line: u64,
    unpacked: u64,
    boundary: Option<StoredBoundary>,
}

#[derive(Serialize, Deserialize)]
struct StoredBoundary {
    packed: u64,
    unpacked: u64,
    in_member: Option<StoredInMember>,
}

#[derive(Serialize, Deserialize)]
struct StoredInMember {
    bits: u8,
    bit_count: u8,
    /// In base64.
    window: String,
    crc: u32,
    length: u32,
}

impl From<PartEntry> for StoredEntryPoint {
    fn from(PartEntry { part, point }: PartEntry) -> Self {
        let EntryPoint { offset, line, unpacked, boundary } = Arc::unwrap_or_clone(point);
        let stored_member = |InMember { bits, bit_count, window, crc, length }| StoredInMember {
            bits,
            bit_count,
            window: BASE64_STANDARD.encode(window),
            crc,
            length,
        };
        let stored_boundary = |Boundary { packed, unpacked, in_member }| StoredBoundary {
            packed,
            unpacked,
            in_member: in_member.map(stored_member),
        };
        Self { part, offset, line, unpacked, boundary: boundary.map(stored_boundary) }
    }
}

impl StoredEntryPoint {
    /// `None` if it is damaged. The file is then read from its start.
    pub(super) fn into_entry(self) -> Option<PartEntry> {
        let Self { part, offset, line, unpacked, boundary } = self;
        let boundary = boundary.map(StoredBoundary::into_boundary).transpose().ok()?;
        Some(PartEntry { part, point: Arc::new(EntryPoint { offset, line, unpacked, boundary }) })
    }
}

impl StoredBoundary {
    fn into_boundary(self) -> Result<Boundary, base64::DecodeError> {
        let live = |StoredInMember { bits, bit_count, window, crc, length }| {
            BASE64_STANDARD.decode(window).map(|window| InMember {
                bits,
                bit_count,
                window: window.into(),
                crc,
                length,
            })
        };
        Ok(Boundary { packed: self.packed, unpacked: self.unpacked, in_member: self.in_member.map(live).transpose()? })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_place_inside_gzip_is_read_and_written() {
        let in_member = json!({"bits": 5, "bit_count": 3, "window": "YWJj", "crc": 7, "length": 80});
        let boundary = json!({"packed": 30, "unpacked": 80, "in_member": in_member});
        let stored = json!({"part": 2, "offset": 97, "line": 9, "unpacked": 100, "boundary": boundary});
        let in_member = Some(InMember { bits: 5, bit_count: 3, window: "abc".into(), crc: 7, length: 80 });
        let boundary = Some(Boundary { packed: 30, unpacked: 80, in_member });
        let entry = PartEntry { part: 2, point: Arc::new(EntryPoint { offset: 97, line: 9, unpacked: 100, boundary }) };
        assert_eq!(json!(StoredEntryPoint::from(entry.clone())), stored);
        assert_eq!(StoredEntryPoint::deserialize(stored).unwrap().into_entry(), Some(entry));
    }
}
