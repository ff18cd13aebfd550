//! Threads and the scratch folder, behind a trait, so that the simulation can make them deterministic.

use std::fmt::Debug;
use std::num::NonZeroUsize;
use std::sync::LazyLock;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::oneshot;

use crate::error::{Failure, Result, internal};

pub(crate) trait Machine: Debug + Send + Sync {
    /// Starts a computation that would hold up other tasks.
    fn start(&self, work: Box<dyn FnOnce() + Send>);

    /// How many computations can run at once.
    fn cores(&self) -> usize;

    /// Awaits a future that another thread completes.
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
        self.result_of(self.compute(work)).await?
    }

    pub(crate) async fn result_of<T: Send>(&self, Computation(result): Computation<T>) -> Result<T> {
        self.receive(result).await.and_then(Result::ok).ok_or_else(panicked)
    }

    /// Starts a computation whose result is wanted later.
    pub(crate) fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Computation<T> {
        let (sender, receiver) = oneshot::channel();
        self.start(Box::new(move || drop(sender.send(work()))));
        Computation(receiver)
    }

    /// Awaits a value from another thread. It is `None` only if `wait_for_thread` gave up.
    pub(super) async fn receive<T: Send>(&self, value: impl Future<Output = T> + Send) -> Option<T> {
        let mut received = None;
        self.wait_for_thread(value.map(|value| received = Some(value)).boxed()).await;
        received
    }
}

pub(crate) struct Computation<T>(oneshot::Receiver<T>);

impl<T> Computation<T> {
    /// Blocks, so no task may call it.
    pub(crate) fn wait(self) -> Result<T> {
        self.0.blocking_recv().map_err(|_| panicked())
    }
}

fn panicked() -> Failure {
    internal("a computation panicked")
}

#[derive(Debug)]
pub(crate) struct ThisMachine;

impl Machine for ThisMachine {
    fn start(&self, work: Box<dyn FnOnce() + Send>) {
        tokio::task::spawn_blocking(work);
    }

    fn cores(&self) -> usize {
        // The count is cached, as finding it reads several system files, which is slow beside a small load.
        static CORES: LazyLock<usize> =
            LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZeroUsize::get));
        *CORES
    }

    fn wait_for_thread<'a>(&self, wait: BoxFuture<'a, ()>) -> BoxFuture<'a, ()> {
        wait
    }

    fn scratch_bytes(&self) -> u64 {
        fs4::available_space(tempfile::env::temp_dir()).map_or(0, |free| free / 10 * 8)
    }
}
