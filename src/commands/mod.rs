//! What Riffle does besides loading.

mod diff;
#[cfg(feature = "cli")]
mod doctor;
mod dry_run;
mod erase;
mod export;
mod gc;
mod plan;
mod prepare;

pub(crate) use diff::{Diff, DifferenceLine, diff};
#[cfg(feature = "cli")]
pub(crate) use doctor::{Check, Finding, Severity, examine};
pub(crate) use dry_run::DryRun;
pub(crate) use erase::{Eraser, Erasure, KeyStatus, Receipt};
pub(crate) use gc::{Collector, Spared, StoredValue};
pub(crate) use plan::{Change, Estimate, Findings, Forecast, Preview, RejectGroup, forecast};
pub(crate) use prepare::{BulkTarget, Written, prepare};
