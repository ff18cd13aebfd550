//! Hands a load over to Step Functions.

use aws_config::retry::RetryConfig;

use super::{Call, Clients, FaultKind, timeouts};
use crate::error::Result;

/// Does nothing if an execution has had this name, so it is safe to repeat.
pub(crate) async fn start_execution(clients: &Clients, machine: &str, name: &str, input: &str) -> Result<()> {
    let config = aws_sdk_sfn::config::Builder::from(&*clients.config)
        .retry_config(RetryConfig::disabled())
        .timeout_config(timeouts(clients.timing.answer));
    let request = aws_sdk_sfn::Client::from_conf(config.build()).start_execution();
    let request = request.state_machine_arn(machine).name(name).input(input);
    let call = Call { action: "states:StartExecution", resource: machine.to_owned() };
    match call.retry(|| request.clone().send()).await {
        Err(fault) if fault.kind != FaultKind::Changed => Err(fault.into()),
        _ => Ok(()),
    }
}
