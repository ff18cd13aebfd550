//! Puts items into their write order, and collapses repeated keys.

mod dedupe;
mod shuffle;

pub(crate) use dedupe::Course;
pub(crate) use shuffle::{
    Bucket, Budget, Entry, Position, Positions, RunIndex, Segment, Summary, Turn, Within, slots_of,
};
