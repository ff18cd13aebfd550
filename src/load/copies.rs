//! Notices an object that was copied onto itself, as S3 does to change its metadata or storage class.

use super::ledger::{Entry, Ledger};
use crate::error::{FailureCode, Result};
use crate::read::{Pinned, PinnedObject};

const SIGN: &str = "the object seems to have been copied onto itself, as when its metadata or storage class changes";

/// A copy that seems to have the content that its key had before.
pub(super) struct SelfCopy {
    /// The id of the load of that content.
    earlier: String,
    /// Whether the content is known to be the same. Otherwise only the two lengths are known to be equal.
    is_certain: bool,
}

impl SelfCopy {
    /// Compares the copy that `entry` is about to load with the previous upload of its key.
    pub(super) async fn find(ledger: &Ledger, entry: &Entry, is_under_kms: bool) -> Result<Option<Self>> {
        let Some(earlier) = ledger.newest_upload(entry).await? else { return Ok(None) };
        let has_same_length = earlier.source_bytes() == entry.source_bytes();
        let (is_same, is_certain) = match (&earlier.pinned, &entry.pinned) {
            // Every empty marker has the same ETag, so its files decide.
            _ if entry.list.is_some() && earlier.list == entry.list => (true, true),
            // Under KMS a copy has another ETag, so only the length is left to go by.
            _ if is_under_kms => (has_same_length, false),
            _ if entry.list.is_some() => (false, true),
            // A copy that has another number of parts has another ETag too.
            (Pinned::Object(before), Pinned::Object(now)) if part_count(before) != part_count(now) => {
                (has_same_length, false)
            }
            (Pinned::Object(before), Pinned::Object(now)) => (before.e_tag == now.e_tag, true),
            _ => (false, true),
        };
        Ok(is_same.then_some(Self { earlier: earlier.name.id, is_certain }))
    }

    pub(super) fn warning(&self) -> String {
        format!("{SIGN}; loading it again may undo what newer files have written since load {}", self.earlier)
    }

    /// Why a mirror ignores the copy. Fails if the copy may be a new file, so that no upload is skipped silently.
    pub(super) fn reason_to_ignore(&self) -> Result<String> {
        let why = format!("{SIGN}, and load {} has taken it up already", self.earlier);
        if self.is_certain {
            return Ok(why);
        }
        let cure = "only their lengths can be compared, so if it is a new file, mirror it with riffle load";
        Err(FailureCode::MirrorOutOfOrder.because(format!("{why}; {cure}")))
    }
}

/// The ETag of a multipart upload ends with a hyphen and the number of its parts.
fn part_count(object: &PinnedObject) -> Option<&str> {
    object.e_tag.rsplit_once('-').map(|(_, count)| count)
}
