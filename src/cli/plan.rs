//! `riffle plan`

use std::time::Duration;

use indicatif::HumanCount;

use super::account::Account;
use super::counts::{Purpose, counted};
use super::jobs::{Jobs, find_jobs};
use super::output::{Exit, Stop, for_shell, print};
use super::readable::{show_item, show_value};
use super::running::Runner;
use super::sources;
use super::summary::{Lines, print_all};
use super::turns::Turns;
use crate::commands::{Change, DryRun, Estimate, Findings, Forecast, Preview, RejectGroup, forecast};
use crate::error::{FailureCode, quoted};
use crate::model::{Item, Schema};
use crate::report::{Line, Report, Status};
use crate::settings::Settings;

const BAR_WIDTH: u64 = 30;
/// Stands for the name of a table that only `--key` describes.
const UNNAMED_TABLE: &str = "new-table";

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Arguments {
    /// The key of a table that does not exist yet, such as id:S or user:S,sent:N
    #[arg(long, value_name = "NAME:TYPE[,NAME:TYPE]")]
    key: Option<String>,

    #[command(flatten)]
    sources: sources::Arguments,
}

pub(super) async fn run(mut account: Account, Arguments { key, sources: arguments }: Arguments) -> Result<Exit, Stop> {
    if key.is_some() {
        account.default_table.get_or_insert(UNNAMED_TABLE.to_owned());
    }
    let clients = account.clients.clone();
    let Jobs { to_do, ignored, .. } = find_jobs(&account, &arguments).await?;
    print_all(&ignored, arguments.json)?;
    let mut turns = Turns::new(to_do);
    let mut exit = Exit::Success;
    let runner = Runner::new(&account)?;
    while let Some(job) = turns.next() {
        let new_table = key.as_deref().map(|key| new_table(key, &job.settings)).transpose()?;
        let sources = vec![(job.input.clone(), Settings::clone(&job.settings))];
        let dry_run = DryRun::new(&clients, sources, arguments.rejects.clone());
        job.warnings.iter().for_each(|warning| dry_run.tracker.warn(None, warning));
        let stop = || dry_run.stop.cancel();
        let work = forecast(&dry_run, &clients, new_table);
        let forecast = runner.watch(work, dry_run.tracker.progress(), stop, "Sorting").await;
        print(&if arguments.json { serde_json::to_string(&forecast).unwrap_or_default() } else { render(&forecast) })?;
        exit = exit.max(forecast.report.status.into());
        if runner.is_interrupted() {
            turns.stop();
        }
        turns.learn_from(&clients, &job, &forecast.report).await;
    }
    turns.end(exit)
}

fn new_table(key: &str, settings: &Settings) -> Result<Schema, Stop> {
    if settings.compares() || settings.tombstone.is_some() {
        return Err(Stop::usage("with --key there is no table yet, to compare with or to expire tombstones"));
    }
    Schema::from_key(settings.table.as_deref().unwrap_or_default(), key).map_err(Stop::usage)
}

fn render(Forecast { report, plan }: &Forecast) -> String {
    let Report { source, table, error, .. } = report;
    let mut lines = Lines::under(match report.status {
        Status::Cancelled => format!("Stopped planning {source}"),
        Status::Failed => format!("{source} would fail to load into {table}: {}", error.as_deref().unwrap_or_default()),
        _ => format!("Plan for {source} into {table}; nothing was written"),
    });
    lines.add_counts(report, Purpose::Plan);
    report.warnings.iter().for_each(|warning| lines.add("warning", warning));
    if report.code.as_deref() == Some(FailureCode::ResourceNotFound.name()) {
        lines.add("hint", "for a table that does not exist yet, give its key, as in --key id:S");
    }
    match plan {
        Some(findings) => add_findings(&mut lines, findings, report.items.written + report.items.deleted),
        None => lines.add_first_rejects(&report.first_rejects),
    }
    lines.join()
}

