//! What Riffle does besides loading.

mod export;
mod gc;
pub(crate) mod plan;
mod prepare;
mod restore;
mod scan;

pub(crate) use gc::{Collector, Spared, StoredValue};
pub(crate) use plan::{Change, Findings, Forecast, Preview, RejectGroup};
pub(crate) use prepare::{Destination, Written, prepare};
pub use restore::Restorer;
