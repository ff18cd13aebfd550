//! The reading half of a load, on a thread of its own: from bytes to ordered buckets.

use std::io;
use std::mem;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::prepare::{Preparer, Unprepared};
use crate::error::{Error, Result};
use crate::format::{self, Record, Sink};
use crate::prepared::Origin;
use crate::report::{Progress, Reject};
use crate::shuffle::{Budget, Segment, Within};
use crate::source::Opened;
use crate::write::Work;

pub(super) struct Intake {
    preparer: Preparer,
    segment: Segment,
    work: mpsc::Sender<Work>,
    rejects: mpsc::Sender<Reject>,
    progress: Progress,
    stop: CancellationToken,
}

impl Intake {
    pub(super) fn new(
        preparer: Preparer,
        work: mpsc::Sender<Work>,
        rejects: mpsc::Sender<Reject>,
        progress: Progress,
        stop: CancellationToken,
    ) -> Self {
        Self {
            segment: new_segment(&preparer, preparer.settings.memory_bytes()),
            preparer,
            work,
            rejects,
            progress,
            stop,
        }
    }

    /// A file that fails has nothing of its last segment written.
    pub(super) fn read(mut self, source: Opened, name: &str) -> Result<()> {
        source.length.inspect(|&length| self.progress.set_length(length));
        let bytes = Counted { bytes: source.bytes, progress: self.progress.clone() };
        let (settings, schema) = (self.preparer.settings.clone(), self.preparer.schema.clone());
        format::read(bytes, name, &settings, &schema, &mut self)?;
        self.send_segment()
    }

    fn send_segment(&mut self) -> Result<()> {
        // The next segment shares the memory with this one's last buckets.
        let next = new_segment(&self.preparer, self.preparer.settings.memory_bytes() / 2);
        for bucket in mem::replace(&mut self.segment, next).into_buckets().map_err(scratch_failed)? {
            self.work.blocking_send(Work::Bucket(bucket.map_err(scratch_failed)?)).map_err(|_| stopped())?;
        }
        Ok(())
    }
}

impl Sink for Intake {
    fn record(&mut self, Record { line, original, fields }: Record) -> Result<()> {
        if self.stop.is_cancelled() {
            return Err(stopped());
        }
        if self.segment.is_full() {
            self.warn(
                line,
                "scratch space in TMPDIR is missing or full, so the file was interleaved in several segments",
            );
            self.send_segment()?;
            self.work.blocking_send(Work::SegmentEnd).map_err(|_| stopped())?;
        }
        let record = self.progress.tally().count_read();
        let origin = || Origin { record, line, original: original.to_owned() };
        let mut warn = |warning: &str| self.progress.tally().warn(Some(line), warning);
        match fields.map_err(Unprepared::Rejected).and_then(|fields| self.preparer.prepare(fields, origin(), &mut warn))
        {
            Ok(entry) => self.segment.push(&entry).map_err(scratch_failed),
            Err(Unprepared::Rejected(reason)) => {
                self.rejects.blocking_send(Reject { origin: origin(), reason }).map_err(|_| stopped())
            }
            Err(Unprepared::Failed(error)) => Err(error),
        }
    }

    fn warn(&mut self, line: u64, warning: &str) {
        self.progress.tally().warn(Some(line), warning);
    }
}

fn new_segment(preparer: &Preparer, memory_bytes: usize) -> Segment {
    let scratch_bytes = fs4::available_space(tempfile::env::temp_dir()).map_or(0, |free| free / 10 * 8);
    let within = if preparer.schema.global_indexes().next().is_some() { Within::HashOrder } else { Within::FileOrder };
    Segment::new(Budget { memory_bytes, scratch_bytes }, within)
}

/// Never shown: whatever stopped the load has a message of its own.
pub(super) fn stopped() -> Error {
    Error::Environment("the load was stopped".to_owned())
}

fn scratch_failed(error: io::Error) -> Error {
    Error::Environment(format!("cannot use a scratch file; TMPDIR chooses its folder: {error}"))
}

struct Counted<R> {
    bytes: R,
    progress: Progress,
}

impl<R: io::Read> io::Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(buffer).inspect(|&count| self.progress.count_bytes(count))
    }
}
