//! Keeps rejected records as JSON Lines, in a file, in the work bucket, or in both.

use std::mem;
use std::path::{Path, PathBuf};

use serde::Serialize;
use tokio::fs::{File, OpenOptions};
use tokio::io::{AsyncWriteExt, BufWriter};
use tokio::sync::mpsc;

use super::Progress;
use crate::aws::{Object, WorkBucket};
use crate::error::{Error, Result};
use crate::prepared::Origin;

const OBJECT_BYTES: usize = 16 << 20;

pub(crate) struct Reject {
    pub(crate) origin: Origin,
    pub(crate) reason: String,
}

#[derive(Serialize)]
struct Line<'a> {
    record: u64,
    line: u64,
    reason: &'a str,
    original: &'a str,
    source: &'a str,
}

pub(crate) struct RejectLog {
    source: String,
    file: Option<(PathBuf, BufWriter<File>)>,
    bucket: Option<WorkBucket>,
    key_prefix: String,
    unstored: Vec<u8>,
    objects: usize,
}

impl RejectLog {
    /// Appends to `path`, and stores objects in the load's `folder` of `bucket`.
    pub(crate) async fn open(
        source: String,
        path: Option<&Path>,
        bucket: Option<WorkBucket>,
        folder: &str,
    ) -> Result<Self> {
        let mut file = None;
        if let Some(path) = path {
            let opened = OpenOptions::new().create(true).append(true).open(path).await;
            file = Some((path.to_owned(), BufWriter::new(opened.map_err(|error| cannot_write(path, &error))?)));
        }
        Ok(Self { source, file, bucket, key_prefix: format!("{folder}/rejects-"), unstored: Vec::new(), objects: 0 })
    }

    /// The `s3://` prefix of what has been stored.
    pub(crate) fn address(&self) -> Option<String> {
        self.bucket.as_ref().filter(|_| self.objects > 0).map(|bucket| bucket.address(&self.key_prefix))
    }

    /// Counts and keeps rejects until every sender is gone.
    pub(crate) async fn keep_all(&mut self, mut rejects: mpsc::Receiver<Reject>, progress: &Progress) -> Result<()> {
        while let Some(reject) = rejects.recv().await {
            progress.tally().count_rejected(&reject);
            self.keep(&reject).await?;
        }
        if let Some((path, file)) = &mut self.file {
            file.flush().await.map_err(|error| cannot_write(path, &error))?;
        }
        self.store_from(1).await
    }

    async fn keep(&mut self, Reject { origin, reason }: &Reject) -> Result<()> {
        let line =
            Line { record: origin.record, line: origin.line, reason, original: &origin.original, source: &self.source };
        let mut text = serde_json::to_vec(&line).map_err(|error| Error::Environment(error.to_string()))?;
        text.push(b'\n');
        if let Some((path, file)) = &mut self.file {
            file.write_all(&text).await.map_err(|error| cannot_write(path, &error))?;
        }
        if self.bucket.is_some() {
            self.unstored.append(&mut text);
        }
        self.store_from(OBJECT_BYTES).await
    }

    async fn store_from(&mut self, least_bytes: usize) -> Result<()> {
        if let Some(bucket) = self.bucket.as_ref().filter(|_| self.unstored.len() >= least_bytes) {
            let key = format!("{}{:05}.jsonl", self.key_prefix, self.objects + 1);
            bucket.store(&Object::new(key, "application/x-ndjson", mem::take(&mut self.unstored))).await?;
            self.objects += 1;
        }
        Ok(())
    }
}

fn cannot_write(path: &Path, error: &std::io::Error) -> Error {
    Error::Environment(format!("cannot write rejects to {}: {error}", path.display()))
}
