//! Keeps track of the file, the part and the record that the reading thread has come to.

use std::sync::Arc;

use super::write_order::ResumePoint;
use crate::read::{Bookmark, Cursor, NO_LINE};
use crate::report::Line;

/// What a file is called.
#[derive(Clone)]
pub(super) struct FileName {
    /// As reports and rejects give it.
    pub(super) address: Arc<str>,
    /// Its key or path, from which the format and the templates' `$file` follow.
    pub(super) path: Arc<str>,
}

/// The file whose records are being read, which may be a member of a zip archive.
#[derive(Clone)]
pub(super) struct CurrentFile {
    pub(super) name: FileName,
    pub(super) records_before: u64,
    pub(super) is_one_of_several: bool,
}

impl CurrentFile {
    pub(super) fn line(&self, number: u64) -> Option<Line> {
        let source = self.is_one_of_several.then(|| Arc::clone(&self.name.address));
        (number != NO_LINE).then_some(Line { number, source })
    }
}

pub(super) struct ReadPosition {
    /// How many of the load's records have been found.
    pub(super) records_found: u64,
    pub(super) file: CurrentFile,
    /// The zip archive of which `file` is a member, or else that file itself.
    outer_file: FileName,
    /// The cursor for the next record, if that is the first of its part.
    part_start: Option<Cursor>,
    /// The current part's place in the source's list, if reading can start again inside that part.
    resumable_part: Option<usize>,
}

impl ReadPosition {
    /// The position in `source` at which reading starts.
    pub(super) fn new(source: FileName, start: ResumePoint, is_one_of_several: bool) -> Self {
        Self {
            records_found: start.records_before,
            file: CurrentFile {
                name: source.clone(),
                records_before: start.cursor.records_before_file,
                is_one_of_several,
            },
            outer_file: source,
            part_start: None,
            resumable_part: None,
        }
    }

    /// The next records are of a part whose bookmarks can be used.
    pub(super) fn enter_resumable(&mut self, part: usize) {
        self.resumable_part = Some(part);
        self.part_start = None;
    }

    /// The next records are of a part that can only be read from its start.
    pub(super) fn enter_whole(&mut self, part: usize) {
        self.resumable_part = None;
        self.part_start = Some(self.cursor(part, None));
    }

    /// The next records are of a listed file, from its start or from a bookmark.
    pub(super) fn enter_listed(&mut self, part: usize, file: FileName, from: Option<Bookmark>) {
        self.enter_resumable(part);
        self.file.is_one_of_several = true;
        self.outer_file = file.clone();
        self.file.name = file;
        if from.is_none() {
            self.file.records_before = self.records_found;
            self.part_start = Some(self.cursor(part, None));
        }
    }

    /// The next records are of a member of the zip archive that is being read.
    pub(super) fn enter_member(&mut self, member: &str) {
        let inside = |outer: &str| Arc::from(format!("{outer}/{member}"));
        let name = FileName { address: inside(&self.outer_file.address), path: inside(&self.outer_file.path) };
        self.file = CurrentFile { name, records_before: self.records_found, is_one_of_several: true };
    }

    /// Counts a record, and gives a cursor if reading can start again at it.
    pub(super) fn count_record(&mut self, bookmark: Option<Bookmark>) -> Option<Cursor> {
        self.records_found += 1;
        let part_start = self.part_start.take();
        let inside_part = self.resumable_part.filter(|_| bookmark.is_some()).map(|part| self.cursor(part, bookmark));
        inside_part.or(part_start)
    }

    pub(super) fn is_at_start_of_file(&self) -> bool {
        self.records_found == self.file.records_before
    }

    fn cursor(&self, part: usize, bookmark: Option<Bookmark>) -> Cursor {
        Cursor { part, bookmark, records_before_file: self.file.records_before }
    }
}
