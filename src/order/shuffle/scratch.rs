//! Holds the frames that outgrow memory. One unnamed file serves every slot, so it takes one
//! descriptor and vanishes even if the process is killed.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use super::slots::{Portion, SLOTS};

pub(super) struct Scratch {
    file: File,
    /// For each spill, where each slot starts in the file, and where the last one ends.
    runs: Vec<Vec<u64>>,
}

impl Scratch {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile()?, runs: Vec::new() })
    }

    pub(super) fn len(&self) -> u64 {
        self.runs.last().map_or(0, |starts| starts[SLOTS])
    }

    /// Appends one spill. `frames` must come in the order of their slots.
    pub(super) fn write_run<'a>(&mut self, frames: impl Iterator<Item = (usize, &'a [u8])>) -> io::Result<()> {
        let mut end = self.len();
        let mut starts = Vec::with_capacity(SLOTS + 1);
        let mut file = BufWriter::with_capacity(256 << 10, &self.file);
        for (slot, frame) in frames {
            starts.resize(slot + 1, end);
            file.write_all(frame)?;
            end += frame.len() as u64;
        }
        starts.resize(SLOTS + 1, end);
        self.runs.push(starts);
        file.flush()
    }

    pub(super) fn read(&mut self, portion: Portion) -> io::Result<Vec<u8>> {
        let slots = portion.slots();
        let pieces = || self.runs.iter().map(|starts| (starts[slots.start], starts[slots.end] - starts[slots.start]));
        let mut frames = Vec::with_capacity(portion.share_of(pieces().map(|(_, length)| length as usize).sum()));
        let mut piece = Vec::new();
        for (start, length) in pieces().filter(|(_, length)| *length > 0) {
            piece.resize(length as usize, 0);
            self.file.seek(SeekFrom::Start(start))?;
            self.file.read_exact(&mut piece)?;
            portion.keep(&piece, &mut frames)?;
        }
        Ok(frames)
    }
}
