//! `riffle status`

mod find;
mod list;
mod wait;

use std::time::Duration;

use super::account::Account;
use super::output::{Exit, Stop, inert, print, remark};
use super::running::{has_tripped, how_to_resume};
use super::summary;
use crate::aws::Timestamp;
use crate::error::FailureCode;
use crate::load::State;
use find::{Search, standing};
use list::{Filters, list};
use wait::ended;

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

    /// Exit with 5 at the timeout, so that a script can tell it from a failed load
    #[arg(long, requires = "timeout")]
    detailed_exit_status: bool,

    #[command(flatten)]
    filters: Filters,

    #[command(flatten)]
    common: Common,
}

pub(super) async fn run(account: Account, arguments: Arguments) -> Result<Exit, Stop> {
    let Arguments { load, wait, timeout, detailed_exit_status, filters, common } = arguments;
    let ledger = account.ledger(common.work_bucket)?;
    let entry = match load {
        None => return list(&ledger, &filters, common.json).await,
        Some(load) if wait => {
            let ended = tokio::time::timeout(timeout.unwrap_or(Duration::MAX), ended(&account.clients, &ledger, &load));
            let exit = if detailed_exit_status { Exit::TimedOut } else { Exit::Failed };
            ended.await.map_err(|_| Stop(exit, format!("no load of {load} has ended within --timeout")))??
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
    let (mut report, _) = standing(&ledger, entry.clone()).await?;
    let undo = if common.json { None } else { Search::new(&ledger).undo_of(&report).await? };
    if undo.is_some() {
        report.undo_until = None;
    }
    print(&summary::render(&report, common.json, None))?;
    if !common.json {
        if let Some(id) = undo {
            print(&format!("  undone    by {}", inert(&id)))?;
        }
        print(&format!("  id        {}", inert(&entry.name.id)))?;
        let is_stopped =
            matches!(entry.state(), State::Cancelled(_)) || entry.state().may_be_retried() || has_tripped(&report);
        if is_stopped && entry.can_resume() {
            remark(&how_to_resume(&report, &ledger.bucket.name, &account.flags));
        }
    }
    Ok(if wait { report.status.into() } else { Exit::Success })
}
