//! A mistake in the settings, and where the rules have it.

use super::named::{Named, given_to};
use crate::error::quoted;

/// A setting that no file could satisfy: the name that it is about, and what is wrong.
pub(crate) struct Mistake {
    pub(crate) name: String,
    pub(crate) problem: String,
}

impl Mistake {
    /// The problem, after the line of the rules on which the name stands, if it comes from there.
    pub(crate) fn located(self, rule_lines: &[Named<usize>]) -> String {
        match given_to(rule_lines, &self.name) {
            Some(line) => format!("line {line} of the rules: {}", self.problem),
            None => self.problem,
        }
    }

    pub(crate) fn about(name: &str, problem: &str) -> Self {
        Self { name: name.to_owned(), problem: format!("{} {problem}", quoted(name)) }
    }
}
