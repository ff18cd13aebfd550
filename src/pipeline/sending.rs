//! Gives the destination each open bin of a segment.

use std::ops::Range;

use bytes::Bytes;

use super::run_store::{RunStore, StoredRun};
use super::setup::{Pipeline, Sent};
use super::write_order::Segment;
use crate::error::{Result, scratch_failed};
use crate::order::{Bin, ItemOrder, Portion, Shuffle};
use crate::runtime::{Machine, unless_stopped};

/// Where a segment's frames are.
pub(super) enum Frames<'a> {
    /// In memory or in the scratch file.
    Local(Box<Shuffle>),
    Staged(&'a RunStore, Vec<StoredRun>),
}

impl Frames<'_> {
    /// Gives itself back, as a shuffle must move to the thread that reads its scratch file.
    async fn take(self, portion: Portion, machine: &(dyn Machine + 'static)) -> Result<(Bytes, Self)> {
        match self {
            Self::Staged(store, ref runs) => Ok((store.frames(runs, portion).await?, self)),
            Self::Local(mut shuffle) => {
                let take = move || Ok((shuffle.take(portion).map_err(scratch_failed)?, shuffle));
                let (frames, shuffle) = machine.blocking(take).await?;
                Ok((frames, Self::Local(shuffle)))
            }
        }
    }
}

impl Pipeline<'_> {
    pub(super) async fn send_staged(&mut self) -> Result<Sent> {
        let Some(store) = self.runs else { return Ok(Sent::Everything) };
        for segment in self.order.segments.clone() {
            let open = self.order.open_bins(&segment, &self.tracker.checkpoint().confirmed);
            let Some(runs) = segment.runs.as_ref().filter(|_| !open.is_empty()) else { continue };
            if self.stops_for_workers && open.len() > 1 {
                return Ok(Sent::RestIsForWorkers);
            }
            if self.order.has_several_files {
                self.tracker.add_files(unless_stopped(self.stop, store.files(runs)).await?);
            }
            let runs = unless_stopped(self.stop, store.open(runs)).await?;
            self.send_segment(&segment, Frames::Staged(store, runs)).await?;
        }
        Ok(Sent::Everything)
    }

    /// Each bin is fetched and ordered only when the destination will soon want it.
    pub(super) async fn send_segment(&mut self, segment: &Segment, mut frames: Frames<'_>) -> Result<()> {
        let Range { start, end } = segment.bins;
        if start > 0 {
            self.destination.barrier().await?;
        }
        let confirmed = self.tracker.checkpoint().confirmed;
        let machine = &*self.clients.machine;
        let item_order = ItemOrder::of(self.schema);
        for number in self.order.open_bins(segment, &confirmed) {
            let portion = Portion { number: number - start, count: end - start };
            let (bytes, rest) = unless_stopped(self.stop, frames.take(portion, machine)).await?;
            frames = rest;
            let confirmed = confirmed.clone();
            let order = move || Bin::order(bytes, item_order, number, confirmed).map_err(scratch_failed);
            let bin = machine.blocking(order).await?;
            self.tracker.note_bin(number, bin.group_count());
            self.destination.write(bin).await?;
        }
        Ok(())
    }
}
