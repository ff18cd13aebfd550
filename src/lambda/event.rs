//! Finds the objects that an S3 event names.

use aws_lambda_events::s3::{S3Event, S3EventRecord};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::job::Upload;
use crate::source::S3Object;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Notice {
    pub(super) object: S3Object,
    pub(super) upload: Option<Upload>,
    /// Why there is nothing to load, if there is not.
    pub(super) ignored: Option<&'static str>,
}

pub(super) fn notices(event: Value) -> Result<Vec<Notice>> {
    if event["Event"] == "s3:TestEvent" {
        return Ok(Vec::new());
    }
    let event: S3Event = serde_json::from_value(event).map_err(|error| not_an_s3_event(&error.to_string()))?;
    event.records.into_iter().map(notice).collect()
}

fn notice(record: S3EventRecord) -> Result<Notice> {
    if record.event_version.is_some_and(|version| version.split('.').next() != Some("2")) {
        return Err(not_an_s3_event("its eventVersion is not 2"));
    }
    let (Some(bucket), Some(encoded)) = (record.s3.bucket.name, record.s3.object.key) else {
        return Err(not_an_s3_event("it names no bucket or no key"));
    };
    let spaced = encoded.replace('+', " ");
    let key = percent_decode_str(&spaced).decode_utf8().map_err(|_| not_an_s3_event("its key is not UTF-8"))?;
    let ignored = if !record.event_name.is_some_and(|name| name.trim_start_matches("s3:").starts_with("ObjectCreated:"))
    {
        Some("the event is not an object's creation")
    } else if key.ends_with('/') {
        Some("the object is a folder marker")
    } else {
        None
    };
    let version = record.s3.object.version_id.filter(|version| !version.is_empty());
    let upload =
        record.s3.object.e_tag.zip(record.s3.object.sequencer).map(|(e_tag, sequencer)| Upload { e_tag, sequencer });
    Ok(Notice { object: S3Object { bucket, key: key.into_owned(), version }, upload, ignored })
}

fn not_an_s3_event(why: &str) -> Error {
    Error::Input(format!("the event is not an S3 notification: {why}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn notice_for(name: &str, object: Value) -> Notice {
        let mut event: Value = serde_json::from_str(include_str!("../../events/messages.json")).unwrap();
        event["Records"][0]["eventName"] = name.into();
        event["Records"][0]["s3"]["object"] = object;
        notices(event).unwrap().remove(0)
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
    fn what_is_no_data_is_ignored() {
        assert!(notice_for("ObjectRemoved:Delete", json!({"key": "a.csv"})).ignored.is_some());
        assert!(notice_for("ObjectCreated:Put", json!({"key": "folder/", "size": 0})).ignored.is_some());
        assert_eq!(notices(json!({"Service": "Amazon S3", "Event": "s3:TestEvent"})), Ok(Vec::new()));
    }

    #[test]
    fn another_kind_of_event_is_refused() {
        for event in [json!(null), json!({}), json!({"Records": [{"body": "{}"}]})] {
            assert!(notices(event).unwrap_err().to_string().starts_with("the event is not an S3 notification"));
        }
    }
}
