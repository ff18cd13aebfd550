//! Reads one member of a zip archive as a file of its own.

use std::io::{self, Read};
use std::sync::Arc;

use super::members::{Member, bomb};
use crate::error::{FailureCode, Result};
use crate::read::format::file;
use crate::read::format::guard::Guard;
use crate::read::format::input::{Input, ReadOnce};
use crate::read::format::record::{Bookmark, ReadAs, Record, Sink, Warn};
use crate::read::format::sniff::{Container, is_named_as_workbook};
use crate::read::format::unpacked::{Unpacked, unpacking_failure};

/// Members that are not text may unpack to this many times the archive's length, plus `BINARY_ALLOWANCE`. They are
/// compressed already, and are unpacked before their first record can be seen.
const MAX_BINARY_RATIO: u64 = 100;
const BINARY_ALLOWANCE: u64 = 64 << 20;

pub(super) struct MemberReader<'a> {
    archive: Input<'a>,
    guard: &'a Guard,
    /// How many more bytes the members that are not text may unpack to.
    binary_room: u64,
}

impl<'a> MemberReader<'a> {
    pub(super) fn new(archive: Input<'a>, archive_length: u64, guard: &'a Guard) -> Self {
        let binary_room = archive_length.saturating_mul(MAX_BINARY_RATIO).saturating_add(BINARY_ALLOWANCE);
        Self { archive, guard, binary_room }
    }

    /// `start` is the bookmark of the member's start.
    pub(super) fn read(
        &mut self,
        member: &Member,
        bytes: impl Read,
        start: Bookmark,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let name = format!("{}/{}", self.archive.name, member.path);
        let input = Input { file: &(Arc::new(ReadOnce) as _), name: &name, from: None, ..self.archive };
        let mut checked = Checked { bytes, left: member.length };
        let (container, bytes) = file::container_of(Box::new(&mut checked), input)?;
        let bytes = match container {
            Container::Zip if !is_named_as_workbook(&name) => {
                return Err(FailureCode::UnsupportedFormat
                    .because("the member is a nested zip archive; unpack the outer one, and load the files inside"));
            }
            Container::None => Box::new(Unpacked { archive: bytes, kind: "zip", guard: self.guard }),
            _ => {
                let too_large = || bomb(&format!("unpacks to over {MAX_BINARY_RATIO} times its size"));
                self.binary_room = self.binary_room.checked_sub(member.length).ok_or_else(too_large)?;
                bytes
            }
        };
        file::read(container, bytes, input, self.guard, &mut FromStart { sink, start: Some(start) })?;
        // The member's checksum is verified only at its end, which the format's reader may not have reached.
        io::copy(&mut Unpacked { archive: checked, kind: "zip", guard: self.guard }, &mut io::sink())?;
        Ok(())
    }
}

/// Limits a member to the length that the archive gives for it, and turns the crate's errors into failures.
struct Checked<R> {
    bytes: R,
    left: u64,
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer).map_err(|error| unpacking_failure("zip", error))?;
        self.left = self.left.checked_sub(count as u64).ok_or_else(|| bomb("unpacks to more than it says"))?;
        Ok(count)
    }
}

/// Gives a member's first record the bookmark of its start, and the others none.
struct FromStart<'a> {
    sink: &'a mut dyn Sink,
    start: Option<Bookmark>,
}

impl Warn for FromStart<'_> {
    fn warn(&mut self, line: u64, warning: &str) {
        self.sink.warn(line, warning);
    }
}

impl Sink for FromStart<'_> {
    fn begin(&mut self, read_as: ReadAs) -> Result<()> {
        self.sink.begin(read_as)
    }

    fn enter_member(&mut self, path: &str) {
        self.sink.enter_member(path);
    }

    fn record(&mut self, record: Record) -> Result<()> {
        self.sink.record(Record { bookmark: self.start.take(), ..record })
    }

    fn flush(&mut self) -> Result<()> {
        self.sink.flush()
    }

    fn note_gap(&mut self, sign: &str) {
        self.sink.note_gap(sign);
    }
}
