//! The embedded S3, as upload tools use it.

use aws_sdk_s3::error::ProvideErrorMetadata;
use aws_sdk_s3::primitives::ByteStream;
use aws_sdk_s3::types::{CompletedMultipartUpload, CompletedPart};

use crate::support::{Cloud, noise};

#[tokio::test]
async fn streamed_and_multipart_uploads_arrive_whole_and_give_events() {
    let mut cloud = Cloud::new().await;
    let content = noise(200_000, 1);
    let body = ByteStream::from_path(cloud.file("a", &content)).await.unwrap();
    cloud.s3.put_object().bucket("uploads").key("a b+é").body(body).send().await.unwrap();
    assert!(cloud.object("s3://uploads/a b+é").await == content.as_bytes());
    assert_eq!(cloud.local.next_upload().await.unwrap()["Records"][0]["s3"]["object"]["key"], "a+b%2B%C3%A9");

    let id = cloud.s3.create_multipart_upload().bucket("uploads").key("m").send().await.unwrap().upload_id.unwrap();
    let mut parts = CompletedMultipartUpload::builder();
    for (number, part) in [(1, b"ab"), (2, b"cd")] {
        let upload = cloud.s3.upload_part().bucket("uploads").key("m").upload_id(&id).part_number(number);
        let e_tag = upload.body(part.to_vec().into()).send().await.unwrap().e_tag;
        parts = parts.parts(CompletedPart::builder().part_number(number).set_e_tag(e_tag).build());
    }
    cloud
        .s3
        .complete_multipart_upload()
        .bucket("uploads")
        .key("m")
        .upload_id(id)
        .multipart_upload(parts.build())
        .send()
        .await
        .unwrap();
    assert_eq!(cloud.object("s3://uploads/m").await, b"abcd");
    assert_eq!(
        cloud.local.next_upload().await.unwrap()["Records"][0]["eventName"],
        "ObjectCreated:CompleteMultipartUpload"
    );
}

#[tokio::test]
async fn listings_page_through_keys_and_folders() {
    let cloud = Cloud::new().await;
    for key in ["p/a", "p/a/1", "p/a/2", "p/b", "q"] {
        cloud.put("work", key, "").await;
    }
    let listing = cloud.s3.list_objects_v2().bucket("work").prefix("p/").delimiter("/").max_keys(1);
    let pages = listing.into_paginator().send().try_collect().await.unwrap();
    let entries = pages.iter().flat_map(|page| {
        page.contents()
            .iter()
            .filter_map(|it| it.key())
            .chain(page.common_prefixes().iter().filter_map(|it| it.prefix()))
    });
    assert_eq!(entries.collect::<Vec<_>>(), ["p/a", "p/a/", "p/b"]);
}

#[tokio::test]
async fn conditional_writes_are_honoured() {
    let cloud = Cloud::new().await;
    let put = || cloud.s3.put_object().bucket("work").key("a");
    let e_tag = put().if_none_match("*").send().await.unwrap().e_tag.unwrap();
    assert_eq!(put().if_none_match("*").send().await.unwrap_err().code(), Some("PreconditionFailed"));
    put().if_match(&e_tag).body(b"new".to_vec().into()).send().await.unwrap();
    assert_eq!(put().if_match(&e_tag).send().await.unwrap_err().code(), Some("PreconditionFailed"));
}
