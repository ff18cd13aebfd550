//! Compares a source's records with the stored items, and keeps only the writes that would change something.
//!
//! `dealing` lays the stored items out as frames, so that they fall into the same portions as the source's. `join`
//! takes one portion of each. For every key, `trial` works out what the records would leave, and `equality` whether
//! that differs. Nothing here does I/O but through `Table`.

mod brakes;
mod dealing;
mod difference;
mod equality;
mod findings;
mod join;
mod joined;
mod missing;
mod rules;
mod scope;
mod stored;
mod trial;
mod trim;

pub use brakes::Brake;
pub(crate) use brakes::{check_brakes, tripped_brakes};
pub(crate) use dealing::keys_to_look_up;
pub(crate) use difference::{AttributeDifference, ChangeOfKey, Difference};
pub(crate) use equality::Table;
pub use findings::Changes;
pub(crate) use findings::Findings;
pub(crate) use join::join;
pub(crate) use joined::{Joined, OldItems};
pub(crate) use missing::delete_of;
pub(crate) use rules::Rules;
