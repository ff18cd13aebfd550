//! What the function and the template's state machine say to each other.
//!
//! An execution outlives a deployment, so later releases go on reading these.

use serde::{Deserialize, Serialize};

use crate::load::Name;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "riffle", rename_all = "snake_case")]
pub(super) enum Step {
    /// Makes another attempt at a load, or at one worker's share of it.
    Continue { load: Carried },
    /// The function has crashed, or could not be invoked, too many times.
    GiveUp { load: Carried, error: String },
    /// Ends the loads that nothing has worked on for a long time. A schedule sends it.
    Sweep,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Carried {
    pub(super) work_bucket: String,
    #[serde(flatten)]
    pub(super) name: Name,
    pub(super) execution: String,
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
