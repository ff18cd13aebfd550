//! Reads and swaps the ledger's JSON files.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::aws::{Clients, Clock, S3Bucket, Timing, Whole, retry_while};
use crate::error::{FailureCode, Result};
use crate::model::table_name;
use crate::settings::Settings;

pub(super) const VERSION: u32 = 1;

#[derive(Clone, Debug)]
pub(crate) struct Ledger {
    pub(crate) bucket: S3Bucket,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) timing: Timing,
}

impl Ledger {
    pub(crate) fn new(clients: &Clients, bucket: &str) -> Result<Self> {
        if bucket.is_empty() || bucket.starts_with("s3://") {
            return Err(FailureCode::InvalidSettings.because("--work-bucket takes a bucket's name, without s3://"));
        }
        Ok(Self { bucket: S3Bucket::new(clients, bucket), clock: Arc::clone(&clients.clock), timing: clients.timing })
    }

    /// `None` if the settings name no work bucket.
    pub(crate) fn of(clients: &Clients, settings: &Settings) -> Result<Option<Self>> {
        settings.work_bucket.as_deref().map(|bucket| Self::new(clients, bucket)).transpose()
    }

    /// A file's content and its ETag.
    pub(super) async fn read<T: DeserializeOwned>(&self, key: &str) -> Result<Option<(T, String)>> {
        let Some(stored) = self.bucket.read(key, None).await? else {
            return Ok(None);
        };
        Ok(Some((self.parse_with(key, &stored, parse)?, stored.e_tag)))
    }

    /// Like `read`, with time enough for many megabytes.
    pub(super) async fn read_large<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let stored = self.bucket.read_large(key).await?;
        stored.map(|stored| self.parse_with(key, &stored, parse)).transpose()
    }

    /// Reads a file whose key derives from a table's name, with its ETag. If there is none, it falls back to the file
    /// that an earlier release kept under the table's ARN, and gives no ETag.
    pub(super) async fn read_of_table<T: DeserializeOwned>(
        &self,
        table: &str,
        key_for: impl Fn(&str) -> String,
    ) -> Result<(Option<T>, Option<String>)> {
        let found = self.read(&key_for(table_name(table))).await?;
        if found.is_some() || table_name(table) == table {
            return Ok(found.unzip());
        }
        Ok((self.read(&key_for(table)).await?.map(|(content, _)| content), None))
    }

    pub(super) fn parse_with<T>(
        &self,
        key: &str,
        stored: &Whole,
        parse: fn(&[u8]) -> Result<T, Unreadable>,
    ) -> Result<T> {
        parse(&stored.body)
            .map_err(|why| FailureCode::LedgerUnreadable.because(format!("{} {why}", self.bucket.address(key))))
    }

    /// Repeats a change to the file at `key` until it wins its race. `change` gives `None` when it has lost.
    pub(super) async fn until_swapped<T, F>(&self, key: &str, change: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<Option<T>>>,
    {
        // Each lost race means that another writer succeeded, so even many writers need far fewer tries than this.
        const MAX_RACES: u32 = 30;
        let has_lost = |result: &Result<Option<T>>, tries| matches!(result, Ok(None)) && tries < MAX_RACES;
        let swapped = retry_while(&*self.clock, change, has_lost).await?;
        swapped
            .ok_or_else(|| FailureCode::LedgerConflict.because(format!("{} keeps changing", self.bucket.address(key))))
    }
}

/// Why a file of the ledger cannot be used. The message completes a sentence about the file.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unreadable {
    #[error("is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error("is in format {0}, which needs a later release of Riffle")]
    LaterFormat(u32),
    #[error("has a setting that needs a later release of Riffle: {0}")]
    LaterSetting(String),
}

pub(super) fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, Unreadable> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    match serde_json::from_slice(json)? {
        Versioned { version: VERSION } => Ok(serde_json::from_slice(json)?),
        Versioned { version } => Err(Unreadable::LaterFormat(version)),
    }
}
