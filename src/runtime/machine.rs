//! The seam for other threads and the scratch folder, which differ from run to run as the time does.

use std::fmt::Debug;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::oneshot;

use crate::error::{Result, internal};

pub(crate) trait Machine: Debug + Send + Sync {
    /// Starts a computation that would hold up other tasks.
    fn start(&self, work: Box<dyn FnOnce() + Send>);

    /// Awaits what only another thread can bring about.
    fn wait_for_thread<'a>(&self, wait: BoxFuture<'a, ()>) -> BoxFuture<'a, ()>;

    /// How much of the scratch folder's free space a load may take.
    fn scratch_bytes(&self) -> u64;
}

impl dyn Machine {
    /// Runs a computation that would hold up other tasks, such as a sort or a write to disk.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = oneshot::channel();
        self.start(Box::new(move || drop(sender.send(work()))));
        let result = self.receive(receiver).await;
        result.and_then(Result::ok).ok_or_else(|| internal("a computation panicked"))?
    }

    /// Awaits a value from another thread. It is `None` only if `wait_for_thread` gave up.
    pub(super) async fn receive<T: Send>(&self, value: impl Future<Output = T> + Send) -> Option<T> {
        let mut received = None;
        self.wait_for_thread(value.map(|value| received = Some(value)).boxed()).await;
        received
    }
}

#[derive(Debug)]
pub(crate) struct ThisMachine;

impl Machine for ThisMachine {
    fn start(&self, work: Box<dyn FnOnce() + Send>) {
        tokio::task::spawn_blocking(work);
    }

    fn wait_for_thread<'a>(&self, wait: BoxFuture<'a, ()>) -> BoxFuture<'a, ()> {
        wait
    }

    fn scratch_bytes(&self) -> u64 {
        fs4::available_space(tempfile::env::temp_dir()).map_or(0, |free| free / 10 * 8)
    }
}
