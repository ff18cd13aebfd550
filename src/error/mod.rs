//! What can go wrong. A `Failure` stops a load, and a `Reason` rejects one record.
//!
//! Each has a stable code for programs and a message for people. No decision reads a message.

mod failure;
mod public;
mod reason;
mod wording;

pub(crate) use failure::{Failure, FailureCode, Result, internal, scratch_failed};
pub use public::Error;
pub(crate) use reason::{Reason, RejectCode};
pub(crate) use wording::{closest, quoted};

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::{FailureCode, RejectCode};

    /// The rows of the manual's table under this heading, each as its cells.
    fn table_in_manual(heading: &str) -> Vec<Vec<&'static str>> {
        let lines = include_str!("../../docs/reference.md").lines();
        let rows = lines.skip_while(|line| !line.starts_with(heading)).skip(2).take_while(|line| !line.is_empty());
        rows.map(|row| row.split('|').skip(1).map(|cell| cell.trim().trim_matches('`')).collect()).collect()
    }

    #[test]
    fn the_manual_lists_every_failure_code_and_whether_it_is_retryable() {
        let rows = table_in_manual("| A failed load's `code`");
        let listed: Vec<_> = rows.iter().map(|cells| (cells[0], cells[2] == "Yes")).collect();
        let codes: Vec<_> = FailureCode::iter().map(|code| (code.name(), code.is_retryable())).collect();
        assert_eq!(listed, codes);
    }

    #[test]
    fn the_manual_lists_every_reject_code() {
        let listed: Vec<_> = table_in_manual("| A reject's `code`").iter().map(|cells| cells[0]).collect();
        let codes: Vec<_> = RejectCode::iter().map(RejectCode::name).collect();
        assert_eq!(listed, codes);
    }
}
