//! A load's state, and the one function that changes it.
//!
//! `transition` does no I/O. It returns effects, which the holder of the load's lease carries out.
//! `docs/architecture.md` has the diagram.

mod definition;
mod event;
mod transition;

pub(crate) use definition::{End, Stage, State, Work};
pub(crate) use event::{Continuation, Effect, Event};
#[cfg(test)]
pub(crate) use tests::reachable_states;
pub(crate) use transition::transition;

#[cfg(test)]
mod tests;
