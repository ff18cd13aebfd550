//! Loads files into DynamoDB, as fast as the table's partitions allow.
//!
//! [`Load`] takes a [`Source`] to a table and gives a [`Report`]. [`Restorer`] reads back the values
//! that a load had to compress, offload or split. Both need a Tokio runtime.
//!
//! Inside, data moves one way, with a module for each step:
//!
//! ```text
//! source -> format  -> mapping -> fit    -> shuffle -> dedupe  -> write    -> report
//! bytes,    records    typed      under     spread     repeats    paced       every record
//! pinned               items      400 KB    by key     resolved   requests    accounted for
//! ```
//!
//! `job` runs the steps and saves its place in the `ledger`. `lambda`, `cli` and `local` sit on top.
//! Code that decides sizes, order or pace is handed the time and touches no socket.

#![warn(missing_docs)]
// The function leaves much unused that the command needs. The default build finds what neither uses.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod aws;
#[cfg(feature = "cli")]
pub mod cli;
mod commands;
mod error;
#[cfg(any(test, feature = "fuzz"))]
#[doc(hidden)]
pub mod fuzzing;
pub mod lambda;
mod load;
#[cfg(feature = "cli")]
pub mod local;
mod model;
mod order;
mod pipeline;
mod read;
mod report;
mod runtime;
mod settings;
mod transform;
mod write;

pub use aws::{Clients, Timing};
pub use commands::Restorer;
pub use error::Error;
pub use load::Load;
pub use model::{Items, LargeItem};
pub use read::{S3Object, Source};
pub use report::{Progress, Records, RejectSummary, Report, Snapshot, Status};
pub use settings::{
    DecimalMark, Delimiter, Encoding, Format, Kind, Mode, Named, Oversize, Percent, Pointer, Rules, Settings, Shape,
    Size, Template, ThousandsMark, Threshold,
};
pub use write::{HeldBack, Limit};
