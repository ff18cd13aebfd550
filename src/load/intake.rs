//! Reads the file into segments, from wherever an earlier attempt left it.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;

use super::feed::Feed;
use super::ledger::{Place, Runs, Segment, Staging, Step, order_export};
use crate::error::{FailureCode, Result, scratch_failed};
use crate::order::{Budget, Shuffle, Summary};
use crate::read::{Files, Input, Pinned, PinnedFiles, ReadAs, Reader, Record, Sink, format};
use crate::report::{CountedFiles, Fate};
use crate::runtime::stopped;
use crate::transform::Transformer;

const MAX_UNKEPT_REJECTS_BYTES: usize = 16 << 20;
/// Few enough that one slot of every run fits the memory of one run.
const MAX_RUNS: usize = 1024;
const MAX_RUN_BYTES: usize = 64 << 20;
/// Under a deadline, an attempt should have to fetch little before it can write.
const SMALL_BUCKET_BYTES: usize = 16 << 20;

pub(super) struct Intake<'a> {
    feed: &'a mut Feed,
    transformer: Transformer,
    /// The number of the segment in hand.
    index: usize,
    /// All of that segment, or while staging what has come since its last run.
    segment: Shuffle,
    staging: Option<Staging>,
    runs_stored: u32,
    /// The records before `start` are in earlier segments or runs, and those before `place` are read.
    start: Place,
    place: Place,
    /// Counted with the next record, so that a second reading adds none.
    warnings: Vec<(u64, String)>,
}

impl<'a> Intake<'a> {
    pub(super) fn new(feed: &'a mut Feed, mut transformer: Transformer, index: usize, stages: bool) -> Self {
        let plan = &feed.entry.plan;
        let start = plan.staging.as_ref().map_or(plan.start_of(index), |staging| staging.end);
        if start.records_before > 0 {
            transformer.unseen.forget();
        }
        Self {
            index,
            segment: new_segment(transformer.settings.memory_bytes(), stages),
            staging: stages.then(|| plan.staging.clone().unwrap_or_default()),
            runs_stored: 0,
            start,
            place: Place { records_before: start.bookmark.map_or(0, |(_, before)| before), ..start },
            warnings: Vec::new(),
            transformer,
            feed,
        }
    }

    /// A file that fails has nothing of its last segment written.
    pub(super) fn read(mut self, bytes: Option<Reader>) -> Result<()> {
        let Feed { clients, entry, journal, stop, .. } = &*self.feed;
        let (clients, stop, progress) = (clients.clone(), stop.clone(), journal.progress.clone());
        let (pinned, name) = (entry.pinned.clone(), entry.file_name.clone());
        let files: Arc<dyn Files> =
            Arc::new(CountedFiles(PinnedFiles::new(&pinned, &clients, &stop), progress.clone()));
        let bytes = bytes.map_or_else(|| files.open(0..u64::MAX), |bytes| Ok(progress.counting(bytes, 0)))?;
        let (settings, columns) = (self.transformer.settings.clone(), self.transformer.mapping.columns().clone());
        let from = self.start.bookmark.map(|(from, _)| from);
        if let Err(error) = format::read(
            bytes,
            Input { files: &files, name: &name, from, settings: &settings, columns: &columns },
            &mut self,
        ) {
            // What has been prepared is worth retention for the next attempt.
            if stop.is_cancelled() && self.staging.is_some() && self.place.records_before > self.start.records_before {
                self.store_run().and_then(|()| self.feed.save())?;
            }
            return Err(error);
        }
        if pinned == Pinned::Stream {
            // Ctrl-C ends the pipe's writer too, and what that left must not pass for a whole file.
            std::thread::sleep(Duration::from_millis(50));
        }
        if stop.is_cancelled() && self.staging.is_none() {
            return Err(stopped());
        } else if !self.feed.entry.plan.is_whole {
            self.warnings.iter().for_each(|(line, warning)| progress.tally().warn(Some(*line), warning));
        }
        self.end_segment(true)
    }

    fn fixed(&self) -> Option<&Segment> {
        self.feed.entry.plan.segments.get(self.index)
    }

    /// Ends the run or the segment, if the next record belongs to another.
    fn make_room(&mut self, line: u64) -> Result<()> {
        let fixed_end = self.fixed().map(|fixed| fixed.end.records_before == self.place.records_before);
        let is_full = self.segment.is_full();
        if fixed_end != Some(true) && is_full && self.staging.is_some() {
            self.store_run()?;
            let memory_bytes = self.transformer.settings.memory_bytes();
            let is_long = |it: &Staging| it.runs.iter().count() >= MAX_RUNS || it.summary.has_full_slot(memory_bytes);
            if fixed_end.is_some() || !self.staging.as_ref().is_some_and(is_long) {
                return self.feed.save();
            }
        } else if fixed_end.is_none() && is_full {
            let warning = "scratch space in TMPDIR is missing or full, so the file was interleaved in several segments";
            self.feed.journal.progress.tally().warn(Some(line), warning);
        } else if fixed_end != Some(true) {
            return Ok(());
        }
        self.end_segment(false)
    }

    /// The caller saves the plan, which then names the run.
    fn store_run(&mut self) -> Result<()> {
        self.transformer.check_columns()?;
        let run = mem::replace(&mut self.segment, new_segment(self.transformer.settings.memory_bytes(), true));
        let Some((mut staging, staged)) = self.staging.take().zip(self.feed.staged.as_ref()) else {
            return Ok(());
        };
        if !run.is_empty() {
            let attempt = self.feed.entry.attempts;
            staging.summary.add(run.summary);
            staging.runs.push(attempt, self.runs_stored);
            Handle::current().block_on(staged.store(attempt, self.runs_stored, run.into_run()))?;
            self.runs_stored += 1;
        }
        staging.end = self.place;
        self.feed.entry.plan.staging = Some(staging.clone());
        self.staging = Some(staging);
        Ok(())
    }

