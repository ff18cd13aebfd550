//! Finds the files that the command's arguments stand for, and the settings of each.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::account::Account;
use super::output::Stop;
use crate::aws::{Clients, S3Bucket};
use crate::error::{FailureCode, Result};
use crate::read::{InExport, S3Object, Source, beside, files_in, in_export, is_export_summary, is_hidden};
use crate::settings::{Rules, Settings};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A file, a folder, - for standard input, s3://BUCKET/KEY or s3://BUCKET/PREFIX/; each file is taken in turn
    #[arg(required = true, value_name = "SOURCE", value_parser = parse_source)]
    sources: Vec<Source>,

    /// Write rejected records to this file, as JSON Lines; once mended, it loads like any other
    #[arg(long, value_name = "FILE")]
    pub(super) rejects: Option<PathBuf>,

    /// Print each report as one line of JSON
    #[arg(long)]
    pub(super) json: bool,

    /// A TOML file of rules, by path or s3:// address; flags override them
    #[arg(long, value_name = "FILE")]
    config: Option<Source>,

    #[command(flatten)]
    settings: Settings,
}

pub(super) struct Found {
    pub(super) source: Source,
    pub(super) settings: Settings,
    /// A warning for the file's report, such as that no rule matches it.
    pub(super) warning: Option<&'static str>,
}

/// Parses a source, and also accepts a whole S3 bucket.
fn parse_source(text: &str) -> Result<Source, String> {
    match text.strip_prefix("s3://").map(|rest| rest.strip_suffix('/').unwrap_or(rest)) {
        Some(bucket) if !bucket.is_empty() && !bucket.contains('/') => {
            Ok(Source::S3(S3Object { bucket: bucket.to_owned(), key: String::new(), version: None }))
        }
        _ => text.parse(),
    }
}

impl Arguments {
    /// Lists the files to load with their settings, and empties the `--rejects` file.
    pub(super) async fn find(&self, account: &Account) -> Result<Vec<Found>, Stop> {
        let clients = &account.clients;
        let rules = match &self.config {
            Some(source) => Some(Rules::fetch(clients, source).await.map_err(Stop::usage)?),
            None => None,
        };
        let mut found = Vec::new();
        for given in &self.sources {
            let inside = self.files_inside(clients, given).await?;
            let is_named = inside.is_none();
            for (source, relative) in inside.unwrap_or_else(|| vec![(given.clone(), given.name())]) {
                let (rule, warning) =
                    rules.as_ref().map(|rules| rules.matching(&[&source.name(), &relative])).unwrap_or_default();
                let mut settings = self.settings.clone().or(rule);
                settings.work_bucket = account.work_bucket(settings.work_bucket);
                settings.table = account.table(settings.table).ok();
                settings.check().map_err(|mistake| Stop::usage(settings.locate(mistake)))?;
                settings.check_mode().map_err(Stop::usage)?;
                // A file that was only found in a folder may lack a rule. It then gets a failed report, and the
                // others still load.
                if settings.table.is_none() && (is_named || rules.is_none()) {
                    let cure = "set --table or --stack, or give it a rule in --config";
                    return Err(Stop::usage(format!("no table is named for {source}; {cure}")));
                }
                found.push(Found { source, settings, warning });
            }
        }
        if let Some(path) = &self.rejects {
            check_rejects_file(path, found.iter().map(|found| &found.source).chain(&self.config))?;
            start_rejects_file(path)?;
        }
        Ok(found)
    }

    /// The files in a folder or under a prefix, each with its relative path and sorted by that. `None` if the source
    /// is one file.
    async fn files_inside(&self, clients: &Clients, source: &Source) -> Result<Option<Vec<(Source, String)>>> {
        let mut files = match source {
            Source::Path(folder) if folder.is_dir() => {
                let files = files_in(folder)
                    .map_err(|error| FailureCode::SourceNotFound.because(format!("cannot read the folder: {error}")))?;
                files.into_iter().map(|(path, relative)| (Source::Path(path), relative)).collect()
            }
            Source::S3(object) => match under_prefix(clients, object).await? {
                Some(files) => files,
                None => return Ok(None),
            },
            _ => return Ok(None),
        };
        files.sort_by(|a, b| a.1.cmp(&b.1));
        let paths: Vec<String> = files.iter().map(|(_, path)| path.clone()).collect();
        let is_export_data = |(source, path): &(Source, String)| match in_export(&source.name()) {
            InExport::IfBeside(other) => paths.binary_search(&beside(path, other)).is_ok(),
            part => part == InExport::Yes,
        };
        // With no summary to load them, an export's data files are files like any other.
        let has_summary = paths.iter().any(|path| is_export_summary(path));
        let is_passed_over = |file: &(Source, String)| {
            is_hidden(&file.1)
                || (has_summary && is_export_data(file))
                || self.config.as_ref().is_some_and(|rules| is_same(rules, &file.0))
        };
        files.retain(|file| !is_passed_over(file));
        if files.is_empty() {
            Err(FailureCode::SourceNotFound.because(format!("{source} holds no files to load")))
        } else {
            Ok(Some(files))
        }
    }
}

/// Empties the file, so that it holds this run's rejects alone.
pub(super) fn start_rejects_file(path: &Path) -> Result<(), Stop> {
    File::create(path).map(drop).map_err(|error| Stop::usage(format!("cannot create {}: {error}", path.display())))
}

pub(super) fn check_rejects_file<'a>(path: &Path, mut inputs: impl Iterator<Item = &'a Source>) -> Result<(), Stop> {
    let existing = fs::canonicalize(path).ok().filter(|path| path.is_file());
    let path_of = |input: &Source| match input {
        Source::Path(path) => fs::canonicalize(path).ok(),
        Source::Stdin => fs::canonicalize("/dev/stdin").ok(),
        Source::S3(_) => None,
    };
    if existing.is_some() && inputs.any(|input| path_of(input) == existing) {
        return Err(Stop::usage(format!("--rejects would overwrite {}, which is an input", path.display())));
    }
    Ok(())
}

fn is_same(a: &Source, b: &Source) -> bool {
    match (a, b) {
        (Source::Path(a), Source::Path(b)) => a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b)),
        _ => a == b,
    }
}

/// Lists the objects under a prefix. A key with no slash at its end counts as a prefix only if no object has that
/// key and some lie under it.
async fn under_prefix(
    clients: &Clients,
    S3Object { bucket, key, .. }: &S3Object,
) -> Result<Option<Vec<(Source, String)>>> {
    let is_prefix = key.is_empty() || key.ends_with('/');
    if !is_prefix && S3Bucket::new(clients, bucket).has(key).await != Some(false) {
        return Ok(None);
    }
    let prefix = if is_prefix { key.clone() } else { format!("{key}/") };
    let listed = match S3Bucket::new(clients, bucket).list(&prefix).await {
        Ok(listed) if is_prefix || !listed.is_empty() => listed,
        Err(error) if is_prefix => return Err(error),
        _ => return Ok(None),
    };
    let file = |key: String| {
        let relative = key.strip_prefix(&prefix).unwrap_or(&key).to_owned();
        (Source::S3(S3Object { bucket: bucket.clone(), key, version: None }), relative)
    };
    Ok(Some(listed.into_iter().map(|object| file(object.key)).collect()))
}
