//! Finds the loads whose files point to another load's values, as they may still write those pointers.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};

use super::survey::{Owner, ValueName};
use crate::aws::S3Bucket;
use crate::error::{FailureCode, Result};
use crate::load::{Entry, Ledger, Loan, Name};
use crate::settings::Format;

/// The loans that are not known to be returned.
#[derive(Default)]
pub(super) struct OpenLoans(BTreeSet<String>);

impl OpenLoans {
    pub(super) async fn beside(returned: &BTreeSet<Loan>, ledger: Option<&Ledger>) -> Result<Self> {
        let Some(ledger) = ledger else { return Ok(Self::default()) };
        let open = ledger.loans().await?.into_iter().filter(|loan| !returned.contains(loan));
        Ok(Self(open.map(|loan| loan.subject_hash).collect()))
    }

    pub(super) fn cover(&self, owner: &Owner, value: &ValueName) -> bool {
        self.0.contains(&Loan::hash_of(if value.table.is_some() { Loan::PARTS } else { &owner.id }))
    }
}

/// The loans whose borrowers have made their last write. A scan that starts after this call sees all their pointers.
pub(super) async fn returned_loans(ledger: Option<&Ledger>) -> Result<BTreeSet<Loan>> {
    let Some(ledger) = ledger else { return Ok(BTreeSet::new()) };
    let mut by_borrower = BTreeMap::<String, Vec<Loan>>::new();
    for loan in ledger.loans().await? {
        by_borrower.entry(loan.borrower.clone()).or_default().push(loan);
    }
    let if_returned = |(borrower, loans): (String, Vec<Loan>)| async move {
        let is_returned = match ledger.has_made_last_write(&borrower).await {
            // A damaged entry, or one from a later release, keeps its loans open.
            Err(failure) if failure.code == FailureCode::LedgerUnreadable => false,
            has_made_last_write => has_made_last_write?,
        };
        Result::<_>::Ok(if is_returned { loans } else { Vec::new() })
    };
    let returned = stream::iter(by_borrower).map(if_returned).buffered(S3Bucket::CALLS_AT_ONCE).try_concat().await?;
    Ok(returned.into_iter().collect())
}

/// Whether a load is still reading a file that can hold pointers, so that more loans may come.
pub(super) async fn is_any_load_borrowing(ledger: Option<&Ledger>) -> Result<bool> {
    let Some(ledger) = ledger else { return Ok(false) };
    let is_borrowing = |entry: Entry| {
        let format = entry.tally.checkpoint.read_as.as_ref().map(|read_as| read_as.format);
        let has_no_pointers = matches!(format, Some(Format::Csv | Format::Tsv | Format::Parquet | Format::Xlsx));
        let is_at_work = entry.state().is_running() && entry.age < ledger.timing.abandonment;
        is_at_work && !entry.order.is_whole && !has_no_pointers
    };
    let read = |id: String| async move {
        let Some(entry) = ledger.entry_unless_long_unreadable(&Name::load(&id)).await? else { return Ok(None) };
        // While workers stage a load, only their entries show that it is at work.
        ledger.with_shares(entry).await.map(Some)
    };
    let entries = stream::iter(ledger.marked_loads().await?.into_keys()).map(read).buffered(S3Bucket::CALLS_AT_ONCE);
    entries.try_any(|entry| std::future::ready(entry.is_some_and(is_borrowing))).await
}
