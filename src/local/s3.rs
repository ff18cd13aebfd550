//! The part of S3's API that Riffle and the usual upload tools need.

use std::collections::HashMap;

use bytes::Bytes;
use futures::TryStreamExt;
use md5::{Digest, Md5};
use s3s::dto::{self, ETag, StreamingBlob};
use s3s::{S3, S3Request, S3Response, S3Result, s3_error};

use super::listing::{Page, page};
use super::object::{Labels, Object};
use super::store::{Conditions, Multipart, Store};

type Answer<T> = S3Result<S3Response<T>>;

#[async_trait::async_trait]
impl S3 for Store {
    async fn create_bucket(&self, request: S3Request<dto::CreateBucketInput>) -> Answer<dto::CreateBucketOutput> {
        Store::create_bucket(self, &request.input.bucket).map(|()| S3Response::new(Default::default()))
    }

    async fn delete_bucket(&self, request: S3Request<dto::DeleteBucketInput>) -> Answer<dto::DeleteBucketOutput> {
        self.remove_bucket(&request.input.bucket).map(|()| S3Response::new(Default::default()))
    }

    async fn head_bucket(&self, request: S3Request<dto::HeadBucketInput>) -> Answer<dto::HeadBucketOutput> {
        self.content().bucket(&request.input.bucket).map(|_| S3Response::new(Default::default()))
    }

    async fn list_buckets(&self, _: S3Request<dto::ListBucketsInput>) -> Answer<dto::ListBucketsOutput> {
        let creation_date = Some(std::time::SystemTime::UNIX_EPOCH.into());
        let bucket = |name: &String| dto::Bucket {
            name: Some(name.clone()),
            creation_date: creation_date.clone(),
            ..Default::default()
        };
        let buckets = Some(self.content().buckets.keys().map(bucket).collect());
        Ok(S3Response::new(dto::ListBucketsOutput { buckets, ..Default::default() }))
    }

    async fn put_object(&self, request: S3Request<dto::PutObjectInput>) -> Answer<dto::PutObjectOutput> {
        let dto::PutObjectInput { bucket, key, body, content_type, metadata, if_match, if_none_match, .. } =
            request.input;
        let object = Object::new(collect(body).await?, Labels { content_type, metadata });
        let e_tag = Some(ETag::Strong(object.e_tag.clone()));
        self.put("Put", &bucket, key, object, &Conditions { if_match, if_none_match })?;
        Ok(S3Response::new(dto::PutObjectOutput { e_tag, ..Default::default() }))
    }

    async fn get_object(&self, request: S3Request<dto::GetObjectInput>) -> Answer<dto::GetObjectOutput> {
        let input = request.input;
        let Object { mut body, e_tag, modified, labels } =
            self.get(&input.bucket, &input.key, input.if_match.as_ref())?;
        let mut content_range = None;
        if let Some(range) = input.range {
            let range = range.check(body.len() as u64)?;
            content_range = Some(format!("bytes {}-{}/{}", range.start, range.end.saturating_sub(1), body.len()));
            body = body.slice(range.start as usize..range.end as usize);
        }
        Ok(S3Response::new(dto::GetObjectOutput {
            content_length: Some(body.len() as i64),
            body: Some(s3s::Body::from(body).into()),
            content_range,
            content_type: labels.content_type,
            metadata: labels.metadata,
            e_tag: Some(ETag::Strong(e_tag)),
            last_modified: Some(modified.into()),
            ..Default::default()
        }))
    }

    async fn head_object(&self, request: S3Request<dto::HeadObjectInput>) -> Answer<dto::HeadObjectOutput> {
        let object = self.get(&request.input.bucket, &request.input.key, request.input.if_match.as_ref())?;
        Ok(S3Response::new(dto::HeadObjectOutput {
            content_length: Some(object.body.len() as i64),
            content_type: object.labels.content_type,
            metadata: object.labels.metadata,
            e_tag: Some(ETag::Strong(object.e_tag)),
            last_modified: Some(object.modified.into()),
            ..Default::default()
        }))
    }

