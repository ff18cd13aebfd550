//! Compares a fully read source with the table, and replaces the load's write order with the changes.

use std::mem;
use std::sync::Arc;

use fixedbitset::FixedBitSet;

use super::frames::Frames;
use super::joining::{Joiner, Sides};
use super::linked_table::TableAccess;
use super::pile::{Pile, too_large_to_compare};
use super::setup::{Pipeline, SMALL_BIN_BYTES, Sent};
use super::table_reading::TableReader;
use super::write_order::{Runs, Segment};
use crate::compare::Rules;
use crate::error::{Failure, FailureCode, Result, internal};
use crate::order::{Frame, Portion, decode_body};
use crate::readback::{ReadPace, Restorer};
use crate::runtime::unless_stopped;
use crate::settings::Oversize;

impl<'a> Pipeline<'a> {
    /// Compares the source with the table, and writes the changes. The source must have been read, as one segment.
    pub(super) async fn compare_and_send(&mut self) -> Result<Sent> {
        let source = self.order.segments.first().cloned().ok_or_else(|| internal("there is no source to compare"))?;
        let piles = self.compare(&source).await.map_err(with_cure_for_denial)?;
        self.journal.admit_changes().await?;
        let changes = self.fix_changes(&source, piles).await?;
        if self.runs.is_some() {
            return self.send_staged().await;
        }
        for (segment, frames) in changes {
            self.send_segment(&segment, frames).await?;
        }
        Ok(Sent::Everything)
    }

    /// Gives the piles of the writes and of the deletes.
    async fn compare(&mut self, segment: &Segment) -> Result<[Pile<'a>; 2]> {
        let mut source = unless_stopped(self.stop, self.open_source(segment)).await?;
        let rules = unless_stopped(self.stop, self.rules()).await?;
        let pace = Arc::new(ReadPace::new(self.clients, &self.schema.table, self.capacity, self.settings.max_rcu));
        let bins = segment.bins.len() as u32;
        let (summary, stored) = TableReader::new(self, &rules, &pace).read(&mut source, bins).await?;

        let by_table = summary.bytes.div_ceil(self.portion_bytes() as u64).next_power_of_two();
        let portions =
            bins.max(u32::try_from(by_table).map_err(|_| too_large_to_compare("the table has too many items"))?);
        let mut restorer = Restorer::of(self.clients, self.schema.clone(), self.capacity.clone());
        if let Some(bucket) = &self.settings.work_bucket {
            restorer = restorer.allow_bucket(bucket);
        }
        let table = TableAccess { restorer: Arc::new(restorer), pace, tracker: self.tracker.clone() };
        Joiner::new(self, rules, table, portions).run(Sides { source, stored }).await
    }

