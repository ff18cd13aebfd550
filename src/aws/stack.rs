//! Reads a deployed stack's outputs.

use std::collections::HashMap;

use super::call::Call;
use super::clients::Clients;
use crate::error::Result;

pub(crate) async fn stack_outputs(clients: &Clients, stack: &str) -> Result<HashMap<String, String>> {
    let request = aws_sdk_cloudformation::Client::new(&clients.config).describe_stacks().stack_name(stack);
    let call = Call { action: "cloudformation:DescribeStacks", resource: format!("stack {stack}") };
    let stacks = clients.retry(|| call.send(request.clone().send())).await?.stacks.unwrap_or_default();
    let outputs = stacks.into_iter().flat_map(|stack| stack.outputs.unwrap_or_default());
    Ok(outputs.filter_map(|output| output.output_key.zip(output.output_value)).collect())
}
