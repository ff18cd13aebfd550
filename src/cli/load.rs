//! `riffle load`

use super::account::Account;
use super::output::{Exit, Stop, print};
use super::running::Runner;
use super::sources::{Arguments, Found};
use super::summary;
use crate::load::Load;

pub(super) async fn run(account: Account, arguments: Arguments) -> Result<Exit, Stop> {
    let mut files = arguments.find(&account).await?.into_iter();
    let mut exit = Exit::Success;
    let runner = Runner::new(&account)?;
    for Found { source, settings, warning } in files.by_ref() {
        let work_bucket = settings.work_bucket.clone();
        let result =
            runner.run(Load::new(source, settings).warning(warning).rejects_file(arguments.rejects.clone())).await;
        print(&summary::render(&result.report, arguments.json, arguments.rejects.as_deref()))?;
        runner.say_how_to_go_on(&result, work_bucket.as_deref());
        exit = exit.max(result.report.status.into());
        if runner.is_interrupted() {
            break;
        }
    }
    match files.map(|found| found.source.to_string()).collect::<Vec<_>>().join(" ") {
        none if none.is_empty() => Ok(exit),
        left => Err(Stop(Exit::Failed, format!("not started: {left}"))),
    }
}
