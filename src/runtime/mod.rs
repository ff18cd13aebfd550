//! Threads, tasks and stopping: plumbing that knows nothing of loads.

mod machine;
mod panics;
mod producer;
mod start;
mod stop;

pub(crate) use machine::{Computation, Machine, ThisMachine};
pub(crate) use panics::unless_it_panics;
pub(crate) use producer::{Link, Producer};
pub(crate) use start::new_runtime;
pub(crate) use stop::{sleep_unless_stopped, stopped, unless_stopped};
