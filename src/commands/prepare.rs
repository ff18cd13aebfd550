//! Writes files for DynamoDB's bulk put and ImportTable.

use std::io::{self, Write};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::Compression;
use flate2::write::GzEncoder;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::runtime::Handle;

use crate::aws::{Clients, S3Bucket, Timestamp};
use crate::error::{FailureCode, Result};
use crate::load::{Audience, Ledger, Rehearsal};
use crate::model::{Action, Expression, Item, ItemWrite, Mutation, Object, Schema};

pub(crate) struct Destination {
    pub(crate) bucket: String,
    /// It ends with a slash.
    pub(crate) prefix: String,
    /// For a table that does not exist yet.
    pub(crate) schema: Option<Schema>,
    pub(crate) keep_until: Timestamp,
}

#[derive(Default)]
pub(crate) struct Written {
    pub(crate) files: u64,
    /// Of their lines, before compression.
    pub(crate) bytes: u64,
}

/// Leaves no file behind if it fails, as some of them would pass for all.
pub(crate) async fn prepare(rehearsal: &Rehearsal, clients: &Clients, to: &Destination) -> Result<Written> {
    let bucket = S3Bucket::new(clients, &to.bucket);
    if !bucket.list(&to.prefix).await?.is_empty() {
        let address = bucket.address(&to.prefix);
        return Err(FailureCode::InvalidSettings
            .because(format!("{address} holds objects already, and a bulk put would read them too")));
    }
    let schema = match to.schema.clone() {
        Some(schema) => schema,
        None => clients.describe_table(&rehearsal.table()?).await?.0,
    };
    let ledger = rehearsal.settings().work_bucket.map(|name| Ledger::new(clients, &name)).transpose()?;
    if let Some(ledger) = &ledger {
        ledger.keep(&rehearsal.id, &schema, to.keep_until).await?;
    }
    let begun = Arc::new(AtomicU64::new(0));
    let writer = FileWriter {
        schema: schema.clone(),
        is_for_import: to.schema.is_some(),
        bucket: bucket.clone(),
        prefix: to.prefix.clone(),
        work_bucket: ledger.map(|ledger| ledger.bucket),
        lines: Vec::new(),
        objects: Vec::new(),
        begun: Arc::clone(&begun),
        written: Written::default(),
    };
    match rehearsal.run(clients, &schema, writer).await {
        Ok(writer) => Ok(writer.written),
        Err(error) => {
            let keys = (1..=begun.load(Ordering::Relaxed)).map(|number| file_key(&to.prefix, number));
            match bucket.delete(keys.collect()).await {
                Ok(()) => Err(error),
                Err(_) => Err(error.within("the files written so far are incomplete, and must be deleted")),
            }
        }
    }
}

fn file_key(prefix: &str, number: u64) -> String {
    format!("{prefix}{number:04}.json.gz")
}

/// Gives each bucket a file. Buckets are fair samples, so the files are even, and each is spread over all keys.
struct FileWriter {
    schema: Schema,
    is_for_import: bool,
    bucket: S3Bucket,
    prefix: String,
    work_bucket: Option<S3Bucket>,
    lines: Vec<u8>,
    objects: Vec<Object>,
    /// The files that may have been stored.
    begun: Arc<AtomicU64>,
    written: Written,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Line<'a> {
    item: &'a RawValue,
    #[serde(skip_serializing_if = "String::is_empty")]
    condition_expression: String,
    #[serde(skip_serializing_if = "std::collections::BTreeMap::is_empty")]
    expression_attribute_names: std::collections::BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expression_attribute_values: Option<Item>,
}

impl FileWriter {
    fn add_line(&mut self, write: &ItemWrite) -> Result<()> {
        let condition =
            if write.action.is_blind() { None } else { write.action.condition(&write.to_item()?, &self.schema) };
        let Expression { text, names, values } = condition.unwrap_or_default();
        let line = Line {
            item: serde_json::from_slice(&write.json).map_err(io::Error::from)?,
            condition_expression: text,
            expression_attribute_names: names,
            expression_attribute_values: Some(values).filter(|values| values.len() > 0),
        };
        serde_json::to_writer(&mut self.lines, &line).map_err(io::Error::from)?;
        self.lines.push(b'\n');
        Ok(())
    }
}

impl Audience for FileWriter {
    fn see_write(&mut self, mutation: &Mutation, is_first: bool) -> Result<()> {
        let obstacle = match mutation.action() {
            Action::Delete | Action::Merge { .. } => "bulk put can only put whole items",
            Action::PutIf(_) if self.is_for_import => "the record has a condition, which ImportTable does not take",
            _ if !is_first => {
                "the record repeats a key under a condition, and bulk put keeps no order; use riffle load"
            }
            _ if self.work_bucket.is_none() && mutation.writes().any(|write| write.stats.split) => {
                "set --work-bucket, so that gc knows to keep the parts of split values"
            }
            _ => {
                self.objects.extend_from_slice(&mutation.objects);
                return mutation.writes().try_for_each(|write| self.add_line(write));
            }
        };
        Err(FailureCode::NotForBulkPut.because(format!("line {}: {obstacle}", mutation.origin.line)))
    }

    fn end_bucket(&mut self) -> Result<()> {
        let (lines, objects) = (mem::take(&mut self.lines), mem::take(&mut self.objects));
        if lines.is_empty() {
            return Ok(());
        }
        let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
        gzip.write_all(&lines)?;
        self.written.files += 1;
        self.written.bytes += lines.len() as u64;
        self.begun.store(self.written.files, Ordering::Relaxed);
        let file = Object::new(file_key(&self.prefix, self.written.files), "application/gzip", gzip.finish()?);
        Handle::current().block_on(async {
            if let Some(work_bucket) = &self.work_bucket {
                let stored = stream::iter(&objects).map(|object| work_bucket.store(object));
                stored.buffer_unordered(S3Bucket::CALLS_AT_ONCE).try_collect::<()>().await?;
            }
            self.bucket.store(&file).await
        })
    }

    fn cut_segment(&mut self) -> Result<()> {
        let cure = "give TMPDIR more space, or raise --memory if one key repeats very often";
        Err(FailureCode::LocalIo
            .because(format!("the records cannot all be held at once, to resolve repeated keys; {cure}")))
    }
}
