//! Tells EventBridge of each load's end.

use std::time::Duration;

use crate::aws::Clients;
use crate::error::{FailureCode, Result};
use crate::load::Ledger;
use crate::report::Report;

/// Publishing is given up after this long, as an invocation has only a few seconds left after its work.
const PUBLISH_TIMEOUT: Duration = Duration::from_secs(5);

/// Publishes a load's end, and takes it out of the outbox of its `own` ledger. With no bus, it only takes it out.
/// If publishing fails, the report stays in the outbox of the ledger that is `swept`.
pub(super) async fn announce(
    clients: &Clients,
    bus: Option<&str>,
    own: Option<&Ledger>,
    swept: Option<&Ledger>,
    report: &Report,
) {
    if let Some(bus) = bus
        && let Err(error) = publish(clients, bus, report).await
    {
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

/// Publishes the reports in the outbox, and deletes them. With no bus, it only deletes them.
pub(super) async fn publish_outbox(clients: &Clients, bus: Option<&str>, ledger: &Ledger) -> Result<()> {
    for (key, report) in ledger.outbox().await? {
        if let Some(bus) = bus {
            publish(clients, bus, &report).await?;
        }
        ledger.bucket.delete(vec![key]).await?;
    }
    Ok(())
}

async fn publish(clients: &Clients, bus: &str, report: &Report) -> Result<()> {
    let detail = serde_json::json!(report).to_string();
    let put = clients.retry(|| clients.notifier.put_event(bus, "Load Ended", &detail));
    let published = tokio::time::timeout(PUBLISH_TIMEOUT, put).await;
    Ok(published.map_err(|_| FailureCode::NoAnswer.because("EventBridge gave no answer"))??)
}
