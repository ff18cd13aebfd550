//! How long a load waits for AWS and for other holders, and the clock that they share.

use std::ops::Add;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// How long a load waits. The defaults suit AWS, and shorter waits suit tests on local servers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timing {
    /// For an answer from DynamoDB or the ledger: 10 seconds.
    pub answer: Duration,
    /// For a silent holder, before its load is taken over: 10 seconds. A holder saves its place five
    /// times as often.
    pub lease: Duration,
    /// For a write that got no answer, which is then taken to have landed if it ever will: 15 seconds.
    pub settling: Duration,
    /// For anything to resume a load, before it counts as failed: an hour.
    pub abandonment: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        let [answer, lease, settling, abandonment] = [10, 10, 15, 3600].map(Duration::from_secs);
        Self { answer, lease, settling, abandonment }
    }
}

impl Timing {
    pub(crate) fn heartbeat(&self) -> Duration {
        self.lease / 5
    }

    /// How long a load's workers may all be silent before a later upload stops waiting for them.
    pub(crate) fn workers_grace(&self) -> Duration {
        self.lease * 6
    }
}

/// Milliseconds since 1970. Unlike an `Instant`, it means something to another process, and goes on
/// while a machine sleeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Timestamp(pub(crate) u64);

impl Timestamp {
    pub(crate) const NEVER: Self = Self(u64::MAX);

    pub(crate) fn now() -> Self {
        Self(0) + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    pub(crate) fn to_system_time(self) -> SystemTime {
        /// The last that a four-digit year can show.
        const LATEST_MILLIS: u64 = 253_402_300_799_000;
        SystemTime::UNIX_EPOCH + Duration::from_millis(self.0.min(LATEST_MILLIS))
    }

    /// Zero if `earlier` is later.
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, time: Duration) -> Self {
        Self(self.0.saturating_add(time.as_millis().try_into().unwrap_or(u64::MAX)))
    }
}
