//! Reads a whole table in parallel, at a pace that leaves capacity for its other readers.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use futures::future::try_join_all;
use tokio::sync::Mutex;

use crate::aws::{CallError, CallErrorKind, Capacity, Clients, ScanPage, ScanRequest, retry_while};
use crate::error::Result;
use crate::model::{Item, Value, part};
use crate::write::{Feedback, Pacer, SHARE_OF_CAPACITY};

/// The table is read as this many ranges at once.
const RANGES: i32 = 8;
/// The read units a second that a new on-demand table gives.
const STARTING_READ_UNITS: f64 = 12_000.0;
/// The read units of a full page of 1 MB, read consistently.
const PAGE_UNITS: u32 = 256;
const MAX_THROTTLED_TRIES: u32 = 100;
/// A wait for the pacer is cut into pieces, as another range's short page can end it early.
const LONGEST_WAIT: Duration = Duration::from_millis(50);

pub(crate) struct Scanner<'a> {
    clients: &'a Clients,
    table: &'a str,
    pacer: Mutex<Pacer>,
}

impl<'a> Scanner<'a> {
    pub(crate) fn new(clients: &'a Clients, table: &'a str, capacity: &Capacity, max_rcu: Option<NonZeroU32>) -> Self {
        let by_capacity = capacity.reads.map_or(f64::INFINITY, |units| units * SHARE_OF_CAPACITY);
        let mut pacer = Pacer::new(clients.clock.instant(), STARTING_READ_UNITS);
        pacer.set_ceiling(max_rcu.map_or(by_capacity, |units| units.get().into()));
        Self { clients, table, pacer: Mutex::new(pacer) }
    }

    /// Visits every page of items, read consistently.
    pub(crate) async fn visit(&self, visit: impl AsyncFn(Vec<Item>) -> Result<()>) -> Result<()> {
        try_join_all((0..RANGES).map(|range| self.read_range(range, &visit))).await?;
        Ok(())
    }

    async fn read_range(&self, range: i32, visit: &impl AsyncFn(Vec<Item>) -> Result<()>) -> Result<()> {
        let wants_retry = |answer: &Result<ScanPage, CallError>, tries| match answer {
            Err(error) if error.kind == CallErrorKind::Throttled => tries < MAX_THROTTLED_TRIES,
            Err(error) => error.allows_retry(tries),
            Ok(_) => false,
        };
        let mut after = None;
        loop {
            let request = ScanRequest { table: self.table, range, ranges: RANGES, after: after.as_ref() };
            let page = retry_while(&*self.clients.clock, || self.read_page(request), wants_retry).await?;
            visit(page.items).await?;
            after = page.last_key;
            if after.is_none() {
                return Ok(());
            }
        }
    }

    async fn read_page(&self, request: ScanRequest<'_>) -> Result<ScanPage, CallError> {
        let sent_at = self.wait_for_pace().await;
        let answer = self.clients.tables.scan(request).await;
        let is_throttled = answer.as_ref().is_err_and(|error| error.kind == CallErrorKind::Throttled);
        let extra_units = answer.as_ref().map_or(0.0, units_for) - f64::from(PAGE_UNITS);
        let feedback =
            Feedback { sent_at, items: 1, throttled_items: is_throttled.into(), throttled_units: 0, extra_units };
        self.pacer.lock().await.learn(self.clients.clock.instant(), feedback);
        answer
    }

    async fn wait_for_pace(&self) -> Instant {
        loop {
            let mut pacer = self.pacer.lock().await;
            let now = self.clients.clock.instant();
            let wait = pacer.ready_at().saturating_duration_since(now);
            if wait.is_zero() {
                pacer.spend(now, PAGE_UNITS);
                return now;
            }
            drop(pacer);
            tokio::time::sleep(wait.min(LONGEST_WAIT)).await;
        }
    }
}

/// A split value's parts count twice, as an export fetches each again for its parent.
fn units_for(page: &ScanPage) -> f64 {
    const READ_UNIT_BYTES: f64 = 4096.0;
    let part_bytes: usize = page.items.iter().filter_map(|item| item.get(part::DATA)).map(Value::size).sum();
    page.read_units.unwrap_or(PAGE_UNITS.into()) + part_bytes as f64 / READ_UNIT_BYTES
}
