//! What passes between the writer and the rest of its load.

use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use super::held_back::HeldBack;
use crate::aws::Timestamp;
use crate::error::Result;
use crate::order::{Bin, KeyResult, Unfinished};

pub(crate) enum Work {
    Bin(Bin),
    /// What follows may repeat a key, so everything before it must land first.
    Barrier,
}

/// What the ledger allows the writer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Permit {
    /// The end of the lease. The writer fences itself off then, as another holder may have the load.
    pub(crate) until: Timestamp,
    /// How many loads and workers share the table's ceiling, this one included.
    pub(crate) sharers: usize,
    /// The number of the last `WriteEvent::NeedsSave` that a checkpoint has answered.
    pub(crate) saved: u64,
}

/// What the writer has learned.
pub(crate) enum WriteEvent {
    /// A request is over. `keys` are the groups that it completed.
    Answered {
        keys: Vec<KeyResult>,
        write_units: f64,
        throttled_writes: u64,
    },
    /// These groups have got further, and are not done.
    Advanced(Unfinished),
    /// Some write waits until all that was reported before this is saved. The number rises each time.
    NeedsSave(u64),
    /// A write got no answer. It will have landed by this time, if it ever does.
    Unanswered {
        settled_at: Timestamp,
    },
    /// Whether the table has long been ready for more than this process can send. Sent whenever that changes.
    Outpaced(bool),
    HeldBack(HeldBack),
}

pub(crate) struct Channels {
    pub(crate) work: mpsc::Receiver<Work>,
    pub(crate) permit: watch::Receiver<Permit>,
    /// A failure from this stops the writer.
    pub(crate) report: Box<dyn FnMut(WriteEvent) -> Result<()> + Send>,
    pub(crate) stop: CancellationToken,
}
