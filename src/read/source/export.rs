//! A table's export: a summary, a manifest, and the data files that the manifest pins by checksum and count.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::open::{Body, Opened};
use super::pinned::Pinned;
use crate::aws::Clients;
use crate::error::{Failure, FailureCode, Result, quoted};
use crate::read::names::{MANIFEST, SUMMARY, split_name};
use crate::settings::{Format, Mode};

/// Room for a quarter of a million data files.
const MAX_MANIFEST_BYTES: usize = 64 << 20;

/// The stretch of a table's history that an export holds, in milliseconds since 1970.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ExportWindow {
    /// The ARN of the table that was exported.
    pub(crate) table: String,
    /// `None` for a full export.
    pub(crate) from: Option<i64>,
    pub(crate) to: i64,
}

/// An export whose summary has been read.
pub(crate) struct Export {
    pub(crate) window: ExportWindow,
    summary_file: Arc<Pinned>,
    summary: SummaryJson,
    format: Format,
}

pub(crate) struct DataFile {
    summary_file: Arc<Pinned>,
    /// From the summary's folder.
    pub(crate) path: String,
    pub(crate) format: Format,
    md5_base64: String,
    pub(crate) records: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SummaryJson {
    #[serde(default)]
    table_arn: String,
    export_time: Option<String>,
    export_from_time: Option<String>,
    export_to_time: Option<String>,
    manifest_files_s3_key: String,
    item_count: u64,
    output_format: String,
    /// DynamoDB's guide does not say whether a summary records its export's filter. If it does, the name follows
    /// from the API's, as those of the other fields do.
    #[serde(alias = "FilterSpecification")]
    filter_specification: Option<FilterJson>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FilterJson {
    #[serde(alias = "ProjectionExpression")]
    projection_expression: Option<IgnoredAny>,
    #[serde(alias = "FilterExpression")]
    filter_expression: Option<IgnoredAny>,
    #[serde(alias = "KeyConditionExpression")]
    key_condition_expression: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ManifestLine {
    item_count: u64,
    md5_checksum: String,
    data_file_s3_key: String,
}

impl Export {
    pub(crate) async fn read_summary(clients: &Clients, Opened { pinned, body }: Opened) -> Result<Self> {
        let json = body.read_up_to(clients, MAX_MANIFEST_BYTES).await?;
        let summary: SummaryJson = serde_json::from_slice(&json).map_err(|error| malformed(SUMMARY, &error))?;
        let format = match summary.output_format.as_str() {
            "DYNAMODB_JSON" => Format::DynamoDbJson,
            "ION" => Format::Ion,
            other => {
                return Err(FailureCode::UnsupportedFormat
                    .because(format!("the export's format is {}, which is unknown", quoted(other))));
            }
        };
        Ok(Self { window: summary.window()?, summary_file: Arc::new(pinned), summary, format })
    }

    /// The warnings about an export whose summary says that it holds only part of its table.
    pub(crate) fn warnings(&self, mode: Mode) -> Vec<&'static str> {
        let Some(filter) = &self.summary.filter_specification else { return Vec::new() };
        let mut warnings = Vec::new();
        if filter.projection_expression.is_some() && matches!(mode, Mode::Put | Mode::Newer) {
            warnings
                .push("the export is projected, so a put strips an item's other attributes; --mode merge keeps them");
        }
        if filter.drops_items() {
            warnings.push("the export is filtered, so it lacks the other items and their changes");
        }
        warnings
    }

    /// Whether the export is known to lack some of its table's items.
    pub(crate) fn is_partial(&self) -> bool {
        self.window.from.is_some() || self.summary.filter_specification.as_ref().is_some_and(FilterJson::drops_items)
    }

    /// Reads the manifest.
    pub(crate) async fn data_files(self, clients: &Clients) -> Result<Vec<DataFile>> {
        let json = open(clients, &self.summary_file, MANIFEST).await?.read_up_to(clients, MAX_MANIFEST_BYTES).await?;
        let lines = serde_json::Deserializer::from_slice(&json).into_iter().collect::<Result<Vec<ManifestLine>, _>>();
        let lines = lines.map_err(|error| malformed(MANIFEST, &error))?;
        let listed = lines.iter().fold(0, |sum: u64, line| sum.saturating_add(line.item_count));
        let expected = self.summary.item_count;
        if listed != expected {
            return Err(FailureCode::ExportMismatch
                .because(format!("{MANIFEST} lists {listed} items, and {SUMMARY} counts {expected}")));
        }
        let data_file = |line: ManifestLine| DataFile {
            summary_file: Arc::clone(&self.summary_file),
            path: self.summary.path_of(&line),
            format: self.format,
            md5_base64: line.md5_checksum,
            records: line.item_count,
        };
        Ok(lines.into_iter().map(data_file).collect())
    }
}

impl FilterJson {
    fn drops_items(&self) -> bool {
        self.filter_expression.is_some() || self.key_condition_expression.is_some()
    }
}

impl DataFile {
    /// The future borrows nothing, so that the reading thread can hand it to the driver.
    pub(crate) fn open(&self, clients: &Clients) -> impl Future<Output = Result<Body>> + use<> {
        let clients = clients.clone();
        let summary_file = Arc::clone(&self.summary_file);
        let path = self.path.clone();
        async move { open(&clients, &summary_file, &path).await }
    }

    /// Checks the file's MD5 and record count against the manifest.
    pub(crate) fn verify(&self, md5: &[u8], records: u64) -> Result<()> {
        let path = quoted(&self.path);
        let mismatch = if BASE64_STANDARD.encode(md5) != self.md5_base64 {
            format!("{path} does not match its checksum in {MANIFEST}")
        } else if records != self.records {
            format!("{path} holds {records} items, and {MANIFEST} counts {}", self.records)
        } else {
            return Ok(());
        };
        Err(FailureCode::ExportMismatch.because(mismatch))
    }
}

fn malformed(name: &str, error: &serde_json::Error) -> Failure {
    FailureCode::MalformedFile.because(format!("{name} is not as DynamoDB writes it: {error}"))
}

/// A missing file can be retried, as a copy may bring the summary before the rest.
async fn open(clients: &Clients, summary_file: &Pinned, path: &str) -> Result<Body> {
    let missing = || {
        FailureCode::ExportNotReady
            .because(format!("the export has no {} beside its summary; is it still being copied?", quoted(path)))
    };
    summary_file.open_beside(clients, path).await?.ok_or_else(missing)
}

impl SummaryJson {
    fn window(&self) -> Result<ExportWindow> {
        let invalid = || FailureCode::MalformedFile.because(format!("{SUMMARY} does not say when the export was made"));
        let millis =
            |time: &String| time.parse::<jiff::Timestamp>().map(jiff::Timestamp::as_millisecond).map_err(|_| invalid());
        let to = self.export_to_time.as_ref().or(self.export_time.as_ref()).ok_or_else(invalid)?;
        Ok(ExportWindow {
            table: self.table_arn.clone(),
            from: self.export_from_time.as_ref().map(millis).transpose()?,
            to: millis(to)?,
        })
    }

    /// The export may have moved since its keys were written. They only tell whether the data lies in the
    /// export's own folder, or in the one above, which incremental exports share.
    fn path_of(&self, file: &ManifestLine) -> String {
        let (folder, name) = file.data_file_s3_key.rsplit_once(['/', '\\']).unwrap_or(("data", &file.data_file_s3_key));
        let is_own = split_name(folder).0 == split_name(&self.manifest_files_s3_key).0;
        format!("{}data/{name}", if is_own { "" } else { "../" })
    }
}
