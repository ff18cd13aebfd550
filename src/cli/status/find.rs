//! Finds loads in the ledger, and how they stand.

use std::collections::HashSet;
use std::time::Duration;

use futures::{StreamExt, stream};

use crate::aws::{S3Bucket, Timestamp};
use crate::cli::output::remark;
use crate::error::{FailureCode, Result};
use crate::load::{Entry, Ledger, Name, abandoned_for};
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

    /// Up to `count` wanted entries among these names, in their order.
    async fn among(&mut self, names: &[Name], count: usize, is_wanted: impl Fn(&Entry) -> bool) -> Result<Vec<Entry>> {
        let ledger = self.ledger;
        let mut reads = stream::iter(names).map(|name| ledger.entry(name)).buffered(S3Bucket::CALLS_AT_ONCE);
        let mut entries = Vec::new();
        while entries.len() < count
            && let Some(read) = reads.next().await
        {
            entries.extend(self.unless_unreadable(read)?.flatten().filter(&is_wanted));
        }
        Ok(entries)
    }

    /// The latest wanted load of a source that the index has. Those that were ignored do not count.
    pub(super) async fn in_index(&mut self, source: &str, is_wanted: impl Fn(&Entry) -> bool) -> Result<Option<Entry>> {
        // The index has an upload's time only in seconds, so a few neighbours are compared by their start.
        const NEIGHBOURS: usize = 4;
        for names in self.ledger.loads_of(source).await?.chunks(NEIGHBOURS) {
            let found = self.among(names, NEIGHBOURS, |entry| is_of(entry, source) && is_wanted(entry)).await?;
            if let Some(latest) = found.into_iter().max_by_key(|entry| entry.started_at) {
                return Ok(Some(latest));
            }
        }
        Ok(None)
    }

    /// The same among the loads of earlier releases that have changed since a time. It may have to read them all.
    pub(super) async fn outside_index(
        &mut self,
        source: &str,
        since: Timestamp,
        is_wanted: impl Fn(&Entry) -> bool,
    ) -> Result<Option<Entry>> {
        let names = self.ledger.unindexed_loads(since).await?;
        Ok(self.among(&names, 1, |entry| is_of(entry, source) && is_wanted(entry)).await?.pop())
    }

    /// The id of the latest undo that has taken a load back.
    pub(super) async fn undo_of(&mut self, report: &Report) -> Result<Option<String>> {
        if report.undo_until.is_none() {
            return Ok(None);
        }
        let source = self.ledger.bucket.address(&Name::load(&report.id).undo_prefix());
        let is_done = |undo: &Entry| matches!(undo.state().status(), Status::Loaded | Status::LoadedWithRejects);
        Ok(self.in_index(&source, is_done).await?.map(|undo| undo.name.id))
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

fn is_of(entry: &Entry, source: &str) -> bool {
    entry.source == source && entry.state().status() != Status::Ignored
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
