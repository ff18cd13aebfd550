//! Reads a whole table in parallel, at a pace that leaves capacity for its other readers.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use aws_sdk_dynamodb::operation::scan::ScanOutput;
use aws_sdk_dynamodb::operation::scan::builders::ScanFluentBuilder;
use aws_sdk_dynamodb::types::{AttributeValue, ReturnConsumedCapacity};
use futures::future::try_join_all;
use tokio::sync::Mutex;

use crate::aws::{Call, CallErrorKind, Capacity, Clients, MAX_ATTEMPTS, backoff};
use crate::error::Result;
use crate::model::part;
use crate::write::{Feedback, Pacer, SHARE_OF_CAPACITY};

const SEGMENTS: i32 = 8;
/// What a new on-demand table gives.
const STARTING_READ_UNITS: f64 = 12_000.0;
/// A full page of 1 MB, read consistently.
const PAGE_UNITS: u32 = 256;
const MAX_THROTTLES: u32 = 100;
/// Another segment's short page can bring a turn forward.
const LONGEST_WAIT: Duration = Duration::from_millis(50);

pub(crate) type Page = Vec<HashMap<String, AttributeValue>>;

pub(crate) struct Scanner<'a> {
    clients: &'a Clients,
    table: &'a str,
    pacer: Mutex<Pacer>,
}

impl<'a> Scanner<'a> {
    pub(crate) fn new(clients: &'a Clients, table: &'a str, capacity: &Capacity, max_rcu: Option<NonZeroU32>) -> Self {
        let by_capacity = capacity.reads.map_or(f64::INFINITY, |units| units * SHARE_OF_CAPACITY);
        let mut pacer = Pacer::new(Instant::now(), STARTING_READ_UNITS);
        pacer.set_ceiling(max_rcu.map_or(by_capacity, |units| units.get().into()));
        Self { clients, table, pacer: Mutex::new(pacer) }
    }

    /// Visits every page, read consistently.
    pub(crate) async fn visit(&self, visit: impl AsyncFn(Page) -> Result<()>) -> Result<()> {
        try_join_all((0..SEGMENTS).map(|segment| self.read_segment(segment, &visit))).await.map(drop)
    }

    async fn read_segment(&self, segment: i32, visit: &impl AsyncFn(Page) -> Result<()>) -> Result<()> {
        let request = self.clients.dynamodb.scan().table_name(self.table).consistent_read(true);
        let mut request =
            request.segment(segment).total_segments(SEGMENTS).return_consumed_capacity(ReturnConsumedCapacity::Total);
        loop {
            let page = self.read_page(&request).await?;
            visit(page.items.unwrap_or_default()).await?;
            match page.last_evaluated_key.filter(|key| !key.is_empty()) {
                Some(key) => request = request.set_exclusive_start_key(Some(key)),
                None => return Ok(()),
            }
        }
    }

    async fn read_page(&self, request: &ScanFluentBuilder) -> Result<ScanOutput> {
        let call = Call::on_table("dynamodb:Scan", self.table);
        let mut failures = 0;
        loop {
            let sent_at = self.wait_for_pace().await;
            let answer = request.clone().send().await.map_err(|error| call.fault(&error));
            let throttled = answer.as_ref().is_err_and(|fault| fault.kind == CallErrorKind::Throttled);
            let extra_units = answer.as_ref().map_or(0.0, units_for) - f64::from(PAGE_UNITS);
            let throttled_items = usize::from(throttled);
            self.pacer.lock().await.learn(
                Instant::now(),
                Feedback { sent_at, items: 1, throttled_items, throttled_units: 0, extra_units },
            );
            failures += 1;
            match answer {
                Ok(page) => return Ok(page),
                Err(_) if throttled && failures < MAX_THROTTLES => {}
                Err(fault) if fault.kind == CallErrorKind::Unanswered && failures < MAX_ATTEMPTS => {}
                Err(fault) => return Err(fault.into()),
            }
            tokio::time::sleep(backoff(failures)).await;
        }
    }

    async fn wait_for_pace(&self) -> Instant {
        loop {
            let mut pacer = self.pacer.lock().await;
            let now = Instant::now();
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

/// Each part counts twice, as an export fetches it again for its parent.
fn units_for(page: &ScanOutput) -> f64 {
    const READ_UNIT_BYTES: f64 = 4096.0;
    let parts = page.items().iter().filter_map(|item| item.get(part::DATA)?.as_b().ok());
    let part_units: f64 = parts.map(|data| data.as_ref().len() as f64 / READ_UNIT_BYTES).sum();
    page.consumed_capacity().and_then(|consumed| consumed.capacity_units).unwrap_or(PAGE_UNITS.into()) + part_units
}
