//! Drives records from their source into a `Destination`.
//!
//! ```text
//! reading thread      every core             driver                         destination
//! find records  ---->  parse, map, fit  ---->  count -> shuffle -> bins  ---->  the table, a plan, or bulk files
//!              batches                  chunks            |     ^
//!                                                         v     |
//!                                                     scratch file, or staged runs
//! ```
//!
//! The threads only compute. The driver is an ordinary task that does all the I/O, including the downloads that the
//! reading thread asks for. It gets the chunks in the source's order, so no result depends on the number of cores.
//!
//! A segment is a part of the source that is read whole before any of it is written. Most sources are one.
//! The driver fixes each segment in the `WriteOrder`, and has the `Journal` save that before the first write.
//! A later attempt can then build the same bins again, and pass over the key groups that its `Checkpoint` has.
//!
//! A large source of several files or row groups can be staged by workers side by side. `dividing` gives each a stretch
//! of it, and `gathering` makes segments of what they have staged.
//!
//! A load that compares reads its source as one segment, and sends none of it. `table_reading` then hashes the stored
//! items into the same slots, `joining` finds the changes, and `comparing` makes those the segments to send.

mod batch;
mod borrowing;
mod chunk;
mod chunk_maker;
mod chunker;
mod comparing;
mod comparison;
mod destination;
mod dividing;
mod driver;
mod frames;
mod gathering;
mod joining;
mod linked_table;
mod part_bytes;
mod pile;
mod position;
mod prefetch;
mod read_plan;
mod reading;
mod reject_sources;
mod run_files;
mod run_store;
mod segmenter;
mod sending;
mod setup;
mod table;
mod table_reading;
mod tally;
mod tracker;
mod write_order;

pub(crate) use borrowing::Lender;
pub(crate) use comparison::{Comparison, Reading, Staged};
pub(crate) use destination::{Destination, Journal};
pub(crate) use reject_sources::{RejectSources, find_reject_sources};
pub(crate) use run_store::RunStore;
pub(crate) use setup::{Access, Dividing, Pipeline, Sent, SourceInput};
pub(crate) use table::{TableDestination, TableSetup};
pub(crate) use tally::{Checkpoint, Tally};
pub(crate) use tracker::Tracker;
pub(crate) use write_order::{PartEntry, Place, ResumePoint, Runs, Segment, Staging, Stretch, WriteOrder};

#[cfg(test)]
#[cfg(feature = "cli")]
mod tests;
