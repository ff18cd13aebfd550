//! Threads, tasks and stopping: plumbing that knows nothing of loads.

mod panics;
mod start;
mod stop;
mod threads;

pub(crate) use panics::unless_it_panics;
pub(crate) use start::new_runtime;
pub(crate) use stop::{sleep_unless_stopped, stopped, unless_stopped};
pub(crate) use threads::{Link, Producer, blocking};
