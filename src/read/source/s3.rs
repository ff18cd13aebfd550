//! Streams one version of an S3 object, continuing a broken download from its last byte.

use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;

use super::address::S3Object;
use super::pinned::PinnedObject;
use crate::aws::{BodyStream, ByteRange, CallError, CallErrorKind, Clients, GetRequest, S3Bucket};
use crate::error::{Failure, FailureCode, Result};

/// The SDK's own guard against stalled downloads can be switched off in a caller's configuration.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct Download {
    target: Target,
    /// `None` once the connection has broken.
    connection: Option<Connection>,
    /// The offset in the object of the next byte to give.
    position: u64,
    /// The first answer said that the object is encrypted with KMS.
    pub(super) is_under_kms: bool,
}

/// What to download.
struct Target {
    clients: Clients,
    object: PinnedObject,
    /// The offset at which the wanted bytes end.
    end: u64,
}

struct Connection {
    body: BodyStream,
    /// How many bytes the body repeats before it comes to anything new.
    repeated: u64,
}

/// What has become of a pinned object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    Current,
    Replaced,
    Deleted,
}

impl PinnedObject {
    pub(crate) async fn standing(&self, clients: &Clients) -> Result<Standing> {
        let address = S3Object::current(&self.bucket, &self.key);
        match Download::start(clients, &address).await {
            Ok(current) if current.object() == self => Ok(Standing::Current),
            Ok(_) => Ok(Standing::Replaced),
            Err(failure) if failure.code == FailureCode::SourceNotFound => Ok(Standing::Deleted),
            Err(failure) => Err(failure),
        }
    }
}

impl Download {
    /// Starts to download an object, and pins the version that S3 answers with.
    pub(super) async fn start(clients: &Clients, S3Object { bucket, key, version }: &S3Object) -> Result<Self> {
        let request = GetRequest { bucket, key, version: version.as_deref(), ..GetRequest::default() };
        let fetched = match clients.retry(|| clients.objects.get(request)).await {
            Ok(fetched) => fetched,
            Err(error) => return Err(source_failure(clients, error, bucket, key).await),
        };
        let (Some(e_tag), Some(length)) = (fetched.e_tag, fetched.length) else {
            return Err(
                FailureCode::AwsError.because("S3 gave no ETag or length, so the object's version cannot be pinned")
            );
        };
        // The version "null" is whatever was last stored while versioning was off.
        let version = fetched.version.or(version.clone()).filter(|id| id != "null");
        let object = PinnedObject {
            bucket: bucket.clone(),
            key: key.clone(),
            version,
            e_tag,
            modified: fetched.modified,
            length,
        };
        let connection = Connection { body: fetched.body, repeated: 0 };
        Ok(Self {
            target: Target { clients: clients.clone(), object, end: length },
            connection: Some(connection),
            position: 0,
            is_under_kms: fetched.is_under_kms,
        })
    }

    /// A range of a pinned object, which may end past the object's end. No request is made before the first chunk.
    pub(super) fn of_range(clients: &Clients, object: &PinnedObject, range: Range<u64>) -> Self {
        let end = range.end.min(object.length).max(range.start);
        Self {
            target: Target { clients: clients.clone(), object: object.clone(), end },
            connection: None,
            position: range.start,
            is_under_kms: false,
        }
    }

    pub(super) fn object(&self) -> &PinnedObject {
        &self.target.object
    }

    /// Returns `at_least` bytes or more, or all that are left. After a failure, some bytes are lost.
    pub(crate) async fn next_bytes(&mut self, at_least: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < at_least
            && let Some(chunk) = self.next_chunk().await?
        {
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    /// `None` at the end.
    async fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        let Self { target, connection, position, .. } = self;
        // A download to the object's end is read until its body ends, as only then is its checksum verified.
        if *position >= target.end && (target.end < target.object.length || connection.is_none()) {
            return Ok(None);
        }
        let read = match connection.take() {
            Some(open) => match target.read(open, *position).await {
                Err(error) if error.kind == CallErrorKind::Unanswered => {
                    tracing::warn!(received = *position, "the download broke off; continuing it");
                    target.connect_and_read(*position).await
                }
                read => read,
            },
            None => target.connect_and_read(*position).await,
        };
        let read = match read {
            Ok(read) => read,
            Err(error) => {
                return Err(source_failure(&target.clients, error, &target.object.bucket, &target.object.key).await);
            }
        };
        let Some((open, mut chunk)) = read else { return Ok(None) };
        // A server that ignores the range sends more than was asked for.
        chunk.truncate(usize::try_from(target.end - *position).unwrap_or(usize::MAX));
        *position += chunk.len() as u64;
        *connection = Some(open);
        Ok(Some(chunk))
    }
}

impl Target {
    async fn connect_and_read(&self, position: u64) -> Result<Option<(Connection, Bytes)>, CallError> {
        self.clients.retry(|| async { self.read(self.connect(position).await?, position).await }).await
    }

