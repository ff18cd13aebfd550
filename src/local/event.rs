//! The notification that S3 sends for a new object.

use std::time::SystemTime;

use aws_sdk_s3::primitives::DateTime;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::names::REGION;
use super::object::Object;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b' ');

pub(super) fn object_created(how: &str, bucket: &str, key: &str, object: &Object) -> Value {
    let sequencer = object.modified.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos();
    json!({"Records": [{
        "eventVersion": "2.6",
        "eventSource": "aws:s3",
        "awsRegion": REGION,
        "eventTime": DateTime::from(object.modified).to_string(),
        "eventName": format!("ObjectCreated:{how}"),
        "userIdentity": {"principalId": "local"},
        "requestParameters": {"sourceIPAddress": "127.0.0.1"},
        "s3": {
            "s3SchemaVersion": "1.0",
            "bucket": {"name": bucket, "arn": format!("arn:aws:s3:::{bucket}")},
            "object": {
                "key": utf8_percent_encode(key, ESCAPED).to_string().replace(' ', "+"),
                "size": object.body.len(),
                "eTag": object.e_tag,
                "sequencer": format!("{sequencer:X}"),
            },
        },
    }]})
}
