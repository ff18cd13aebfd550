//! Publishes to EventBridge.

use aws_sdk_eventbridge::types::PutEventsRequestEntry;

use super::call::{Call, CallError, CallErrorKind};
use super::clients::Clients;
use super::retry::retry_while;
use crate::error::Result;

const ENTRY_TRIES: u32 = 3;

pub(crate) async fn put_event(clients: &Clients, bus: &str, detail_type: &str, detail: &str) -> Result<()> {
    let entry = PutEventsRequestEntry::builder().event_bus_name(bus).source("riffle").detail_type(detail_type);
    let request = aws_sdk_eventbridge::Client::new(&clients.config).put_events().entries(entry.detail(detail).build());
    let call = Call { action: "events:PutEvents", resource: format!("event bus {bus}") };
    // PutEvents can succeed as a call and still fail its entry, so that is retried too.
    let put = || async {
        let output = clients.retry(|| call.send(request.clone().send())).await?;
        Ok::<_, CallError>(output.entries().iter().find_map(|entry| entry.error_code()).map(str::to_owned))
    };
    match retry_while(&*clients.clock, put, |failed, tries| matches!(failed, Ok(Some(_))) && tries < ENTRY_TRIES)
        .await?
    {
        Some(code) => Err(call.failed(CallErrorKind::Fatal, code).into()),
        None => Ok(()),
    }
}
