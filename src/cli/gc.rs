//! `riffle gc`

use std::num::NonZeroU32;
use std::time::Duration;

use indicatif::HumanBytes;
use serde_json::json;

use super::account::Account;
use super::output::{Exit, Stop, inert, print, remark};
use crate::commands::{Collector, Spared, StoredValue};
use crate::load::Ledger;
use crate::settings::parse_units;

const WARNING: &str = "a backup, an export or a copy of an item may still point to an orphaned object; \
                       name any table that holds such items with --also-check";

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A table whose orphans to find; repeatable; by default the stack's
    #[arg(long, value_name = "NAME", num_args = 1..)]
    table: Vec<String>,

    /// A table whose items may point to the same objects, such as a restored backup; repeatable
    #[arg(long, value_name = "NAME", num_args = 1..)]
    also_check: Vec<String>,

    /// The bucket that holds the objects and the ledger; by default the stack's, or RIFFLE_WORK_BUCKET
    #[arg(long, value_name = "NAME")]
    work_bucket: Option<String>,

    /// Leave alone what was loaded or written more recently than this
    #[arg(long, value_name = "TIME", default_value = "7d", value_parser = humantime::parse_duration)]
    older_than: Duration,

    /// Delete the orphans; by default they are only listed
    #[arg(long)]
    delete: bool,

    /// The most read units a second; by default 80% of any limit that a table has
    #[arg(long, value_name = "N", value_parser = parse_units)]
    max_rcu: Option<NonZeroU32>,

    /// Print each orphan as one line of JSON
    #[arg(long)]
    json: bool,
}

pub(super) async fn run(account: Account, arguments: Arguments) -> Result<Exit, Stop> {
    let Arguments { table, also_check, work_bucket, older_than, delete, max_rcu, json } = arguments;
    let clients = account.clients.clone();
    let table = if table.is_empty() { vec![account.table(None)?] } else { table };
    let ledger = account
        .work_bucket(work_bucket)
        .map(|bucket| Ledger::new(&clients, &bucket))
        .transpose()
        .map_err(Stop::usage)?;
    if ledger.is_none() {
        remark("with no --work-bucket, only parts are looked for");
    }
    if let Some(ledger) = ledger.as_ref().filter(|_| delete) {
        ledger.release_holds(None).await?;
    }
    let collector = Collector::new(clients, ledger, &table, &also_check, max_rcu).await?;
    let (orphans, mut spared) = collector.find(older_than).await?;
    let mut count = 0;
    let mut bytes = 0;
    for of_load in orphans {
        if delete && !collector.delete(&of_load).await? {
            *spared.entry(Spared::Unfinished).or_default() += of_load.values.len();
            continue;
        }
        for value in &of_load.values {
            print(&describe(value, json, delete))?;
            count += 1;
            bytes += value.bytes;
        }
    }
    for (reason, count) in spared {
        let why = match reason {
            Spared::Young => "for a later run, as they are younger than --older-than",
            Spared::Unfinished => "of unfinished loads",
            Spared::Lent => "which the file of an unfinished load may point to",
            Spared::Held => "which an undo or a comparison may need",
            Spared::Prepared => "still kept for prepared files",
            Spared::OtherTable => "of tables that were not named with --table",
            Spared::UnknownLoad => "of loads that are not in this work bucket's ledger",
        };
        remark(&format!("left alone, {why}: {count}"));
    }
    remark(&format!("orphans {}: {count}, {}", if delete { "deleted" } else { "found" }, HumanBytes(bytes)));
    if count > 0 && !delete {
        remark(WARNING);
        remark("--delete deletes them");
    }
    Ok(Exit::Success)
}

fn describe(StoredValue { name, bytes, part_keys, .. }: &StoredValue, as_json: bool, deleted: bool) -> String {
    let place = &name.place;
    let parts = part_keys.len();
    match (&name.table, as_json) {
        (None, true) => json!({"s3": place, "bytes": bytes, "deleted": deleted}).to_string(),
        (None, false) => inert(&format!("{place}  {}", HumanBytes(*bytes))),
        (Some(table), true) => {
            json!({"table": table, "prefix": place, "parts": parts, "bytes": bytes, "deleted": deleted}).to_string()
        }
        (Some(table), false) => inert(&format!("{place}  {} in {parts} parts of table {table}", HumanBytes(*bytes))),
    }
}
