//! Tells EventBridge of a load's end.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::Duration;

use crate::aws::Clients;
use crate::error::{FailureCode, Result};
use crate::report::Report;

/// Publishing is given up after this long, as an invocation has only a few seconds left after its work.
const PUBLISH_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub(crate) struct Announcer {
    pub(crate) clients: Clients,
    pub(crate) bus: Option<String>,
}

// The public `Load` holds an announcer, and must stay unwind safe. Only the function gives it one.
impl UnwindSafe for Announcer {}
impl RefUnwindSafe for Announcer {}

impl Announcer {
    /// Publishes the report as a "Load Ended" event. Does nothing if no bus is set.
    pub(crate) async fn publish(&self, report: &Report) -> Result<()> {
        let Some(bus) = &self.bus else { return Ok(()) };
        let detail = serde_json::json!(report).to_string();
        let put = self.clients.retry(|| self.clients.notifier.put_event(bus, "Load Ended", &detail));
        let published = tokio::time::timeout(PUBLISH_TIMEOUT, put).await;
        Ok(published.map_err(|_| FailureCode::NoAnswer.because("EventBridge gave no answer"))??)
    }
}