    async fn delete_object(&self, request: S3Request<dto::DeleteObjectInput>) -> Answer<dto::DeleteObjectOutput> {
        self.remove(&request.input.bucket, &request.input.key).map(|()| S3Response::new(Default::default()))
    }

    async fn delete_objects(&self, request: S3Request<dto::DeleteObjectsInput>) -> Answer<dto::DeleteObjectsOutput> {
        let delete = |dto::ObjectIdentifier { key, .. }| {
            self.remove(&request.input.bucket, &key)
                .map(|()| dto::DeletedObject { key: Some(key), ..Default::default() })
        };
        let deleted = request.input.delete.objects.into_iter().map(delete).collect::<S3Result<_>>()?;
        Ok(S3Response::new(dto::DeleteObjectsOutput { deleted: Some(deleted), ..Default::default() }))
    }

    async fn copy_object(&self, request: S3Request<dto::CopyObjectInput>) -> Answer<dto::CopyObjectOutput> {
        let dto::CopyObjectInput { bucket, key, copy_source, metadata_directive, content_type, metadata, .. } =
            request.input;
        let Object { body, labels, .. } = self.copied(&copy_source)?;
        let replaces = metadata_directive.is_some_and(|it| it.as_str() == dto::MetadataDirective::REPLACE);
        let object = Object::new(body, if replaces { Labels { content_type, metadata } } else { labels });
        let result = dto::CopyObjectResult { e_tag: Some(ETag::Strong(object.e_tag.clone())), ..Default::default() };
        self.put("Copy", &bucket, key, object, &Conditions::default())?;
        Ok(S3Response::new(dto::CopyObjectOutput { copy_object_result: Some(result), ..Default::default() }))
    }

    /// Always gives no tags. None are kept, but the AWS CLI asks for them when it copies a large object.
    async fn get_object_tagging(
        &self,
        _: S3Request<dto::GetObjectTaggingInput>,
    ) -> Answer<dto::GetObjectTaggingOutput> {
        Ok(S3Response::new(Default::default()))
    }

    async fn list_objects(&self, request: S3Request<dto::ListObjectsInput>) -> Answer<dto::ListObjectsOutput> {
        let dto::ListObjectsInput { bucket, prefix, delimiter, marker, max_keys, .. } = request.input;
        let Page { objects, folders, next } =
            page(self.content().bucket(&bucket)?, [prefix, delimiter, marker], max_keys);
        Ok(S3Response::new(dto::ListObjectsOutput {
            is_truncated: Some(next.is_some()),
            next_marker: next,
            contents: Some(objects),
            common_prefixes: Some(folders),
            ..Default::default()
        }))
    }

    async fn list_objects_v2(&self, request: S3Request<dto::ListObjectsV2Input>) -> Answer<dto::ListObjectsV2Output> {
        let input = request.input;
        let bounds = [input.prefix, input.delimiter, input.continuation_token.or(input.start_after)];
        let Page { objects, folders, next } = page(self.content().bucket(&input.bucket)?, bounds, input.max_keys);
        Ok(S3Response::new(dto::ListObjectsV2Output {
            key_count: Some((objects.len() + folders.len()) as i32),
            is_truncated: Some(next.is_some()),
            next_continuation_token: next,
            contents: Some(objects),
            common_prefixes: Some(folders),
            ..Default::default()
        }))
    }

    async fn create_multipart_upload(
        &self,
        request: S3Request<dto::CreateMultipartUploadInput>,
    ) -> Answer<dto::CreateMultipartUploadOutput> {
        let dto::CreateMultipartUploadInput { bucket, key, content_type, metadata, .. } = request.input;
        let id = uuid::Uuid::now_v7().to_string();
        let mut content = self.content();
        content.bucket(&bucket)?;
        content
            .multiparts
            .insert(id.clone(), Multipart { labels: Labels { content_type, metadata }, parts: HashMap::new() });
        let bucket = Some(bucket);
        let key = Some(key);
        let upload_id = Some(id);
        Ok(S3Response::new(dto::CreateMultipartUploadOutput { bucket, key, upload_id, ..Default::default() }))
    }

