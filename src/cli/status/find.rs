//! Finds loads in the ledger, and how they stand.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};

use crate::aws::{S3Bucket, Timestamp};
use crate::error::{FailureCode, Result};
use crate::load::{Entry, Ledger, idle_for};
use crate::report::{Report, Status};

pub(super) async fn latest(
    ledger: &Ledger,
    since: Timestamp,
    count: usize,
    is_wanted: impl Fn(&Entry) -> bool,
) -> Result<Vec<Entry>> {
    let names = ledger.loads_changed(since).await?;
    let entries = stream::iter(&names).map(|name| ledger.entry(name)).buffered(S3Bucket::CALLS_AT_ONCE);
    entries.try_filter_map(|entry| std::future::ready(Ok(entry.filter(&is_wanted)))).take(count).try_collect().await
}

/// The report with what workers have done so far, and whether it is running with nothing at work on it.
pub(super) async fn standing(ledger: &Ledger, entry: Entry) -> Result<(Report, bool)> {
    let entry = ledger.with_shares(entry).await?;
    let (mut report, idle) = (entry.to_report(), Timestamp::now().since(entry.worked_at));
    if report.status != Status::Running || idle <= ledger.timing.lease {
        return Ok((report, false));
    }
    let why = idle_for(humantime::format_duration(Duration::from_secs(idle.as_secs())));
    // Without the template there is no sweep to mark it so.
    if idle > ledger.timing.abandonment {
        return Ok((report.failed(&FailureCode::Abandoned.because(why)), false));
    }
    report.warnings.push(why);
    Ok((report, true))
}
