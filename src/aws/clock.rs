//! The seam for everything that differs from run to run: the time, random numbers and new ids.

use std::fmt::Debug;
use std::ops::Add;
use std::time::{Duration, Instant, SystemTime};

pub(crate) trait Clock: Debug + Send + Sync {
    /// The time that other processes can compare with their own.
    fn now(&self) -> Timestamp;

    /// The time for measuring waits. Like every sleep, it follows Tokio's timer, which a test can pause.
    fn instant(&self) -> Instant {
        tokio::time::Instant::now().into_std()
    }

    /// A seed for jitter.
    fn random(&self) -> u64;

    /// A UUID of version 7, without hyphens. It holds the time at which it was made.
    fn new_id(&self) -> String;
}

#[derive(Debug)]
pub(crate) struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp(0) + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    fn random(&self) -> u64 {
        fastrand::u64(..)
    }

    fn new_id(&self) -> String {
        uuid::Uuid::now_v7().simple().to_string()
    }
}

/// Milliseconds since 1970. Unlike an `Instant`, it means something to another process, and goes on
/// while a machine sleeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Timestamp(pub(crate) u64);

impl Timestamp {
    pub(crate) const NEVER: Self = Self(u64::MAX);

    /// The whole seconds since 1970, as S3 gives an object's time.
    pub(crate) fn seconds(self) -> i64 {
        (self.0 / 1000).cast_signed()
    }

    pub(crate) fn to_rfc3339(self) -> String {
        /// The last time that a four-digit year can show.
        const LATEST_MILLIS: u64 = 253_402_300_799_000;
        let time = SystemTime::UNIX_EPOCH + Duration::from_millis(self.0.min(LATEST_MILLIS));
        humantime::format_rfc3339_seconds(time).to_string()
    }

    /// That much earlier, and at the earliest 1970.
    pub(crate) fn before(self, time: Duration) -> Self {
        Self(self.0.saturating_sub(time.as_millis().try_into().unwrap_or(u64::MAX)))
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
