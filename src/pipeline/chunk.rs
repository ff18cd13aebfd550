//! What the reading thread hands to the driver.

use bytes::Bytes;

use super::write_order::PartEntry;
use crate::error::{Failure, Result};
use crate::read::{Cursor, ReadAs, RowGroup};
use crate::report::{Fate, Line, SourceFile};
use crate::settings::Settings;
use crate::transform::TypeSurvey;

pub(super) enum Produced {
    /// Comes before the records of each part, and again if the way in which they are read changes.
    Begin(ReadAs),
    /// Takes the place of `Begin` in a load of several files.
    BeginOneOfSeveral(SourceFile),
    Chunk(Chunk),
    /// A file's row groups, from a thread that reads no records and only finds where workers could divide the file.
    RowGroups(Vec<RowGroup>),
}

/// Some consecutive records, read and transformed.
pub(super) struct Chunk {
    pub(super) records: Vec<ReadRecord>,
    /// The frames of those records' mutations, in their order.
    pub(super) frames: Bytes,
    /// The types that their columns would take, if the destination wants to know.
    pub(super) types: Option<TypeSurvey>,
    /// Warnings about columns that the settings name but no record so far has had.
    pub(super) column_warnings: Result<Vec<String>>,
    /// The warnings that follow the source's last record.
    pub(super) last_warnings: Vec<LineWarning>,
}

pub(super) struct ReadRecord {
    pub(super) line: u64,
    /// Set if reading can start again at this record.
    pub(super) cursor: Option<Cursor>,
    /// Set if the part has a new entry point, from which `cursor` is soon reached.
    pub(super) entry_point: Option<PartEntry>,
    /// The warnings since the record before.
    pub(super) warnings: Vec<LineWarning>,
    pub(super) fate: Fate,
    /// How many of the chunk's frames are this record's.
    pub(super) frames: usize,
    /// What the record's text adds to its segment's digest.
    pub(super) digest: u64,
    pub(super) is_loose_part: bool,
    /// The length of its version, if that is compared as text.
    pub(super) version_length: Option<usize>,
    /// The reason why a mirror must not delete, if this record leaves it unclear which items the source has.
    pub(super) doubt: Option<String>,
}

pub(super) struct LineWarning {
    pub(super) line: Option<Line>,
    pub(super) text: String,
}

/// The warnings since the last record.
#[derive(Default)]
pub(super) struct Warnings {
    pub(super) given: Vec<LineWarning>,
    /// The first of them that the settings make a failure.
    failure: Option<Failure>,
}

impl Warnings {
    pub(super) fn add(&mut self, line: Option<Line>, warning: &str, settings: &Settings) {
        let place = line.as_ref().map(|line| format!("{line}: ")).unwrap_or_default();
        match settings.tolerate_warning(format_args!("{place}{warning}")) {
            Ok(()) => self.given.push(LineWarning { line, text: warning.to_owned() }),
            Err(failure) => self.failure = self.failure.take().or(Some(failure)),
        }
    }

    /// Notes a sign that the file holds only part of its source. That fails a mirror.
    pub(super) fn add_gap(&mut self, sign: &str, settings: &Settings) {
        self.failure = self.failure.take().or(settings.tolerate_gap(sign).err());
    }

    /// Fails if there has been a warning that the settings do not allow.
    pub(super) fn check(&mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }
}
