//! Owns a running load's tally. The driver and the writer tell it what happened, and the journal copies it.

use std::mem;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

use super::chunk::LineWarning;
use super::comparison::Comparison;
use super::tally::{Checkpoint, Tally};
use crate::error::{RejectCode, Result};
use crate::model::Reject;
use crate::order::KeyResult;
use crate::read::ReadAs;
use crate::report::{Fate, Line, Progress, Records, RejectLines, SourceFile, SourceFiles};
use crate::settings::Settings;
use crate::write::WriteEvent;

/// Clones share one tally. Its lock is taken nowhere else, and never held across a wait.
#[derive(Clone)]
pub(crate) struct Tracker {
    state: Arc<Mutex<Tracked>>,
    progress: Progress,
    needs_save: Arc<Notify>,
}

struct Tracked {
    tally: Tally,
    /// In a load of one file, the address that every reject names.
    source: String,
    files: SourceFiles,
    /// How the file of the last reject was read, in a load of several.
    last_read_as: Option<Arc<ReadAs>>,
    /// The rejects that were counted since the last checkpoint.
    reject_lines: RejectLines,
    is_outpaced: bool,
    /// The number of the writer's last request for a save.
    saves_asked: u64,
}

impl Tracker {
    pub(crate) fn new(tally: Tally, source: &str, progress: Progress) -> Self {
        progress.publish_records(tally.counts.records());
        let state = Tracked {
            tally,
            source: source.to_owned(),
            files: SourceFiles::default(),
            last_read_as: None,
            reject_lines: RejectLines::default(),
            is_outpaced: false,
            saves_asked: 0,
        };
        Self { state: Arc::new(Mutex::new(state)), progress, needs_save: Arc::default() }
    }

    pub(crate) fn progress(&self) -> &Progress {
        &self.progress
    }

    pub(crate) fn tally(&self) -> Tally {
        self.lock().tally.clone()
    }

    pub(crate) fn records(&self) -> Records {
        self.lock().tally.counts.records()
    }

    pub(crate) fn checkpoint(&self) -> Checkpoint {
        self.lock().tally.checkpoint.clone()
    }

    /// Whether the table has long been ready for more than this process can send.
    pub(crate) fn is_outpaced(&self) -> bool {
        self.lock().is_outpaced
    }

    /// Completes when a write is waiting for the checkpoint to be saved.
    pub(crate) async fn save_needed(&self) {
        self.needs_save.notified().await;
    }

    /// A save that takes the tally after this call answers the writer's requests up to this number.
    pub(crate) fn saves_asked(&self) -> u64 {
        self.lock().saves_asked
    }

    /// The tally as it stands, and the rejects that must be stored before it is.
    pub(crate) fn take_for_saving(&self) -> (Tally, Vec<u8>) {
        let mut state = self.lock();
        (state.tally.clone(), state.reject_lines.take())
    }

    pub(super) fn unsaved_reject_bytes(&self) -> usize {
        self.lock().reject_lines.bytes()
    }

    /// Starts again from another tally. Nothing may have been counted yet.
    pub(crate) fn replace(&self, tally: Tally) {
        self.progress.publish_records(tally.counts.records());
        self.lock().tally = tally;
    }

    pub(crate) fn warn(&self, line: Option<Line>, text: &str) {
        self.lock().tally.diagnostics.warn(line, text);
    }

    /// The next records are of the load's only file.
    pub(super) fn begin_only_file(&self, source: &str, read_as: ReadAs) {
        let mut state = self.lock();
        source.clone_into(&mut state.source);
        state.tally.checkpoint.read_as = Some(read_as);
        state.reject_lines.begin_source();
    }

    /// Registers files of a multi-file load. Call it before any of their records is counted or written.
    pub(super) fn add_files(&self, files: impl IntoIterator<Item = SourceFile>) {
        let mut state = self.lock();
        files.into_iter().for_each(|file| state.files.add(file));
    }

    /// The files of some consecutive records, which are counted from 0.
    pub(super) fn files_of(&self, records: Range<u64>) -> Vec<SourceFile> {
        self.lock().files.of_range(records)
    }

    /// A line of the file that has the record with this number.
    pub(crate) fn line(&self, record: u64, line: u64) -> Line {
        self.lock().files.line(record, line)
    }

    pub(super) fn see_version_length(&self, length: usize, (record, line): (u64, u64), settings: &Settings) {
        let Tracked { tally, files, .. } = &mut *self.lock();
        tally.see_version_length(length, || Some(files.line(record, line)), settings);
    }

