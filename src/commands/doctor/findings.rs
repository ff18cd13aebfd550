//! What the checks find. Its JSON is public, so no name here ever changes.

use serde::Serialize;

use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Severity {
    /// Some loads will fail, or never begin.
    Fault,
    Warning,
    /// A call failed, so a fault may have gone unseen.
    Unchecked,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Finding {
    pub(crate) severity: Severity,
    pub(crate) problem: String,
    pub(crate) cure: String,
}

/// The findings about one part of a stack. A sound part has none.
#[derive(Debug, Serialize)]
pub(crate) struct Check {
    pub(crate) check: &'static str,
    pub(crate) findings: Vec<Finding>,
}

impl Check {
    pub(super) fn of(check: &'static str) -> Self {
        Self { check, findings: Vec::new() }
    }

    pub(super) fn fault(&mut self, problem: impl Into<String>, cure: impl Into<String>) {
        self.add(Severity::Fault, problem.into(), cure.into());
    }

    pub(super) fn warn(&mut self, problem: impl Into<String>, cure: impl Into<String>) {
        self.add(Severity::Warning, problem.into(), cure.into());
    }

    /// Returns a call's result. A failed call becomes an `Unchecked` finding, so that the other checks go on.
    pub(super) fn answer<T>(&mut self, answer: Result<T>) -> Option<T> {
        let cure = "mend that, and run riffle doctor again";
        answer.map_err(|failure| self.add(Severity::Unchecked, failure.message, cure.to_owned())).ok()
    }

    fn add(&mut self, severity: Severity, problem: String, cure: String) {
        let finding = Finding { severity, problem, cure };
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }
}
