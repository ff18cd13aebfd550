//! The version of the source that a load reads.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::load::ledger::entry::UploadOrder;
use crate::read::{Pinned, PinnedObject};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum StoredPinned {
    Object { bucket: String, key: String, version: Option<String>, e_tag: String, modified: i64, length: u64 },
    File { path: String, length: u64, modified: Option<Duration> },
    Stream,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredUpload {
    sequencer: Option<String>,
    modified: i64,
}

impl From<Pinned> for StoredPinned {
    fn from(pinned: Pinned) -> Self {
        match pinned {
            Pinned::Object(PinnedObject { bucket, key, version, e_tag, modified, length }) => {
                Self::Object { bucket, key, version, e_tag, modified, length }
            }
            Pinned::File { path, length, modified } => Self::File { path, length, modified },
            Pinned::Stream => Self::Stream,
        }
    }
}

impl From<StoredPinned> for Pinned {
    fn from(stored: StoredPinned) -> Self {
        match stored {
            StoredPinned::Object { bucket, key, version, e_tag, modified, length } => {
                Self::Object(PinnedObject { bucket, key, version, e_tag, modified, length })
            }
            StoredPinned::File { path, length, modified } => Self::File { path, length, modified },
            StoredPinned::Stream => Self::Stream,
        }
    }
}

impl From<UploadOrder> for StoredUpload {
    fn from(UploadOrder { sequencer, modified }: UploadOrder) -> Self {
        Self { sequencer, modified }
    }
}

impl From<StoredUpload> for UploadOrder {
    fn from(StoredUpload { sequencer, modified }: StoredUpload) -> Self {
        Self { sequencer, modified }
    }
}
