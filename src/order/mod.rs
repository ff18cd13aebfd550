//! Puts items into their write order, and collapses repeated keys.

mod body;
mod dedupe;
mod encoder;
mod shuffle;

pub(crate) use body::decode_body;
#[cfg(any(test, feature = "fuzz"))]
pub(crate) use body::encode_body;
pub(crate) use dedupe::{Dedupe, GroupProgress, KeyResult, MutationEnd, Unfinished};
pub(crate) use encoder::FrameEncoder;
pub(crate) use shuffle::{
    Bin, Budget, Frame, ItemOrder, KeyGroup, Portion, Position, Positions, RunIndex, Shuffle, Spill, Summary,
};
