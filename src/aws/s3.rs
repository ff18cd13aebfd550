//! The object store, through the S3 SDK.

use std::io;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_types::service_config::ServiceConfigKey;
use futures::{StreamExt, stream};

use super::call::{Call, CallError};
use super::clock::Timestamp;
use super::date::DateKeeper;
use super::object_store::{ByteRange, Fetched, GetRequest, Listed, Listing, ObjectStore, Precondition, PutOptions};
use super::timing::{TRANSFER_TIMEOUT, timeouts};
use crate::model::{Metadata, Object};

#[derive(Debug)]
pub(crate) struct S3(pub(crate) aws_sdk_s3::Client);

impl S3 {
    pub(crate) fn new(config: &SdkConfig) -> Self {
        let config = aws_sdk_s3::config::Builder::from(config)
            .retry_config(RetryConfig::disabled())
            .timeout_config(timeouts(TRANSFER_TIMEOUT))
            .force_path_style(overrides_s3_endpoint(config));
        Self(aws_sdk_s3::Client::from_conf(config.build()))
    }
}

fn overrides_s3_endpoint(config: &SdkConfig) -> bool {
    let s3_only = || {
        let key = ServiceConfigKey::builder().service_id("S3").env("AWS_ENDPOINT_URL").profile("endpoint_url");
        config.service_config()?.load_config(key.build().ok()?)
    };
    config.endpoint_url().is_some() || s3_only().is_some()
}

#[async_trait]
impl ObjectStore for S3 {
    async fn get(&self, request: GetRequest<'_>) -> Result<Fetched, CallError> {
        let range = request.range.map(|ByteRange { first, last }| match last {
            Some(last) => format!("bytes={first}-{last}"),
            None => format!("bytes={first}-"),
        });
        let get = self
            .0
            .get_object()
            .bucket(request.bucket)
            .key(request.key)
            .set_range(range)
            .set_version_id(request.version.map(str::to_owned))
            .set_if_match(request.if_match.map(str::to_owned));
        let call = request.call();
        let keeper = DateKeeper::default();
        let output = call.send(get.customize().interceptor(keeper.clone()).send()).await?;
        let range_start = match output.content_range() {
            Some(range) => Some(first_byte_of(range).ok_or_else(|| call.misbehaved("the wrong range"))?),
            None => None,
        };
        let chunks = stream::unfold(output.body, |mut body| async move {
            let chunk = body.next().await?;
            Some((chunk.map_err(io::Error::other), body))
        });
        Ok(Fetched {
            e_tag: output.e_tag,
            is_under_kms: output.server_side_encryption.is_some_and(|how| how.as_str().starts_with("aws:kms")),
            version: output.version_id,
            modified: output.last_modified.map_or(0, |time| time.secs()),
            answered: output.last_modified.and(keeper.date()),
            length: output.content_length.and_then(|length| length.try_into().ok()),
            range_start,
            body: chunks.fuse().boxed(),
        })
    }

    async fn head(&self, bucket: &str, key: &str) -> Result<Metadata, CallError> {
        let head = self.0.head_object().bucket(bucket).key(key);
        let output = Call::on_object("s3:GetObject", bucket, key).send(head.send()).await?;
        Ok(output.metadata.into_iter().flatten().collect())
    }

    async fn put(&self, bucket: &str, object: &Object, options: PutOptions<'_>) -> Result<Option<String>, CallError> {
        let put = self
            .0
            .put_object()
            .bucket(bucket)
            .key(&object.key)
            .content_type(&object.content_type)
            .set_metadata(Some(object.metadata.iter().cloned().collect()))
            .set_tagging(options.tag.map(str::to_owned))
            .body(object.body.clone().into());
        let put = match options.precondition {
            Some(Precondition::Absent) => put.if_none_match("*"),
            Some(Precondition::HasETag(e_tag)) => put.if_match(e_tag),
            None => put,
        };
        Ok(options.call(bucket, &object.key).send(put.send()).await?.e_tag)
    }

    async fn list(&self, bucket: &str, prefix: &str, token: Option<&str>) -> Result<Listing, CallError> {
        let list =
            self.0.list_objects_v2().bucket(bucket).prefix(prefix).set_continuation_token(token.map(str::to_owned));
        let call = Call::on_object("s3:ListBucket", bucket, prefix);
        let page = call.send(list.send()).await?;
        let objects = page.contents.into_iter().flatten().map(listed).collect::<Option<_>>();
        let objects = objects.ok_or_else(|| call.misbehaved("an object with no key, size or time"))?;
        Ok(Listing { objects, next_token: page.next_continuation_token })
    }

    async fn delete(&self, bucket: &str, key: &str) -> Result<(), CallError> {
        let delete = self.0.delete_object().bucket(bucket).key(key);
        Call::on_object("s3:DeleteObject", bucket, key).send(delete.send()).await?;
        Ok(())
    }
}

fn listed(object: aws_sdk_s3::types::Object) -> Option<Listed> {
    let modified = Timestamp(object.last_modified?.to_millis().ok()?.try_into().ok()?);
    Some(Listed { key: object.key?, e_tag: object.e_tag, bytes: object.size?.try_into().ok()?, modified })
}

/// Reads a `Content-Range` such as `bytes 100-199/500`.
fn first_byte_of(range: &str) -> Option<u64> {
    let (first, _) = range.strip_prefix("bytes ")?.split_once('-')?;
    first.parse().ok()
}
