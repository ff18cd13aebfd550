//! Gives the destination each open bin of a segment.

use std::ops::Range;

use super::frames::Frames;
use super::setup::{Pipeline, Sent};
use super::write_order::Segment;
use crate::error::{Result, scratch_failed};
use crate::order::{Bin, ItemOrder, Portion};
use crate::runtime::unless_stopped;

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
            let bytes = unless_stopped(self.stop, frames.take(portion, machine)).await?;
            let confirmed = confirmed.clone();
            let order = move || Bin::order(bytes, item_order, number, confirmed).map_err(scratch_failed);
            let bin = machine.blocking(order).await?;
            self.tracker.note_bin(number, bin.group_count());
            self.destination.write(bin).await?;
        }
        Ok(())
    }
}
