//! `riffle load`

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressStyle};

use super::{Exit, Stop, print, summary};
use crate::aws::Clients;
use crate::job::Load;
use crate::report::{Report, Snapshot, Status};
use crate::rules::{Rules, Settings};
use crate::source::Source;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A path, - for standard input, or s3://BUCKET/KEY; several are loaded in turn
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<Source>,

    /// Write rejected records to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,

    /// Print each report as one line of JSON
    #[arg(long)]
    json: bool,

    /// A TOML file of rules, by path or s3:// address; flags override them
    #[arg(long, value_name = "FILE")]
    config: Option<Source>,

    #[command(flatten)]
    settings: Settings,
}

pub(super) async fn run(arguments: Arguments) -> Result<Exit, Stop> {
    let clients = Clients::from_env().await;
    let rules = match &arguments.config {
        Some(source) => Rules::read(&clients, source).await.map_err(Stop::usage)?,
        None => Rules::default(),
    };
    let mut loads = Vec::new();
    for source in &arguments.sources {
        let settings = arguments.settings.clone().or(rules.settings_for(&source.name()));
        if settings.table.is_none() {
            return Err(Stop::usage(format!(
                "no table is named for {source}; set --table, or give it a rule in --config"
            )));
        }
        loads.push(Load::new(source.clone(), settings).rejects_file(arguments.rejects.clone()));
    }
    if let Some(path) = &arguments.rejects {
        start_rejects_file(path, arguments.sources.iter().chain(&arguments.config))?;
    }
    let mut exit = Exit::Success;
    for load in loads {
        let report = run_with_bar(load, &clients).await;
        print(&summary::render(&report, arguments.json, arguments.rejects.as_deref()))?;
        exit = exit.max(match report.status {
            Status::Loaded | Status::Ignored => Exit::Success,
            Status::LoadedWithRejects => Exit::Rejects,
            Status::Failed => Exit::Failed,
        });
    }
    Ok(exit)
}

/// Empties the file, so that it holds this run's rejects alone.
fn start_rejects_file<'a>(path: &Path, mut inputs: impl Iterator<Item = &'a Source>) -> Result<(), Stop> {
    let existing = fs::canonicalize(path).ok().filter(|path| path.is_file());
    let path_of = |input: &Source| match input {
        Source::Path(path) => fs::canonicalize(path).ok(),
        Source::Stdin => fs::canonicalize("/dev/stdin").ok(),
        Source::S3(_) => None,
    };
    if existing.is_some() && inputs.any(|input| path_of(input) == existing) {
        return Err(Stop::usage(format!("--rejects would overwrite {}, which is an input", path.display())));
    }
    File::create(path).map(drop).map_err(|error| Stop::usage(format!("cannot create {}: {error}", path.display())))
}

/// The bar is drawn on standard error, and only if that is a terminal.
async fn run_with_bar(load: Load, clients: &Clients) -> Report {
    let style = ProgressStyle::with_template("{prefix} [{bar:24}] {wide_msg}");
    let bar = ProgressBar::no_length()
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> "));
    let progress = load.progress();
    let mut running = std::pin::pin!(load.run(clients));
    loop {
        if let Ok(report) = tokio::time::timeout(Duration::from_millis(100), &mut running).await {
            bar.finish_and_clear();
            return report;
        }
        draw(&bar, progress.snapshot());
    }
}

fn draw(bar: &ProgressBar, Snapshot { bytes_read, bytes, records }: Snapshot) {
    let read = HumanCount(records.read);
    if records.written == 0 {
        bar.set_prefix("Reading");
        bar.set_length(bytes.unwrap_or(u64::MAX));
        bar.set_position(bytes_read);
        bar.set_message(format!("{read} records, {}", HumanBytes(bytes_read)));
        return;
    }
    let done = records.read - records.pending;
    bar.set_length(records.read);
    bar.set_position(done);
    if bar.prefix() != "Writing" {
        bar.set_prefix("Writing");
        bar.reset_eta();
    }
    let (rate, left) = (HumanCount(bar.per_sec() as u64), indicatif::HumanDuration(bar.eta()));
    bar.set_message(format!("{} of {read}, {rate}/s, {left:#} left", HumanCount(done)));
}
