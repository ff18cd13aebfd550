//! `riffle prepare`

use std::time::Duration;

use indicatif::HumanBytes;
use serde::Serialize;
use serde_json::json;

use super::account::Account;
use super::counts::Purpose;
use super::jobs::{Job, Jobs, find_jobs};
use super::output::{Exit, Stop, for_shell, print};
use super::running::Runner;
use super::sources;
use super::summary::{Lines, print_all};
use crate::commands::{BulkTarget, DryRun, Written, prepare};
use crate::model::Schema;
use crate::read::{S3Object, Source};
use crate::report::{Report, Status};
use crate::settings::{Mode, Settings};

/// The most bytes that one bulk put job takes in the Standard tier.
const STANDARD_BYTES: u64 = 100_000_000_000;
/// The lowest limit on write units that a bulk put job accepts.
const LEAST_UNITS: u32 = 1024;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Arguments {
    /// Where the files go; nothing may be there yet
    #[arg(long, value_name = "s3://BUCKET/PREFIX/", value_parser = parse_prefix)]
    to: (String, String),

    /// How long gc leaves alone the large values that the files name
    #[arg(long, value_name = "TIME", default_value = "30d", value_parser = humantime::parse_duration)]
    keep_for: Duration,

    /// The key of a table that does not exist yet, for ImportTable
    #[arg(long, value_name = "NAME:TYPE[,NAME:TYPE]")]
    key: Option<String>,

    #[command(flatten)]
    sources: sources::Arguments,
}

fn parse_prefix(text: &str) -> Result<(String, String), &'static str> {
    match text.trim_end_matches('/').parse() {
        Ok(Source::S3(S3Object { bucket, key, .. })) => Ok((bucket, key + "/")),
        _ => Err("expected s3://BUCKET/PREFIX/"),
    }
}

#[derive(Serialize)]
struct Output {
    #[serde(flatten)]
    report: Report,
    /// `None` if the files could not be prepared.
    prepared: Option<Files>,
}

#[derive(Serialize)]
struct Files {
    to: String,
    files: u64,
    bytes: u64,
    kept_until: Option<String>,
    /// The AWS CLI command that loads the files, or `None` if there are none.
    command: Option<String>,
}

pub(super) async fn run(
    account: Account,
    Arguments { to: (bucket, prefix), keep_for, key, sources }: Arguments,
) -> Result<Exit, Stop> {
    let clients = account.clients.clone();
    let Jobs { to_do, ignored, .. } = find_jobs(&account, &sources).await?;
    if to_do.is_empty() {
        return print_all(&ignored, sources.json).map(|()| Exit::Success);
    }
    let files = to_do.iter().map(|job| (job.input.clone(), Settings::clone(&job.settings))).collect();
    let dry_run = DryRun::new(&clients, files, sources.rejects.clone());
    let settings = dry_run.settings();
    let table = dry_run.table().map_err(Stop::usage)?;
    for job in &to_do {
        check(job, &settings, key.is_some())?;
        job.warnings.iter().for_each(|warning| dry_run.tracker.warn(None, warning));
    }
    let schema = key.map(|key| Schema::from_key(&table, &key)).transpose().map_err(Stop::usage)?;
    let to = BulkTarget { bucket, prefix, schema, keep_until: clients.clock.now() + keep_for };
    let work = prepare(&dry_run, &clients, &to);
    let stop = || dry_run.stop.cancel();
    let written = Runner::new(&account)?.watch(work, dry_run.tracker.progress(), stop, "Writing").await;
    let report = dry_run.report(written.as_ref().err());
    let kept_until = to.keep_until.to_rfc3339();
    let prepared = written.ok().filter(|_| report.error.is_none()).map(|written| Files {
        to: format!("s3://{}/{}", to.bucket, to.prefix),
        files: written.files,
        bytes: written.bytes,
        kept_until: (report.items.offloaded + report.items.split > 0).then_some(kept_until),
        command: (written.files > 0).then(|| command(&to, &written, &settings) + &account.flags),
    });
    let output = Output { report, prepared };
    let shown = if sources.json { json!(output).to_string() } else { render(&output, &sources) };
    print(&shown).map(|()| output.report.status.into())
}

