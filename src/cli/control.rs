//! `riffle cancel`, `riffle resume` and `riffle undo`

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use futures::TryStreamExt;

use super::account::Account;
use super::output::{Exit, Stop, print};
use super::rejects::stored_rejects;
use super::running::Runner;
use super::sources::{check_output_file, start_rejects_file};
use super::status::Common;
use super::summary;
use crate::error::Result;
use crate::load::{Ledger, Load};
use crate::read::{Pinned, Source};
use crate::report::{RejectsFile, Status};
use crate::settings::{Allowance, parse_units};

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

    #[command(flatten)]
    ceilings: Ceilings,
    /// The most items to delete, in place of the mirror's own brake; the load then compares again
    #[arg(long, value_name = "N|P%")]
    max_deletes: Option<Allowance>,
    /// The most items to change, in place of the load's own brake; the load then compares again
    #[arg(long, value_name = "N|P%")]
    max_changes: Option<Allowance>,
}

#[derive(clap::Args)]
pub(super) struct UndoArguments {
    /// The id of the load to take back, which riffle status lists
    id: String,
    /// Needed, as an undo deletes the items that the load added
    #[arg(long)]
    allow_deletes: bool,
    #[command(flatten)]
    common: Common,
    /// Write a reject to this file for each item that changed after the load; load the file to restore those too
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
    #[command(flatten)]
    ceilings: Ceilings,
}

#[derive(clap::Args)]
struct Ceilings {
    /// The most write units a second, in place of the ceiling that the load had
    #[arg(long, value_name = "N", value_parser = parse_units)]
    max_wcu: Option<NonZeroU32>,
    /// The most read units a second, in place of the ceiling that the load had
    #[arg(long, value_name = "N", value_parser = parse_units)]
    max_rcu: Option<NonZeroU32>,
}

impl Ceilings {
    fn set_for(&self, load: Load) -> Load {
        load.max_wcu(self.max_wcu).max_rcu(self.max_rcu)
    }
}

pub(super) async fn cancel(account: Account, CancelArguments { id, common }: CancelArguments) -> Result<Exit, Stop> {
    let ledger = account.ledger(common.work_bucket)?;
    ledger.known_load(&id).await?;
    let report = Load::cancel(&ledger.bucket.name, &id).run(&account.clients).await;
    print(&summary::render(&report, common.json, None))?;
    match report.status {
        Status::Cancelled => Ok(Exit::Success),
        _ if report.retryable => Ok(Exit::Failed),
        _ => Err(Stop(Exit::Failed, "the load was over already".to_owned())),
    }
}

pub(super) async fn resume(account: Account, arguments: ResumeArguments) -> Result<Exit, Stop> {
    let ResumeArguments { id, common, rejects, ceilings, max_deletes, max_changes } = arguments;
    let ledger = account.ledger(common.work_bucket)?;
    let entry = ledger.known_load(&id).await?;
    if (max_deletes.is_some() && !entry.settings.delete_missing)
        || (max_changes.is_some() && !entry.settings.compares())
    {
        return Err(Stop::usage(format!("load {id} has no such brake to set")));
    }
    if let (Some(rejects), Pinned::File { path, .. }) = (&rejects, &entry.pinned) {
        check_output_file("--rejects", rejects, [Source::Path(path.into())].iter())?;
    }
    if let (Some(rejects), Some(list)) = (&rejects, &entry.list) {
        check_output_file("--rejects", rejects, ledger.list(&list.key).await?.files().iter().map(|file| &file.source))?;
    }
    let runner = Runner::new(&account)?;
    let load = Load::resume(&ledger.bucket.name, &id).max_deletes(max_deletes).max_changes(max_changes);
    let result = runner.run(ceilings.set_for(load)).await;
    let report = &result.report;
    print(&summary::render(report, common.json, rejects.as_deref()))?;
    runner.say_how_to_go_on(&result, Some(&ledger.bucket.name));
    // The rejects file is left alone while the load runs elsewhere, as that process may be writing to it.
    if let Some(path) = rejects.as_ref().filter(|_| report.status != Status::Running) {
        start_rejects_file(path)?;
        copy_rejects(&ledger, &id, path).await?;
    }
    Ok(report.status.into())
}

pub(super) async fn undo(account: Account, arguments: UndoArguments) -> Result<Exit, Stop> {
    let UndoArguments { id, allow_deletes, common, rejects, ceilings } = arguments;
    if !allow_deletes {
        return Err(Stop::usage("riffle undo needs --allow-deletes, as it deletes the items that the load added"));
    }
    let ledger = account.ledger(common.work_bucket)?;
    rejects.as_deref().map(start_rejects_file).transpose()?;
    let runner = Runner::new(&account)?;
    let load = Load::undo(&ledger.bucket.name, &id).rejects_file(rejects.clone());
    let result = runner.run(ceilings.set_for(load)).await;
    print(&summary::render(&result.report, common.json, rejects.as_deref()))?;
    if result.can_resume {
        runner.say_how_to_go_on(&result, Some(&ledger.bucket.name));
    }
    Ok(result.report.status.into())
}

async fn copy_rejects(ledger: &Ledger, id: &str, path: &Path) -> Result<()> {
    let mut file = RejectsFile::open(path).await?;
    let entry = ledger.known_load(id).await?;
    let mut objects = std::pin::pin!(stored_rejects(ledger, &entry));
    while let Some(lines) = objects.try_next().await? {
        file.append(&lines).await?;
    }
    Ok(())
}
