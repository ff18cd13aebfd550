//! The function's response to an event.

use serde::Serialize;

use super::steps::Direction;
use crate::load::AttemptResult;
use crate::report::{Report, Status};

pub(super) const NOT_STARTED: &str = "Riffle.NotStarted";

/// What came of an event. Serialised as JSON, it is the function's answer.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Answer {
    /// A report for each load that the event touched.
    pub loads: Vec<Report>,
    #[serde(flatten)]
    pub(super) direction: Option<Direction>,
    /// For a batch from SQS, the messages that must come again.
    #[serde(rename = "batchItemFailures", skip_serializing_if = "Option::is_none")]
    failures: Option<Vec<FailedMessage>>,
    /// The reports of the loads that ended in this invocation, which must be announced.
    #[serde(skip)]
    pub(super) ended: Vec<Report>,
    #[serde(skip)]
    pub(super) retry: Option<Retry>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct FailedMessage {
    item_identifier: String,
}

#[derive(Clone, Debug)]
pub(super) struct Retry {
    pub(super) error_type: &'static str,
    pub(super) message: String,
}

impl Answer {
    /// Whether the same event must come again, for a load to be finished.
    pub fn needs_retry(&self) -> bool {
        self.retry.is_some()
    }

    /// Joins the answers to a batch's messages. If all of them failed, the invocation fails too, so that a batch of one
    /// is retried even if the queue's mapping does not report partial failures.
    pub(super) fn of_batch(answers: Vec<(String, Self)>) -> Self {
        let count = answers.len();
        let mut batch = Self::default();
        let mut failures = Vec::new();
        for (item_identifier, Self { loads, ended, retry, .. }) in answers {
            batch.loads.extend(loads);
            batch.ended.extend(ended);
            if retry.is_some() {
                failures.push(FailedMessage { item_identifier });
            }
            batch.retry = batch.retry.or(retry);
        }
        Self { retry: batch.retry.filter(|_| failures.len() == count), failures: Some(failures), ..batch }
    }

    pub(super) fn add(&mut self, AttemptResult { report, must_announce, earlier, .. }: AttemptResult) {
        let ended = earlier.iter().chain(must_announce.then_some(&report));
        self.ended.extend(ended.filter(|report| report.status != Status::Ignored).cloned());
        self.loads.extend(earlier.into_iter().chain([report]));
    }

    pub(super) fn ask_for_retry(&mut self, error_type: &'static str, Report { id, source, .. }: &Report, why: &str) {
        self.retry.get_or_insert_with(|| Retry { error_type, message: format!("load {id} of {source}: {why}") });
    }

    pub(super) fn retry_if_curable(&mut self, report: &Report) {
        if let Some(error) = report.error.as_ref().filter(|_| report.retryable) {
            self.ask_for_retry("Riffle.LoadFailed", report, error);
        }
    }
}
