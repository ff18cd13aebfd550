//! Cuts a wait short when its load is stopped.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::error::{Failure, FailureCode, Result};

pub(crate) async fn unless_stopped<T>(stop: &CancellationToken, step: impl Future<Output = Result<T>>) -> Result<T> {
    stop.run_until_cancelled(step).await.ok_or_else(stopped)?
}

/// No report shows this failure, as whatever stopped the load has a message of its own.
pub(crate) fn stopped() -> Failure {
    FailureCode::Stopped.because("the load was stopped")
}

pub(crate) async fn sleep_unless_stopped(stop: &CancellationToken, time: Duration) -> Result<()> {
    stop.run_until_cancelled(tokio::time::sleep(time)).await.ok_or_else(stopped)
}
