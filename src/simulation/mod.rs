//! Runs the real loads, function and `gc` against fakes, in simulated time, and checks the guarantees.
//!
//! A seed chooses a `scenario` and its `faults`. The `actors` then start processes, whose calls go through the
//! `seams` to the `fakes`. The `monitor` checks each write as it lands, and `checks` the end. All chance comes from
//! the seed, so one seed always gives one trace. `docs/simulation.md` says how to run and extend it.

mod actors;
mod checks;
#[cfg(feature = "cli")]
mod conformance;
mod erasure;
mod fakes;
mod faults;
mod feed;
mod monitor;
mod nights;
mod pieces;
mod process;
mod scenario;
mod seams;
mod seed;
mod tests;
mod world;
