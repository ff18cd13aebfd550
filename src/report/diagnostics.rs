//! What a report tells beside its counts: warnings, the first rejects, and what held the load back.

use std::fmt;

use super::fields::RejectSummary;
use super::files::{Line, SourceFile};
use crate::model::Reject;
use crate::write::HeldBack;

const FIRST_REJECTS: usize = 5;
const DISTINCT_WARNINGS: usize = 50;

#[derive(Clone, Debug, Default)]
pub(crate) struct Diagnostics {
    pub(crate) warnings: Vec<Warning>,
    pub(crate) first_rejects: Vec<RejectSummary>,
    pub(crate) held_back: Option<HeldBack>,
}

#[derive(Clone, Debug)]
pub(crate) struct Warning {
    pub(crate) text: String,
    /// `None` for a warning about the whole load.
    pub(crate) first_line: Option<Line>,
    pub(crate) count: u64,
}

impl Diagnostics {
    pub(crate) fn warn(&mut self, line: Option<Line>, text: &str) {
        self.warn_times(line, text, 1);
    }

    /// Adds the warnings of a worker that has read later records.
    pub(crate) fn add_warnings(&mut self, later: &Self) {
        for Warning { text, first_line, count } in &later.warnings {
            self.warn_times(first_line.clone(), text, *count);
        }
    }

    fn warn_times(&mut self, line: Option<Line>, text: &str, count: u64) {
        let is_known = self.warnings.iter().any(|warning| warning.text == text);
        let text = if is_known || self.warnings.len() < DISTINCT_WARNINGS { text } else { "further warnings" };
        match self.warnings.iter_mut().find(|warning| warning.text == text) {
            Some(warning) => warning.count += count,
            None => self.warnings.push(Warning { text: text.to_owned(), first_line: line, count }),
        }
    }

    pub(crate) fn note_reject(&mut self, Reject { origin, reason }: &Reject, file: Option<&SourceFile>) {
        if self.first_rejects.len() < FIRST_REJECTS {
            let code = reason.code().name().to_owned();
            self.first_rejects.push(RejectSummary {
                source: file.map(|file| file.address.to_string()),
                record: origin.record - file.map_or(0, |file| file.records_before),
                line: origin.line,
                code,
                reason: reason.to_string(),
            });
        }
    }

    /// Adds what a worker has found, but for its warnings.
    pub(crate) fn add(&mut self, other: Self) {
        self.held_back = other.held_back.or(self.held_back.take());
        self.first_rejects.extend(other.first_rejects);
        self.first_rejects.truncate(FIRST_REJECTS);
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (&self.first_line, self.count) {
            (None, _) => write!(out, "{}", self.text),
            (Some(line), 1) => write!(out, "{line}: {}", self.text),
            (Some(line), count) => write!(out, "{line}: {} ({count} times in all)", self.text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_warning_is_given_once() {
        let mut diagnostics = Diagnostics::default();
        (3..6).for_each(|line| diagnostics.warn(Some(Line::new(line, None)), "short"));
        let warnings: Vec<_> = diagnostics.warnings.iter().map(Warning::to_string).collect();
        assert_eq!(warnings, ["line 3: short (3 times in all)"]);
    }
}
