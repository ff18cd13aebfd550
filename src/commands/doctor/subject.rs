//! The stack that is being checked.

use crate::aws::{Clients, Inspector, Stack};

pub(super) struct Subject<'a> {
    pub(super) clients: &'a Clients,
    pub(super) inspector: Inspector,
    pub(super) stack: &'a Stack,
}

impl Subject<'_> {
    /// The address of the stack's rules, if it has any.
    pub(super) fn rules_address(&self) -> Option<String> {
        self.stack.parameter("RulesKey").map(|key| format!("s3://{}/{key}", self.stack.output("WorkBucket")))
    }

    pub(super) fn allows(&self, parameter: &str) -> bool {
        self.stack.parameter(parameter) == Some("true")
    }
}
