//! `riffle load`

use super::account::Account;
use super::output::{Exit, Stop, print, remark};
use super::running::Runner;
use super::sources::{Arguments, Found};
use super::summary;
use crate::load::Load;
use crate::report::Status;

pub(super) async fn run(account: Account, arguments: Arguments) -> Result<Exit, Stop> {
    let mut files = arguments.find(&account).await?.into_iter();
    let mut exit = Exit::Success;
    let runner = Runner::new(&account)?;
    while let Some(Found { source, settings, warning }) = files.next() {
        let work_bucket = settings.work_bucket.clone();
        let result =
            runner.run(Load::new(source, settings).warning(warning).rejects_file(arguments.rejects.clone())).await;
        print(&summary::render(&result.report, arguments.json, arguments.rejects.as_deref()))?;
        runner.say_how_to_go_on(&result, work_bucket.as_deref());
        exit = exit.max(result.report.status.into());
        // A load that another process has taken over is still writing, so the next file could not come after it.
        if runner.is_interrupted() || result.report.status == Status::Running {
            break;
        }
        if matches!(result.report.status, Status::Failed | Status::Cancelled) && files.len() > 0 {
            remark("if the next files share keys with this one, load them again after it");
        }
    }
    match files.map(|found| found.source.to_string()).collect::<Vec<_>>().join(" ") {
        none if none.is_empty() => Ok(exit),
        left => Err(Stop(Exit::Failed, format!("not started: {left}"))),
    }
}
