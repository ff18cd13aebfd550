//! Small, whole objects in one S3 bucket, with retries. It is nearly always the work bucket.

use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};

use super::call::{Call, CallError};
use super::clients::Clients;
use super::error_kind::CallErrorKind;
use super::object_store::{ByteRange, GetRequest, Listed, Precondition, PutOptions};
use super::timing::TRANSFER_TIMEOUT;
use crate::error::Result;
use crate::model::{Metadata, Object};

#[derive(Clone, Debug)]
pub(crate) struct S3Bucket {
    clients: Clients,
    pub(crate) name: String,
}

/// An object, or a range of one, in memory.
pub(crate) struct Whole {
    pub(crate) body: Bytes,
    pub(crate) e_tag: String,
    /// The object was stored at least this long ago. This is by S3's clock, so local clock skew cannot affect it.
    pub(crate) age: Duration,
}

impl S3Bucket {
    pub(crate) const CALLS_AT_ONCE: usize = 32;

    pub(crate) fn new(clients: &Clients, name: &str) -> Self {
        Self { clients: clients.clone(), name: name.to_owned() }
    }

    pub(crate) fn address(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.name)
    }

    pub(crate) async fn store(&self, object: &Object) -> Result<()> {
        self.store_tagged(object, None).await
    }

    pub(crate) async fn store_tagged(&self, object: &Object, tag: Option<&str>) -> Result<()> {
        let options = PutOptions { precondition: None, tag };
        let put = || self.clients.objects.put(&self.name, object, options);
        self.retry(&options.call(&self.name, &object.key), object.body.len(), put).await?;
        Ok(())
    }

    /// Stores the object only over the version `e_tag`, or only where there is none, and gives its new
    /// ETag. `None` means that some write came first, which can be an earlier try of this one.
    pub(crate) async fn swap(&self, object: &Object, e_tag: Option<&str>) -> Result<Option<String>> {
        let options =
            PutOptions { precondition: Some(e_tag.map_or(Precondition::Absent, Precondition::HasETag)), tag: None };
        let call = options.call(&self.name, &object.key);
        match self.retry(&call, 0, || self.clients.objects.put(&self.name, object, options)).await {
            Ok(Some(e_tag)) => Ok(Some(e_tag)),
            Ok(None) => Err(call.misbehaved("no ETag").into()),
            Err(error) if matches!(error.kind, CallErrorKind::Changed | CallErrorKind::Missing) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Reads an object or a `range` of it. It gives `None` if there is no such object.
    pub(crate) async fn read(&self, key: &str, range: Option<Range<usize>>) -> Result<Option<Whole>> {
        let likely_bytes = range.as_ref().map_or(0, Range::len);
        self.read_expecting(key, range, likely_bytes).await
    }

    /// Reads an object that may be too large to come within the wait for an ordinary answer.
    pub(crate) async fn read_large(&self, key: &str) -> Result<Option<Whole>> {
        self.read_expecting(key, None, usize::MAX).await
    }

    async fn read_expecting(
        &self,
        key: &str,
        range: Option<Range<usize>>,
        likely_bytes: usize,
    ) -> Result<Option<Whole>> {
        let length = range.as_ref().map(Range::len);
        let range =
            range.map(|range| ByteRange { first: range.start as u64, last: Some(range.end.saturating_sub(1) as u64) });
        let request = GetRequest { bucket: &self.name, key, range, ..GetRequest::default() };
        let call = request.call();
        let get = || async {
            let fetched = self.clients.objects.get(request).await?;
            let chunks: Vec<Bytes> =
                fetched.body.try_collect().await.map_err(|error| call.failed(CallErrorKind::Unanswered, error))?;
            // Both times are in whole seconds, so their difference can be nearly one too high.
            let seconds = fetched.answered.map_or(0, |answered| answered.saturating_sub(fetched.modified) - 1);
            Ok(Whole {
                body: chunks.concat().into(),
                e_tag: fetched.e_tag.unwrap_or_default(),
                age: Duration::from_secs(seconds.try_into().unwrap_or(0)),
            })
        };
        match self.retry(&call, likely_bytes, get).await {
            Ok(Whole { body, .. }) if length.is_some_and(|length| length != body.len()) => {
                Err(call.misbehaved("the wrong range").into())
            }
            Ok(found) => Ok(Some(found)),
            Err(error) if error.kind == CallErrorKind::Missing => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Whether the object exists, or `None` if S3 would not say, as when it denies the request.
    pub(crate) async fn has(&self, key: &str) -> Option<bool> {
        self.metadata(key).await.ok().map(|metadata| metadata.is_some())
    }

    /// `None` if there is no such object.
    pub(crate) async fn metadata(&self, key: &str) -> Result<Option<Metadata>> {
        match self.clients.retry(|| self.clients.objects.head(&self.name, key)).await {
            Ok(metadata) => Ok(Some(metadata)),
            Err(error) if error.kind == CallErrorKind::Missing => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub(crate) async fn list(&self, prefix: &str) -> Result<Vec<Listed>> {
        self.list_until_over(prefix, usize::MAX).await
    }

    /// Lists a prefix, but fetches no further page once it has more than `most` objects.
    pub(crate) async fn list_until_over(&self, prefix: &str, most: usize) -> Result<Vec<Listed>> {
        let call = Call::on_object("s3:ListBucket", &self.name, prefix);
        let mut listed = Vec::new();
        let mut token = None;
        loop {
            let page = self.retry(&call, 0, || self.clients.objects.list(&self.name, prefix, token.as_deref())).await?;
            listed.extend(page.objects);
            token = page.next_token;
            if token.is_none() || listed.len() > most {
                return Ok(listed);
            }
        }
    }

    /// The first keys under a prefix, in one try. It is for a caller that can do without an answer.
    pub(crate) async fn glance(&self, prefix: &str) -> Option<Vec<String>> {
        let listing = self.clients.objects.list(&self.name, prefix, None);
        let page = tokio::time::timeout(self.clients.timing.answer, listing).await.ok()?.ok()?;
        Some(page.objects.into_iter().map(|object| object.key).collect())
    }

    pub(crate) async fn delete(&self, keys: Vec<String>) -> Result<()> {
        self.delete_counting_retries(keys).await.map(drop)
    }

    /// Deletes the keys, and returns the number of retries. If there were any, a failed try may still land later.
    pub(crate) async fn delete_counting_retries(&self, keys: Vec<String>) -> Result<usize> {
        let delete = |key: String| async move {
            let mut tries = 0;
            let request = || {
                tries += 1;
                self.clients.objects.delete(&self.name, &key)
            };
            self.retry(&Call::on_object("s3:DeleteObject", &self.name, &key), 0, request).await?;
            Ok(tries - 1)
        };
        let retries = stream::iter(keys).map(delete).buffer_unordered(Self::CALLS_AT_ONCE);
        retries.try_fold(0, |sum, retries| async move { Ok(sum + retries) }).await
    }

    /// Retries a call that moves this many bytes. A small one times out sooner, as a lease may be waiting on it.
    async fn retry<T, F>(&self, call: &Call, bytes: usize, mut request: impl FnMut() -> F) -> Result<T, CallError>
    where
        F: Future<Output = Result<T, CallError>>,
    {
        const SMALL_BYTES: usize = 64 << 10;
        let limit = if bytes < SMALL_BYTES { self.clients.timing.answer } else { TRANSFER_TIMEOUT };
        let in_time = || {
            let answer = tokio::time::timeout(limit, request());
            async { answer.await.map_err(|_| call.failed(CallErrorKind::Unanswered, "request has timed out"))? }
        };
        self.clients.retry(in_time).await
    }
}
