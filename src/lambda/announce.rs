//! Publishes the ends of loads that wait in an outbox.

use crate::error::Result;
use crate::load::{Announcer, Ledger};
use crate::report::Report;

/// Publishes a load's end, and removes it from the outbox of its `own` ledger. If publishing fails, the report is added
/// to the outbox of the `swept` ledger, where the sweep retries it.
pub(super) async fn announce(announcer: &Announcer, own: Option<&Ledger>, swept: Option<&Ledger>, report: &Report) {
    if let Err(error) = announcer.publish(report).await {
        let is_kept = match swept {
            Some(ledger) => ledger.add_to_outbox(report).await.is_ok(),
            None => false,
        };
        tracing::error!(id = report.id, %error, is_kept, "the load's end was not published");
    } else if let Some(ledger) = own
        && let Err(error) = ledger.remove_from_outbox(report).await
    {
        tracing::warn!(id = report.id, %error, "the load's end will be published again");
    }
}

/// Publishes the reports in the outbox, and deletes them.
pub(super) async fn publish_outbox(announcer: &Announcer, ledger: &Ledger) -> Result<()> {
    for (key, report) in ledger.outbox().await? {
        announcer.publish(&report).await?;
        ledger.bucket.delete(vec![key]).await?;
    }
    Ok(())
}
