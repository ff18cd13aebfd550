//! Decides when a read may go, and how many items it asks for.

use std::num::NonZeroU32;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::aws::{CallError, CallErrorKind, Capacity, Clients, retry_while};
use crate::error::Result;
use crate::write::{Feedback, Pacer, SHARE_OF_CAPACITY};

/// The read units a second that a new on-demand table gives.
const STARTING_UNITS: f64 = 12_000.0;
/// A quarter of a full page. The SDK takes about ten times a page's size in memory.
const MOST_REQUEST_UNITS: f64 = 64.0;
/// A request's units are spent at once, so they are no more than this many seconds' worth of the ceiling.
const REQUEST_SECONDS: f64 = 0.1;
/// A request asks for at most this many times the items that have been read, as the next ones may be far larger.
const GROWTH: f64 = 16.0;
const MAX_THROTTLED_TRIES: u32 = 100;
/// A wait for the pacer is cut into pieces, as another request's short answer can end it early.
const LONGEST_WAIT: Duration = Duration::from_millis(50);

/// The pace that all reads of one table share.
pub(crate) struct ReadPace {
    pub(super) clients: Clients,
    pub(super) table: String,
    /// The units of a request with no limit of its own.
    usual_units: f64,
    state: Mutex<State>,
}

struct State {
    pacer: Pacer,
    request_units: f64,
    /// What an item has lately cost.
    item_units: f64,
    items_read: usize,
}

/// What one read consumed, from which the pace sizes the next.
pub(super) struct Cost {
    pub(super) units: f64,
    /// How many items were read.
    pub(super) items: usize,
    /// The units that each such item would add to a larger request.
    pub(super) item_units: f64,
}

/// The permission to send one request.
struct Grant {
    at: Instant,
    items: usize,
    units: u32,
}

impl ReadPace {
    pub(crate) fn new(clients: &Clients, table: &str, capacity: &Capacity, max_rcu: Option<NonZeroU32>) -> Self {
        let by_capacity = capacity.reads.map_or(f64::INFINITY, |units| units * SHARE_OF_CAPACITY);
        let ceiling = max_rcu.map_or(by_capacity, |units| units.get().into());
        let mut pacer = Pacer::new(clients.clock.instant(), STARTING_UNITS);
        pacer.set_ceiling(ceiling);
        let request_units = (ceiling * REQUEST_SECONDS).clamp(1.0, MOST_REQUEST_UNITS);
        let state = State { pacer, request_units, item_units: 0.0, items_read: 0 };
        Self { clients: clients.clone(), table: table.to_owned(), usual_units: request_units, state: Mutex::new(state) }
    }

    /// Keeps each request under about this many units, until the next call.
    pub(crate) fn limit_requests(&self, units: Option<f64>) {
        self.lock().request_units = units.map_or(self.usual_units, |units| units.clamp(1.0, self.usual_units));
    }

    /// Waits for the pacer and charges it, for reads that do not go through `send`.
    pub(crate) async fn wait_and_charge(&self, units: f64) {
        let ready_at = self.lock().pacer.ready_at();
        tokio::time::sleep_until(ready_at.into()).await;
        self.lock().pacer.correct(units);
    }

    /// How many items a request should now ask for. `send` explains the arguments.
    pub(super) fn fitting_items(&self, most_items: usize, least_units: f64) -> usize {
        self.lock().fitting_items(most_items, least_units)
    }

    /// Sends a read in its turn, until it has an answer. `read` is told how many items to ask for, up to `most_items`,
    /// each of which costs at least `least_units`.
    pub(super) async fn send<T, F>(&self, most_items: usize, least_units: f64, read: impl Fn(usize) -> F) -> Result<T>
    where
        F: Future<Output = Result<(T, Cost), CallError>>,
    {
        let try_once = || async {
            let grant = self.wait_for_grant(most_items, least_units).await;
            let answer = read(grant.items).await;
            self.learn(&grant, answer.as_ref().map(|(_, cost)| cost));
            answer.map(|(found, _)| found)
        };
        let wants_retry = |answer: &Result<T, CallError>, tries| match answer {
            Err(error) if error.kind == CallErrorKind::Throttled => tries < MAX_THROTTLED_TRIES,
            Err(error) => error.allows_retry(tries),
            Ok(_) => false,
        };
        Ok(retry_while(&*self.clients.clock, try_once, wants_retry).await?)
    }

    async fn wait_for_grant(&self, most_items: usize, least_units: f64) -> Grant {
        loop {
            let now = self.clients.clock.instant();
            let ready_at = {
                let mut state = self.lock();
                if state.pacer.ready_at() <= now {
                    return state.grant(now, most_items, least_units);
                }
                state.pacer.ready_at()
            };
            tokio::time::sleep((ready_at - now).min(LONGEST_WAIT)).await;
        }
    }

    fn learn(&self, grant: &Grant, answer: Result<&Cost, &CallError>) {
        let spent = f64::from(grant.units);
        let mut state = self.lock();
        let (extra_units, is_throttled) = match answer {
            Ok(cost) => (cost.units - spent, false),
            Err(error) if error.kind == CallErrorKind::Throttled => (-spent, true),
            // A read whose answer was lost may have been billed.
            Err(_) => (0.0, false),
        };
        if let Some(cost) = answer.ok().filter(|cost| cost.items > 0) {
            state.items_read = state.items_read.saturating_add(cost.items);
            state.item_units = cost.item_units.max(state.item_units / 2.0);
        }
        let feedback = Feedback {
            sent_at: grant.at,
            items: 1,
            throttled_items: is_throttled.into(),
            throttled_units: 0,
            extra_units,
        };
        state.pacer.learn(self.clients.clock.instant(), feedback);
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn fitting_items(&self, most_items: usize, least_units: f64) -> usize {
        let fitting = (self.request_units / self.item_units.max(least_units)).min(self.items_read as f64 * GROWTH);
        (fitting as usize).min(most_items).max(1)
    }

    fn grant(&mut self, now: Instant, most_items: usize, least_units: f64) -> Grant {
        let items = self.fitting_items(most_items, least_units);
        let item_units = self.item_units.max(least_units);
        // Until an item's size is known, a request counts as a full one.
        let units = if self.items_read == 0 { self.request_units } else { items as f64 * item_units };
        let units = units.ceil().max(1.0) as u32;
        self.pacer.spend(now, units);
        Grant { at: now, items, units }
    }
}
