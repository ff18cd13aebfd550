//! The runtime of both binaries.

mod panics;
mod stop;

use std::io;
use std::num::NonZeroUsize;

use tokio::runtime::{Builder, Runtime};

pub(crate) use panics::unless_it_panics;
pub(crate) use stop::{stopped, unless_stopped};

/// Leaves a core for the thread that reads the file. On two cores, a second worker only costs CPU.
pub(crate) fn new() -> io::Result<Runtime> {
    panics::silence_expected();
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    Builder::new_multi_thread().worker_threads(cores.saturating_sub(1).max(1)).enable_all().build()
}
