//! How long a load waits for AWS and for other holders.

use std::time::Duration;

use aws_config::timeout::TimeoutConfig;

/// How long a load waits. The defaults suit AWS, and shorter waits suit tests on local servers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timing {
    /// How long to wait for an answer from DynamoDB or the ledger: 10 seconds.
    pub answer: Duration,
    /// How long a silent holder keeps its load before another may take it over: 10 seconds. A holder saves a
    /// checkpoint five times as often.
    pub lease: Duration,
    /// How long a write that got no answer may still take to land: 15 seconds.
    pub settling: Duration,
    /// How long a load may go without an attempt before it counts as failed: an hour.
    pub abandonment: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            answer: Duration::from_secs(10),
            lease: Duration::from_secs(10),
            settling: Duration::from_secs(15),
            abandonment: Duration::from_secs(3600),
        }
    }
}

impl Timing {
    /// How often a holder saves a checkpoint and renews its lease.
    pub(crate) fn heartbeat(&self) -> Duration {
        self.lease / 5
    }

    /// How long a load's workers may all be silent before a later upload stops waiting for them.
    pub(crate) fn workers_grace(&self) -> Duration {
        self.lease * 6
    }
}

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);

/// The timeout of S3 calls that may carry a whole record. It covers an upload's body, but not a download's.
pub(super) const TRANSFER_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) fn timeouts(attempt: Duration) -> TimeoutConfig {
    TimeoutConfig::builder().connect_timeout(CONNECT_TIMEOUT).operation_attempt_timeout(attempt).build()
}
