//! A load's write order. The format calls it the plan, and its bins buckets.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::order::Summary;
use crate::pipeline::{Place, ResumePoint, Runs, Segment, Staging, WriteOrder};
use crate::read::{Bookmark, Cursor, ExportWindow, TextPosition};

#[derive(Serialize, Deserialize)]
pub(super) struct StoredOrder {
    segments: Vec<StoredSegment>,
    is_whole: bool,
    staging: Option<StoredStaging>,
    only: Option<Range<u32>>,
    #[serde(default)]
    export: Option<StoredWindow>,
}

#[derive(Serialize, Deserialize)]
struct StoredSegment {
    end: StoredPlace,
    digest: u64,
    buckets: Range<u32>,
    runs: Option<Vec<(u32, Range<u32>)>>,
}

#[derive(Serialize, Deserialize)]
struct StoredStaging {
    end: StoredPlace,
    #[serde(with = "StoredSummary")]
    summary: Summary,
    runs: Vec<(u32, Range<u32>)>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Summary")]
struct StoredSummary {
    digest: u64,
    records: u64,
    bytes: u64,
    slot_bytes: u64,
}

#[derive(Serialize, Deserialize)]
struct StoredWindow {
    table: String,
    from: Option<i64>,
    to: i64,
}

#[derive(Serialize, Deserialize)]
struct StoredPlace {
    records_before: u64,
    /// A cursor, and the number of records before it.
    bookmark: Option<(StoredCursor, u64)>,
}

/// The format does not say which kind of cursor this is. That follows from the source, as `CursorKind` has it.
#[derive(Serialize, Deserialize)]
struct StoredCursor {
    offset: u64,
    line: u64,
    in_array: bool,
}

/// What a stored cursor's `offset` counts.
#[derive(Clone, Copy)]
enum CursorKind {
    Parts,
    RowGroups,
    TextBytes,
}

impl StoredOrder {
    pub(super) fn into_order(self, is_parquet: bool) -> WriteOrder {
        let kind = match self.export {
            Some(_) => CursorKind::Parts,
            None if is_parquet => CursorKind::RowGroups,
            None => CursorKind::TextBytes,
        };
        let segment = |StoredSegment { end, digest, buckets, runs }| Segment {
            end: end.into_place(kind),
            digest,
            bins: buckets,
            runs: runs.map(Runs),
        };
        let staging =
            |StoredStaging { end, summary, runs }| Staging { end: end.into_place(kind), summary, runs: Runs(runs) };
        WriteOrder {
            segments: self.segments.into_iter().map(segment).collect(),
            is_whole: self.is_whole,
            staging: self.staging.map(staging),
            only_bins: self.only,
            export: self.export.map(|StoredWindow { table, from, to }| ExportWindow { table, from, to }),
        }
    }
}

impl From<WriteOrder> for StoredOrder {
    fn from(order: WriteOrder) -> Self {
        let segment = |Segment { end, digest, bins, runs }| StoredSegment {
            end: end.into(),
            digest,
            buckets: bins,
            runs: runs.map(|runs| runs.0),
        };
        let staging = |Staging { end, summary, runs }| StoredStaging { end: end.into(), summary, runs: runs.0 };
        Self {
            segments: order.segments.into_iter().map(segment).collect(),
            is_whole: order.is_whole,
            staging: order.staging.map(staging),
            only: order.only_bins,
            export: order.export.map(|ExportWindow { table, from, to }| StoredWindow { table, from, to }),
        }
    }
}

impl StoredPlace {
    fn into_place(self, kind: CursorKind) -> Place {
        let resume = self.bookmark.map(|(StoredCursor { offset, line, in_array }, records_before)| {
            let cursor = match kind {
                CursorKind::Parts => Cursor { part: offset as usize, bookmark: None },
                CursorKind::RowGroups => Cursor { part: 0, bookmark: Some(Bookmark::RowGroup { group: offset, line }) },
                CursorKind::TextBytes => {
                    Cursor { part: 0, bookmark: Some(Bookmark::Text(TextPosition { offset, line, in_array })) }
                }
            };
            ResumePoint { cursor, records_before }
        });
        Place { records_before: self.records_before, resume }
    }
}

impl From<Place> for StoredPlace {
    /// Only an export has several parts, and those have no bookmarks. So a part and a bookmark never come together.
    fn from(place: Place) -> Self {
        let bookmark = place.resume.map(|ResumePoint { cursor, records_before }| {
            let stored = match cursor.bookmark {
                None => StoredCursor { offset: cursor.part as u64, line: 1, in_array: false },
                Some(Bookmark::RowGroup { group, line }) => StoredCursor { offset: group, line, in_array: false },
                Some(Bookmark::Text(TextPosition { offset, line, in_array })) => {
                    StoredCursor { offset, line, in_array }
                }
            };
            (stored, records_before)
        });
        Self { records_before: place.records_before, bookmark }
    }
}
