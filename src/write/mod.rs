//! Writes bins to the table, at the pace that it will take.
//!
//! The `writer` is the only part that waits or sends. It asks the others, which are handed the time: the `queue`
//! says what may go, the `pacer` and the `ceiling` say when, and the `window` says how much may be in flight.

mod answers;
mod bottleneck;
mod ceiling;
mod channels;
mod held_back;
mod lanes;
mod pacer;
mod queue;
mod queued;
mod request;
mod window;
mod writer;

pub(crate) use channels::{Channels, Permit, Work, WriteEvent};
pub use held_back::{HeldBack, Limit};
pub(crate) use pacer::{DEFAULT_START, Feedback, Pacer, SHARE_OF_CAPACITY};
pub(crate) use writer::Writer;
