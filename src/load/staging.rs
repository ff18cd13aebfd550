//! Prepared records in the work bucket, from which any invocation can take one bucket.

use std::ops::Range;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};

use super::ledger::{Name, Runs};
use crate::aws::S3Bucket;
use crate::error::{FailureCode, Result};
use crate::model::Object;
use crate::order::RunIndex;

pub(crate) struct Staged {
    pub(super) bucket: S3Bucket,
    pub(super) name: Name,
}

/// The key and the index of each run of a segment.
pub(super) struct Indexes(Vec<(String, RunIndex)>);

impl Staged {
    fn key(&self, (attempt, number): (u32, u32)) -> String {
        format!("{}{attempt:04}-{number:05}", self.name.staged_prefix())
    }

    pub(super) async fn store(&self, attempt: u32, number: u32, run: Bytes) -> Result<()> {
        self.bucket.store(&Object::new(self.key((attempt, number)), "application/octet-stream", run)).await
    }

    pub(super) async fn indexes(&self, runs: &Runs) -> Result<Indexes> {
        let index_of = |key: String| async move {
            let index = RunIndex::parse(&self.read(&key, RunIndex::BYTES).await?);
            let unreadable = |error| {
                FailureCode::LedgerUnreadable.because(format!("cannot use {}: {error}", self.bucket.address(&key)))
            };
            index.map_err(unreadable).map(|index| (key, index))
        };
        let keys = stream::iter(runs.iter().map(|run| self.key(run)));
        keys.map(index_of).buffered(S3Bucket::CALLS_AT_ONCE).try_collect().await.map(Indexes)
    }

    pub(super) async fn frames(&self, indexes: &Indexes, slots: Range<usize>) -> Result<Bytes> {
        let pieces = || indexes.0.iter().map(|(key, index)| (key, index.bytes_of(slots.clone())));
        let mut frames = Vec::with_capacity(pieces().map(|(_, range)| range.len()).sum());
        let reads = pieces().filter(|(_, range)| !range.is_empty()).map(|(key, range)| self.read(key, range));
        let mut reads = stream::iter(reads).buffer_unordered(S3Bucket::CALLS_AT_ONCE);
        while let Some(piece) = reads.try_next().await? {
            frames.extend_from_slice(&piece);
        }
        Ok(frames.into())
    }

    async fn read(&self, key: &str, range: Range<usize>) -> Result<Bytes> {
        let gone = || {
            FailureCode::CannotResume
                .because(format!("{} has expired or was deleted; load the file anew", self.bucket.address(key)))
        };
        self.bucket.read(key, Some(range)).await?.map(|(bytes, _)| bytes).ok_or_else(gone)
    }
}
