//! Small, whole objects in one bucket, which is nearly always the work bucket.

use std::ops::Range;
use std::time::Duration;

use aws_sdk_s3::error::SdkError;
use aws_sdk_s3::operation::put_object::builders::PutObjectFluentBuilder;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::call::{Call, CallErrorKind};
use super::timing::Timestamp;
use super::{Clients, S3_TIMEOUT};
use crate::error::{Failure, FailureCode, Result, internal};

/// Something to store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Object {
    pub(crate) key: String,
    pub(crate) content_type: String,
    pub(crate) metadata: Vec<(String, String)>,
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

pub(crate) struct Listed {
    pub(crate) key: String,
    pub(crate) bytes: u64,
    /// By S3's clock, which may give whole seconds.
    pub(crate) modified: Timestamp,
}

#[derive(Clone, Debug)]
pub(crate) struct S3Bucket {
    s3: aws_sdk_s3::Client,
    pub(crate) name: String,
    /// For calls that carry little, and on which a lease may hang.
    short_timeout: Duration,
}

impl S3Bucket {
    pub(crate) const CALLS_AT_ONCE: usize = 32;

    pub(crate) fn new(clients: &Clients, name: &str) -> Self {
        Self { s3: clients.s3.clone(), name: name.to_owned(), short_timeout: clients.timing.answer }
    }

    pub(crate) fn address(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.name)
    }

    pub(crate) async fn store(&self, object: &Object) -> Result<()> {
        self.store_tagged(object, None).await
    }

    /// A lifecycle rule can go by the `tag`, which is written `name=value`.
    pub(crate) async fn store_tagged(&self, object: &Object, tag: Option<&str>) -> Result<()> {
        let action = if tag.is_some() { "s3:PutObject and s3:PutObjectTagging" } else { "s3:PutObject" };
        let put = || within(self.timeout(object.body.len()), self.put(object).set_tagging(tag.map(Into::into)).send());
        self.call(action, &object.key).retry(put).await?;
        Ok(())
    }

    /// Stores the object only over the version `e_tag`, or only where there is none, and gives its new
    /// ETag. `None` means that some write came first, which can be an earlier try of this one.
    pub(crate) async fn swap(&self, object: &Object, e_tag: Option<&str>) -> Result<Option<String>> {
        let put = || match e_tag {
            Some(e_tag) => self.put(object).if_match(e_tag),
            None => self.put(object).if_none_match("*"),
        };
        let call = self.call("s3:PutObject", &object.key);
        match call.retry(|| within(self.short_timeout, put().send())).await {
            Ok(output) => output.e_tag.map(Some).ok_or_else(|| misbehaved(&call, "no ETag")),
            Err(fault) if matches!(fault.kind, CallErrorKind::Changed | CallErrorKind::Missing) => Ok(None),
            Err(fault) => Err(fault.into()),
        }
    }

    fn put(&self, object: &Object) -> PutObjectFluentBuilder {
        let put = self.s3.put_object().bucket(&self.name).key(&object.key).content_type(&object.content_type);
        put.set_metadata(Some(object.metadata.iter().cloned().collect())).body(object.body.clone().into())
    }

    /// The bytes and ETag of an object or of a `range` of it, or `None` if there is no such object.
    pub(crate) async fn read(&self, key: &str, range: Option<Range<usize>>) -> Result<Option<(Bytes, String)>> {
        let header = range.as_ref().map(|range| format!("bytes={}-{}", range.start, range.end.saturating_sub(1)));
        let get = || async {
            let output = self.s3.get_object().bucket(&self.name).key(key).set_range(header.clone()).send().await?;
            let body = output.body.collect().await.map_err(SdkError::timeout_error)?;
            Ok((body.into_bytes(), output.e_tag.unwrap_or_default()))
        };
        let (call, length) = (self.call("s3:GetObject", key), range.map(|range| range.len()));
        match call.retry(|| within(self.timeout(length.unwrap_or_default()), get())).await {
            Ok((body, _)) if length.is_some_and(|it| it != body.len()) => Err(misbehaved(&call, "the wrong range")),
            Ok(found) => Ok(Some(found)),
            Err(fault) if fault.kind == CallErrorKind::Missing => Ok(None),
            Err(fault) => Err(fault.into()),
        }
    }

    pub(crate) async fn list(&self, prefix: &str) -> Result<Vec<Listed>> {
        let mut request = self.s3.list_objects_v2().bucket(&self.name).prefix(prefix);
        let (call, mut listed) = (self.call("s3:ListBucket", prefix), Vec::new());
        loop {
            let page = call.retry(|| within(self.short_timeout, request.clone().send())).await?;
            listed.extend(page.contents.into_iter().flatten().filter_map(|object| {
                let modified = Timestamp(object.last_modified?.to_millis().ok()?.try_into().ok()?);
                Some(Listed { key: object.key?, bytes: object.size?.try_into().ok()?, modified })
            }));
            match page.next_continuation_token {
                Some(token) => request = request.continuation_token(token),
                None => return Ok(listed),
            }
        }
    }

    pub(crate) async fn delete(&self, keys: Vec<String>) -> Result<()> {
        let delete = |key: String| async move {
            let request = self.s3.delete_object().bucket(&self.name).key(&key);
            self.call("s3:DeleteObject", &key).retry(|| within(self.short_timeout, request.clone().send())).await?;
            Ok(())
        };
        stream::iter(keys).map(delete).buffer_unordered(Self::CALLS_AT_ONCE).try_collect().await
    }

    fn call(&self, action: &'static str, key: &str) -> Call {
        Call::on_object(action, &self.name, key)
    }

    fn timeout(&self, bytes: usize) -> Duration {
        if bytes < 64 << 10 { self.short_timeout } else { S3_TIMEOUT }
    }
}

async fn within<T, E>(time: Duration, call: impl Future<Output = Result<T, SdkError<E>>>) -> Result<T, SdkError<E>> {
    tokio::time::timeout(time, call).await.map_err(SdkError::timeout_error)?
}

fn misbehaved(call: &Call, answer: &str) -> Failure {
    FailureCode::AwsError.because(format!("{} on {} gave {answer}", call.action, call.resource))
}
