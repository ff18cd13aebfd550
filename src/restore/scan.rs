//! Reads a whole table in parallel, at a pace that leaves capacity for its other readers.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use aws_sdk_dynamodb::operation::scan::ScanOutput;
use aws_sdk_dynamodb::operation::scan::builders::ScanFluentBuilder;
use aws_sdk_dynamodb::types::{AttributeValue, ReturnConsumedCapacity};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::{Mutex, mpsc};

use super::Restorer;
use crate::aws::{Call, FaultKind, MAX_ATTEMPTS, backoff};
use crate::error::{Error, Result};
use crate::item::{Item, from_sdk};
use crate::pacer::{Feedback, Pacer, SHARE_OF_CAPACITY};

const SEGMENTS: i32 = 8;
const RESTORED_AT_ONCE: usize = 2;
/// What a new on-demand table gives.
const STARTING_READ_UNITS: f64 = 12_000.0;
/// A full page of 1 MB, read consistently.
const PAGE_UNITS: u32 = 256;
const MAX_THROTTLES: u32 = 100;
/// Another segment's short page can bring a turn forward.
const LONGEST_WAIT: Duration = Duration::from_millis(50);

/// Sends each item, restored, until the table ends or nothing receives them. Parts are left out.
pub(crate) async fn scan(restorer: &Restorer, max_rcu: Option<NonZeroU32>, items: mpsc::Sender<Item>) -> Result<()> {
    let by_capacity = restorer.capacity.reads.map_or(f64::INFINITY, |units| units * SHARE_OF_CAPACITY);
    let mut pacer = Pacer::new(Instant::now(), STARTING_READ_UNITS);
    pacer.set_ceiling(max_rcu.map_or(by_capacity, |units| units.get().into()));
    let scanner = Scanner { restorer, pacer: Mutex::new(pacer), items };
    tokio::select! {
        scanned = try_join_all((0..SEGMENTS).map(|segment| scanner.read_segment(segment))) => scanned.map(drop),
        () = scanner.items.closed() => Ok(()),
    }
}

struct Scanner<'a> {
    restorer: &'a Restorer,
    pacer: Mutex<Pacer>,
    items: mpsc::Sender<Item>,
}

impl Scanner<'_> {
    async fn read_segment(&self, segment: i32) -> Result<()> {
        let request =
            self.restorer.clients.dynamodb.scan().table_name(&self.restorer.schema.table).consistent_read(true);
        let mut request =
            request.segment(segment).total_segments(SEGMENTS).return_consumed_capacity(ReturnConsumedCapacity::Total);
        loop {
            let page = self.read_page(&request).await?;
            let stored = page.items.into_iter().flatten().filter(|item| !Restorer::is_part(item));
            let mut restored = stream::iter(stored).map(|item| self.restore(item)).buffered(RESTORED_AT_ONCE);
            while let Some(item) = restored.try_next().await? {
                if self.items.send(item).await.is_err() {
                    return Ok(());
                }
            }
            match page.last_evaluated_key.filter(|key| !key.is_empty()) {
                Some(key) => request = request.set_exclusive_start_key(Some(key)),
                None => return Ok(()),
            }
        }
    }

    async fn restore(&self, stored: HashMap<String, AttributeValue>) -> Result<Item> {
        let stored = from_sdk(stored).map_err(Error::Input)?;
        let key = self.restorer.schema.key_attributes(&stored);
        self.restorer
            .restore_item(stored)
            .await
            .map_err(|error| error.within(&format!("item {}", serde_json::json!(key))))
    }

    async fn read_page(&self, request: &ScanFluentBuilder) -> Result<ScanOutput> {
        let call = Call::on_table("dynamodb:Scan", &self.restorer.schema.table);
        let mut failures = 0;
        loop {
            let sent_at = self.take_turn().await;
            let answer = request.clone().send().await.map_err(|error| call.fault(&error));
            let throttled = answer.as_ref().is_err_and(|fault| fault.kind == FaultKind::Throttled);
            let extra_units = answer.as_ref().map_or(0.0, units_for) - f64::from(PAGE_UNITS);
            let refused_items = usize::from(throttled);
            self.pacer
                .lock()
                .await
                .learn(Instant::now(), Feedback { sent_at, items: 1, refused_items, refused_units: 0, extra_units });
            failures += 1;
            match answer {
                Ok(page) => return Ok(page),
                Err(_) if throttled && failures < MAX_THROTTLES => {}
                Err(fault) if fault.kind == FaultKind::Unanswered && failures < MAX_ATTEMPTS => {}
                Err(fault) => return Err(fault.into()),
            }
            tokio::time::sleep(backoff(failures)).await;
        }
    }

    async fn take_turn(&self) -> Instant {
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

/// Each part counts twice, as its parent will fetch it again.
fn units_for(page: &ScanOutput) -> f64 {
    const READ_UNIT_BYTES: f64 = 4096.0;
    let parts = page.items().iter().filter_map(|item| item.get(crate::stored::part::DATA)?.as_b().ok());
    let part_units: f64 = parts.map(|data| data.as_ref().len() as f64 / READ_UNIT_BYTES).sum();
    page.consumed_capacity().and_then(|consumed| consumed.capacity_units).unwrap_or(PAGE_UNITS.into()) + part_units
}
