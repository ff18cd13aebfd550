//! Reads what CloudFormation knows of a deployed stack.

use std::collections::HashMap;

use super::call::Call;
use super::clients::Clients;
use crate::error::Result;

#[derive(Clone, Default)]
pub(crate) struct Stack {
    pub(crate) name: String,
    /// Such as `UPDATE_COMPLETE`.
    pub(crate) status: String,
    pub(crate) outputs: HashMap<String, String>,
    parameters: HashMap<String, String>,
}

impl Stack {
    pub(crate) async fn describe(clients: &Clients, name: &str) -> Result<Self> {
        let request = aws_sdk_cloudformation::Client::new(&clients.config).describe_stacks().stack_name(name);
        let call = Call { action: "cloudformation:DescribeStacks", resource: format!("stack {name}") };
        let stacks = clients.retry(|| call.send(request.clone().send())).await?.stacks.unwrap_or_default();
        let Some(stack) = stacks.into_iter().next() else { return Ok(Self::default()) };
        let outputs = stack.outputs.into_iter().flatten().filter_map(|it| it.output_key.zip(it.output_value));
        let parameters =
            stack.parameters.into_iter().flatten().filter_map(|it| it.parameter_key.zip(it.parameter_value));
        Ok(Self {
            name: name.to_owned(),
            status: stack.stack_status.map(|status| status.to_string()).unwrap_or_default(),
            outputs: outputs.collect(),
            parameters: parameters.collect(),
        })
    }

    /// Empty if the stack has no such output.
    pub(crate) fn output(&self, name: &str) -> &str {
        self.outputs.get(name).map_or("", String::as_str)
    }

    /// `None` if the parameter is empty, or is not in the stack's release of the template.
    pub(crate) fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The values of a parameter that is a list.
    pub(crate) fn list(&self, name: &str) -> impl Iterator<Item = &str> {
        self.parameter(name).into_iter().flat_map(|values| values.split(',')).map(str::trim)
    }

    /// The name that CloudFormation has given one of the template's resources.
    pub(crate) async fn resource(&self, clients: &Clients, logical_id: &str) -> Result<String> {
        let client = aws_sdk_cloudformation::Client::new(&clients.config);
        let request = client.describe_stack_resource().stack_name(&self.name).logical_resource_id(logical_id);
        let call = Call { action: "cloudformation:DescribeStackResource", resource: format!("stack {}", self.name) };
        let detail = clients.retry(|| call.send(request.clone().send())).await?.stack_resource_detail;
        Ok(detail.and_then(|detail| detail.physical_resource_id).ok_or_else(|| call.misbehaved("no resource"))?)
    }
}
