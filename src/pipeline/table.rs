//! The table as a destination: hands the bins to the writer.

use async_trait::async_trait;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use super::destination::Destination;
use super::setup::SMALL_BIN_BYTES;
use super::tally::Checkpoint;
use super::tracker::Tracker;
use crate::aws::{Capacity, Clients};
use crate::error::Result;
use crate::model::Schema;
use crate::order::{Bin, KeyResult};
use crate::runtime::stopped;
use crate::settings::Settings;
use crate::write::{Channels, Permit, Work, WriteEvent, Writer};

pub(crate) struct TableDestination {
    work: mpsc::Sender<Work>,
    has_deadline: bool,
}

/// What the table's writer needs.
pub(crate) struct TableSetup<'a> {
    pub(crate) clients: &'a Clients,
    pub(crate) schema: &'a Schema,
    pub(crate) capacity: Capacity,
    pub(crate) settings: &'a Settings,
    pub(crate) has_deadline: bool,
    pub(crate) permit: watch::Receiver<Permit>,
    pub(crate) tracker: &'a Tracker,
    pub(crate) stop: &'a CancellationToken,
}

impl TableDestination {
    /// Also gives the writer, which ends once the destination is dropped and its bins are written.
    pub(crate) fn new(setup: TableSetup) -> (Self, Writer) {
        let TableSetup { clients, schema, capacity, settings, has_deadline, permit, tracker, stop } = setup;
        let (sender, work) = mpsc::channel(1);
        let channels = Channels {
            work,
            permit,
            report: Box::new(reporter(tracker.clone(), settings.clone())),
            stop: stop.clone(),
        };
        let Checkpoint { unfinished, settled_at, .. } = tracker.checkpoint();
        let writer = Writer::new(clients, schema.clone(), capacity, settings, unfinished, settled_at, channels);
        (Self { work: sender, has_deadline }, writer)
    }

    async fn send(&self, work: Work) -> Result<()> {
        self.work.send(work).await.map_err(|_| stopped())
    }
}

/// Tracks the writer's events, and fails it once the table has rejected one record too many. Rejects from
/// reading never fail the writer, so that the segments before them are still written.
fn reporter(tracker: Tracker, settings: Settings) -> impl FnMut(WriteEvent) -> Result<()> {
    move |event| {
        let has_rejects =
            matches!(&event, WriteEvent::Answered { keys, .. } if keys.iter().any(KeyResult::has_rejects));
        tracker.apply(event)?;
        if has_rejects { settings.tolerate(tracker.records().rejected) } else { Ok(()) }
    }
}

#[async_trait]
impl Destination for TableDestination {
    fn max_bin_bytes(&self) -> Option<usize> {
        self.has_deadline.then_some(SMALL_BIN_BYTES)
    }

    async fn barrier(&mut self) -> Result<()> {
        self.send(Work::Barrier).await
    }

    async fn write(&mut self, bin: Bin) -> Result<()> {
        self.send(Work::Bin(bin)).await
    }
}
