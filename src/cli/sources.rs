//! The arguments that `load`, `plan`, `diff` and `prepare` share, and their file of rejects.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::output::Stop;
use crate::read::{S3Object, Source};
use crate::settings::Settings;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A file, a folder, - for standard input, s3://BUCKET/KEY or s3://BUCKET/PREFIX/; without --together, each file is taken in turn
    #[arg(required = true, value_name = "SOURCE", value_parser = parse_source)]
    pub(super) sources: Vec<Source>,

    /// Make all files one load with one report, interleaved across them; the last record for a key wins
    #[arg(long)]
    pub(super) together: bool,

    /// Write rejected records to this file, as JSON Lines; once mended, it loads like any other
    #[arg(long, value_name = "FILE")]
    pub(super) rejects: Option<PathBuf>,

    /// Print each report as one line of JSON
    #[arg(long)]
    pub(super) json: bool,

    /// A TOML file of rules, by path or s3:// address; flags override them
    #[arg(long, value_name = "FILE")]
    pub(super) config: Option<Source>,

    #[command(flatten)]
    pub(super) settings: Settings,
}

/// Parses a source, and also accepts a whole S3 bucket.
fn parse_source(text: &str) -> Result<Source, String> {
    match text.strip_prefix("s3://").map(|rest| rest.strip_suffix('/').unwrap_or(rest)) {
        Some(bucket) if !bucket.is_empty() && !bucket.contains('/') => Ok(Source::S3(S3Object::current(bucket, ""))),
        _ => text.parse(),
    }
}

/// Empties the file, so that it holds this run's rejects alone.
pub(super) fn start_rejects_file(path: &Path) -> Result<(), Stop> {
    File::create(path).map(drop).map_err(|error| Stop::usage(format!("cannot create {}: {error}", path.display())))
}

pub(super) fn check_output_file<'a>(
    flag: &str,
    path: &Path,
    mut inputs: impl Iterator<Item = &'a Source>,
) -> Result<(), Stop> {
    let existing = fs::canonicalize(path).ok().filter(|path| path.is_file());
    let path_of = |input: &Source| match input {
        Source::Path(path) => fs::canonicalize(path).ok(),
        Source::Stdin => fs::canonicalize("/dev/stdin").ok(),
        Source::S3(_) => None,
    };
    if existing.is_some() && inputs.any(|input| path_of(input) == existing) {
        return Err(Stop::usage(format!("{flag} would overwrite {}, which is an input", path.display())));
    }
    Ok(())
}