fn check(Job { input, settings, .. }: &Job, first: &Settings, is_table_new: bool) -> Result<(), Stop> {
    let job = |it: &Settings| (it.table.clone(), it.work_bucket.clone(), it.mode, it.version_attribute.clone());
    if job(settings) != job(first) {
        Err(Stop::usage(format!("{} has another table, work bucket or mode; prepare it apart", input.address())))
    } else if settings.allow_deletes || !matches!(settings.mode, None | Some(Mode::Put | Mode::Insert | Mode::Newer)) {
        Err(Stop::usage("bulk put can neither merge nor delete; use mode put, insert or newer, or riffle load"))
    } else if settings.compares() {
        Err(Stop::usage("prepare does not compare with the table; use riffle load"))
    } else if settings.max_wcu.is_some_and(|most| most.get() < LEAST_UNITS) {
        Err(Stop::usage(format!("bulk put takes no --max-wcu under {LEAST_UNITS}")))
    } else if is_table_new && settings.mode.is_some_and(|mode| mode != Mode::Put) {
        Err(Stop::usage("--key is for ImportTable, which has only mode put"))
    } else {
        Ok(())
    }
}

fn command(BulkTarget { bucket, prefix, schema, .. }: &BulkTarget, written: &Written, settings: &Settings) -> String {
    let mut words = vec!["aws".to_owned(), "dynamodb".to_owned()];
    let mut add = |more: &[&str]| words.extend(more.iter().map(|word| for_shell(word)));
    if let Some(schema) = schema {
        let keys = || schema.table_keys().zip(["HASH", "RANGE"]);
        let table = json!({
            "TableName": schema.table,
            "BillingMode": "PAY_PER_REQUEST",
            "KeySchema": Vec::from_iter(keys().map(|(key, role)| json!({"AttributeName": key.name, "KeyType": role}))),
            "AttributeDefinitions":
                Vec::from_iter(keys().map(|(key, _)| json!({"AttributeName": key.name, "AttributeType": key.kind.name()}))),
        });
        add(&["import-table", "--input-format", "DYNAMODB_JSON", "--input-compression-type", "GZIP"]);
        add(&["--s3-bucket-source", &json!({"S3Bucket": bucket, "S3KeyPrefix": prefix}).to_string()]);
        add(&["--table-creation-parameters", &table.to_string()]);
        return words.join(" ");
    }
    let input = json!({"S3Bucket": bucket, "S3KeyPrefix": prefix, "InputFormat": "DYNAMODB_JSON", "InputCompressionType": "GZIP"});
    let errors = format!("{}-errors/", prefix.trim_end_matches('/'));
    let output = json!({"S3Bucket": bucket, "S3KeyPrefix": errors, "OutputType": ["ERROR"]});
    add(&["start-bulk-put-items", "--table-name", settings.table.as_deref().unwrap_or_default()]);
    add(&["--input-s3-configuration", &input.to_string(), "--output-s3-configuration", &output.to_string()]);
    if let Some(most) = settings.max_wcu {
        add(&["--max-write-request-units", &most.to_string()]);
    }
    if written.bytes > STANDARD_BYTES {
        add(&["--performance-tier", "ACCELERATED"]);
    }
    words.join(" ")
}

fn render(Output { report, prepared }: &Output, arguments: &sources::Arguments) -> String {
    let Report { source, table, error, .. } = report;
    let mut lines = Lines::under(match report.status {
        Status::Cancelled => format!("Stopped preparing {source}"),
        Status::Failed => format!("Failed to prepare {source} for {table}: {}", error.as_deref().unwrap_or_default()),
        _ => format!("Prepared {source} for {table}; the table was not changed"),
    });
    lines.add_counts(&Report { write_units: 0, files: None, ..report.clone() }, Purpose::Prepare);
    lines.add_faults(report, arguments.rejects.as_deref());
    if let Some(Files { to, files, bytes, kept_until, command }) = prepared {
        lines.add("files", &format!("{files} in {to}, {} before compression", HumanBytes(*bytes)));
        if let Some(time) = kept_until {
            lines.add("values", &format!("safe from gc until {time}"));
        }
        if let Some(command) = command {
            lines.add("start it", command);
        }
    }
    lines.join()
}
