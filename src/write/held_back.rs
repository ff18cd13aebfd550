//! What kept a load from going faster, as the report gives it.

use serde::{Deserialize, Serialize};

/// What kept a load from going faster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HeldBack {
    /// The limit at which it spent the most time.
    pub by: Limit,
    /// What happened, and what would help.
    pub advice: String,
}

/// Something that limits a load's pace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Limit {
    /// `max_wcu`, or its default.
    Ceiling,
    /// The table as a whole.
    TableCapacity,
    /// One partition key.
    HotKey,
    /// A global index.
    Index,
    /// Riffle's own CPU, disk or network.
    Client,
}
