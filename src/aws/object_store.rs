//! The seam for S3. Each method is one try of one request, and callers add the retries.

use std::fmt::Debug;
use std::io;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;

use super::call::{Call, CallError};
use super::clock::Timestamp;
use crate::model::{Metadata, Object};

#[async_trait]
pub(crate) trait ObjectStore: Debug + Send + Sync {
    async fn get(&self, request: GetRequest<'_>) -> Result<Fetched, CallError>;

    /// Gives the object's metadata, if it is there.
    async fn head(&self, bucket: &str, key: &str) -> Result<Metadata, CallError>;

    /// Gives the new ETag.
    async fn put(&self, bucket: &str, object: &Object, options: PutOptions<'_>) -> Result<Option<String>, CallError>;

    async fn list(&self, bucket: &str, prefix: &str, token: Option<&str>) -> Result<Listing, CallError>;

    async fn delete(&self, bucket: &str, key: &str) -> Result<(), CallError>;
}

#[derive(Clone, Copy, Default)]
pub(crate) struct GetRequest<'a> {
    pub(crate) bucket: &'a str,
    pub(crate) key: &'a str,
    pub(crate) version: Option<&'a str>,
    /// The ETag that the object must still have.
    pub(crate) if_match: Option<&'a str>,
    pub(crate) range: Option<ByteRange>,
}

impl GetRequest<'_> {
    pub(crate) fn call(&self) -> Call {
        let action = if self.version.is_some() { "s3:GetObjectVersion" } else { "s3:GetObject" };
        Call::on_object(action, self.bucket, self.key)
    }
}

/// As in HTTP, the last byte is included. Without one, the range runs to the object's end.
#[derive(Clone, Copy)]
pub(crate) struct ByteRange {
    pub(crate) first: u64,
    pub(crate) last: Option<u64>,
}

/// An error in the stream means that the download broke off, or did not match its checksum.
pub(crate) type BodyStream = BoxStream<'static, io::Result<Bytes>>;

pub(crate) struct Fetched {
    pub(crate) e_tag: Option<String>,
    /// Under KMS, an ETag does not follow from the content.
    pub(crate) is_under_kms: bool,
    pub(crate) version: Option<String>,
    /// When the object was stored, in seconds since 1970.
    pub(crate) modified: i64,
    /// When S3 answered, by the same clock.
    pub(crate) answered: Option<i64>,
    /// The length of `body`.
    pub(crate) length: Option<u64>,
    /// Where `body` starts in the object, or `None` if it is the whole object.
    pub(crate) range_start: Option<u64>,
    pub(crate) body: BodyStream,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct PutOptions<'a> {
    pub(crate) precondition: Option<Precondition<'a>>,
    /// Written as `name=value`. A lifecycle rule can go by it.
    pub(crate) tag: Option<&'a str>,
}

impl PutOptions<'_> {
    pub(crate) fn call(&self, bucket: &str, key: &str) -> Call {
        let action = if self.tag.is_some() { "s3:PutObject and s3:PutObjectTagging" } else { "s3:PutObject" };
        Call::on_object(action, bucket, key)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Precondition<'a> {
    Absent,
    HasETag(&'a str),
}

/// One page of a listing.
pub(crate) struct Listing {
    pub(crate) objects: Vec<Listed>,
    pub(crate) next_token: Option<String>,
}

pub(crate) struct Listed {
    pub(crate) key: String,
    pub(crate) e_tag: Option<String>,
    pub(crate) bytes: u64,
    /// When the object was stored, by S3's clock, which may give whole seconds.
    pub(crate) modified: Timestamp,
}
