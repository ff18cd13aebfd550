//! Finds loads in the ledger, and how they stand.

use std::collections::HashSet;
use std::time::Duration;

use futures::{StreamExt, stream};

use crate::aws::{S3Bucket, Timestamp};
use crate::cli::output::remark;
use crate::error::{FailureCode, Result};
use crate::load::{Entry, Ledger, abandoned_for};
use crate::report::{Report, Status};

/// Looks through the ledger. It names each entry that it cannot read, once, and goes on.
pub(super) struct Search<'a> {
    ledger: &'a Ledger,
    /// The remarks that have been made.
    unreadable: HashSet<String>,
}

impl<'a> Search<'a> {
    pub(super) fn new(ledger: &'a Ledger) -> Self {
        Self { ledger, unreadable: HashSet::new() }
    }

    /// Up to `count` wanted entries that have changed since a time, the latest first.
    pub(super) async fn latest(
        &mut self,
        since: Timestamp,
        count: usize,
        is_wanted: impl Fn(&Entry) -> bool,
    ) -> Result<Vec<Entry>> {
        let ledger = self.ledger;
        let names = ledger.loads_changed(since).await?;
        let mut reads = stream::iter(&names).map(|name| ledger.entry(name)).buffered(S3Bucket::CALLS_AT_ONCE);
        let mut entries = Vec::new();
        while entries.len() < count
            && let Some(read) = reads.next().await
        {
            entries.extend(self.unless_unreadable(read)?.flatten().filter(&is_wanted));
        }
        Ok(entries)
    }

    pub(super) fn unless_unreadable<T>(&mut self, read: Result<T>) -> Result<Option<T>> {
        match read {
            Err(failure) if failure.code == FailureCode::LedgerUnreadable => {
                if self.unreadable.insert(failure.message.clone()) {
                    remark(&format!("left out: {failure}"));
                }
                Ok(None)
            }
            read => read.map(Some),
        }
    }

    pub(super) fn has_read_all(&self) -> bool {
        self.unreadable.is_empty()
    }
}

/// The report with what workers have done so far, and whether the load is running with nothing at work on it.
pub(super) async fn standing(ledger: &Ledger, entry: Entry) -> Result<(Report, bool)> {
    let entry = ledger.with_shares(entry).await?;
    let mut report = entry.to_report();
    let now = ledger.clock.now();
    if report.status != Status::Running || !entry.is_silent_for(ledger.timing.lease, now) {
        return Ok((report, false));
    }
    let idle = entry.age;
    let abandoned = abandoned_for(humantime::format_duration(Duration::from_secs(idle.as_secs())));
    // Only a deployed stack has a sweep that fails such a load in the ledger.
    if entry.is_silent_for(ledger.timing.abandonment, now) {
        return Ok((report.failed(&abandoned), false));
    }
    report.warnings.push(abandoned.message);
    Ok((report, true))
}