    async fn open_source(&mut self, segment: &Segment) -> Result<Frames<'a>> {
        match (self.unstaged_source.take(), self.runs, &segment.runs) {
            (Some(shuffle), ..) => Ok(Frames::local(shuffle)),
            (None, Some(store), Some(runs)) => {
                if self.order.has_several_files {
                    self.tracker.add_files(store.files(runs).await?);
                }
                Ok(Frames::Staged(store, store.open(runs).await?))
            }
            _ => Err(internal("the source of a comparison was lost")),
        }
    }

    async fn rules(&self) -> Result<Rules> {
        let mut schema = self.schema.clone();
        let ignored = &self.settings.ignore_attribute;
        if self.settings.oversize == Some(Oversize::Split) || !ignored.is_empty() {
            schema.ttl_attribute = self.clients.ttl_attribute(&schema.table).await?;
        }
        if schema.ttl_attribute.as_ref().is_some_and(|ttl| ignored.contains(ttl)) {
            let warning = "--ignore-attribute names the table's TTL, so an unchanged item expires at its old time";
            self.settings.tolerate_warning(warning)?;
            self.tracker.warn(None, warning);
        }
        let mut rules = Rules::new(schema, self.settings);
        rules.deletes_missing &= self.tracker.comparison().doubt.is_none();
        rules.lists_differences = self.destination.wants_differences();
        Ok(rules)
    }

    /// Replaces the source's segment with a segment of writes and a segment of deletes, and saves the write order.
    /// Either segment may be absent.
    async fn fix_changes(
        &mut self,
        source: &Segment,
        [writes, deletes]: [Pile<'a>; 2],
    ) -> Result<Vec<(Segment, Frames<'a>)>> {
        let comparison = self.tracker.comparison();
        let reason_to_keep = comparison.reason_to_keep().filter(|_| self.settings.delete_missing);
        let mut changes: Vec<(Segment, Frames)> = Vec::new();
        for (pile, are_deletes) in [(writes, false), (deletes, true)] {
            let runs = self.runs.map(|_| pile.staged.runs.clone());
            let (summary, mut frames) = unless_stopped(self.stop, pile.finish()).await?;
            let count = summary.bin_count(SMALL_BIN_BYTES.min(self.memory_bytes / 4));
            if !are_deletes {
                unless_stopped(self.stop, self.recount_partly_changed(&mut frames, count)).await?;
            }
            if summary.records == 0 || (are_deletes && reason_to_keep.is_some()) {
                continue;
            } else if are_deletes
                && summary.bytes / u64::from(count) > (self.memory_bytes / 2).max(SMALL_BIN_BYTES) as u64
            {
                return Err(too_large_to_compare("too many items are missing"));
            }
            if let Some(runs) = &runs {
                unless_stopped(self.stop, self.store_files(runs, source)).await?;
            }
            let start = changes.last().map_or(0, |(segment, _)| segment.bins.end);
            changes
                .push((Segment { end: source.end, digest: summary.digest, bins: start..start + count, runs }, frames));
        }
        if let Some(reason) = reason_to_keep {
            self.tracker.warn(None, &format!("nothing is deleted, as {reason}"));
        }
        if !changes.is_empty() {
            comparison.undo.iter().for_each(|file| self.order.undo.push(file));
        }
        self.order.segments = changes.iter().map(|(segment, _)| segment.clone()).collect();
        self.order.is_comparing = false;
        self.save().await?;
        Ok(changes)
    }

    /// Stores the list of source files, which the writer of a run needs. The first run's list has all of them.
    async fn store_files(&self, runs: &Runs, source: &Segment) -> Result<()> {
        let Some(store) = self.runs.filter(|_| self.order.has_several_files) else { return Ok(()) };
        let mut files = self.tracker.files_of(0..source.end.records_before);
        for run in runs.iter() {
            store.store_files(run, &mem::take(&mut files)).await?;
        }
        Ok(())
    }

    /// Recounts partly changed records as written. A record with several items is counted by its first item, so it was
    /// counted as skipped if only a later item changed.
    async fn recount_partly_changed(&self, writes: &mut Frames<'_>, count: u32) -> Result<()> {
        if self.settings.items.len() < 2 && self.settings.envelope.is_none() {
            return Ok(());
        }
        let counts = self.tracker.tally().counts;
        let mut changed = FixedBitSet::with_capacity(counts.read as usize + 1);
        changed.extend(counts.partly_rejected.iter().flat_map(Clone::clone).map(|record| record as usize));
        let mut with_first_item = 0;
        for number in 0..count {
            let bytes = writes.read(Portion { number, count }, &*self.clients.machine).await?;
            let mut frames = bytes.as_ref();
            while !frames.is_empty() {
                let frame = Frame::take_from(&mut frames).map_err(internal)?;
                if let Some(sibling) = decode_body(frame.body)?.sibling {
                    changed.extend([frame.record as usize]);
                    with_first_item += usize::from(sibling == 0);
                }
            }
        }
        self.tracker.recount_as_written(changed.count_ones(..).saturating_sub(with_first_item) as u64);
        Ok(())
    }
}

fn with_cure_for_denial(failure: Failure) -> Failure {
    if failure.code != FailureCode::AccessDenied {
        return failure;
    }
    let cure = "a comparison reads the table, which the function may only if its stack has AllowReads=true";
    Failure { message: format!("{}; {cure}", failure.message), ..failure }
}
