//! `riffle prepare`: writes files for DynamoDB's bulk put and ImportTable.

use std::collections::BTreeMap;
use std::io::{self, Write};

use async_trait::async_trait;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde_json::value::RawValue;

use super::dry_run::{DryRun, MAX_BIN_BYTES, assume_landed};
use crate::aws::{Clients, S3Bucket, Timestamp};
use crate::error::{FailureCode, Result, internal};
use crate::load::Ledger;
use crate::model::{Action, Item, ItemWrite, Mutation, Object, Schema, TableExpression};
use crate::order::Bin;
use crate::pipeline::{Destination, Tracker};

/// Where the files go, and what they are for.
pub(crate) struct BulkTarget {
    pub(crate) bucket: String,
    /// The folder of the files, with a slash at its end.
    pub(crate) prefix: String,
    /// The schema of a table that ImportTable is to create. `None` for a bulk put into an existing one.
    pub(crate) schema: Option<Schema>,
    /// Until when `gc` keeps the large values that the files name.
    pub(crate) keep_until: Timestamp,
}

#[derive(Default)]
pub(crate) struct Written {
    pub(crate) files: u64,
    /// The size of their lines, before compression.
    pub(crate) bytes: u64,
}

/// Deletes its files if it fails, as an incomplete set would look complete.
pub(crate) async fn prepare(dry_run: &DryRun, clients: &Clients, to: &BulkTarget) -> Result<Written> {
    let bucket = S3Bucket::new(clients, &to.bucket);
    if !bucket.list(&to.prefix).await?.is_empty() {
        let address = bucket.address(&to.prefix);
        return Err(FailureCode::InvalidSettings
            .because(format!("{address} holds objects already, and a bulk put would read them too")));
    }
    let (schema, capacity) = match to.schema.clone() {
        Some(schema) => (schema, None),
        None => clients.describe_table(&dry_run.table()?).await.map(|(schema, capacity)| (schema, Some(capacity)))?,
    };
    if capacity.as_ref().is_some_and(|capacity| capacity.has_replicas) {
        dry_run.tracker.warn(None, "this is a global table, which bulk put refuses; use riffle load");
    }
    let ledger = Ledger::of(clients, &dry_run.settings())?;
    if let Some(ledger) = &ledger {
        ledger.retain_values(&dry_run.id, &schema, to.keep_until).await?;
    }
    let lender = ledger.as_ref().map(|ledger| ledger.lender_for(&dry_run.id));
    let mut files = BulkFiles {
        clients,
        schema: &schema,
        to,
        bucket: &bucket,
        work_bucket: ledger.map(|ledger| ledger.bucket),
        tracker: &dry_run.tracker,
        written: Written::default(),
    };
    let Err(failure) = dry_run.run(&schema, capacity.as_ref(), lender, &mut files).await else {
        return Ok(files.written);
    };
    let keys = (1..=files.written.files).map(|number| file_key(&to.prefix, number));
    match bucket.delete(keys.collect()).await {
        Ok(()) => Err(failure),
        Err(_) => Err(failure.within("the files written so far are incomplete, and must be deleted")),
    }
}

fn file_key(prefix: &str, number: u64) -> String {
    format!("{prefix}{number:04}.json.gz")
}

/// Gives each bin a file. Bins are fair samples, so the files are even, and each is spread over all keys.
struct BulkFiles<'a> {
    clients: &'a Clients,
    schema: &'a Schema,
    to: &'a BulkTarget,
    bucket: &'a S3Bucket,
    work_bucket: Option<S3Bucket>,
    tracker: &'a Tracker,
    /// Each file is recorded here before its upload, as an upload that fails may still land.
    written: Written,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Line<'a> {
    item: &'a RawValue,
    #[serde(skip_serializing_if = "String::is_empty")]
    condition_expression: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    expression_attribute_names: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expression_attribute_values: Option<Item>,
}

impl BulkFiles<'_> {
    /// Fails on a mutation that a bulk file cannot express.
    fn check(&self, mutation: &Mutation, is_first: bool) -> Result<()> {
        let obstacle = match mutation.action() {
            Action::Delete | Action::Change(..) | Action::Merge { .. } | Action::Guarded(_) => {
                "bulk put can only put whole items"
            }
            Action::PutIf(_) if self.to.schema.is_some() => {
                "the record has a condition, which ImportTable does not take"
            }
            _ if !is_first => {
                "the record repeats a key under a condition, and bulk put keeps no order; use riffle load"
            }
            _ if self.work_bucket.is_none() && mutation.writes().any(|write| write.stats.split) => {
                "set --work-bucket, so that gc knows to keep the parts of split values"
            }
            _ => return Ok(()),
        };
        let line = self.tracker.line(mutation.origin.record, mutation.origin.line);
        Err(FailureCode::NotForBulkPut.because(format!("{line}: {obstacle}")))
    }

    fn append_line(&self, lines: &mut Vec<u8>, write: &ItemWrite) -> Result<()> {
        let condition =
            if write.action.is_unconditional() { None } else { write.action.condition(&write.to_item()?, self.schema) };
        let TableExpression { text, names, values } = condition.unwrap_or_default();
        let line = Line {
            item: serde_json::from_slice(&write.json).map_err(internal)?,
            condition_expression: text,
            expression_attribute_names: names,
            expression_attribute_values: Some(values).filter(|values| values.len() > 0),
        };
        serde_json::to_writer(&mut *lines, &line).map_err(internal)?;
        lines.push(b'\n');
        Ok(())
    }
}

#[async_trait]
impl Destination for BulkFiles<'_> {
    fn max_bin_bytes(&self) -> Option<usize> {
        Some(MAX_BIN_BYTES)
    }

    fn allow_segments(&self) -> Result<()> {
        let cure = "give TMPDIR more space, or raise --memory if one key repeats very often";
        Err(FailureCode::LocalIo
            .because(format!("the records cannot all be held at once, to resolve repeated keys; {cure}")))
    }

    async fn write(&mut self, bin: Bin) -> Result<()> {
        let mut lines = Vec::new();
        let mut objects = Vec::new();
        assume_landed(bin, self.schema, self.tracker, |mutation, is_first| {
            self.check(mutation, is_first)?;
            objects.extend_from_slice(&mutation.objects);
            mutation.writes().try_for_each(|write| self.append_line(&mut lines, write))
        })?;
        if lines.is_empty() {
            return Ok(());
        }
        self.written.files += 1;
        self.written.bytes += lines.len() as u64;
        let packed = self.clients.machine.blocking(move || gzip(&lines).map_err(internal)).await?;
        // The values are stored before the file that names them.
        if let Some(work_bucket) = &self.work_bucket {
            let stored = stream::iter(objects).map(|object| async move { work_bucket.store(&object).await });
            stored.buffer_unordered(S3Bucket::CALLS_AT_ONCE).try_collect::<()>().await?;
        }
        self.bucket.store(&Object::new(file_key(&self.to.prefix, self.written.files), "application/gzip", packed)).await
    }
}

fn gzip(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes)?;
    encoder.finish()
}
