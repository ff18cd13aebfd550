//! Gathers frames into segments, and stages each or sends it on.

use std::{io, mem};

use super::chunk::ReadRecord;
use super::frames::Frames;
use super::pile::{not_held_at_once, too_large_to_compare};
use super::setup::{MAX_RUN_BYTES, Pipeline, largest_bin_bytes, staged_bin_count};
use super::write_order::{MAX_RUNS, PartEntry, Place, ResumePoint, Runs, Segment, Staging};
use crate::error::{FailureCode, Result, internal, scratch_failed};
use crate::order::{Budget, Frame, Shuffle, Spill, Summary};
use crate::read::reads_differently;
use crate::runtime::Computation;

/// A worker closes a lot at this many runs, so that the load can fill its segments evenly with them.
const LOT_RUNS: usize = 64;
/// The most segments that wait in scratch files. Each takes a file descriptor, and Lambda allows 1,024.
const MAX_SET_ASIDE: usize = 256;

pub(super) struct Segmenter<'p, 'a> {
    pub(super) pipeline: &'p mut Pipeline<'a>,
    /// The number of the current segment.
    number: usize,
    /// The current segment's frames. While staging, only those since its last run.
    shuffle: Shuffle,
    spill: Option<Computation<io::Result<Spill>>>,
    /// The current segment's runs so far, if it is being staged.
    staging: Option<Staging>,
    /// Segments that wait in scratch files, so that nothing is written before the source is known to be good.
    set_aside: Vec<(Segment, Shuffle)>,
    /// How many records come before those of the run that is being gathered.
    records_before_run: u64,
    /// The end of the last record that was added.
    pub(super) place: Place,
    /// The last entry point before `place`.
    entry_point: Option<PartEntry>,
    /// The warnings about the source's columns. `None` once they have been reported.
    column_warnings: Option<Result<Vec<String>>>,
}

impl<'p, 'a> Segmenter<'p, 'a> {
    /// Starts at segment `number`, or where its staging was left.
    pub(super) fn new(pipeline: &'p mut Pipeline<'a>, number: usize) -> Self {
        let order = &pipeline.order;
        let place = order.staging.as_ref().map_or(order.start_of(number), |staging| staging.end);
        Self {
            number,
            shuffle: if pipeline.stages {
                new_run(pipeline.memory_bytes)
            } else {
                new_segment(pipeline, pipeline.source_memory_bytes())
            },
            staging: pipeline.stages.then(|| order.staging.clone().unwrap_or_default()),
            spill: None,
            set_aside: Vec::new(),
            records_before_run: place.records_before,
            place,
            entry_point: order.entry_point.clone(),
            column_warnings: None,
            pipeline,
        }
    }

    pub(super) fn begin_source(&mut self, length: Option<u64>) {
        self.shuffle.expect_source_of(length.unwrap_or_default());
        self.column_warnings = Some(Ok(Vec::new()));
    }

    pub(super) fn update_column_warnings(&mut self, latest: Result<Vec<String>>) {
        if self.column_warnings.is_some() {
            self.column_warnings = Some(latest);
        }
    }

    /// Reports the column warnings, or their failure, once per source and before any of its records can be written.
    pub(super) fn check_columns(&mut self) -> Result<()> {
        for warning in self.column_warnings.take().transpose()?.unwrap_or_default() {
            self.pipeline.tracker.warn(None, &warning);
        }
        Ok(())
    }

    /// Adds the next record, whose frames are the first of `frames`. It returns whether `spill` must follow.
    pub(super) fn add(&mut self, record: &ReadRecord, frames: &mut &[u8]) -> Result<bool> {
        let records_before = self.place.records_before;
        for _ in 0..record.frames {
            self.shuffle.push(&Frame::take_from(frames).map_err(internal)?);
        }
        self.shuffle.summary.add_digest(record.digest);
        self.place.records_before += 1;
        if let Some(cursor) = record.cursor {
            self.place.resume = Some(ResumePoint { cursor, records_before });
        }
        if record.entry_point.is_some() {
            self.entry_point.clone_from(&record.entry_point);
        }
        Ok(self.shuffle.must_spill())
    }

    /// Has another thread write the frames to the scratch file. Reading goes on meanwhile, unless they fill the memory.
    pub(super) async fn spill(&mut self) -> Result<()> {
        self.end_spill().await?;
        let is_memory_full = self.shuffle.is_memory_full();
        let spill = self.shuffle.begin_spill();
        self.spill = Some(self.pipeline.clients.machine.compute(move || spill.write()));
        if is_memory_full { self.end_spill().await } else { Ok(()) }
    }

