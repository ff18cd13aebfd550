//! Stops a decompression bomb.

use std::cell::{Cell, RefCell};
use std::io::{self, Read};
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::entry_point::EntryPoint;
use super::record::{ReadAs, Record, Sink, Warn};
use crate::error::{Failure, FailureCode, Result};

const ALLOWANCE: u64 = 128 << 20;
/// The most that a file may unpack, as a multiple of its size: twice what gzip can reach. Other compressions pass
/// that only on padding.
const MAX_RATIO: u64 = 2000;
/// Reading a line, or a record, takes about as long as reading this many plain bytes.
const LINE_COST: u64 = 16;
const RECORD_COST: u64 = 256;
const REMEMBERED_RECORDS: usize = 1 << 16;
/// Repeated records are tracked only after this many bytes, as the setup would cost more than reading a small file.
const UNWATCHED_BYTES: u64 = 64 << 10;

/// Counts what a file unpacks to. A high ratio alone does no harm, as the data streams. A bomb is a file that goes
/// on and on with no new record.
#[derive(Default)]
pub(crate) struct Guard {
    packed: Cell<u64>,
    unpacked: Cell<u64>,
    /// The cost of all that was unpacked since the last new record.
    wasted: Cell<u64>,
    /// Set while text is passed over on the way to a bookmark, which gives no records.
    is_skipping: Cell<bool>,
    /// The hashes of recent records, by which repeats are noticed.
    recent: RefCell<Vec<u64>>,
}

impl Guard {
    pub(super) fn count_packed(&self, bytes: u64) {
        self.packed.update(|packed| packed + bytes);
    }

    pub(super) fn count_unpacked(&self, bytes: u64, lines: u64) -> Result<()> {
        self.unpacked.update(|unpacked| unpacked + bytes);
        self.allow(self.unpacked.get())?;
        self.count_wasted(if self.is_skipping.get() { 0 } else { bytes + lines * LINE_COST })
    }

    /// Passes over some bytes on the way to a bookmark.
    pub(super) fn skip(&self, bytes: impl Read, count: u64) -> Result<()> {
        self.is_skipping.set(true);
        io::copy(&mut bytes.take(count), &mut io::sink())?;
        self.is_skipping.set(false);
        Ok(())
    }

    pub(super) fn allow(&self, unpacked: u64) -> Result<()> {
        if unpacked > ALLOWANCE + self.packed.get().saturating_mul(MAX_RATIO) {
            return Err(bomb(&format!("to more than {MAX_RATIO} times its size")));
        }
        Ok(())
    }

    fn count_record(&self, original: &str) -> Result<()> {
        let mut recent = self.recent.borrow_mut();
        recent.resize(REMEMBERED_RECORDS, 0);
        let hash = xxh3_64(original.as_bytes());
        let remembered = &mut recent[hash as usize % REMEMBERED_RECORDS];
        if *remembered == hash {
            return self.count_wasted(RECORD_COST);
        }
        *remembered = hash;
        self.wasted.set(0);
        Ok(())
    }

    fn count_wasted(&self, cost: u64) -> Result<()> {
        self.wasted.update(|wasted| wasted + cost);
        if self.wasted.get() > ALLOWANCE {
            Err(bomb("to blank text or the same records, over and over"))
        } else {
            Ok(())
        }
    }
}

fn bomb(how: &str) -> Failure {
    FailureCode::LimitExceeded.because(format!(
        "the file unpacks {how}, as a decompression bomb does; if it is meant to, load it as plain text"
    ))
}

pub(super) struct GuardedSink<'a> {
    sink: &'a mut dyn Sink,
    guard: &'a Guard,
}

impl<'a> GuardedSink<'a> {
    pub(super) fn new(sink: &'a mut dyn Sink, guard: &'a Guard) -> Self {
        Self { sink, guard }
    }
}

impl Warn for GuardedSink<'_> {
    fn warn(&mut self, line: u64, warning: &str) {
        self.sink.warn(line, warning);
    }
}

impl Sink for GuardedSink<'_> {
    fn begin(&mut self, read_as: ReadAs) -> Result<()> {
        self.sink.begin(read_as)
    }

    fn enter_member(&mut self, path: &str) {
        self.sink.enter_member(path);
    }

    fn record(&mut self, record: Record) -> Result<()> {
        if self.guard.unpacked.get() > UNWATCHED_BYTES {
            self.guard.count_record(record.original)?;
        }
        self.sink.record(record)
    }

    fn note_entry_point(&mut self, point: Arc<EntryPoint>) {
        self.sink.note_entry_point(point);
    }

    fn flush(&mut self) -> Result<()> {
        self.sink.flush()
    }

    fn note_gap(&mut self, sign: &str) {
        self.sink.note_gap(sign);
    }
}
