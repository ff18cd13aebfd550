//! Reads a table back, consistently, at a pace that leaves capacity for its other readers.

mod lookup;
mod pace;
mod restore;
mod scan;

pub(crate) use lookup::look_up;
pub(crate) use pace::ReadPace;
pub(crate) use restore::MAX_RESTORED_BYTES;
pub use restore::Restorer;
pub(crate) use scan::{UnreadRange, read_ranges, visit_table};
