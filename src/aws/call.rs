//! Sorts failed AWS calls by what can be done about them, and retries those worth retrying.

use std::time::Duration;

use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};

use crate::error::{Failure, FailureCode};

/// With `backoff`, a call that keeps failing is given up after about 20 seconds of waiting.
pub(crate) const MAX_ATTEMPTS: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CallErrorKind {
    /// Refused for its pace, or in a race. Nothing was written.
    Throttled,
    /// No clear answer came. A write may have landed, or may yet.
    Unanswered,
    /// Refused for what it holds.
    Invalid,
    /// The table or object is not there.
    Missing,
    /// A condition failed: the object is another version by now, or the name is taken.
    Changed,
    Fatal,
}

#[derive(Clone, Debug)]
pub(crate) struct CallError {
    pub(crate) kind: CallErrorKind,
    pub(crate) message: String,
}

impl From<CallError> for Failure {
    fn from(fault: CallError) -> Self {
        FailureCode::AwsError.because(fault.message)
    }
}

/// An IAM action and what it acts on, which is what a person needs to mend a failure.
#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub(crate) action: &'static str,
    pub(crate) resource: String,
}

impl Call {
    pub(crate) fn on_table(action: &'static str, table: &str) -> Self {
        Self { action, resource: format!("table {table}") }
    }

    pub(crate) fn on_object(action: &'static str, bucket: &str, key: &str) -> Self {
        Self { action, resource: format!("s3://{bucket}/{key}") }
    }

    /// Tries `attempt` until it succeeds, fails for good, or has had its attempts.
    pub(crate) async fn retry<T, E, F>(&self, mut attempt: impl FnMut() -> F) -> Result<T, CallError>
    where
        F: Future<Output = Result<T, SdkError<E>>>,
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        let mut failures = 0;
        loop {
            // Boxed, or a caller's future would nest past the compiler's default depth limit.
            let fault = match Box::pin(attempt()).await {
                Ok(output) => return Ok(output),
                Err(error) => self.fault(&error),
            };
            failures += 1;
            if failures == MAX_ATTEMPTS || !matches!(fault.kind, CallErrorKind::Throttled | CallErrorKind::Unanswered) {
                return Err(fault);
            }
            tokio::time::sleep(backoff(failures)).await;
        }
    }

    pub(crate) fn fault<E: ProvideErrorMetadata + std::error::Error + 'static>(
        &self,
        error: &SdkError<E>,
    ) -> CallError {
        let Self { action, resource } = self;
        let status = error.raw_response().map(|response| response.status().as_u16());
        let code = error.code().unwrap_or_default();
        let detail = match (code, status) {
            ("", Some(status @ 300..)) => format!("HTTP {status}"),
            ("", _) => causes(error),
            _ => format!("{code}: {}", error.message().unwrap_or("no details")),
        };
        let message = match code {
            "AccessDenied" | "AccessDeniedException" => format!("permission denied: {action} on {resource} ({detail})"),
            "NoSuchBucket" => format!("bucket {} does not exist", resource.split('/').nth(2).unwrap_or(resource)),
            "" if status.is_none() && detail.contains("credential") => {
                let cure =
                    "check the profile's name, sign in again, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
                format!("no AWS credentials were found; {cure} ({})", detail.lines().next().unwrap_or_default())
            }
            "" if matches!(error, SdkError::DispatchFailure(failure) if failure.is_io()) => {
                format!(
                    "{action} on {resource} could not connect; check the network, the region and any endpoint ({detail})"
                )
            }
            "ResourceNotFoundException" => {
                format!("{resource} does not exist in this account and region, or is not active")
            }
            _ => format!("{action} on {resource} failed: {detail}"),
        };
        // A disabled key of the table's has the code of an invalid item, so only its message can tell.
        let is_of_key = code == "ValidationException" && error.message().is_some_and(|it| it.starts_with("KMS "));
        CallError { kind: if is_of_key { CallErrorKind::Fatal } else { kind_of(error, code, status) }, message }
    }
}

/// Goes by codes alone: the wording of messages differs between regions.
fn kind_of<E>(error: &SdkError<E>, code: &str, status: Option<u16>) -> CallErrorKind {
    match (code, status) {
        ("ProvisionedThroughputExceededException" | "ThrottlingException" | "RequestLimitExceeded", _)
        | ("SlowDown" | "Throttling", _)
        | (_, Some(429)) => CallErrorKind::Throttled,
        ("ValidationException" | "ItemCollectionSizeLimitExceededException", _) | (_, Some(413)) => {
            CallErrorKind::Invalid
        }
        ("NoSuchBucket", _) => CallErrorKind::Fatal,
        ("ResourceNotFoundException", _) | (_, Some(404)) => CallErrorKind::Missing,
        ("ExecutionAlreadyExists", _) | (_, Some(412)) => CallErrorKind::Changed,
        ("ConditionalRequestConflict" | "TransactionConflictException", _) => CallErrorKind::Throttled,
        ("RequestTimeout" | "ReplicatedWriteConflictException", _) | (_, Some(408 | 500 | 502..=504)) => {
            CallErrorKind::Unanswered
        }
        _ => match error {
            SdkError::TimeoutError(_) | SdkError::ResponseError(_) => CallErrorKind::Unanswered,
            // Missing credentials or a missing region arrive as "other", with no retry kind.
            SdkError::DispatchFailure(failure) if !failure.is_other() || failure.as_other().is_some() => {
                CallErrorKind::Unanswered
            }
            // A success whose body could not be read.
            _ if status == Some(200) => CallErrorKind::Unanswered,
            _ => CallErrorKind::Fatal,
        },
    }
}

fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// How long to wait after the given number of failures in a row.
pub(crate) fn backoff(failures: u32) -> Duration {
    let longest = Duration::from_millis(25 << failures.min(9)).min(Duration::from_secs(8));
    longest.mul_f64(0.5 + fastrand::f64() / 2.0)
}
