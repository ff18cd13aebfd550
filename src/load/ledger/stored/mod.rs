//! Ledger format 1: a load's entry as JSON.
//!
//! These types stand apart from the live ones, so that renaming a live field cannot change the format. No name
//! here ever changes, and a new field must be optional. The report's public types, such as `Items`, are used
//! as they are, since their names are promised too.

mod comparison;
mod entry;
mod entry_point;
mod list;
mod order;
mod progress;
mod schema;
mod settings;
mod source;
mod tally;

pub(crate) use entry::{entry_from_json, entry_to_json};
pub(crate) use list::StoredList;
pub(crate) use source::StoredUpload;
