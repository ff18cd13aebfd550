//! An object to store in S3.

use bytes::Bytes;
use serde::Serialize;

use crate::error::{Result, internal};

/// An object's own metadata, by its names without `x-amz-meta-`.
pub(crate) type Metadata = Vec<(String, String)>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Object {
    pub(crate) key: String,
    pub(crate) content_type: String,
    pub(crate) metadata: Metadata,
    pub(crate) body: Bytes,
}

impl Object {
    pub(crate) fn new(key: String, content_type: &str, body: impl Into<Bytes>) -> Self {
        Self { key, content_type: content_type.to_owned(), metadata: Vec::new(), body: body.into() }
    }

    pub(crate) fn json(key: String, content: &impl Serialize) -> Result<Self> {
        let body = serde_json::to_vec(content).map_err(internal)?;
        Ok(Self::new(key, "application/json", body))
    }
}
