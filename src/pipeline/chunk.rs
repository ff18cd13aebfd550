//! What the reading thread hands to the driver.

use bytes::Bytes;

use crate::error::Result;
use crate::read::{Cursor, Fields, ReadAs};
use crate::report::{Fate, Line, SourceFile};

pub(super) enum Produced {
    /// Comes before the records of each part, and again if the way in which they are read changes.
    Begin(ReadAs),
    /// Takes the place of `Begin` in a load of several files.
    BeginOneOfSeveral(SourceFile),
    Chunk(Chunk),
}

/// Some consecutive records, read and transformed.
pub(super) struct Chunk {
    pub(super) records: Vec<ReadRecord>,
    /// The frames of those records' mutations, in their order.
    pub(super) frames: Bytes,
    /// What to say of the columns that the settings name, going by all the records so far.
    pub(super) column_warnings: Result<Vec<String>>,
    /// The warnings that follow the source's last record.
    pub(super) last_warnings: Vec<LineWarning>,
}

pub(super) struct ReadRecord {
    pub(super) line: u64,
    /// Set if reading can start again at this record.
    pub(super) cursor: Option<Cursor>,
    /// The warnings since the record before.
    pub(super) warnings: Vec<LineWarning>,
    pub(super) fate: Fate,
    /// How many of the chunk's frames are this record's.
    pub(super) frames: usize,
    /// What the record's text adds to its segment's digest.
    pub(super) digest: u64,
    pub(super) is_loose_part: bool,
    /// Why a mirror may delete nothing, if this record leaves unclear which items the source has.
    pub(super) doubt: Option<String>,
    /// The record as its file has it, if the destination wants to see that.
    pub(super) fields: Option<Box<Fields>>,
}

pub(super) struct LineWarning {
    pub(super) line: Option<Line>,
    pub(super) text: String,
}
