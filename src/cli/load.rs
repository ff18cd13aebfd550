//! `riffle load`

use super::account::Account;
use super::jobs::{Jobs, find_jobs};
use super::output::{Exit, Stop, print, remark};
use super::running::Runner;
use super::sources::Arguments;
use super::summary;
use super::total::Total;
use super::turns::Turns;
use crate::load::Load;
use crate::report::Status;
use crate::settings::Settings;

pub(super) async fn run(account: Account, arguments: Arguments) -> Result<Exit, Stop> {
    let Jobs { to_do, ignored, could_be_together, .. } = find_jobs(&account, &arguments).await?;
    summary::print_all(&ignored, arguments.json)?;
    let mut turns = Turns::new(to_do);
    let mut total = Total::default();
    let mut exit = Exit::Success;
    let runner = Runner::new(&account)?;
    while let Some(job) = turns.next() {
        let load = Load::of(job.input.clone(), Settings::clone(&job.settings)).warnings(job.warnings.clone());
        let result = runner.run(load.rejects_file(arguments.rejects.clone())).await;
        let report = &result.report;
        print(&summary::render(report, arguments.json, arguments.rejects.as_deref()))?;
        runner.say_how_to_go_on(&result, job.settings.work_bucket.as_deref());
        total.add(report);
        exit = exit.max(report.status.into());
        // A load that another process has taken over is still writing, so the next file could not come after it.
        if runner.is_interrupted() || report.status == Status::Running {
            turns.stop();
        }
        turns.learn_from(&account.clients, &job, report).await;
        if matches!(report.status, Status::Failed | Status::Cancelled) && turns.has_more() {
            remark("if the next files share keys with this one, load them again after it");
        }
    }
    if let Some(total) = total.render(could_be_together).filter(|_| !arguments.json) {
        print(&total)?;
    }
    turns.end(exit)
}
