//! Sorts failed AWS calls by what can be done about them. Whatever the SDK would retry is retried.

use std::time::SystemTime;

use aws_runtime::retries::classifiers::{THROTTLING_ERRORS, TRANSIENT_ERRORS};
use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_s3::primitives::DateTime;

use super::date::date_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CallErrorKind {
    /// The call came too fast, or lost a race. Nothing was written.
    Throttled,
    /// The credentials had expired, or the clock was off. Nothing was written, and the SDK corrects both for the
    /// next try.
    Unauthenticated,
    /// No clear answer came. A write may have landed, or may yet.
    Unanswered,
    /// The service rejected what the call holds.
    Invalid,
    /// The table or object is not there.
    Missing,
    /// A condition failed: the object is another version by now, or the name is taken.
    Changed,
    Fatal,
}

/// Transient errors that count as throttling, beside those that the SDK lists.
const BUSY_ERRORS: [&str; 4] =
    ["ConditionalRequestConflict", "KMS.ThrottlingException", "OperationAborted", "TransactionConflictException"];
// The SDK keeps the next two lists private, in its `retries::classifiers` and `service_clock_skew`.
const STALE_SIGNATURE_ERRORS: [&str; 4] =
    ["ExpiredToken", "ExpiredTokenException", "InvalidSignatureException", "RequestTimeTooSkewed"];
/// These have other causes too, so the clock is blamed only if it is off. The answer to a HEAD has no code.
const POSSIBLE_SKEW_ERRORS: [&str; 4] = ["AccessDeniedException", "AuthFailure", "SignatureDoesNotMatch", ""];
const SKEW_SECONDS: u64 = 4 * 60;

/// Goes by codes wherever AWS gives one, as the wording of messages differs between regions.
pub(super) fn kind_of<E: ProvideErrorMetadata>(error: &SdkError<E>, code: &str, status: Option<u16>) -> CallErrorKind {
    match (code, status) {
        // A KMS error has the code of an invalid item, so only DynamoDB's message can tell them apart.
        ("ValidationException", _) if error.message().is_some_and(|message| message.starts_with("KMS ")) => {
            let is_throttled = error.message().is_some_and(|message| message.contains("ThrottlingException"));
            if is_throttled { CallErrorKind::Throttled } else { CallErrorKind::Fatal }
        }
        _ if THROTTLING_ERRORS.contains(&code) || BUSY_ERRORS.contains(&code) => CallErrorKind::Throttled,
        _ if STALE_SIGNATURE_ERRORS.contains(&code) => CallErrorKind::Unauthenticated,
        (_, Some(400 | 401 | 403)) if POSSIBLE_SKEW_ERRORS.contains(&code) && is_clock_off(error) => {
            CallErrorKind::Unauthenticated
        }
        _ if TRANSIENT_ERRORS.contains(&code) => CallErrorKind::Unanswered,
        (_, Some(429)) => CallErrorKind::Throttled,
        ("ValidationException" | "ItemCollectionSizeLimitExceededException", _) | (_, Some(413)) => {
            CallErrorKind::Invalid
        }
        ("NoSuchBucket", _) => CallErrorKind::Fatal,
        ("ResourceNotFoundException", _) | (_, Some(404)) => CallErrorKind::Missing,
        ("ExecutionAlreadyExists", _) | (_, Some(412)) => CallErrorKind::Changed,
        ("InternalError" | "ReplicatedWriteConflictException", _) | (_, Some(408 | 500 | 502..=504)) => {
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

fn is_clock_off<E>(error: &SdkError<E>) -> bool {
    let now = DateTime::from(SystemTime::now()).secs();
    error.raw_response().and_then(date_of).is_some_and(|date| date.abs_diff(now) > SKEW_SECONDS)
}
