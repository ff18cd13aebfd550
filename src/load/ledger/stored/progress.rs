//! How far a key group of several writes has come.

use serde::{Deserialize, Serialize};

use crate::error::{Reason, RejectCode};
use crate::model::Outcome;
use crate::order::{GroupProgress, MutationEnd, Position};

#[derive(Serialize, Deserialize)]
pub(super) struct StoredProgress {
    position: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    ends: Vec<StoredEnd>,
    /// The start and the end of each range.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    steps: Vec<(u32, u32)>,
    #[serde(default)]
    keys_hash: u64,
}

/// An outcome, how many writes landed, and how many times in a row that happened.
#[derive(Serialize, Deserialize)]
struct StoredEnd(StoredOutcome, u32, u32);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredOutcome {
    Landed,
    Skipped,
    KeyRejected(StoredReason),
    WriteRejected(StoredReason),
}

#[derive(Serialize, Deserialize)]
struct StoredReason {
    code: String,
    reason: String,
}

impl From<(Position, GroupProgress)> for StoredProgress {
    fn from((position, progress): (Position, GroupProgress)) -> Self {
        let reason = |it: Reason| StoredReason { code: it.code().name().to_owned(), reason: it.to_string() };
        let end = |(MutationEnd { outcome, landed }, times)| {
            let outcome = match outcome {
                Outcome::Landed => StoredOutcome::Landed,
                Outcome::Skipped => StoredOutcome::Skipped,
                Outcome::KeyRejected(why) => StoredOutcome::KeyRejected(reason(why)),
                Outcome::WriteRejected(why) => StoredOutcome::WriteRejected(reason(why)),
            };
            StoredEnd(outcome, landed, times)
        };
        Self {
            position: position.0,
            ends: progress.ends.into_iter().map(end).collect(),
            steps: progress.steps.into_iter().map(|range| (range.start, range.end)).collect(),
            keys_hash: progress.keys_hash,
        }
    }
}

impl From<StoredProgress> for (Position, GroupProgress) {
    fn from(stored: StoredProgress) -> Self {
        let reason = |it: StoredReason| it.code.parse().unwrap_or(RejectCode::RejectedByTable).because(it.reason);
        let end = |StoredEnd(outcome, landed, times)| {
            let outcome = match outcome {
                StoredOutcome::Landed => Outcome::Landed,
                StoredOutcome::Skipped => Outcome::Skipped,
                StoredOutcome::KeyRejected(why) => Outcome::KeyRejected(reason(why)),
                StoredOutcome::WriteRejected(why) => Outcome::WriteRejected(reason(why)),
            };
            (MutationEnd { outcome, landed }, times)
        };
        // Only a damaged entry has an empty range, on which a set of ranges would panic.
        let steps = stored.steps.into_iter().map(|(start, end)| start..end).filter(|range| !range.is_empty());
        let ends = stored.ends.into_iter().map(end).collect();
        (Position(stored.position), GroupProgress { ends, steps: steps.collect(), keys_hash: stored.keys_hash })
    }
}
