//! The local buckets' content.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use bytes::Bytes;
use md5::{Digest, Md5};
use s3s::dto::ETagCondition;
use s3s::{S3Result, s3_error};
use serde_json::Value;
use tokio::sync::mpsc;

use super::{UPLOAD_BUCKET, event};

#[derive(Clone, Debug)]
pub(super) struct Object {
    pub(super) body: Bytes,
    pub(super) e_tag: String,
    pub(super) modified: SystemTime,
    pub(super) labels: Labels,
}

/// What an uploader says about an object.
#[derive(Clone, Debug)]
pub(super) struct Labels {
    pub(super) content_type: Option<String>,
    pub(super) metadata: Option<HashMap<String, String>>,
}

impl Object {
    pub(super) fn new(body: Bytes, labels: Labels) -> Self {
        Self { e_tag: hex::encode(Md5::digest(&body)), body, modified: SystemTime::now(), labels }
    }

    pub(super) fn matches(&self, condition: &ETagCondition) -> bool {
        condition.as_etag().is_none_or(|e_tag| e_tag.value() == self.e_tag)
    }
}

#[derive(Debug)]
pub(super) struct Multipart {
    pub(super) labels: Labels,
    pub(super) parts: HashMap<i32, Bytes>,
}

#[derive(Debug, Default)]
pub(super) struct Content {
    pub(super) buckets: BTreeMap<String, BTreeMap<String, Object>>,
    pub(super) multiparts: HashMap<String, Multipart>,
}

impl Content {
    pub(super) fn bucket(&mut self, name: &str) -> S3Result<&mut BTreeMap<String, Object>> {
        self.buckets.get_mut(name).ok_or_else(|| s3_error!(NoSuchBucket))
    }
}

/// The conditions on a write.
pub(super) struct Conditions {
    pub(super) if_match: Option<ETagCondition>,
    pub(super) if_none_match: Option<ETagCondition>,
}

#[derive(Clone, Debug)]
pub(super) struct Store {
    content: Arc<Mutex<Content>>,
    events: mpsc::UnboundedSender<Value>,
}

impl Store {
    pub(super) fn new(events: mpsc::UnboundedSender<Value>) -> Self {
        Self { content: Arc::default(), events }
    }

    pub(super) fn content(&self) -> MutexGuard<'_, Content> {
        self.content.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn create_bucket(&self, name: &str) {
        self.content().buckets.entry(name.to_owned()).or_default();
    }

    pub(super) fn get(&self, bucket: &str, key: &str, if_match: Option<&ETagCondition>) -> S3Result<Object> {
        match self.content().bucket(bucket)?.get(key) {
            None => Err(s3_error!(NoSuchKey)),
            Some(object) if if_match.is_some_and(|condition| !object.matches(condition)) => {
                Err(s3_error!(PreconditionFailed))
            }
            Some(object) => Ok(object.clone()),
        }
    }

    /// Checks and writes under one lock, so that only one of two racing writers wins.
    pub(super) fn put(
        &self,
        how: &str,
        bucket: &str,
        key: String,
        object: Object,
        conditions: &Conditions,
    ) -> S3Result<()> {
        let mut content = self.content();
        let objects = content.bucket(bucket)?;
        match (objects.get(&key), conditions) {
            (None, Conditions { if_match: Some(_), .. }) => return Err(s3_error!(NoSuchKey)),
            (Some(old), Conditions { if_match: Some(it), .. }) if !old.matches(it) => {
                return Err(s3_error!(PreconditionFailed));
            }
            (Some(old), Conditions { if_none_match: Some(it), .. }) if old.matches(it) => {
                return Err(s3_error!(PreconditionFailed));
            }
            _ => {}
        }
        if bucket == UPLOAD_BUCKET {
            // Nothing listens once the servers are stopping.
            let _ = self.events.send(event::object_created(how, bucket, &key, &object));
        }
        objects.insert(key, object);
        Ok(())
    }
}
