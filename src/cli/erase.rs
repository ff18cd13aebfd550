//! `riffle erase`

use indicatif::HumanCount;

use super::account::Account;
use super::counts::{counted, unless_zero};
use super::jobs::{Jobs, find_jobs};
use super::output::{Exit, Stop, print};
use super::running::Runner;
use super::sources;
use super::summary::Lines;
use crate::commands::{Eraser, Erasure, KeyStatus, Receipt};
use crate::error::FailureCode;
use crate::model::Plain;
use crate::settings::Settings;

#[derive(clap::Args)]
#[group(skip)]
#[command(mut_args = describe_flag)]
pub(super) struct Arguments {
    /// Keep the objects that this table points to, such as a restored backup; it is scanned; repeatable
    #[arg(long, value_name = "NAME")]
    also_check: Vec<String>,
    #[command(flatten)]
    sources: sources::Arguments,
}

pub(super) async fn run(account: Account, Arguments { also_check, mut sources }: Arguments) -> Result<Exit, Stop> {
    check_flags(&sources.settings)?;
    sources.together = true;
    let Jobs { to_do, first_ignored, .. } = find_jobs(&account, &sources).await?;
    let (Some(job), None) = (to_do.first(), &first_ignored) else {
        let source = first_ignored.unwrap_or_default();
        return Err(Stop::usage(format!("{source} is a side file, or the rules ignore it; rename the list")));
    };
    // A rule is written for loads. Its `where` must not spare a key, and its `allow_deletes` must not end a preview.
    let settings = Settings { filter: sources.settings.filter.clone(), ..Settings::clone(&job.settings) };
    let mut eraser = Eraser::new(&account.clients, job.input.clone(), &settings, sources.rejects.clone()).await?;
    eraser.deletes = sources.settings.allow_deletes;
    eraser.also_check = also_check;
    let list = &eraser.list;
    job.warnings.iter().for_each(|warning| list.tracker.warn(None, warning));
    let stop = || list.stop.cancel();
    let erasure = Runner::new(&account)?.watch(eraser.run(), list.tracker.progress(), stop, "Erasing").await;
    print(&if sources.json { serde_json::to_string(&erasure).unwrap_or_default() } else { render(&erasure) })?;
    Ok(if erasure.error.is_some() || count(&erasure, KeyStatus::NotErased) > 0 {
        Exit::Failed
    } else if erasure.records.rejected > 0 {
        Exit::Rejects
    } else {
        Exit::Success
    })
}

/// The flags are a load's. This hides those that mean nothing here, and rewords those that mean something else.
fn describe_flag(flag: clap::Arg) -> clap::Arg {
    let is_for_loads = matches!(flag.get_help_heading(), Some("Writing" | "Comparing with the table" | "Large values"));
    match flag.get_id().as_str() {
        "sources" => flag.value_name("KEYS").help("A list of partition keys, as a file, - or s3://BUCKET/KEY"),
        "table" => flag.help("The table to erase from"),
        "work_bucket" => flag.help("The bucket that holds the offloaded values and the undo data"),
        "allow_deletes" => flag.help_heading(None).help("Delete; without this, only show what would go"),
        "max_rcu" => flag.help_heading(None),
        "json" => flag.help("Print the receipts as one line of JSON"),
        "together" | "drop" => flag.hide(true),
        _ => flag.hide(is_for_loads),
    }
}

/// Refuses flags that suggest a limit or an undo, as an erasure always deletes everything under its keys, for good.
fn check_flags(flags: &Settings) -> Result<(), Stop> {
    let has_brake = flags.max_deletes.is_some() || flags.max_changes.is_some();
    let picks_items = flags.scope.is_some() || flags.version_attribute.is_some() || flags.delete_when.is_some();
    if flags.mode.is_some() || flags.compares() || has_brake || picks_items {
        return Err(Stop::usage(
            "erase deletes every item under each key for good, so it takes no mode, version, scope, brake or undo",
        ));
    }
    Ok(())
}

fn count(erasure: &Erasure, status: KeyStatus) -> u64 {
    erasure.receipts.iter().filter(|receipt| receipt.status == status).count() as u64
}

fn render(erasure: &Erasure) -> String {
    let mut lines = Lines::under(title(erasure));
    for receipt in &erasure.receipts {
        add_receipt(&mut lines, receipt, erasure.preview);
    }
    erasure.warnings.iter().for_each(|warning| lines.add("warning", warning));
    lines.add_first_rejects(&erasure.first_rejects);
    let places = erasure.may_remain.iter().map(|it| format!("{}: {}", it.place, it.detail));
    lines.add_all("may stay", places);
    if erasure.error.is_some() && !erasure.preview {
        lines.add("to go on", "some items may be gone already; run the same command again");
    } else if count(erasure, KeyStatus::WouldErase) > 0 {
        lines.add("to erase", "run the same command with --allow-deletes");
    }
    lines.join()
}

fn title(erasure: &Erasure) -> String {
    let Erasure { source, table, records, .. } = erasure;
    let rest = unless_zero(&[
        (count(erasure, KeyStatus::NotFound), "not found"),
        (count(erasure, KeyStatus::NotErased), "not erased"),
        (records.skipped, "skipped"),
        (records.rejected, "rejected"),
    ]);
    let keys = |status| counted(count(erasure, status), "key");
    match &erasure.error {
        Some(_) if erasure.code.as_deref() == Some(FailureCode::Stopped.name()) => {
            format!("Stopped erasing the keys in {source} from {table}")
        }
        Some(error) => format!("Failed to erase the keys in {source} from {table}: {error}"),
        None if erasure.preview => {
            format!("Would erase {} from {table}{rest}; nothing was deleted", keys(KeyStatus::WouldErase))
        }
        None => format!("Erased {} from {table}{rest}", keys(KeyStatus::Erased)),
    }
}

fn add_receipt(lines: &mut Lines, receipt: &Receipt, is_preview: bool) {
    let Receipt { key, status, items, parts, objects, kept_objects, left, checked_at } = receipt;
    let key = serde_json::to_string(&Plain(key)).unwrap_or_default();
    let what = [(*items, "item"), (*parts, "part"), (*objects, "object")].map(|(count, noun)| counted(count, noun));
    let what = what.join(", ");
    let (heading, text) = match status {
        KeyStatus::Erased => ("erased", format!("{key}: {what}; none left at {checked_at}")),
        KeyStatus::WouldErase => ("would go", format!("{key}: {what}")),
        KeyStatus::NotFound => ("not found", format!("{key}: no item at {checked_at}")),
        KeyStatus::NotErased if is_preview => ("stays", format!("{key}: only {what} would go")),
        KeyStatus::NotErased => ("stays", format!("{key}: {} left at {checked_at}", HumanCount(*left))),
    };
    lines.add(heading, &text);
    lines.add_all("", kept_objects.iter().map(|(address, why)| format!("  kept {address}: {why}")));
    if *status == KeyStatus::NotErased && kept_objects.is_empty() {
        lines.add("", "  something keeps writing to this key; stop that, and erase it again");
    }
}
