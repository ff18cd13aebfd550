//! Loads files into DynamoDB, as fast as the table's partitions allow.
//!
//! [`Load`] takes a [`Source`] to a table and gives a [`Report`]. [`Restorer`] reads back the values
//! that a load had to compress, offload or split, and [`ValueWriter`] readies them to be saved again. All need a
//! Tokio runtime.
//!
//! Inside, data moves one way, with a module for each step:
//!
//! ```text
//! read         -> transform     -> order           -> write    -> report
//! pinned bytes    typed items      spread by key,     paced       every record
//! into records    under 400 KB     deduped            requests    accounted for
//! ```
//!
//! `pipeline` runs the steps, and `load` saves its progress. `lambda`, `cli` and `local` sit on top.
//! `docs/architecture.md` describes every module.

#![warn(missing_docs)]
// The function leaves much unused that the command needs. The default build finds what neither uses.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod aws;
#[cfg(feature = "cli")]
pub mod cli;
mod commands;
mod compare;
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
mod readback;
mod report;
mod runtime;
mod settings;
#[cfg(test)]
mod simulation;
mod transform;
mod write;
mod writeback;

pub use aws::{Clients, Timing};
pub use compare::{Brake, Changes};
pub use error::Error;
pub use load::Load;
pub use model::{Items, LargeItem};
pub use read::{S3Object, Source};
pub use readback::Restorer;
pub use report::{Progress, Records, RejectSummary, Report, Snapshot, Status};
pub use settings::{
    Allowance, Condition, DecimalMark, Delimiter, Dialect, Encoding, Envelope, Format, Kind, Mode, Named, Oversize,
    Percent, Period, Pointer, Rules, Settings, Shape, Size, Template, ThousandsMark, Threshold,
};
pub use write::{HeldBack, Limit};
pub use writeback::ValueWriter;
