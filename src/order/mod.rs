//! Puts items into their write order, and collapses repeated keys.

mod dedupe;
mod shuffle;

pub(crate) use dedupe::Dedupe;
pub(crate) use shuffle::{
    Bin, Budget, Frame, ItemOrder, KeyGroup, Position, Positions, RunIndex, Shuffle, Summary, slots_of,
};