    async fn upload_part(&self, request: S3Request<dto::UploadPartInput>) -> Answer<dto::UploadPartOutput> {
        let dto::UploadPartInput { upload_id, part_number, body, .. } = request.input;
        let e_tag = Some(self.add_part(&upload_id, part_number, collect(body).await?)?);
        Ok(S3Response::new(dto::UploadPartOutput { e_tag, ..Default::default() }))
    }

    async fn upload_part_copy(
        &self,
        request: S3Request<dto::UploadPartCopyInput>,
    ) -> Answer<dto::UploadPartCopyOutput> {
        let dto::UploadPartCopyInput { upload_id, part_number, copy_source, copy_source_range, .. } = request.input;
        let body = self.copied(&copy_source)?.body;
        let range = dto::Range::parse(copy_source_range.as_deref().unwrap_or("bytes=0-"));
        let range = range.map_err(|_| s3_error!(InvalidRange))?.check(body.len() as u64)?;
        let e_tag =
            Some(self.add_part(&upload_id, part_number, body.slice(range.start as usize..range.end as usize))?);
        let copy_part_result = Some(dto::CopyPartResult { e_tag, ..Default::default() });
        Ok(S3Response::new(dto::UploadPartCopyOutput { copy_part_result, ..Default::default() }))
    }

    async fn complete_multipart_upload(
        &self,
        request: S3Request<dto::CompleteMultipartUploadInput>,
    ) -> Answer<dto::CompleteMultipartUploadOutput> {
        let dto::CompleteMultipartUploadInput {
            bucket, key, upload_id, multipart_upload, if_match, if_none_match, ..
        } = request.input;
        let upload = self.content().multiparts.remove(&upload_id).ok_or_else(|| s3_error!(NoSuchUpload))?;
        let named = multipart_upload.and_then(|upload| upload.parts).unwrap_or_default();
        let parts: Option<Vec<&[u8]>> =
            named.iter().map(|part| Some(&upload.parts.get(&part.part_number?)?[..])).collect();
        let mut object = Object::new(parts.ok_or_else(|| s3_error!(InvalidPart))?.concat().into(), upload.labels);
        object.e_tag += &format!("-{}", named.len());
        let e_tag = Some(ETag::Strong(object.e_tag.clone()));
        self.put("CompleteMultipartUpload", &bucket, key, object, &Conditions { if_match, if_none_match })?;
        Ok(S3Response::new(dto::CompleteMultipartUploadOutput { e_tag, ..Default::default() }))
    }

    async fn abort_multipart_upload(
        &self,
        request: S3Request<dto::AbortMultipartUploadInput>,
    ) -> Answer<dto::AbortMultipartUploadOutput> {
        self.content().multiparts.remove(&request.input.upload_id).ok_or_else(|| s3_error!(NoSuchUpload))?;
        Ok(S3Response::new(Default::default()))
    }
}

impl Store {
    fn copied(&self, source: &dto::CopySource) -> S3Result<Object> {
        let dto::CopySource::Bucket { bucket, key, .. } = source else { return Err(s3_error!(NotImplemented)) };
        self.get(bucket, key, None)
    }

    fn add_part(&self, upload_id: &str, number: i32, body: Bytes) -> S3Result<ETag> {
        let e_tag = ETag::Strong(hex::encode(Md5::digest(&body)));
        self.content().multiparts.get_mut(upload_id).ok_or_else(|| s3_error!(NoSuchUpload))?.parts.insert(number, body);
        Ok(e_tag)
    }
}

async fn collect(body: Option<StreamingBlob>) -> S3Result<Bytes> {
    let Some(body) = body else {
        return Ok(Bytes::new());
    };
    let chunks: Vec<Bytes> = body.try_collect().await.map_err(|_| s3_error!(IncompleteBody))?;
    Ok(chunks.concat().into())
}
