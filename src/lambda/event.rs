//! Finds the objects that an event names, by whichever route it came.

use aws_lambda_events::s3::S3EventRecord;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;

use crate::error::{Failure, FailureCode, Result};
use crate::load::Upload;
use crate::read::S3Object;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Notice {
    pub(super) object: S3Object,
    pub(super) upload: Option<Upload>,
    /// Why there is nothing to load, if there is not.
    pub(super) ignored: Option<&'static str>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Message {
    pub(super) message_id: String,
    pub(super) body: String,
}

/// The messages of a batch from SQS, each of which succeeds or fails by itself. `None` for any other event.
pub(super) fn messages(event: &Value) -> Option<Vec<Message>> {
    (event["Records"][0]["eventSource"] == "aws:sqs").then(|| Deserialize::deserialize(&event["Records"]).ok())?
}

/// Unwraps the original event from a message of Lambda's failure queue. Any other event is given back unchanged.
pub(crate) fn without_failure_record(mut event: Value) -> Value {
    // A message that was sent as it is, and failed again, has been wrapped again.
    while let Some(payload) = event.get_mut("requestPayload") {
        event = payload.take();
    }
    event
}

/// The objects that an event names. It gives none for any other event, such as the sweep's.
pub(crate) fn objects_in(event: &Value) -> Vec<S3Object> {
    notices(event).unwrap_or_default().into_iter().map(|notice| notice.object).collect()
}

pub(super) fn notices_in(text: &str) -> Result<Vec<Notice>> {
    notices(&without_failure_record(serde_json::from_str(text).map_err(|_| unknown("its message is not JSON"))?))
}

pub(super) fn notices(event: &Value) -> Result<Vec<Notice>> {
    if event["Event"] == "s3:TestEvent" {
        Ok(Vec::new())
    } else if let Some(records) = event["Records"].as_array() {
        let of_record = |record: &Value| match record.get("Sns") {
            Some(envelope) => notices(envelope),
            None => from_s3(record).map(|notice| vec![notice]),
        };
        Ok(records.iter().map(of_record).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    } else if let Some(text) = event["Message"].as_str() {
        notices_in(text)
    } else if event["source"] == "aws.s3" {
        from_event_bridge(event).map(|notice| vec![notice])
    } else {
        Err(unknown("it has no Records, and no source aws.s3"))
    }
}

/// Reads a record of an S3 notification, in which the key is form-encoded.
fn from_s3(record: &Value) -> Result<Notice> {
    record.get("s3").ok_or_else(|| unknown("a record is about no S3 object"))?;
    let S3EventRecord { event_version, event_name, s3, .. } =
        Deserialize::deserialize(record).map_err(|error| unknown(&error.to_string()))?;
    if event_version.is_some_and(|version| version.split('.').next() != Some("2")) {
        return Err(unknown("its eventVersion is not 2"));
    }
    let decode = |key: String| percent_decode_str(&key.replace('+', " ")).decode_utf8().map(String::from);
    let key = s3.object.key.map(decode).transpose().map_err(|_| unknown("its key is not UTF-8"))?;
    let how = event_name.as_ref().and_then(|name| name.trim_start_matches("s3:").strip_prefix("ObjectCreated:"));
    notice(s3.bucket.name.zip(key), s3.object.version_id, s3.object.e_tag.zip(s3.object.sequencer), how)
}

/// Reads an event from EventBridge, in which the key is not encoded.
fn from_event_bridge(event: &Value) -> Result<Notice> {
    let text = |part: &str, name: &str| event["detail"][part][name].as_str().map(str::to_owned);
    let address = text("bucket", "name").zip(text("object", "key"));
    let upload = text("object", "etag").zip(text("object", "sequencer"));
    let how =
        (event["detail-type"] == "Object Created").then(|| event["detail"]["reason"].as_str().unwrap_or_default());
    notice(address, text("object", "version-id"), upload, how)
}

/// `how` names the call that created the object. It is `None` if the event is no creation.
fn notice(
    address: Option<(String, String)>,
    version: Option<String>,
    upload: Option<(String, String)>,
    how: Option<&str>,
) -> Result<Notice> {
    let (bucket, key) = address.ok_or_else(|| unknown("it names no bucket or no key"))?;
    let ignored = match how {
        None => Some("the event is not an object's creation"),
        Some(_) => key.ends_with('/').then_some("the object only stands for a folder"),
    };
    let object = S3Object { bucket, key, version: version.filter(|version| !version.is_empty()) };
    let may_be_copy = matches!(how, Some("Copy" | "CopyObject" | "CompleteMultipartUpload"));
    Ok(Notice { object, upload: upload.map(|(e_tag, sequencer)| Upload { e_tag, sequencer, may_be_copy }), ignored })
}

fn unknown(why: &str) -> Failure {
    FailureCode::InvalidEvent
        .because(format!("the event is not an S3 notification, directly or through SQS, SNS or EventBridge: {why}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn notice_for(name: &str, object: Value) -> Notice {
        let mut event: Value = serde_json::from_str(include_str!("../../events/messages.json")).unwrap();
        event["Records"][0]["eventName"] = name.into();
        event["Records"][0]["s3"]["object"] = object;
        notices(&event).unwrap().remove(0)
    }

    #[test]
    fn the_key_is_decoded_exactly_once() {
        for (encoded, key) in [("a+b%2Bc%C3%A9.csv", "a b+cé.csv"), ("a%20b", "a b"), ("100%2525", "100%25")] {
            let notice = notice_for("ObjectCreated:CompleteMultipartUpload", json!({"key": encoded, "versionId": "v"}));
            assert_eq!(
                (notice.object.key.as_str(), notice.object.version.as_deref(), notice.ignored),
                (key, Some("v"), None)
            );
        }
    }

    #[test]
    fn an_event_that_has_failed_twice_is_unwrapped_whole() {
        let event = json!({"riffle": "sweep"});
        assert_eq!(without_failure_record(json!({"requestPayload": {"requestPayload": event}})), event);
    }

    #[test]
    fn what_is_no_data_is_ignored() {
        assert!(notice_for("ObjectRemoved:Delete", json!({"key": "a.csv"})).ignored.is_some());
        assert!(notice_for("ObjectCreated:Put", json!({"key": "folder/", "size": 0})).ignored.is_some());
        assert_eq!(notices(&json!({"Service": "Amazon S3", "Event": "s3:TestEvent"})), Ok(Vec::new()));
        let deleted = include_str!("../../events/eventbridge.json").replace("Object Created", "Object Deleted");
        assert!(notices_in(&deleted).unwrap()[0].ignored.is_some());
    }

    #[test]
    fn another_kind_of_event_is_refused() {
        let from_sns = json!({"Records": [{"Sns": {"Message": "hello"}}]});
        for event in
            [json!(null), json!({}), json!({"Records": [{"body": "{}"}]}), json!({"source": "aws.s3"}), from_sns]
        {
            assert!(notices(&event).unwrap_err().to_string().starts_with("the event is not an S3 notification"));
        }
    }
}
