//! A load's write order. The format calls it the plan, and its bins buckets.

use std::num::{NonZeroU32, NonZeroU64};
use std::ops::{Not, Range};

use serde::{Deserialize, Serialize};

use super::entry_point::StoredEntryPoint;
use crate::model::Effort;
use crate::order::Summary;
use crate::pipeline::{Place, ResumePoint, Runs, Segment, Staging, Stretch, WriteOrder};
use crate::read::{Bookmark, Cursor, ExportWindow, TextPosition};

#[derive(Serialize, Deserialize)]
pub(super) struct StoredOrder {
    segments: Vec<StoredSegment>,
    is_whole: bool,
    staging: Option<StoredStaging>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    entry_point: Option<StoredEntryPoint>,
    only: Option<Range<u32>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stretch: Option<StoredStretch>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    unused_numbers: Option<NonZeroU64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    staging_workers: Option<NonZeroU32>,
    #[serde(default)]
    export: Option<StoredWindow>,
    #[serde(default, skip_serializing_if = "Not::not")]
    has_several_files: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    is_comparing: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    measures_compression: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    undo: Vec<(u32, Range<u32>)>,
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
struct StoredStretch {
    end: Option<u64>,
    run_offset: u32,
    lots: Vec<StoredStaging>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Summary")]
pub(super) struct StoredSummary {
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

/// Without `file`, the format does not say which kind of cursor this is. That then follows from the source.
#[derive(Serialize, Deserialize)]
struct StoredCursor {
    offset: u64,
    line: u64,
    in_array: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    file: Option<StoredFile>,
}

/// In a load of several files or a stretch, which part a cursor is in, and what the cursor's `offset` counts there.
#[derive(Serialize, Deserialize)]
struct StoredFile {
    part: usize,
    records_before: u64,
    kind: CursorKind,
}

/// What a stored cursor's `offset` counts.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum CursorKind {
    Parts,
    RowGroups,
    TextBytes,
    Members,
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
            entry_point: self.entry_point.and_then(StoredEntryPoint::into_entry),
            only_bins: self.only,
            stretch: self.stretch.map(|StoredStretch { end, run_offset, lots }| Stretch {
                end,
                run_offset,
                lots: lots.into_iter().map(staging).collect(),
            }),
            staging_workers: self.staging_workers.map_or(0, NonZeroU32::get),
            unused_numbers: self.unused_numbers.map_or(0, NonZeroU64::get),
            export: self.export.map(|StoredWindow { table, from, to }| ExportWindow { table, from, to }),
            has_several_files: self.has_several_files,
            is_comparing: self.is_comparing,
            effort: if self.measures_compression { Effort::BySample } else { Effort::DefaultLevel },
            undo: Runs(self.undo),
        }
    }
}

impl From<WriteOrder> for StoredOrder {
    fn from(order: WriteOrder) -> Self {
        // A worker's entry does not show what kind of source it reads.
        let has_own_kind = order.has_several_files || order.stretch.is_some();
        let place = |place| StoredPlace::of(place, has_own_kind);
        let segment = |Segment { end, digest, bins, runs }| StoredSegment {
            end: place(end),
            digest,
            buckets: bins,
            runs: runs.map(|runs| runs.0),
        };
        let staging = |Staging { end, summary, runs }| StoredStaging { end: place(end), summary, runs: runs.0 };
        Self {
            segments: order.segments.into_iter().map(segment).collect(),
            is_whole: order.is_whole,
            staging: order.staging.map(staging),
            entry_point: order.entry_point.map(Into::into),
            only: order.only_bins,
            stretch: order.stretch.map(|Stretch { end, run_offset, lots }| StoredStretch {
                end,
                run_offset,
                lots: lots.into_iter().map(staging).collect(),
            }),
            staging_workers: NonZeroU32::new(order.staging_workers),
            unused_numbers: NonZeroU64::new(order.unused_numbers),
            export: order.export.map(|ExportWindow { table, from, to }| StoredWindow { table, from, to }),
            has_several_files: order.has_several_files,
            is_comparing: order.is_comparing,
            measures_compression: order.effort == Effort::BySample,
            undo: order.undo.0,
        }
    }
}

