//! Streams one version of an S3 object, continuing a broken download from its last byte.

use std::io::{self, Read};
use std::ops::Range;
use std::time::Duration;

use aws_sdk_s3::operation::get_object::GetObjectOutput;
use aws_sdk_s3::operation::get_object::builders::GetObjectFluentBuilder;
use aws_sdk_s3::primitives::ByteStream;
use bytes::Bytes;
use tokio_util::io::{StreamReader, SyncIoBridge};
use tokio_util::sync::CancellationToken;

use super::files::Reader;
use super::pinned::{Pinned, PinnedObject};
use super::{Opened, S3Object};
use crate::aws::{Call, CallErrorKind, MAX_ATTEMPTS, backoff};
use crate::error::{Failure, FailureCode, Result};
use crate::runtime::unless_stopped;

/// The SDK's own guard against stalled downloads can be switched off in a caller's configuration.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);

struct Download {
    call: Call,
    /// The request, pinned to the version of the first answer.
    request: GetObjectFluentBuilder,
    body: ByteStream,
    received: u64,
    /// What the body repeats before it comes to anything new.
    repeated: u64,
    /// Where the wanted bytes end, and where the object does.
    end: u64,
    length: u64,
}

pub(super) async fn open(s3: &aws_sdk_s3::Client, object: &S3Object, stop: CancellationToken) -> Result<Opened> {
    let (download, pinned) = start(s3, object).await?;
    Ok(Opened { bytes: download.into_reader(stop), pinned: Pinned::Object(pinned) })
}

pub(super) async fn reopen(
    s3: &aws_sdk_s3::Client,
    object: &PinnedObject,
    range: Range<u64>,
    stop: CancellationToken,
) -> Result<Reader> {
    let mut download = Download::new(s3, object, ByteStream::default(), range.start);
    download.end = range.end.min(object.length).max(range.start);
    let length = download.end - range.start;
    if length > 0 {
        download.connect().await?;
    }
    Ok(Box::new(download.into_reader(stop).take(length)))
}

/// `None` if S3 would not say.
pub(crate) async fn exists(s3: &aws_sdk_s3::Client, bucket: &str, key: &str) -> Option<bool> {
    match Call::on_object("s3:GetObject", bucket, key).retry(|| s3.head_object().bucket(bucket).key(key).send()).await {
        Ok(_) => Some(true),
        Err(fault) => (fault.kind == CallErrorKind::Missing).then_some(false),
    }
}

/// Reads an object whole, or gives `None` if it is longer than `max_bytes`.
pub(crate) async fn fetch(s3: &aws_sdk_s3::Client, object: &S3Object, max_bytes: usize) -> Result<Option<Vec<u8>>> {
    let (mut download, _) = start(s3, object).await?;
    let mut bytes = Vec::new();
    while download.length <= max_bytes as u64 && bytes.len() <= max_bytes {
        match download.next_chunk().await? {
            Some(chunk) => bytes.extend_from_slice(&chunk),
            None => return Ok(Some(bytes)),
        }
    }
    Ok(None)
}

async fn start(s3: &aws_sdk_s3::Client, object: &S3Object) -> Result<(Download, PinnedObject)> {
    let S3Object { bucket, key, version } = object.clone();
    let (call, request) = request(s3, &bucket, &key, &version);
    let first = get(&call, &request).await?;
    let (Some(e_tag), Some(Ok(length))) = (first.e_tag, first.content_length.map(u64::try_from)) else {
        return Err(
            FailureCode::AwsError.because("S3 gave no ETag or length, so the object's version cannot be pinned")
        );
    };
    // The version "null" is whatever was last stored while versioning was off.
    let version = first.version_id.or(version).filter(|id| id != "null");
    let modified = first.last_modified.map_or(0, |time| time.secs());
    let pinned = PinnedObject { bucket, key, version, e_tag, modified, length };
    Ok((Download::new(s3, &pinned, first.body, 0), pinned))
}

fn request(
    s3: &aws_sdk_s3::Client,
    bucket: &str,
    key: &str,
    version: &Option<String>,
) -> (Call, GetObjectFluentBuilder) {
    let action = if version.is_some() { "s3:GetObjectVersion" } else { "s3:GetObject" };
    (Call::on_object(action, bucket, key), s3.get_object().bucket(bucket).key(key).set_version_id(version.clone()))
}

async fn get(call: &Call, request: &GetObjectFluentBuilder) -> Result<GetObjectOutput> {
    call.retry(|| request.clone().send()).await.map_err(|fault| match fault.kind {
        CallErrorKind::Missing => FailureCode::SourceNotFound.because(fault.message),
        CallErrorKind::Changed => {
            FailureCode::SourceChanged.because(format!("{} was replaced while it was being read", call.resource))
        }
        _ => fault.into(),
    })
}

impl Download {
    fn new(s3: &aws_sdk_s3::Client, object: &PinnedObject, body: ByteStream, received: u64) -> Self {
        let (call, request) = request(s3, &object.bucket, &object.key, &object.version);
        Self {
            call,
            request: request.if_match(&object.e_tag),
            body,
            received,
            repeated: 0,
            end: object.length,
            length: object.length,
        }
    }

    fn into_reader(self, stop: CancellationToken) -> Reader {
        let chunks = futures::stream::try_unfold((self, stop), |(mut download, stop)| async move {
            let chunk = unless_stopped(&stop, download.next_chunk()).await?;
            Ok::<_, io::Error>(chunk.map(|chunk| (chunk, (download, stop))))
        });
        Box::new(SyncIoBridge::new(StreamReader::new(Box::pin(chunks))))
    }

    async fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        for failures in 1..=MAX_ATTEMPTS {
            match tokio::time::timeout(STALL_TIMEOUT, self.body.next()).await {
                Ok(Some(Ok(chunk))) => {
                    let repeated = self.repeated.min(chunk.len() as u64);
                    let chunk = chunk.slice(repeated as usize..);
                    self.repeated -= repeated;
                    self.received += chunk.len() as u64;
                    return Ok(Some(chunk));
                }
                Ok(None) if self.received == self.length => return Ok(None),
                // The SDK reports a wrong checksum only after the last byte.
                _ if self.received >= self.length => return Err(self.failure("did not match its length or checksum")),
                _ => tokio::time::sleep(backoff(failures)).await,
            }
            tracing::warn!(received = self.received, "the download broke off; continuing it");
            self.connect().await?;
        }
        Err(self.failure("keeps breaking off"))
    }

    async fn connect(&mut self) -> Result<()> {
        let last = if self.end < self.length { (self.end - 1).to_string() } else { String::new() };
        let rest = get(&self.call, &self.request.clone().range(format!("bytes={}-{last}", self.received))).await?;
        self.repeated = match rest.content_range() {
            Some(range) if range.starts_with(&format!("bytes {}-", self.received)) => 0,
            // HTTP lets a server ignore a range, and some emulators do when a version is named.
            None if rest.content_length == self.length.try_into().ok() => self.received,
            _ => return Err(self.failure("was continued at the wrong byte")),
        };
        self.body = rest.body;
        Ok(())
    }

    fn failure(&self, what: &str) -> Failure {
        FailureCode::SourceUnavailable.because(format!("the download of {} {what}", self.call.resource))
    }
}