    pub(super) fn note_loose_part(&self) {
        self.lock().tally.checkpoint.has_loose_parts = true;
    }

    /// Notes how many key groups a bin has, so that the checkpoint can tell when all of them are done.
    pub(super) fn note_bin(&self, number: u32, groups: u32) {
        self.lock().tally.checkpoint.confirmed.add_beyond(number, groups);
    }

    /// Counts a record together with its warnings, so that a checkpoint has both or neither.
    pub(super) fn count_read(&self, fate: &Fate, warnings: &[LineWarning]) -> Result<()> {
        let mut state = self.lock();
        for LineWarning { line, text } in warnings {
            state.tally.diagnostics.warn(line.clone(), text);
        }
        if let Fate::Rejected(reject) = fate {
            state.keep(reject)?;
        }
        state.tally.counts.count_read(fate);
        self.progress.publish_records(state.tally.counts.records());
        Ok(())
    }

    /// The comparison's progress. A load that does not compare gets the default.
    pub(crate) fn comparison(&self) -> Comparison {
        self.lock().tally.checkpoint.comparison.clone().unwrap_or_default()
    }

    pub(crate) fn update_comparison(&self, update: impl FnOnce(&mut Comparison)) {
        update(self.lock().tally.checkpoint.comparison.get_or_insert_default());
    }

    pub(super) fn count_reads(&self, items: usize, units: f64) {
        self.lock().tally.counts.read_units += units;
        self.progress.add_items_read(items as u64);
    }

    /// Counts the records that need no write and updates the join's progress, so that a checkpoint has both or neither.
    pub(super) fn count_unwritten(&self, unwritten: KeyResult, update: impl FnOnce(&mut Comparison)) -> Result<()> {
        let state = &mut *self.lock();
        update(state.tally.checkpoint.comparison.get_or_insert_default());
        state.count_key(unwritten)?;
        self.progress.publish_records(state.tally.counts.records());
        Ok(())
    }

    /// Recounts skipped records as written, unless an earlier attempt has done so.
    pub(super) fn recount_as_written(&self, records: u64) {
        let Tally { checkpoint, counts, .. } = &mut self.lock().tally;
        if !mem::replace(&mut checkpoint.comparison.get_or_insert_default().is_recounted, true) {
            let moved = records.min(counts.skipped);
            counts.skipped -= moved;
            counts.written += moved;
        }
    }

    pub(crate) fn apply(&self, event: WriteEvent) -> Result<()> {
        let state = &mut *self.lock();
        match event {
            WriteEvent::Answered { keys, write_units, throttled_writes } => {
                state.tally.counts.write_units += write_units;
                state.tally.counts.throttled_writes += throttled_writes;
                for key in keys {
                    state.tally.checkpoint.confirmed.add(key.position);
                    state.tally.checkpoint.unfinished.remove(&key.position);
                    state.count_key(key)?;
                }
                self.progress.publish_records(state.tally.counts.records());
            }
            WriteEvent::Advanced(groups) => state.tally.checkpoint.unfinished.extend(groups),
            WriteEvent::NeedsSave(number) => {
                state.saves_asked = number;
                self.needs_save.notify_one();
            }
            WriteEvent::Unanswered { settled_at } => state.tally.checkpoint.settle_no_sooner_than(settled_at),
            WriteEvent::Outpaced(is_outpaced) => state.is_outpaced = is_outpaced,
            WriteEvent::HeldBack(held_back) => state.tally.diagnostics.held_back = Some(held_back),
        }
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, Tracked> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Tracked {
    fn count_key(&mut self, key: KeyResult) -> Result<()> {
        self.tally.counts.count_key(key, &self.files).iter().try_for_each(|reject| self.keep(reject))
    }

    fn keep(&mut self, reject: &Reject) -> Result<()> {
        self.tally.checkpoint.rejected_deletes += u64::from(reject.reason.code() == RejectCode::DeleteNotAllowed);
        let file = self.files.of(reject.origin.record);
        self.tally.diagnostics.note_reject(reject, file);
        let Some(SourceFile { address, records_before, read_as }) = file else {
            return self.reject_lines.push(reject, &self.source, 0, self.tally.checkpoint.read_as.as_ref());
        };
        if !self.last_read_as.as_ref().is_some_and(|last| Arc::ptr_eq(last, read_as)) {
            self.reject_lines.begin_source();
            self.last_read_as = Some(Arc::clone(read_as));
        }
        self.reject_lines.push(reject, address, *records_before, Some(read_as))
    }
}
