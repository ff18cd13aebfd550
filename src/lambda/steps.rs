//! The messages between the function and the template's state machine.
//!
//! An execution outlives a deployment, so later releases go on reading these.

use serde::{Deserialize, Serialize};

use crate::load::Name;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "riffle", rename_all = "snake_case")]
pub(super) enum Step {
    /// Makes another attempt at a load, or at one worker's share of it.
    Continue { load: LoadAddress },
    /// The function has crashed, or could not be invoked, too many times.
    GiveUp { load: LoadAddress, error: String },
    /// Ends the loads that nothing has worked on for a long time. A schedule sends it.
    Sweep,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct LoadAddress {
    pub(super) work_bucket: String,
    pub(super) id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) share: Option<String>,
    pub(super) execution: String,
}

impl LoadAddress {
    pub(super) fn name(&self) -> Name {
        Name { id: self.id.clone(), share: self.share.clone() }
    }
}

/// Tells the state machine what to do.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Direction {
    pub(super) next: NextStep,
    /// The event for each worker.
    pub(super) shares: Vec<Step>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum NextStep {
    Continue,
    FanOut,
    End,
    Fail,
}
