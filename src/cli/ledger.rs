//! `riffle status`, `riffle cancel` and `riffle resume`

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use futures::{StreamExt, TryStreamExt, stream};

use super::running::{Runner, check_rejects_file, how_to_resume, start_rejects_file};
use super::{Exit, Stop, print, remark, summary};
use crate::aws::{Clients, Moment, WorkBucket};
use crate::error::{Error, Result};
use crate::job::Load;
use crate::ledger::{Entry, Ledger, Name};
use crate::report::{RejectsFile, Report, Status};
use crate::source::{Pinned, Source};

const LISTED_LOADS: usize = 20;
const IDLE: &str = "nothing has worked on the load for";

#[derive(clap::Args)]
struct Common {
    /// The bucket that holds the ledger
    #[arg(long, value_name = "NAME", env = super::WORK_BUCKET_VARIABLE)]
    work_bucket: String,

    /// Print each report as one line of JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub(super) struct StatusArguments {
    /// A load's id, or s3://BUCKET/KEY for that object's latest load
    #[arg(value_name = "ID | s3://SOURCE")]
    load: Option<String>,

    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub(super) struct CancelArguments {
    /// The load's id, which riffle status lists
    id: String,

    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub(super) struct ResumeArguments {
    /// The load's id, which riffle status lists
    id: String,

    #[command(flatten)]
    common: Common,

    /// Write all of the load's rejected records to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,

    /// The most write units a second, in place of the ceiling that the load had
    #[arg(long, value_name = "N")]
    max_wcu: Option<NonZeroU32>,
}

pub(super) async fn status(StatusArguments { load, common }: StatusArguments) -> Result<Exit, Stop> {
    let ledger = Ledger::new(&Clients::from_env().await, &common.work_bucket).map_err(Stop::usage)?;
    let entry = match load {
        None => return list(&ledger, common.json).await,
        Some(source) if source.starts_with("s3://") => {
            let is_wanted = |entry: &Entry| entry.source == source && entry.status != Status::Ignored;
            let none = || Error::Input(format!("work bucket {} has no load of {source}", common.work_bucket));
            latest(&ledger, 1, is_wanted).await?.pop().ok_or_else(none)?
        }
        Some(id) => entry_of(&ledger, &id).await?,
    };
    print(&summary::render(&standing(&ledger, entry.clone()).await?, common.json, None))?;
    if !common.json {
        print(&format!("  id        {}", summary::inert(&entry.name.id)))?;
        how_to_resume(&entry).filter(|_| entry.status == Status::Cancelled || entry.retryable).inspect(|it| remark(it));
    }
    Ok(Exit::Success)
}

async fn list(ledger: &Ledger, as_json: bool) -> Result<Exit, Stop> {
    let mut entries = latest(ledger, LISTED_LOADS, |_| true).await?;
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.started_at));
    if entries.is_empty() {
        remark(&format!("work bucket {} has no loads", ledger.bucket.name));
    }
    for entry in entries {
        let started = humantime::format_rfc3339_seconds(entry.started_at.to_system_time());
        let report = standing(ledger, entry).await?;
        let Report { id, source, table, records, .. } = &report;
        let (status, done) = (serde_json::json!(report.status), records.read - records.pending);
        let is_idle = report.warnings.last().is_some_and(|warning| warning.starts_with(IDLE));
        let status = if is_idle { "running, but idle" } else { status.as_str().unwrap_or_default() };
        let line = format!("{id}  {started}  {status:<19}  {done} of {} records  {source} into {table}", records.read);
        print(&if as_json { summary::render(&report, true, None) } else { summary::inert(&line) })?;
    }
    Ok(Exit::Success)
}

async fn latest(ledger: &Ledger, count: usize, is_wanted: impl Fn(&Entry) -> bool) -> Result<Vec<Entry>> {
    let names = ledger.loads().await?;
    let entries = stream::iter(&names).map(|name| ledger.entry(name)).buffered(WorkBucket::CALLS_AT_ONCE);
    entries.try_filter_map(|entry| std::future::ready(Ok(entry.filter(&is_wanted)))).take(count).try_collect().await
}

async fn entry_of(ledger: &Ledger, id: &str) -> Result<Entry> {
    let name = Name::load(id);
    ledger.entry(&name).await?.ok_or_else(|| ledger.no_such_load(&name))
}

/// The report, with what workers have done so far, and with a word if nothing is at work.
async fn standing(ledger: &Ledger, entry: Entry) -> Result<Report> {
    let entry = ledger.with_shares(entry).await?;
    let (mut report, idle) = (entry.to_report(), Moment::now().since(entry.worked_at));
    if report.status == Status::Running && idle > ledger.timing.lease {
        let idle_for = humantime::format_duration(std::time::Duration::from_secs(idle.as_secs()));
        let why = format!("{IDLE} {idle_for}; riffle resume can finish it");
        // Without the template there is no sweep to mark it so.
        if idle > ledger.timing.abandonment {
            return Ok(report.failed(&Error::Environment(why)));
        }
        report.warnings.push(why);
    }
    Ok(report)
}

pub(super) async fn cancel(CancelArguments { id, common }: CancelArguments) -> Result<Exit, Stop> {
    let clients = Clients::from_env().await;
    entry_of(&Ledger::new(&clients, &common.work_bucket).map_err(Stop::usage)?, &id).await?;
    let report = Load::cancel(&common.work_bucket, &id).run(&clients).await;
    print(&summary::render(&report, common.json, None))?;
    match report.status {
        Status::Cancelled => Ok(Exit::Success),
        _ if report.retryable => Ok(Exit::Failed),
        _ => Err(Stop(Exit::Failed, "the load was over already".to_owned())),
    }
}

pub(super) async fn resume(ResumeArguments { id, common, rejects, max_wcu }: ResumeArguments) -> Result<Exit, Stop> {
    let clients = Clients::from_env().await;
    let ledger = Ledger::new(&clients, &common.work_bucket).map_err(Stop::usage)?;
    let source = match entry_of(&ledger, &id).await?.pinned {
        Pinned::File { path, .. } => Some(Source::Path(path.into())),
        _ => None,
    };
    if let Some(path) = &rejects {
        check_rejects_file(path, source.iter())?;
    }
    let runner = Runner::new(clients)?;
    let report = runner.run(Load::resume(&common.work_bucket, &id).max_wcu(max_wcu)).await;
    print(&summary::render(&report, common.json, rejects.as_deref()))?;
    runner.say_how_to_go_on(&report, Some(&common.work_bucket)).await;
    // The process that has the load may be using the same file.
    if let Some(path) = rejects.as_ref().filter(|_| report.status != Status::Running) {
        start_rejects_file(path)?;
        copy_rejects(&ledger, &id, path).await?;
    }
    Ok(report.status.into())
}

async fn copy_rejects(ledger: &Ledger, id: &str, path: &Path) -> Result<()> {
    let mut file = RejectsFile::open(path).await?;
    for key in entry_of(ledger, id).await?.rejects_keys() {
        let expired = || Error::Input(format!("the rejects in {} have expired", ledger.bucket.address(&key)));
        file.append(&ledger.bucket.read(&key, None).await?.ok_or_else(expired)?.0).await?;
    }
    Ok(())
}
