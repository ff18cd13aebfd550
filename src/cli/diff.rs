//! `riffle diff`

use std::path::PathBuf;

use indicatif::HumanCount;

use super::account::Account;
use super::counts::unless_zero;
use super::jobs::{Jobs, find_jobs};
use super::output::{Exit, Stop, print};
use super::readable::show_attribute;
use super::running::Runner;
use super::sources::{self, check_output_file};
use super::summary::{Lines, print_all};
use crate::commands::{Diff, DifferenceLine, DryRun, diff};
use crate::compare::{AttributeDifference, ChangeOfKey};
use crate::error::quoted;
use crate::model::Plain;
use crate::read::Source;
use crate::report::{Line, Report, Status};
use crate::settings::Settings;

const SHOWN_ATTRIBUTES: usize = 8;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Arguments {
    /// Write every difference to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    differences: Option<PathBuf>,
    #[command(flatten)]
    sources: sources::Arguments,
}

pub(super) async fn run(account: Account, Arguments { differences, mut sources }: Arguments) -> Result<Exit, Stop> {
    sources.settings.lists_missing = true;
    let Jobs { to_do, ignored, inputs, .. } = find_jobs(&account, &sources).await?;
    let Some(job) = to_do.first() else {
        print_all(&ignored, sources.json)?;
        return Err(Stop(Exit::Failed, "there is nothing to compare".to_owned()));
    };
    if let Some(path) = &differences {
        let rejects = sources.rejects.clone().map(Source::Path);
        check_output_file("--differences", path, inputs.iter().chain(&rejects))?;
    }
    let files = vec![(job.input.clone(), Settings::clone(&job.settings))];
    let dry_run = DryRun::new(&account.clients, files, sources.rejects.clone());
    job.warnings.iter().for_each(|warning| dry_run.tracker.warn(None, warning));
    let work = diff(&dry_run, &account.clients, differences.as_deref());
    let stop = || dry_run.stop.cancel();
    let found = Runner::new(&account)?.watch(work, dry_run.tracker.progress(), stop, "Counting").await;
    print(&match sources.json {
        true => serde_json::to_string(&found).unwrap_or_default(),
        false => render(&found, &sources, differences),
    })?;
    Ok(match found.is_equal() {
        Some(true) => Exit::Success,
        Some(false) => Exit::Differences,
        None => Exit::Failed,
    })
}

fn render(found: &Diff, arguments: &sources::Arguments, kept_in: Option<PathBuf>) -> String {
    let Diff { report, first_differences } = found;
    let Report { source, table, error, records, .. } = report;
    let mut lines = Lines::under(match found.is_equal() {
        Some(true) => format!("Table {table} equals {source}"),
        Some(false) => format!("Table {table} differs from {source}"),
        None if report.status == Status::Cancelled => format!("Stopped comparing {source}"),
        None => format!("Failed to compare {source} with {table}: {}", error.as_deref().unwrap_or_default()),
    });
    let rest = unless_zero(&[(records.superseded, "superseded"), (records.rejected, "rejected")]);
    lines.add("records", &format!("{} read{rest}", HumanCount(records.read)));
    lines.add_changes(report);
    lines.add_capacity(&Report { write_units: 0, ..report.clone() });
    first_differences.iter().for_each(|difference| add_difference(&mut lines, difference));
    let count = report.changes.map_or(0, |changes| changes.added + changes.changed + changes.missing);
    match kept_in {
        Some(path) if count > 0 => lines.add("all", &path.display().to_string()),
        None if count > first_differences.len() as u64 => {
            lines.add("all", "set --differences FILE to keep every difference")
        }
        _ => {}
    }
    lines.add_faults(report, arguments.rejects.as_deref());
    lines.join()
}

fn add_difference(lines: &mut Lines, DifferenceLine { change, key, source, line, attributes }: &DifferenceLine) {
    let heading = match change {
        ChangeOfKey::Changed => "changed",
        ChangeOfKey::Added => "added",
        ChangeOfKey::Missing => "missing",
    };
    let place = line.map(|line| format!(", from {}", Line::new(line, source.as_deref()))).unwrap_or_default();
    lines.add(heading, &format!("{}{place}", serde_json::to_string(&Plain(key)).unwrap_or_default()));
    if *change != ChangeOfKey::Changed {
        return;
    }
    for AttributeDifference { name, table, source } in attributes.iter().take(SHOWN_ATTRIBUTES) {
        let [old, new] =
            [table, source].map(|side| side.as_ref().map_or("none".to_owned(), |it| show_attribute(name, it)));
        lines.add("", &format!("  {}: {old} -> {new}", quoted(name)));
    }
    if let Some(more) = attributes.len().checked_sub(SHOWN_ATTRIBUTES).filter(|more| *more > 0) {
        lines.add("", &format!("  and {more} more"));
    }
}
