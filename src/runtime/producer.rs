//! A thread that only computes, and hands its results to a task.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};

use super::machine::Machine;
use super::stop::stopped;
use crate::error::{Result, internal};

/// A thread that produces values for one task. It polls no future: the task makes its
/// asynchronous calls for it. Once this is dropped, the thread fails at its next value or call.
pub(crate) struct Producer<T> {
    machine: Arc<dyn Machine>,
    messages: mpsc::Receiver<Message<T>>,
}

/// The channel from a producer to its task.
pub(crate) struct Link<T>(mpsc::Sender<Message<T>>);

enum Message<T> {
    Value(T),
    Call(BoxFuture<'static, ()>),
    End(Result<()>),
}

impl<T: Send + 'static> Producer<T> {
    pub(crate) fn spawn(
        machine: Arc<dyn Machine>,
        produce: impl FnOnce(&Link<T>) -> Result<()> + Send + 'static,
    ) -> Result<Self> {
        let (sender, messages) = mpsc::channel(1);
        let runtime = tokio::runtime::Handle::current();
        let run = move || {
            // The thread starts its computations in the runtime's pool.
            let _context = runtime.enter();
            let link = Link(sender);
            let ended = produce(&link);
            // If the task is gone, nothing needs to hear of the end.
            let _ = link.0.blocking_send(Message::End(ended));
        };
        std::thread::Builder::new().name("reader".to_owned()).spawn(run).map_err(internal)?;
        Ok(Self { machine, messages })
    }

    /// The next value, or `None` if the thread has ended well. It must not be called after that.
    pub(crate) async fn next(&mut self) -> Result<Option<T>> {
        loop {
            match self.machine.receive(self.messages.recv()).await.flatten() {
                Some(Message::Value(value)) => return Ok(Some(value)),
                Some(Message::Call(call)) => call.await,
                Some(Message::End(ended)) => return ended.map(|()| None),
                None => return Err(internal("reading failed: its thread panicked")),
            }
        }
    }
}

impl<T> Link<T> {
    /// Blocks while the task is behind.
    pub(crate) fn send(&self, value: T) -> Result<()> {
        self.0.blocking_send(Message::Value(value)).map_err(|_| stopped())
    }

    /// Has the task make a call, and blocks until it has the result.
    pub(crate) fn wait_for<R: Send + 'static>(
        &self,
        call: impl Future<Output = Result<R>> + Send + 'static,
    ) -> Result<R> {
        let (sender, result) = oneshot::channel();
        let call = call.map(|result| drop(sender.send(result)));
        self.0.blocking_send(Message::Call(call.boxed())).map_err(|_| stopped())?;
        result.blocking_recv().map_err(|_| stopped())?
    }

    /// Blocks until the task has dealt with every value so far, and asks for the next.
    pub(crate) fn wait_until_handled(&self) -> Result<()> {
        self.wait_for(async { Ok(()) })
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}

impl<T> Clone for Link<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