    async fn connect(&self, position: u64) -> Result<Connection, CallError> {
        let PinnedObject { bucket, key, version, e_tag, length, .. } = &self.object;
        let range = ByteRange { first: position, last: (self.end < *length).then(|| self.end - 1) };
        // S3 gives an object's checksum only to a request for all of it.
        let range = Some(range).filter(|range| range.first > 0 || range.last.is_some());
        let request = GetRequest { bucket, key, version: version.as_deref(), if_match: Some(e_tag), range };
        let fetched = self.clients.objects.get(request).await?;
        let repeated = match fetched.range_start {
            Some(start) if start == position => 0,
            // HTTP lets a server ignore a range, and some emulators do when a version is named.
            None if fetched.length == Some(*length) => position,
            _ => return Err(self.error(CallErrorKind::Fatal, "was continued at the wrong byte")),
        };
        Ok(Connection { body: fetched.body, repeated })
    }

    /// Gives the chunk at `position` and the connection back, or `None` at the object's end.
    async fn read(&self, mut connection: Connection, position: u64) -> Result<Option<(Connection, Bytes)>, CallError> {
        match tokio::time::timeout(STALL_TIMEOUT, connection.body.next()).await {
            Ok(Some(Ok(chunk))) => {
                let repeated = connection.repeated.min(chunk.len() as u64);
                connection.repeated -= repeated;
                Ok(Some((connection, chunk.slice(repeated as usize..))))
            }
            Ok(None) if position == self.object.length => Ok(None),
            // The SDK reports a wrong checksum only after the last byte.
            _ if position >= self.object.length => {
                Err(self.error(CallErrorKind::Fatal, "did not match its length or checksum"))
            }
            _ => Err(self.error(CallErrorKind::Unanswered, "keeps breaking off")),
        }
    }

    fn error(&self, kind: CallErrorKind, what: &str) -> CallError {
        let message = format!("the download of s3://{}/{} {what}", self.object.bucket, self.object.key);
        CallError { kind, failure: FailureCode::SourceUnavailable.because(message) }
    }
}

/// Converts a failed call to a failure. A source that is missing or was replaced is not worth a retry.
async fn source_failure(clients: &Clients, error: CallError, bucket: &str, key: &str) -> Failure {
    match error.kind {
        CallErrorKind::Missing => FailureCode::SourceNotFound.because(error.failure.message),
        CallErrorKind::Changed => {
            FailureCode::SourceChanged.because(format!("s3://{bucket}/{key} was replaced while it was being read"))
        }
        // To a role that may list only a prefix, S3 can report a missing object as a denied one.
        _ if error.failure.code == FailureCode::AccessDenied && is_unlisted(clients, bucket, key).await => {
            FailureCode::SourceNotFound.because(format!("s3://{bucket}/{key} does not exist"))
        }
        _ => error.failure,
    }
}

async fn is_unlisted(clients: &Clients, bucket: &str, key: &str) -> bool {
    S3Bucket::new(clients, bucket).glance(key).await.is_some_and(|keys| !keys.iter().any(|listed| listed == key))
}

/// Reads an object whole, or gives `None` if it is longer than `max_bytes`.
pub(crate) async fn fetch(clients: &Clients, object: &S3Object, max_bytes: usize) -> Result<Option<Vec<u8>>> {
    let mut download = Download::start(clients, object).await?;
    if download.object().length > max_bytes as u64 {
        return Ok(None);
    }
    download.next_bytes(usize::MAX).await.map(Some)
}
