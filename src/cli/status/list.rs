//! Lists the latest loads.

use std::cmp::Reverse;
use std::time::Duration;

use futures::{StreamExt, stream};
use indicatif::HumanCount;

use super::find::{Search, standing};
use crate::aws::{S3Bucket, Timestamp};
use crate::cli::output::{Exit, Stop, inert, print, remark};
use crate::cli::summary;
use crate::error::Result;
use crate::load::{Ledger, Name};
use crate::model::table_name;
use crate::report::{Report, Status};

const HEADINGS: [&str; 9] = ["ID", "STARTED", "STATUS", "READ", "WRITTEN", "REJECTED", "UNDO UNTIL", "TABLE", "SOURCE"];
/// The list has this column only if some load can be undone.
const UNDO_COLUMN: usize = 6;
const NO_UNDO: &str = "-";

#[derive(clap::Args)]
#[group(multiple = true, conflicts_with = "load")]
pub(super) struct Filters {
    /// List only the loads with one of these statuses
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    status: Vec<Status>,

    /// List only the loads into this table
    #[arg(long, value_name = "NAME")]
    table: Option<String>,

    /// List only the loads that were at work within this time, such as 12h or 7d
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    since: Option<Duration>,

    /// List at most this many loads
    #[arg(long, value_name = "N", default_value = "20", value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
}

impl Filters {
    fn admit(&self, report: &Report) -> bool {
        let is_of_table = self.table.as_deref().is_none_or(|table| table_name(table) == table_name(&report.table));
        is_of_table && (self.status.is_empty() || self.status.contains(&report.status))
    }

    fn are_set(&self) -> bool {
        !self.status.is_empty() || self.table.is_some() || self.since.is_some()
    }
}

struct Listed {
    started_at: Timestamp,
    report: Report,
    is_idle: bool,
    is_undone: bool,
}

pub(super) async fn list(ledger: &Ledger, filters: &Filters, as_json: bool) -> Result<Exit, Stop> {
    let mut search = Search::new(ledger);
    let mut loads = latest(ledger, filters, &mut search).await?;
    if loads.is_empty() && search.has_read_all() {
        let which = if filters.are_set() { "such loads" } else { "loads" };
        remark(&format!("work bucket {} has no {which}", ledger.bucket.name));
    } else if as_json {
        loads.iter().try_for_each(|load| print(&summary::render(&load.report, true, None)))?;
    } else if !loads.is_empty() {
        for load in &mut loads {
            load.is_undone = search.undo_of(&load.report).await?.is_some();
        }
        print_table(loads, ledger.clock.now())?;
    }
    Ok(Exit::Success)
}

/// Reads entries, the last changed first, until it has enough.
async fn latest(ledger: &Ledger, filters: &Filters, search: &mut Search<'_>) -> Result<Vec<Listed>> {
    let since = filters.since.map(|time| ledger.clock.now().before(time)).unwrap_or_default();
    let names = ledger.loads_changed(since).await?;
    let mut reads = stream::iter(&names).map(|name| read(ledger, name)).buffered(S3Bucket::CALLS_AT_ONCE);
    let mut loads = Vec::new();
    while loads.len() < filters.count as usize
        && let Some(read) = reads.next().await
    {
        let load = search.unless_unreadable(read)?.flatten();
        loads.extend(load.filter(|load| filters.admit(&load.report)));
    }
    loads.sort_by_key(|load| Reverse(load.started_at));
    Ok(loads)
}

async fn read(ledger: &Ledger, name: &Name) -> Result<Option<Listed>> {
    let Some(entry) = ledger.entry(name).await? else { return Ok(None) };
    let started_at = entry.started_at;
    let (report, is_idle) = standing(ledger, entry).await?;
    Ok(Some(Listed { started_at, report, is_idle, is_undone: false }))
}

fn print_table(loads: Vec<Listed>, now: Timestamp) -> Result<(), Stop> {
    let mut rows = vec![HEADINGS.map(String::from).to_vec()];
    rows.extend(loads.into_iter().map(|load| row(load, now)));
    if rows.iter().skip(1).all(|row| row[UNDO_COLUMN] == NO_UNDO) {
        for row in &mut rows {
            row.remove(UNDO_COLUMN);
        }
    }
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or_default();
    let widths = Vec::from_iter((0..rows[0].len()).map(width));
    for row in &rows {
        let padded = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:<width$}  "));
        print(padded.collect::<String>().trim_end())?;
    }
    Ok(())
}

fn row(Listed { started_at, report, is_idle, is_undone }: Listed, now: Timestamp) -> Vec<String> {
    let status = if is_idle { "running, but idle" } else { report.status.name() }.to_owned();
    let Report { id, source, table, records, undo_until, undoes, .. } = report;
    let source = undoes.map_or(source, |id| format!("undo of {id}"));
    // Times in RFC 3339 sort as text.
    let undo_until = match undo_until.filter(|time| *time > now.to_rfc3339()) {
        _ if is_undone => "undone".to_owned(),
        time => time.unwrap_or_else(|| NO_UNDO.to_owned()),
    };
    let [read, written, rejected] =
        [records.read, records.written, records.rejected].map(|it| HumanCount(it).to_string());
    [id, started_at.to_rfc3339(), status, read, written, rejected, undo_until, table, source]
        .map(|cell| inert(&cell))
        .to_vec()
}
