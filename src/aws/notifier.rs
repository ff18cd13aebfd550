//! The seam for EventBridge and Step Functions. Each method is one try of one request, and callers add the retries.

use std::fmt::Debug;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_eventbridge::types::PutEventsRequestEntry;

use super::call::{Call, CallError};
use super::error_kind::CallErrorKind;

/// The errors of an entry of PutEvents that may pass. AWS's pages name the internal one in two ways.
const RETRYABLE_ENTRY_ERRORS: [&str; 3] = ["InternalException", "InternalFailure", "ThrottlingException"];

#[async_trait]
pub(crate) trait Notifier: Debug + Send + Sync {
    async fn put_event(&self, bus: &str, detail_type: &str, detail: &str) -> Result<(), CallError>;

    /// Does nothing if an execution has had this name, so it is safe to repeat.
    async fn start_execution(&self, machine: &str, name: &str, input: &str) -> Result<(), CallError>;
}

/// Makes each client when it is first needed, which for the command is never.
#[derive(Debug)]
pub(super) struct AwsNotifier {
    config: Arc<SdkConfig>,
    event_bridge: OnceLock<aws_sdk_eventbridge::Client>,
    step_functions: OnceLock<aws_sdk_sfn::Client>,
}

impl AwsNotifier {
    pub(super) fn new(config: Arc<SdkConfig>) -> Self {
        Self { config, event_bridge: OnceLock::new(), step_functions: OnceLock::new() }
    }
}

#[async_trait]
impl Notifier for AwsNotifier {
    async fn put_event(&self, bus: &str, detail_type: &str, detail: &str) -> Result<(), CallError> {
        let client = self.event_bridge.get_or_init(|| aws_sdk_eventbridge::Client::new(&self.config));
        let entry = PutEventsRequestEntry::builder().event_bus_name(bus).source("riffle").detail_type(detail_type);
        let call = Call { action: "events:PutEvents", resource: format!("event bus {bus}") };
        let output = call.send(client.put_events().entries(entry.detail(detail).build()).send()).await?;
        // PutEvents can succeed as a call and still fail its entry.
        let failed = output.entries().iter().find_map(|entry| Some((entry.error_code()?, entry.error_message())));
        let Some((code, message)) = failed else { return Ok(()) };
        let kind = if RETRYABLE_ENTRY_ERRORS.contains(&code) { CallErrorKind::Throttled } else { CallErrorKind::Fatal };
        Err(call.failed(kind, format!("{code}: {}", message.unwrap_or("no details"))))
    }

    async fn start_execution(&self, machine: &str, name: &str, input: &str) -> Result<(), CallError> {
        let client = self.step_functions.get_or_init(|| aws_sdk_sfn::Client::new(&self.config));
        let request = client.start_execution().state_machine_arn(machine).name(name).input(input);
        let call = Call { action: "states:StartExecution", resource: machine.to_owned() };
        match call.send(request.send()).await {
            Err(error) if error.kind != CallErrorKind::Changed => Err(error),
            _ => Ok(()),
        }
    }
}