    async fn end_spill(&mut self) -> Result<()> {
        if let Some(spill) = self.spill.take() {
            self.shuffle.end_spill(self.pipeline.clients.machine.result_of(spill).await?.map_err(scratch_failed)?);
        }
        Ok(())
    }

    /// Whether the next record belongs to another run or segment, so that `cut` must come first.
    pub(super) fn must_cut(&self) -> bool {
        match self.fixed() {
            Some(fixed) if fixed.end.records_before == self.place.records_before => true,
            // An earlier attempt has fixed this segment's end, so only a run can end before it.
            Some(_) => self.staging.is_some() && self.shuffle.is_full(),
            None => self.shuffle.is_full(),
        }
    }

    /// Ends the run or the segment. The next record starts on `line`.
    pub(super) async fn cut(&mut self, line: u64) -> Result<()> {
        let fixed_end = self.fixed().map(|fixed| fixed.end.records_before);
        if fixed_end == Some(self.place.records_before) {
            return self.end_segment(false).await;
        }
        if self.staging.is_none() {
            if self.pipeline.order.is_comparing {
                return Err(not_held_at_once());
            }
            self.pipeline.destination.allow_segments()?;
            let warning = match self.is_crowded() {
                true => {
                    "one key has more records than fit in --memory, so the file was interleaved in several segments"
                }
                false => "scratch space in TMPDIR is missing or full, so the file was interleaved in several segments",
            };
            let line = self.pipeline.tracker.line(self.place.records_before + 1, line);
            self.pipeline.tracker.warn(Some(line), warning);
            return self.end_segment(false).await;
        }
        self.store_run().await?;
        let most_runs = if self.pipeline.order.stretch.is_some() { LOT_RUNS } else { MAX_RUNS };
        let is_full = |staging: &Staging| {
            staging.runs.iter().count() >= most_runs || staging.summary.has_full_slot(self.pipeline.memory_bytes)
        };
        if fixed_end.is_some() || !self.staging.as_ref().is_some_and(is_full) {
            self.pipeline.save().await
        } else if self.pipeline.order.is_comparing {
            Err(too_large_to_compare("the source has too many records"))
        } else {
            self.end_segment(false).await
        }
    }

    /// Stages and saves the records read so far, so that the next attempt can resume after them.
    pub(super) async fn keep_staged(&mut self) -> Result<()> {
        if self.staging.is_none() {
            return Ok(());
        }
        self.store_run().await?;
        self.pipeline.save().await
    }

    /// The current segment, if an earlier attempt has fixed it.
    fn fixed(&self) -> Option<&Segment> {
        self.pipeline.order.segments.get(self.number)
    }

    /// Stores the buffered frames as a run. The run takes effect only once the write order that names it is saved.
    async fn store_run(&mut self) -> Result<()> {
        self.check_columns()?;
        let run = mem::replace(&mut self.shuffle, new_run(self.pipeline.memory_bytes));
        let (Some(staging), Some(store)) = (&mut self.staging, self.pipeline.runs) else {
            return Err(internal("there is nowhere to stage records"));
        };
        if !run.is_empty() {
            let summary = run.summary;
            let bytes = self.pipeline.clients.machine.blocking(move || Ok(run.into_run())).await?;
            let stored = store.store(bytes).await?;
            if self.pipeline.order.has_several_files {
                let files = self.pipeline.tracker.files_of(self.records_before_run..self.place.records_before);
                store.store_files(stored, &files).await?;
            }
            staging.summary.add(summary);
            staging.runs.push(stored);
        }
        staging.end = self.place;
        self.records_before_run = self.place.records_before;
        self.pipeline.order.staging = Some(staging.clone());
        self.pipeline.order.entry_point.clone_from(&self.entry_point);
        Ok(())
    }

