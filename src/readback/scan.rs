//! Reads ranges of a table side by side.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::try_join_all;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use tokio_util::sync::CancellationToken;

use super::pace::{Cost, ReadPace};
use crate::aws::{Capacity, KeyRange, Page, PageRequest};
use crate::error::Result;
use crate::model::{Item, READ_UNIT_BYTES, item_size};

/// A table is cut into a range for each 4 GiB, within these bounds.
const LEAST_RANGES: u64 = 8;
const MOST_RANGES: u64 = 32;
const RANGE_BYTES: u64 = 4 << 30;
const QUERIES_AT_ONCE: usize = 8;
/// A range is read from one partition at a time, and takes at most half of the read units that a partition gives.
const RANGE_UNITS_A_SECOND: f64 = 1500.0;

/// What is left to read of a range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct UnreadRange {
    pub(crate) range: KeyRange,
    /// The last key that has been read.
    pub(crate) after: Option<Item>,
}

impl UnreadRange {
    pub(crate) fn whole(range: KeyRange) -> Self {
        Self { range, after: None }
    }

    pub(crate) fn of_table(capacity: &Capacity) -> Vec<Self> {
        let count = (capacity.bytes / RANGE_BYTES).clamp(LEAST_RANGES, MOST_RANGES) as i32;
        (0..count).map(|number| Self::whole(KeyRange::Segment { number, count })).collect()
    }
}

/// The pages of some ranges as they come, each with its range. Once `give_up` is cancelled, only those that have been
/// asked for still come.
pub(crate) fn read_ranges(
    pace: &Arc<ReadPace>,
    ranges: Vec<UnreadRange>,
    give_up: CancellationToken,
) -> BoxStream<'static, Result<(KeyRange, Page)>> {
    let is_scan = ranges.iter().all(|unread| matches!(unread.range, KeyRange::Segment { .. }));
    let at_once = if is_scan { MOST_RANGES as usize } else { QUERIES_AT_ONCE };
    let pace = Arc::clone(pace);
    let with_range = move |unread: UnreadRange| {
        let range = unread.range.clone();
        pages(Arc::clone(&pace), unread, give_up.clone()).map_ok(move |page| (range.clone(), page)).boxed()
    };
    stream::iter(ranges).map(with_range).flatten_unordered(at_once).boxed()
}

/// Visits every page of the table. The visits of different ranges overlap.
pub(crate) async fn visit_table(
    pace: &Arc<ReadPace>,
    capacity: &Capacity,
    visit: impl AsyncFn(Vec<Item>) -> Result<()>,
) -> Result<()> {
    let visit_range =
        |unread| pages(Arc::clone(pace), unread, CancellationToken::new()).try_for_each(|page| visit(page.items));
    try_join_all(UnreadRange::of_table(capacity).into_iter().map(visit_range)).await.map(drop)
}

fn pages(pace: Arc<ReadPace>, unread: UnreadRange, give_up: CancellationToken) -> BoxStream<'static, Result<Page>> {
    let start = Some((unread, pace.clients.clock.instant()));
    let next_page = move |left: Option<(UnreadRange, Instant)>| {
        let pace = Arc::clone(&pace);
        let left = left.filter(|_| !give_up.is_cancelled());
        async move {
            let Some((unread, due_at)) = left else { return Ok(None) };
            tokio::time::sleep_until(due_at.into()).await;
            let sent_at = pace.clients.clock.instant();
            let page = read_page(&pace, &unread).await?;
            let rest = Duration::try_from_secs_f64(page.read_units / RANGE_UNITS_A_SECOND).unwrap_or_default();
            let left = page.last_key.clone().map(|key| (UnreadRange { after: Some(key), ..unread }, sent_at + rest));
            Ok(Some((page, left)))
        }
    };
    stream::try_unfold(start, next_page).boxed()
}

async fn read_page(pace: &ReadPace, UnreadRange { range, after }: &UnreadRange) -> Result<Page> {
    let read = |limit| async move {
        let request = PageRequest { table: &pace.table, range, after: after.as_ref(), limit };
        let page = pace.clients.tables.read_page(request).await?;
        let bytes: usize = page.items.iter().map(item_size).sum();
        let items = page.items.len();
        let item_units = bytes as f64 / READ_UNIT_BYTES / items.max(1) as f64;
        let cost = Cost { units: page.read_units, items, item_units };
        Ok((page, cost))
    };
    pace.send(i32::MAX as usize, 0.0, read).await
}
