//! `riffle diff`: compares a source with the table, and writes nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use serde::Serialize;
use tokio::fs::File;
use tokio::io::AsyncWriteExt;

use super::dry_run::{DryRun, assume_landed};
use crate::aws::Clients;
use crate::compare::{AttributeDifference, ChangeOfKey, Difference};
use crate::error::{Failure, FailureCode, Result, internal};
use crate::model::{Item, Key, Schema};
use crate::order::Bin;
use crate::pipeline::{Destination, Tracker};
use crate::report::{Report, Status};

/// How many differences of each kind are kept to show.
const FIRST_OF_EACH: usize = 5;

/// The report that a load with `--skip-unchanged` would give, and the first differences.
#[derive(Serialize)]
pub(crate) struct Diff {
    #[serde(flatten)]
    pub(crate) report: Report,
    pub(crate) first_differences: Vec<DifferenceLine>,
}

/// A difference as `--differences` keeps it. Its names are public, and its values are in DynamoDB JSON.
#[derive(Serialize)]
pub(crate) struct DifferenceLine {
    pub(crate) change: ChangeOfKey,
    pub(crate) key: Item,
    /// The record's file, in a comparison of several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) source: Option<String>,
    /// A missing item has no record, and so no line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) line: Option<u64>,
    pub(crate) attributes: Vec<AttributeDifference>,
}

impl Diff {
    /// Whether nothing is added, changed, missing or rejected. `None` if the comparison did not come to its end.
    pub(crate) fn is_equal(&self) -> Option<bool> {
        let Report { status, code, changes, records, .. } = &self.report;
        let has_ended = matches!(status, Status::Loaded | Status::LoadedWithRejects)
            || code.as_deref() == Some(FailureCode::AllRejected.name());
        let changes = changes.filter(|_| has_ended)?;
        Some(changes.added + changes.changed + changes.missing + records.rejected == 0)
    }
}

/// The settings of `dry_run` must have `lists_missing`. All differences go to the file at `path`.
pub(crate) async fn diff(dry_run: &DryRun, clients: &Clients, path: Option<&Path>) -> Diff {
    let mut first = BTreeMap::new();
    let compared = compare(dry_run, clients, path, &mut first).await;
    let first_differences = first.into_values().flat_map(BTreeMap::into_values).collect();
    Diff { report: dry_run.report(compared.err().as_ref()), first_differences }
}

/// The first differences of each kind, in the order of their records and then of their keys.
type First = BTreeMap<ChangeOfKey, BTreeMap<(Option<u64>, Option<Key>), DifferenceLine>>;

async fn compare(dry_run: &DryRun, clients: &Clients, path: Option<&Path>, first: &mut First) -> Result<()> {
    let file = match path {
        Some(path) => Some((path.to_owned(), File::create(path).await.map_err(|error| cannot_write(path, &error))?)),
        None => None,
    };
    let (schema, capacity) = clients.describe_table(&dry_run.table()?).await?;
    let mut differences = Differences { schema: &schema, tracker: &dry_run.tracker, file, first };
    dry_run.run(&schema, Some(&capacity), None, &mut differences).await
}

struct Differences<'a> {
    schema: &'a Schema,
    tracker: &'a Tracker,
    file: Option<(PathBuf, File)>,
    first: &'a mut First,
}

#[async_trait]
impl Destination for Differences<'_> {
    fn max_bin_bytes(&self) -> Option<usize> {
        None
    }

    fn wants_differences(&self) -> bool {
        true
    }

    async fn see_differences(&mut self, differences: Vec<Difference>) -> Result<()> {
        let mut lines = Vec::new();
        for Difference { change, key, record, attributes } in differences {
            let place = (record.map(|(record, _)| record), self.schema.key_of(&key));
            let line = record.map(|(record, line)| self.tracker.line(record, line));
            let source = line.as_ref().and_then(|line| line.source.as_deref().map(str::to_owned));
            let difference = DifferenceLine { change, key, source, line: line.map(|line| line.number), attributes };
            if self.file.is_some() {
                serde_json::to_writer(&mut lines, &difference).map_err(internal)?;
                lines.push(b'\n');
            }
            let first = self.first.entry(change).or_default();
            first.insert(place, difference);
            if first.len() > FIRST_OF_EACH {
                first.pop_last();
            }
        }
        let Some((path, file)) = &mut self.file else { return Ok(()) };
        let written = async { file.write_all(&lines).await.and(file.flush().await) };
        written.await.map_err(|error| cannot_write(path, &error))
    }

    async fn write(&mut self, bin: Bin) -> Result<()> {
        assume_landed(bin, self.schema, self.tracker, |_, _| Ok(()))
    }
}

fn cannot_write(path: &Path, error: &std::io::Error) -> Failure {
    FailureCode::LocalIo.because(format!("cannot write the differences to {}: {error}", path.display()))
}