    fn end_segment(&mut self, is_last: bool) -> Result<()> {
        self.transformer.check_columns()?;
        let count = self.fixed().map_or(self.bucket_count(&self.segment.summary), |fixed| fixed.buckets.len() as u32);
        let is_small_file = is_last && self.index == 0 && count == 1 && self.feed.entry.plan.staging.is_none();
        if self.staging.is_some() && !is_small_file {
            self.store_run()?;
            let Staging { summary, runs, .. } = self.staging.take().unwrap_or_default();
            self.fix(&summary, Some(runs), is_last)?;
            self.staging = Some(Staging::default());
            return Ok(());
        }
        self.staging = None;
        let fixed = self.fix(&self.segment.summary.clone(), None, is_last)?;
        // The next segment shares the memory with this one's last buckets.
        let next = new_segment(self.transformer.settings.memory_bytes() / 2, false);
        let mut frames_of = mem::replace(&mut self.segment, next).into_slots().map_err(scratch_failed)?;
        self.feed.send_segment(&fixed, |slots| frames_of(slots).map_err(scratch_failed))
    }

    /// Has the ledger hold the segment's order before any of it is written.
    fn fix(&mut self, summary: &Summary, runs: Option<Runs>, is_last: bool) -> Result<Segment> {
        let buckets = self.feed.entry.plan.next_buckets(self.bucket_count(summary));
        let mut fixed = Segment { end: self.place, digest: summary.digest, buckets, runs };
        let plan = &mut self.feed.entry.plan;
        match plan.segments.get_mut(self.index) {
            Some(first) if (first.end.records_before, first.digest) != (fixed.end.records_before, fixed.digest) => {
                return Err(FailureCode::SourceChanged
                    .because("the file reads differently than when the load began; load it anew"));
            }
            Some(first) => {
                fixed.buckets = first.buckets.clone();
                *first = fixed.clone();
            }
            None => plan.segments.push(fixed.clone()),
        }
        (plan.staging, plan.is_whole) = (None, plan.is_whole || is_last);
        self.index += 1;
        self.feed.save().map(|()| fixed)
    }

    fn bucket_count(&self, summary: &Summary) -> u32 {
        // One bucket is being written, one waits, and one is being ordered.
        let bucket_bytes = self.transformer.settings.memory_bytes() / 4;
        if self.feed.has_deadline || self.feed.entry.plan.staging.is_some() {
            summary.bin_count(bucket_bytes.min(SMALL_BUCKET_BYTES))
        } else if self.segment.has_spilled() {
            summary.bin_count(bucket_bytes)
        } else {
            1
        }
    }

    /// Counts a record, unless an earlier attempt did.
    fn count(&mut self, record: u64, fate: Fate) -> Result<()> {
        let mut tally = self.feed.journal.progress.tally();
        if record > tally.records().read {
            self.warnings.iter().for_each(|(line, warning)| tally.warn(Some(*line), warning));
            tally.count_read(fate);
        }
        let (must_save, rejected) = (tally.unkept_bytes() > MAX_UNKEPT_REJECTS_BYTES, tally.records().rejected);
        drop(tally);
        self.transformer.settings.tolerate(rejected)?;
        if must_save { self.feed.save() } else { Ok(()) }
    }
}

impl Sink for Intake<'_> {
    fn begin(&mut self, mut read_as: ReadAs) -> Result<()> {
        if let Some(window) = read_as.export.take() {
            let ordered = order_export(self.feed.ledger.as_ref(), &self.transformer.schema, &window, Step::Begin);
            self.feed.wait_for(ordered)?.inspect(|warning| self.feed.journal.progress.tally().warn(None, warning));
            self.feed.entry.plan.export = Some(window);
        }
        self.transformer.begin(read_as);
        Ok(())
    }

    fn record(&mut self, found: Record) -> Result<()> {
        if self.feed.stop.is_cancelled() {
            return Err(stopped());
        }
        let (record, Record { line, original, bookmark, .. }) = (self.place.records_before + 1, &found);
        let (line, original, bookmark, mut counted) = (*line, *original, *bookmark, Ok(()));
        if record > self.start.records_before {
            self.make_room(line)?;
            let mut warn = |warning: &str| self.warnings.push((line, warning.to_owned()));
            let (entries, fate) = self.transformer.prepare(found, record, &self.feed.entry.file_name, &mut warn)?;
            if !entries.is_empty() {
                self.segment.summary.cover(record, original);
            }
            entries.iter().try_for_each(|entry| self.segment.push(entry)).map_err(scratch_failed)?;
            counted = self.count(record, fate);
        }
        self.warnings.clear();
        let bookmark = bookmark.map(|bookmark| (bookmark, record - 1)).or(self.place.bookmark);
        self.place = Place { records_before: record, bookmark };
        counted
    }

    fn warn(&mut self, line: u64, warning: &str) {
        self.warnings.push((line, warning.to_owned()));
    }
}

/// A run is a segment with no scratch space, which leaves memory for its sorted copy.
fn new_segment(memory_bytes: usize, is_run: bool) -> Shuffle {
    Shuffle::new(match is_run {
        true => Budget { memory_bytes: (memory_bytes / 2).min(MAX_RUN_BYTES), scratch_bytes: 0 },
        false => Budget { memory_bytes, scratch_bytes: scratch_bytes() },
    })
}

pub(crate) fn scratch_bytes() -> u64 {
    fs4::available_space(tempfile::env::temp_dir()).map_or(0, |free| free / 10 * 8)
}
