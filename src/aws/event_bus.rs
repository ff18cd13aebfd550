//! Publishes to EventBridge.

use aws_sdk_eventbridge::types::PutEventsRequestEntry;

use super::Clients;
use super::call::{Call, backoff};
use crate::error::{FailureCode, Result};

pub(crate) async fn put_event(clients: &Clients, bus: &str, detail_type: &str, detail: &str) -> Result<()> {
    let entry = PutEventsRequestEntry::builder().event_bus_name(bus).source("riffle").detail_type(detail_type);
    let request = aws_sdk_eventbridge::Client::new(&clients.config).put_events().entries(entry.detail(detail).build());
    let call = Call { action: "events:PutEvents", resource: format!("event bus {bus}") };
    let mut failures = 0;
    // An entry can fail in a call that succeeds.
    while let Some(code) = call.retry(|| request.clone().send()).await?.entries().iter().find_map(|it| it.error_code())
    {
        failures += 1;
        if failures == 3 {
            return Err(FailureCode::AwsError.because(format!("{} on {} failed: {code}", call.action, call.resource)));
        }
        tokio::time::sleep(backoff(failures)).await;
    }
    Ok(())
}
