//! Hands a load over to Step Functions.

use super::call::{Call, CallErrorKind};
use super::clients::Clients;
use crate::error::Result;

/// Does nothing if an execution has had this name, so it is safe to repeat.
pub(crate) async fn start_execution(clients: &Clients, machine: &str, name: &str, input: &str) -> Result<()> {
    let request = aws_sdk_sfn::Client::new(&clients.config).start_execution();
    let request = request.state_machine_arn(machine).name(name).input(input);
    let call = Call { action: "states:StartExecution", resource: machine.to_owned() };
    match clients.retry(|| call.send(request.clone().send())).await {
        Err(error) if error.kind != CallErrorKind::Changed => Err(error.into()),
        _ => Ok(()),
    }
}
