//! Accounts for every record: the counts, the diagnostics and the rejects, and the report that they make.

mod counts;
mod diagnostics;
mod fields;
mod progress;
mod rejects;

pub(crate) use counts::{Counts, Fate};
pub(crate) use diagnostics::{Diagnostics, Warning};
pub use fields::{Records, RejectSummary, Report, Status};
pub use progress::{Progress, Snapshot};
pub(crate) use rejects::{RejectsFile, append_reject};