fn add_findings(lines: &mut Lines, findings: &Findings, items: u64) {
    let Findings { samples, key_names, reject_reasons, sizes, hottest_keys, estimate, suggested_types, preview } =
        findings;
    lines.add_all("rejected", reject_reasons.iter().map(describe_rejects));
    if items == 0 {
        if estimate.full_load_dollars.is_some() {
            lines.add("cost", &describe_cost(estimate));
        }
        return;
    }
    match preview {
        Some(preview) => add_preview(lines, preview, key_names),
        None => lines.add_all("samples", samples.iter().map(|item| show_item(item, key_names))),
    }
    let most = sizes.iter().map(|step| step.items).max().unwrap_or_default().max(1);
    let bars = sizes.iter().filter(|step| step.items > 0).map(|step| {
        let bar = "#".repeat((step.items * BAR_WIDTH).div_ceil(most) as usize);
        format!("to {:>3} KB  {bar:<width$}  {}", step.up_to_kb, HumanCount(step.items), width = BAR_WIDTH as usize)
    });
    lines.add_all("sizes", bars);
    let keys = hottest_keys.iter().flat_map(|hottest| {
        let place = hottest.index.as_ref().map_or("table".to_owned(), |index| format!("index {index}"));
        hottest.keys.iter().filter(|key| key.write_units > 1).map(move |key| {
            let value = key.key.as_ref().map(show_value).unwrap_or_default();
            let share = 100.0 * key.write_units as f64 / hottest.write_units as f64;
            format!("{place}, {} {value}: {} units, {share:.1}%", hottest.attribute, HumanCount(key.write_units))
        })
    });
    lines.add_all("hottest", keys);
    let time = humantime::format_duration(Duration::from_secs(estimate.seconds.ceil() as u64));
    lines.add("time", &format!("about {time}, held by {}", estimate.limited_by));
    lines.add("cost", &describe_cost(estimate));
    lines.add_all("assuming", estimate.assumptions.iter().cloned());
    let flags: Vec<_> = suggested_types
        .iter()
        .map(|it| format!("--type {}", for_shell(&format!("{}={}", it.column, it.kind.name()))))
        .collect();
    if !flags.is_empty() {
        lines.add_all(
            "types",
            ["these columns are stored as text, and every value would take a type:".to_owned(), flags.join(" ")],
        );
    }
}

fn describe_cost(Estimate { dollars, bulk_put_dollars, full_load_dollars, .. }: &Estimate) -> String {
    let price = |dollars: f64| if dollars < 0.01 { "under $0.01".to_owned() } else { format!("about ${dollars:.2}") };
    let in_full = full_load_dollars
        .filter(|full| *full > 0.0)
        .map(|full| format!(", {:.1}% of a full load's, which is {}", 100.0 * dollars / full, price(full)));
    let in_bulk = bulk_put_dollars.map(|it| format!("; with riffle prepare and bulk put, {}", price(it)));
    price(*dollars) + &in_full.unwrap_or_default() + &in_bulk.unwrap_or_default()
}

fn describe_rejects(group: &RejectGroup) -> String {
    let line = Line::new(group.first_line, group.first_source.as_deref());
    let mut text = format!("{}, from {line}: {} ({}", HumanCount(group.records), group.reason, group.code);
    if !group.other_attributes.is_empty() {
        let names: Vec<String> = group.other_attributes.iter().map(|name| quoted(name)).collect();
        text += &format!(", also in {}", names.join(", "));
    }
    text + ")"
}

fn add_preview(lines: &mut Lines, Preview { keys, stored, outcomes, changes, .. }: &Preview, key_names: &[String]) {
    let outcomes: Vec<_> = outcomes.iter().map(|(outcome, count)| format!("{count} {outcome}")).collect();
    lines.add("sampled", &format!("{keys} of the keys, {stored} with an item: {}", outcomes.join(", ")));
    for Change { source, line, outcome, reason, before, after } in changes {
        let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        lines.add("", &format!("{}, {outcome}{reason}", Line::new(*line, source.as_deref())));
        lines.add("", &format!("  before {}", show_beside(before.as_ref(), after.as_ref(), key_names)));
        let after = if before == after {
            "the same".to_owned()
        } else {
            show_beside(after.as_ref(), before.as_ref(), key_names)
        };
        lines.add("", &format!("  after  {after}"));
    }
}

/// Shows an item's key and the attributes that differ from the other item's, or all of them if the items are equal.
fn show_beside(item: Option<&Item>, other: Option<&Item>, key_names: &[String]) -> String {
    let Some(item) = item else { return "no item".to_owned() };
    let Some(other) = other.filter(|other| *other != item) else { return show_item(item, key_names) };
    let is_shown = |name: &str| key_names.iter().any(|key| key == name) || !item.has_same(name, other);
    let shown: Item = item.clone().into_iter().filter(|(name, _)| is_shown(name)).collect();
    match item.len() - shown.len() {
        0 => show_item(&shown, key_names),
        same => format!("{} and {}", show_item(&shown, key_names), counted(same as u64, "unchanged attribute")),
    }
}
