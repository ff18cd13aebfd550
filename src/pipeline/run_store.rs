//! Staged runs in the work bucket, from which any invocation can fetch one bin.

use std::fmt::Display;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};

use super::run_files::RunFiles;
use super::write_order::Runs;
use crate::aws::S3Bucket;
use crate::error::{Failure, FailureCode, Result};
use crate::model::{Object, damaged_mutation};
use crate::order::{Portion, RunIndex};
use crate::report::SourceFile;

pub(crate) struct RunStore {
    bucket: S3Bucket,
    /// The load's folder of runs.
    prefix: String,
    /// Part of each new run's name, so that an attempt that has lost its lease cannot overwrite another's runs.
    attempt: u32,
    runs_stored: AtomicU32,
}

pub(super) struct StoredRun {
    key: String,
    index: RunIndex,
}

impl RunStore {
    pub(crate) fn new(bucket: S3Bucket, prefix: String, attempt: u32) -> Self {
        Self { bucket, prefix, attempt, runs_stored: AtomicU32::new(0) }
    }

    fn key(&self, attempt: u32, number: u32) -> String {
        format!("{}{attempt:04}-{number:05}", self.prefix)
    }

    fn files_key(&self, attempt: u32, number: u32) -> String {
        format!("{}.files.json", self.key(attempt, number))
    }

    /// Gives the new run's attempt and number.
    pub(super) async fn store(&self, run: Bytes) -> Result<(u32, u32)> {
        let number = self.runs_stored.fetch_add(1, Ordering::Relaxed);
        self.bucket.store(&Object::new(self.key(self.attempt, number), "application/octet-stream", run)).await?;
        Ok((self.attempt, number))
    }

    pub(super) async fn store_files(&self, (attempt, number): (u32, u32), files: &[SourceFile]) -> Result<()> {
        self.bucket.store(&Object::json(self.files_key(attempt, number), &RunFiles::of(files))?).await
    }

    /// The files that the records of these runs came from.
    pub(super) async fn files(&self, runs: &Runs) -> Result<Vec<SourceFile>> {
        let keys: Vec<String> = runs.iter().map(|(attempt, number)| self.files_key(attempt, number)).collect();
        let read = |key: String| async move {
            RunFiles::parse(&self.read(key.clone(), None).await?).map_err(|error| self.unusable(&key, error))
        };
        stream::iter(keys).map(read).buffered(S3Bucket::CALLS_AT_ONCE).try_concat().await
    }

    /// Reads the index of each run.
    pub(super) async fn open(&self, runs: &Runs) -> Result<Vec<StoredRun>> {
        let keys: Vec<String> = runs.iter().map(|(attempt, number)| self.key(attempt, number)).collect();
        stream::iter(keys).map(|key| self.open_run(key)).buffered(S3Bucket::CALLS_AT_ONCE).try_collect().await
    }

    async fn open_run(&self, key: String) -> Result<StoredRun> {
        let index = RunIndex::parse(&self.read(key.clone(), Some(RunIndex::BYTES)).await?);
        Ok(StoredRun { index: index.map_err(|error| self.unusable(&key, error))?, key })
    }

    fn unusable(&self, key: &str, why: impl Display) -> Failure {
        FailureCode::LedgerUnreadable.because(format!("cannot use {}: {why}", self.bucket.address(key)))
    }

    /// Fetches the frames of a portion from every run.
    pub(super) async fn frames(&self, runs: &[StoredRun], portion: Portion) -> Result<Bytes> {
        let pieces = runs.iter().map(|run| (run.key.clone(), run.index.bytes_of(portion.slots())));
        let pieces: Vec<_> = pieces.filter(|(_, range)| !range.is_empty()).collect();
        let mut frames = Vec::with_capacity(portion.share_of(pieces.iter().map(|(_, range)| range.len()).sum()));
        let mut reads = stream::iter(pieces)
            .map(|(key, range)| self.read(key, Some(range)))
            .buffer_unordered(S3Bucket::CALLS_AT_ONCE);
        while let Some(piece) = reads.try_next().await? {
            portion.keep(&piece, &mut frames).map_err(damaged_mutation)?;
        }
        Ok(frames.into())
    }

    async fn read(&self, key: String, range: Option<Range<usize>>) -> Result<Bytes> {
        match self.bucket.read(&key, range).await? {
            Some(run) => Ok(run.body),
            None => Err(FailureCode::CannotResume
                .because(format!("{} has expired or was deleted; load the file anew", self.bucket.address(&key)))),
        }
    }
}
