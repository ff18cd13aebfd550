//! Takes a command's loads one after another, and leaves out those that would fail as an earlier one did.

use std::collections::VecDeque;

use super::jobs::Job;
use super::output::{Exit, Stop};
use crate::aws::Clients;
use crate::error::FailureCode;
use crate::load::Input;
use crate::read::Source;
use crate::report::Report;

const NAMED_SOURCES: usize = 20;

pub(super) struct Turns {
    waiting: VecDeque<Job>,
    /// The addresses of the loads that were left out.
    not_started: Vec<String>,
}

impl Turns {
    pub(super) fn new(jobs: Vec<Job>) -> Self {
        Self { waiting: jobs.into(), not_started: Vec::new() }
    }

    pub(super) fn next(&mut self) -> Option<Job> {
        self.waiting.pop_front()
    }

    pub(super) fn has_more(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub(super) fn stop(&mut self) {
        self.leave_out(|_| true);
    }

    /// Leaves out the loads that would fail as `job` has, if its file was not the cause.
    pub(super) async fn learn_from(&mut self, clients: &Clients, job: &Job, report: &Report) {
        let has_same_target = |other: &Job| {
            other.settings.table == job.settings.table && other.settings.work_bucket == job.settings.work_bucket
        };
        match report.code.as_deref().and_then(|code| code.parse().ok()).filter(|_| self.has_more()) {
            Some(FailureCode::NoAnswer | FailureCode::NoCredentials) => self.stop(),
            // One object may be denied, or lie in a missing bucket or another region, while the next is fine.
            Some(code) if is_about_access(code, report) && can_open(clients, &job.input).await => {
                self.leave_out(has_same_target);
            }
            Some(FailureCode::Throttled) => self.leave_out(has_same_target),
            _ => {}
        }
    }

    fn leave_out(&mut self, is_in_vain: impl Fn(&Job) -> bool) {
        self.not_started.extend(self.waiting.iter().filter(|job| is_in_vain(job)).map(|job| job.input.address()));
        self.waiting.retain(|job| !is_in_vain(job));
    }

    /// Gives `exit` back if every load had its turn.
    pub(super) fn end(self, exit: Exit) -> Result<Exit, Stop> {
        let (named, others) = self.not_started.split_at(self.not_started.len().min(NAMED_SOURCES));
        match (named.join(" "), others.len()) {
            _ if named.is_empty() => Ok(exit),
            (named, 0) => Err(Stop(Exit::Failed, format!("not started: {named}"))),
            (named, others) => Err(Stop(Exit::Failed, format!("not started: {named} and {others} more"))),
        }
    }
}

/// Whether a load failed for lack of access. An unknown AWS error counts only if no record was read, as with wrong
/// credentials.
fn is_about_access(code: FailureCode, report: &Report) -> bool {
    match code {
        FailureCode::AccessDenied | FailureCode::ResourceNotFound => true,
        FailureCode::AwsError => report.records.read == 0,
        _ => false,
    }
}

async fn can_open(clients: &Clients, input: &Input) -> bool {
    match input {
        Input::File(source @ Source::S3(_)) => source.open(clients).await.is_ok(),
        Input::File(_) | Input::Pipe(_) => true,
        Input::Refused(..) | Input::Files { .. } | Input::Marked { .. } => false,
    }
}