impl StoredPlace {
    fn of(place: Place, has_own_kind: bool) -> Self {
        let stored = |resume: ResumePoint| (StoredCursor::of(resume.cursor, has_own_kind), resume.records_before);
        Self { records_before: place.records_before, bookmark: place.resume.map(stored) }
    }

    fn into_place(self, kind: CursorKind) -> Place {
        let live = |(cursor, records_before): (StoredCursor, u64)| ResumePoint {
            cursor: cursor.into_cursor(kind),
            records_before,
        };
        Place { records_before: self.records_before, resume: self.bookmark.map(live) }
    }
}

impl StoredCursor {
    fn of(Cursor { part, bookmark, records_before_file }: Cursor, has_own_kind: bool) -> Self {
        let (kind, offset, line, in_array) = match bookmark {
            None => (CursorKind::Parts, part as u64, 1, false),
            Some(Bookmark::Member(member)) => (CursorKind::Members, member as u64, 1, false),
            Some(Bookmark::RowGroup { group, line }) => (CursorKind::RowGroups, group, line, false),
            Some(Bookmark::Text(TextPosition { offset, line, in_array })) => {
                (CursorKind::TextBytes, offset, line, in_array)
            }
        };
        let file = has_own_kind.then_some(StoredFile { part, records_before: records_before_file, kind });
        Self { offset, line, in_array, file }
    }

    /// `kind` is used for a cursor that has no `file`, and so no kind of its own.
    fn into_cursor(self, kind: CursorKind) -> Cursor {
        let Self { offset, line, in_array, file } = self;
        let StoredFile { part, records_before, kind } = file.unwrap_or(StoredFile { part: 0, records_before: 0, kind });
        let (part, bookmark) = match kind {
            CursorKind::Parts => (offset as usize, None),
            CursorKind::Members => (part, Some(Bookmark::Member(offset as usize))),
            CursorKind::RowGroups => (part, Some(Bookmark::RowGroup { group: offset, line })),
            CursorKind::TextBytes => (part, Some(Bookmark::Text(TextPosition { offset, line, in_array }))),
        };
        Cursor { part, bookmark, records_before_file: records_before }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_load_of_an_earlier_release_goes_on_compressing_as_that_did() {
        let earlier = json!({"segments": [], "is_whole": false, "staging": null, "only": null, "export": null});
        let order = StoredOrder::deserialize(&earlier).unwrap().into_order(false);
        assert_eq!((order.effort, json!(StoredOrder::from(order))), (Effort::DefaultLevel, earlier));
        assert_eq!(StoredOrder::from(WriteOrder::default()).into_order(false).effort, Effort::BySample);
    }

    #[test]
    fn a_cursor_into_one_of_several_files_keeps_its_file_and_its_kind() {
        let kinds = [
            ("parts", 3, 1, None),
            ("members", 5, 1, Some(Bookmark::Member(5))),
            ("row_groups", 5, 9, Some(Bookmark::RowGroup { group: 5, line: 9 })),
            ("text_bytes", 5, 9, Some(Bookmark::Text(TextPosition { offset: 5, line: 9, in_array: false }))),
        ];
        for (kind, offset, line, bookmark) in kinds {
            let file = json!({"part": 3, "records_before": 40, "kind": kind});
            let stored = json!({"offset": offset, "line": line, "in_array": false, "file": file});
            let cursor = Cursor { part: 3, bookmark, records_before_file: 40 };
            assert_eq!(json!(StoredCursor::of(cursor, true)), stored);
            assert_eq!(StoredCursor::deserialize(stored).unwrap().into_cursor(CursorKind::TextBytes), cursor);
        }
    }
}
