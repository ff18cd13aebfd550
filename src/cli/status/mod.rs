//! `riffle status`

mod find;
mod wait;

use std::time::Duration;

use indicatif::HumanCount;

use super::account::Account;
use super::output::{Exit, Stop, inert, print, remark};
use super::running::{has_tripped, how_to_resume};
use super::summary;
use crate::aws::Timestamp;
use crate::error::FailureCode;
use crate::load::{Ledger, State};
use crate::report::Report;
use find::{Search, standing};
use wait::ended;

const LISTED_LOADS: usize = 20;
/// The list has this column only if some load can be undone.
const UNDO_COLUMN: usize = 6;
const NO_UNDO: &str = "-";

#[derive(clap::Args)]
pub(super) struct Common {
    /// The bucket that holds the ledger; by default the stack's, or RIFFLE_WORK_BUCKET
    #[arg(long, value_name = "NAME")]
    pub(super) work_bucket: Option<String>,

    /// Print each report as one line of JSON
    #[arg(long)]
    pub(super) json: bool,
}

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A load's id, or s3://BUCKET/KEY for that object's latest load
    #[arg(value_name = "ID | s3://SOURCE")]
    load: Option<String>,

    /// Wait until the load has ended, and exit with its status; for an object, that of its current version
    #[arg(long, requires = "load")]
    wait: bool,

    /// Give up waiting after this long, with status 1
    #[arg(long, value_name = "TIME", requires = "wait", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,

    #[command(flatten)]
    common: Common,
}

pub(super) async fn run(account: Account, Arguments { load, wait, timeout, common }: Arguments) -> Result<Exit, Stop> {
    let ledger = account.ledger(common.work_bucket)?;
    let entry = match load {
        None => return list(&ledger, common.json).await,
        Some(load) if wait => {
            let ended = tokio::time::timeout(timeout.unwrap_or(Duration::MAX), ended(&account.clients, &ledger, &load));
            ended.await.map_err(|_| Stop(Exit::Failed, format!("no load of {load} has ended within --timeout")))??
        }
        Some(source) if source.starts_with("s3://") => {
            let none = || {
                FailureCode::CannotResume.because(format!("work bucket {} has no load of {source}", ledger.bucket.name))
            };
            let mut search = Search::new(&ledger);
            match search.in_index(&source, |_| true).await? {
                Some(entry) => entry,
                None => search.outside_index(&source, Timestamp::default(), |_| true).await?.ok_or_else(none)?,
            }
        }
        Some(id) => ledger.known_load(&id).await?,
    };
    let (report, _) = standing(&ledger, entry.clone()).await?;
    print(&summary::render(&report, common.json, None))?;
    if !common.json {
        print(&format!("  id        {}", inert(&entry.name.id)))?;
        let is_stopped =
            matches!(entry.state(), State::Cancelled(_)) || entry.state().may_be_retried() || has_tripped(&report);
        if is_stopped && entry.can_resume() {
            remark(&how_to_resume(&report, &ledger.bucket.name, &account.flags));
        }
    }
    Ok(if wait { report.status.into() } else { Exit::Success })
}

async fn list(ledger: &Ledger, as_json: bool) -> Result<Exit, Stop> {
    let mut search = Search::new(ledger);
    let names = ledger.loads_changed(Timestamp::default()).await?;
    let mut entries = search.among(&names, LISTED_LOADS, |_| true).await?;
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.started_at));
    if entries.is_empty() {
        if search.has_read_all() {
            remark(&format!("work bucket {} has no loads", ledger.bucket.name));
        }
        return Ok(Exit::Success);
    }
    let headings = ["ID", "STARTED", "STATUS", "READ", "WRITTEN", "REJECTED", "UNDO UNTIL", "TABLE", "SOURCE"];
    let mut rows = vec![headings.map(String::from).to_vec()];
    // Times in RFC 3339 sort as text.
    let now = ledger.clock.now().to_rfc3339();
    for entry in entries {
        let started = entry.started_at.to_rfc3339();
        let Some((report, is_idle)) = search.unless_unreadable(standing(ledger, entry).await)? else { continue };
        if as_json {
            print(&summary::render(&report, true, None))?;
            continue;
        }
        let status = if is_idle { "running, but idle" } else { report.status.name() }.to_owned();
        let Report { id, source, table, records, undo_until, .. } = report;
        let undo_until = undo_until.filter(|time| *time > now).unwrap_or_else(|| NO_UNDO.to_owned());
        let [read, written, rejected] =
            [records.read, records.written, records.rejected].map(|it| HumanCount(it).to_string());
        rows.push(
            [id, started, status, read, written, rejected, undo_until, table, source].map(|cell| inert(&cell)).to_vec(),
        );
    }
    if rows.iter().skip(1).all(|row| row[UNDO_COLUMN] == NO_UNDO) {
        rows.iter_mut().for_each(|row| drop(row.remove(UNDO_COLUMN)));
    }
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or_default();
    for row in rows.iter().filter(|_| !as_json) {
        let padded = row.iter().enumerate().map(|(column, cell)| format!("{cell:<0$}  ", width(column)));
        print(padded.collect::<String>().trim_end())?;
    }
    Ok(Exit::Success)
}