    pub(super) async fn end_segment(&mut self, is_last: bool) -> Result<()> {
        self.check_columns()?;
        if self.pipeline.order.stretch.is_some() {
            return self.end_lot(is_last).await;
        }
        if self.staging.is_some() && !(is_last && self.is_one_bin()) {
            self.store_run().await?;
            let Staging { summary, runs, .. } = self.staging.replace(Staging::default()).unwrap_or_default();
            self.fix(summary, Some(runs), is_last).await?;
            return Ok(());
        }
        self.staging = None;
        self.end_spill().await?;
        let may_wait = !is_last && self.is_crowded() && self.set_aside.len() < MAX_SET_ASIDE;
        if self.pipeline.reads_all_first && !(is_last || may_wait || self.pipeline.order.is_whole) {
            return Err(FailureCode::LimitExceeded.because(
                "--strict needs the whole file read before the first write, and it does not fit the scratch space in TMPDIR",
            ));
        }
        let segment = self.fix(self.shuffle.summary, None, is_last).await?;
        let mut shuffle = mem::replace(&mut self.shuffle, new_run(0));
        if self.pipeline.order.is_comparing {
            self.pipeline.unstaged_source = Some(shuffle);
        } else if may_wait {
            let set_aside = move || shuffle.set_aside().map(|()| shuffle).map_err(scratch_failed);
            self.set_aside.push((segment, self.pipeline.clients.machine.blocking(set_aside).await?));
        } else {
            for (segment, shuffle) in mem::take(&mut self.set_aside).into_iter().chain([(segment, shuffle)]) {
                self.pipeline.send_segment(&segment, Frames::local(shuffle)).await?;
            }
        }
        // The next segment shares the memory with this one's last bins.
        self.shuffle = new_segment(self.pipeline, self.pipeline.memory_bytes / 2);
        Ok(())
    }

    /// A worker that stages fixes no segment, as only its load knows what lies before and after its stretch.
    async fn end_lot(&mut self, is_last: bool) -> Result<()> {
        self.store_run().await?;
        let order = &mut self.pipeline.order;
        if is_last {
            order.is_whole = true;
            order.entry_point = None;
        } else if let Some(stretch) = &mut order.stretch {
            stretch.lots.extend(self.staging.replace(Staging { end: self.place, ..Staging::default() }));
            order.staging.clone_from(&self.staging);
        }
        self.pipeline.save().await
    }

    /// Whether the segment must end because one key has too many records. Every segment but an attempt's first has half
    /// of the memory.
    fn is_crowded(&self) -> bool {
        self.shuffle.is_crowded(self.pipeline.memory_bytes / 2)
    }

    /// Whether all that was read makes a single bin, which is not worth staging.
    fn is_one_bin(&self) -> bool {
        let bins = self.fixed().map_or(self.bin_count(&self.shuffle.summary), |fixed| fixed.bins.len() as u32);
        self.number == 0 && bins == 1 && self.pipeline.order.staging.is_none()
    }

    /// Saves the segment's place in the write order. That must come before any of its writes.
    async fn fix(&mut self, summary: Summary, runs: Option<Runs>, is_last: bool) -> Result<Segment> {
        let bins = self.pipeline.order.next_bins(self.bin_count(&summary));
        let mut segment = Segment { end: self.place, digest: summary.digest, bins, runs };
        let order = &mut self.pipeline.order;
        match order.segments.get_mut(self.number) {
            Some(fixed) if fixed.end.records_before != segment.end.records_before || fixed.digest != segment.digest => {
                return Err(reads_differently());
            }
            Some(fixed) => {
                segment.bins = fixed.bins.clone();
                *fixed = segment.clone();
            }
            None => order.segments.push(segment.clone()),
        }
        order.staging = None;
        if is_last {
            order.is_whole = true;
            order.entry_point = None;
        }
        self.number += 1;
        self.pipeline.save().await?;
        Ok(segment)
    }

    fn bin_count(&self, summary: &Summary) -> u32 {
        if self.pipeline.order.is_comparing {
            return summary.bin_count(self.pipeline.portion_bytes());
        }
        if self.pipeline.order.staging.is_some() {
            return staged_bin_count(summary, self.pipeline.memory_bytes);
        }
        let by_memory = largest_bin_bytes(self.pipeline.memory_bytes);
        match self.pipeline.destination.max_bin_bytes() {
            Some(limit) => summary.bin_count(by_memory.min(limit)),
            None if self.shuffle.has_spilled() => summary.bin_count(by_memory),
            None => 1,
        }
    }
}

fn new_segment(pipeline: &Pipeline, memory_bytes: usize) -> Shuffle {
    Shuffle::new(Budget { memory_bytes, scratch_bytes: pipeline.clients.machine.scratch_bytes() })
}

/// A run never spills, and leaves half of the memory for its sorted copy.
fn new_run(memory_bytes: usize) -> Shuffle {
    Shuffle::new(Budget { memory_bytes: (memory_bytes / 2).min(MAX_RUN_BYTES), scratch_bytes: 0 })
}
