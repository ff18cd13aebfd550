//! The one retry loop, and the backoff between its tries.

use std::time::Duration;

use super::call::CallError;
use super::clock::Clock;

/// Exponential backoff with jitter.
pub(crate) struct Backoff(fastrand::Rng);

impl Backoff {
    pub(crate) fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    /// How long to wait after this many failures in a row.
    pub(crate) fn after(&mut self, failures: u32) -> Duration {
        let longest = Duration::from_millis(25 << failures.min(9)).min(Duration::from_secs(8));
        longest.mul_f64(0.5 + self.0.f64() / 2.0)
    }
}

/// Repeats `call` while `wants_retry` says so of its result and of the number of tries so far.
pub(crate) async fn retry_while<T, F: Future<Output = T>>(
    clock: &dyn Clock,
    mut call: impl FnMut() -> F,
    wants_retry: impl Fn(&T, u32) -> bool,
) -> T {
    let mut backoff = Backoff::new(clock.random());
    let mut tries = 0;
    loop {
        // The call is boxed, or a caller's future would nest past the compiler's default depth limit.
        let result = Box::pin(call()).await;
        tries += 1;
        if !wants_retry(&result, tries) {
            return result;
        }
        drop(result);
        tokio::time::sleep(backoff.after(tries)).await;
    }
}

/// Repeats a call that is safe to repeat, while its error may pass.
pub(crate) async fn retry<T, F: Future<Output = Result<T, CallError>>>(
    clock: &dyn Clock,
    call: impl FnMut() -> F,
) -> Result<T, CallError> {
    retry_while(clock, call, |result, tries| result.as_ref().is_err_and(|error| error.allows_retry(tries))).await
}
