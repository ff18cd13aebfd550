//! What can go wrong. A `Failure` stops a load, and a `Reason` rejects one record.
//!
//! Each has a stable code for programs and a message for people. No decision reads a message.

mod failure;
mod public;
mod reason;
mod wording;

pub(crate) use failure::{Failure, FailureCode, Result, internal, scratch_failed};
pub use public::Error;
pub(crate) use reason::{Reason, RejectCode};
pub(crate) use wording::{closest, quoted};
