//! The local buckets' content.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use s3s::dto::ETagCondition;
use s3s::{S3Error, S3Result, s3_error};
use serde_json::Value;
use tokio::sync::mpsc;

use super::disk::Disk;
use super::event;
use super::names::UPLOAD_BUCKET;
use super::object::{Labels, Object};

#[derive(Debug)]
pub(super) struct Multipart {
    pub(super) labels: Labels,
    pub(super) parts: HashMap<i32, Bytes>,
}

#[derive(Debug, Default)]
pub(super) struct Content {
    pub(super) buckets: BTreeMap<String, BTreeMap<String, Object>>,
    pub(super) multiparts: HashMap<String, Multipart>,
    disk: Option<Disk>,
}

impl Content {
    pub(super) fn bucket(&mut self, name: &str) -> S3Result<&mut BTreeMap<String, Object>> {
        self.buckets.get_mut(name).ok_or_else(|| s3_error!(NoSuchBucket))
    }

    fn on_disk<T>(&self, change: impl FnOnce(&Disk) -> io::Result<T>) -> S3Result<()> {
        self.disk.as_ref().map(change).transpose().map(drop).map_err(S3Error::internal_error)
    }
}

/// The conditions on a write.
#[derive(Default)]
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
    pub(super) fn new(events: mpsc::UnboundedSender<Value>, folder: Option<&Path>) -> io::Result<Self> {
        let disk = folder.map(|folder| Disk(folder.to_owned()));
        let buckets = disk.as_ref().map(Disk::read).transpose()?.unwrap_or_default();
        Ok(Self { content: Arc::new(Mutex::new(Content { buckets, disk, ..Content::default() })), events })
    }

    pub(super) fn content(&self) -> MutexGuard<'_, Content> {
        self.content.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn create_bucket(&self, name: &str) -> S3Result<()> {
        let mut content = self.content();
        content.buckets.entry(name.to_owned()).or_default();
        content.on_disk(|disk| disk.create_bucket(name))
    }

    pub(super) fn remove_bucket(&self, name: &str) -> S3Result<()> {
        let mut content = self.content();
        if !content.bucket(name)?.is_empty() {
            return Err(s3_error!(BucketNotEmpty));
        }
        content.buckets.remove(name);
        content.on_disk(|disk| disk.remove_bucket(name))
    }

    pub(super) fn remove(&self, bucket: &str, key: &str) -> S3Result<()> {
        let mut content = self.content();
        content.bucket(bucket)?.remove(key).map_or(Ok(()), |_| content.on_disk(|disk| disk.write(bucket, key, None)))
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
        match (content.bucket(bucket)?.get(&key), conditions) {
            (None, Conditions { if_match: Some(_), .. }) => return Err(s3_error!(NoSuchKey)),
            (Some(old), Conditions { if_match: Some(it), .. }) if !old.matches(it) => {
                return Err(s3_error!(PreconditionFailed));
            }
            (Some(old), Conditions { if_none_match: Some(it), .. }) if old.matches(it) => {
                return Err(s3_error!(PreconditionFailed));
            }
            _ => {}
        }
        content.on_disk(|disk| disk.write(bucket, &key, Some(&object)))?;
        if bucket == UPLOAD_BUCKET {
            // The send fails only while the servers are stopping, when no one needs the event.
            let _ = self.events.send(event::object_created(how, bucket, &key, &object));
        }
        content.bucket(bucket)?.insert(key, object);
        Ok(())
    }
}
