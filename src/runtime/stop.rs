//! Cuts a wait short when its load is stopped.

use tokio_util::sync::CancellationToken;

use crate::error::{Failure, FailureCode, Result};

pub(crate) async fn unless_stopped<T>(stop: &CancellationToken, step: impl Future<Output = Result<T>>) -> Result<T> {
    stop.run_until_cancelled(step).await.ok_or_else(stopped)?
}

/// Never shown: whatever stopped the load has a message of its own.
pub(crate) fn stopped() -> Failure {
    FailureCode::Stopped.because("the load was stopped")
}
