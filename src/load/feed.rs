//! The reading half of an attempt, on a thread of its own: gives the writer each open bucket in turn.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::intake::{Intake, scratch_bytes};
use super::journal::Journal;
use super::ledger::{Entry, Ledger, Segment};
use super::staging::Staged;
use crate::aws::Clients;
use crate::error::{Result, scratch_failed};
use crate::order::{Bin, ItemOrder, Positions, slots_of};
use crate::runtime::{stopped, unless_stopped};
use crate::transform::Transformer;
use crate::write::Work;

pub(crate) struct Feed {
    pub(super) clients: Clients,
    /// As it was when the attempt began, but for the plan, which only this thread changes.
    pub(super) entry: Entry,
    pub(super) journal: Arc<Journal>,
    pub(super) ledger: Option<Ledger>,
    pub(super) staged: Option<Staged>,
    pub(super) item_order: ItemOrder,
    pub(super) has_deadline: bool,
    pub(super) may_fan_out: bool,
    pub(super) work: mpsc::Sender<Work>,
    pub(super) stop: CancellationToken,
}

/// Why the writer is given no more.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fed {
    Everything,
    RestIsForWorkers,
}

impl Feed {
    /// `bytes` is the source, if it is open already.
    pub(super) fn run(mut self, transformer: Transformer, bytes: Option<Box<dyn Read + Send>>) -> Result<Fed> {
        let Some(first) = self.entry.plan.first_to_read(&self.settled()) else {
            return self.send_staged();
        };
        // Staging runs to the file's end first, so that the file is opened as few times as can be.
        if self.should_stage() {
            Intake::new(&mut self, transformer, first, true).read(bytes)?;
            return self.send_staged();
        }
        if self.send_staged()? == Fed::RestIsForWorkers {
            return Ok(Fed::RestIsForWorkers);
        }
        Intake::new(&mut self, transformer, first, false).read(bytes).map(|()| Fed::Everything)
    }

    /// Staging is extra work, which pays when the load will outlive this process's scratch space.
    fn should_stage(&self) -> bool {
        // Transformed, a compressed file is several times its own size.
        let is_large = self.entry.pinned.length().is_some_and(|length| length > scratch_bytes() / 8);
        let outlives = self.entry.attempts > 1 || is_large || (self.may_fan_out && self.entry.wants_workers);
        self.staged.is_some() && (self.entry.plan.staging.is_some() || (self.has_deadline && outlives))
    }

    fn send_staged(&self) -> Result<Fed> {
        for segment in &self.entry.plan.segments {
            let open = self.entry.plan.open_buckets(segment, &self.settled());
            let Some((staged, runs)) = self.staged.as_ref().zip(segment.runs.as_ref()).filter(|_| !open.is_empty())
            else {
                continue;
            };
            if self.may_fan_out && self.entry.wants_workers && open.len() > 1 {
                return Ok(Fed::RestIsForWorkers);
            }
            let indexes = self.wait_for(staged.indexes(runs))?;
            self.send_segment(segment, |slots| self.wait_for(staged.frames(&indexes, slots)))?;
        }
        Ok(Fed::Everything)
    }

    /// Each bucket is fetched and ordered only when the writer will soon want it.
    pub(super) fn send_segment(
        &self,
        segment: &Segment,
        mut frames_of: impl FnMut(Range<usize>) -> Result<Bytes>,
    ) -> Result<()> {
        let (Range { start, end }, settled) = (segment.buckets.clone(), self.settled());
        if start > 0 {
            self.send(Work::Barrier)?;
        }
        for number in self.entry.plan.open_buckets(segment, &settled) {
            let frames = frames_of(slots_of(number - start, end - start))?;
            let bucket = Bin::order(frames, self.item_order, number, settled.clone()).map_err(scratch_failed)?;
            self.journal.progress.tally().settled.add_beyond(number, bucket.group_count());
            self.send(Work::Bin(bucket))?;
        }
        Ok(())
    }

    /// Saves a checkpoint with the plan as it now stands. A stop does not cut that short.
    pub(super) fn save(&self) -> Result<()> {
        Handle::current().block_on(self.journal.save(|entry| entry.plan = self.entry.plan.clone()))
    }

    pub(super) fn wait_for<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        Handle::current().block_on(unless_stopped(&self.stop, call))
    }

    fn send(&self, work: Work) -> Result<()> {
        self.work.blocking_send(work).map_err(|_| stopped())
    }

    fn settled(&self) -> Positions {
        self.journal.progress.tally().settled.clone()
    }
}
