//! The runtime of both binaries.

use std::io;

use tokio::runtime::{Builder, Runtime};

use super::machine::{Machine, ThisMachine};
use super::panics::silence_expected;

/// Leaves a core for the thread that reads the file. On two cores, a second worker only costs CPU.
pub(crate) fn new_runtime() -> io::Result<Runtime> {
    silence_expected();
    let cores = ThisMachine.cores();
    Builder::new_multi_thread().worker_threads(cores.saturating_sub(1).max(1)).enable_all().build()
}
