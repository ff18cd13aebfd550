//! Divides a source that nothing has read yet into stretches, which workers stage side by side.

use std::sync::Arc;

use super::chunk::Produced;
use super::part_bytes::PinnedFile;
use super::setup::{Dividing, Pipeline};
use super::write_order::{MAX_SHARES, Place, ResumePoint, Staging, Stretch, WriteOrder};
use crate::error::{Result, internal};
use crate::read::{Bookmark, Cursor, Part, Pinned, row_groups_of};
use crate::report::Progress;
use crate::runtime::Producer;

/// The record numbers reserved for each stretch, as the number of records in earlier files is not known yet. Reports
/// number records within their own file, so the gaps never show.
const NUMBERS_FOR_EACH: u64 = 1 << 40;
/// The attempt numbers reserved for each worker in the names of runs.
const ATTEMPTS_FOR_EACH: u32 = 10_000;
/// An export's manifest has no lengths, so an item is taken to have this many compressed bytes.
const EXPORTED_ITEM_BYTES: u64 = 100;

pub(super) enum Divisible {
    File(Pinned),
    Files(Vec<Unit>),
}

impl Divisible {
    pub(super) fn of(parts: &[Part]) -> Self {
        match parts {
            [Part::File(opened)] => Self::File(opened.pinned.clone()),
            parts => Self::Files(files(parts)),
        }
    }
}

/// A file or a row group, at which a stretch can start.
pub(super) struct Unit {
    /// Its place among the source's parts, or among its file's row groups.
    number: u64,
    cursor: Cursor,
    /// `None` for a listed file.
    records_before: Option<u64>,
    bytes: u64,
}

impl Pipeline<'_> {
    /// A write order for each worker. There are none if the source is too small, or cannot be divided.
    pub(super) async fn divide(&self, source: Divisible, dividing: Dividing) -> Result<Vec<WriteOrder>> {
        let units = match source {
            Divisible::File(pinned) if pinned.length() < Some(dividing.least_bytes) => Vec::new(),
            Divisible::File(pinned) => self.row_groups(pinned).await?,
            Divisible::Files(files) => files,
        };
        let bytes = units.iter().map(|unit| unit.bytes).fold(0, u64::saturating_add);
        let firsts = firsts_of_stretches(&units, bytes);
        if bytes < dividing.least_bytes || firsts.len() < 2 {
            return Ok(Vec::new());
        }
        let order_of = |(place, first): (usize, &&Unit)| {
            let records_before = first.records_before.unwrap_or(place as u64 * NUMBERS_FOR_EACH);
            let resume = (place > 0).then_some(ResumePoint { cursor: first.cursor, records_before });
            let worker = dividing.attempt.checked_mul(MAX_SHARES as u32)?.checked_add(place as u32)?;
            let stretch = Stretch {
                end: firsts.get(place + 1).map(|next| next.number),
                run_offset: worker.checked_mul(ATTEMPTS_FOR_EACH).filter(|number| *number < u32::MAX / 2)?,
                lots: Vec::new(),
            };
            Some(WriteOrder {
                staging: Some(Staging { end: Place { records_before, resume }, ..Staging::default() }),
                stretch: Some(stretch),
                unused_numbers: records_before,
                has_several_files: first.records_before.is_none(),
                effort: self.order.effort,
                ..WriteOrder::default()
            })
        };
        Ok(firsts.iter().enumerate().map(order_of).collect::<Option<_>>().unwrap_or_default())
    }

    /// The row groups of a Parquet file. Any other file has none.
    async fn row_groups(&self, pinned: Pinned) -> Result<Vec<Unit>> {
        let clients = self.clients.clone();
        let format = self.settings.format;
        let mut reading = Producer::spawn(Arc::clone(&clients.machine), move |link| {
            let link = link.clone();
            let file =
                PinnedFile { pinned, clients, link, progress: Progress::default(), bytes_before: 0, fetched: None };
            file.link.send(Produced::RowGroups(row_groups_of(&file, format)?))
        })?;
        let Some(Produced::RowGroups(groups)) = reading.next().await? else {
            return Err(internal("the row groups were not listed"));
        };
        let mut rows_before: u64 = 0;
        let mut units = Vec::new();
        for (group, number) in groups.into_iter().zip(0..) {
            let bookmark = Some(Bookmark::RowGroup { group: number, line: rows_before.saturating_add(1) });
            let cursor = Cursor { bookmark, ..Cursor::default() };
            units.push(Unit { number, cursor, records_before: Some(rows_before), bytes: group.bytes });
            rows_before = rows_before.saturating_add(group.rows);
        }
        Ok(units)
    }
}

fn files(parts: &[Part]) -> Vec<Unit> {
    let mut exported_before: u64 = 0;
    let mut units = Vec::new();
    for (place, part) in parts.iter().enumerate() {
        let (records_before, bytes) = match part {
            Part::File(_) => continue,
            Part::Listed(file) => (None, file.pinned.length().unwrap_or_default()),
            Part::ExportData(data) => {
                let records_before = exported_before;
                exported_before = exported_before.saturating_add(data.records);
                (Some(records_before), data.records.saturating_mul(EXPORTED_ITEM_BYTES))
            }
        };
        units.push(Unit {
            number: place as u64,
            cursor: Cursor { part: place, ..Cursor::default() },
            records_before,
            bytes,
        });
    }
    units
}

/// The first unit of each stretch. The stretches have about equal parts of the units' `bytes`.
fn firsts_of_stretches(units: &[Unit], bytes: u64) -> Vec<&Unit> {
    let share_bytes = bytes.div_ceil(MAX_SHARES as u64).max(1);
    let mut firsts = Vec::new();
    let mut bytes_in_last = share_bytes;
    for unit in units {
        if bytes_in_last >= share_bytes && firsts.len() < MAX_SHARES && (unit.bytes > 0 || firsts.is_empty()) {
            firsts.push(unit);
            bytes_in_last = 0;
        }
        bytes_in_last = bytes_in_last.saturating_add(unit.bytes);
    }
    firsts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn firsts(lengths: &[u64]) -> Vec<u64> {
        let unit = |(&bytes, number)| Unit { number, cursor: Cursor::default(), records_before: None, bytes };
        let units = Vec::from_iter(lengths.iter().zip(0..).map(unit));
        firsts_of_stretches(&units, lengths.iter().sum()).iter().map(|unit| unit.number).collect()
    }

    #[test]
    fn stretches_start_at_the_first_unit_and_have_about_equal_bytes() {
        assert_eq!(firsts(&[0, 5, 0, 5, 0]), [0, 3]);
        assert_eq!(firsts(&[1000, 1, 1, 1]), [0, 1]);
        assert_eq!(firsts(&[7; 320]), Vec::from_iter((0..320).step_by(10)));
        assert_eq!(firsts(&[0, 0]), [0]);
    }
}
