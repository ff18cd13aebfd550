//! Sorts failed AWS calls by what can be done about them, and words their messages.

use std::fmt;

use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};

use crate::error::{Failure, FailureCode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CallErrorKind {
    /// The call came too fast, or lost a race. Nothing was written.
    Throttled,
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

#[derive(Clone, Debug)]
pub(crate) struct CallError {
    pub(crate) kind: CallErrorKind,
    /// What the load fails with, if the caller has no better use for `kind`.
    pub(crate) failure: Failure,
}

impl CallError {
    pub(crate) fn new(kind: CallErrorKind, message: String) -> Self {
        let code = match kind {
            CallErrorKind::Throttled => FailureCode::Throttled,
            CallErrorKind::Unanswered => FailureCode::NoAnswer,
            CallErrorKind::Missing => FailureCode::ResourceNotFound,
            CallErrorKind::Invalid | CallErrorKind::Changed | CallErrorKind::Fatal => FailureCode::AwsError,
        };
        Self { kind, failure: code.because(message) }
    }

    pub(crate) fn is_transient(&self) -> bool {
        matches!(self.kind, CallErrorKind::Throttled | CallErrorKind::Unanswered)
    }
}

impl From<CallError> for Failure {
    fn from(error: CallError) -> Self {
        error.failure
    }
}

impl From<Failure> for CallError {
    fn from(failure: Failure) -> Self {
        Self { kind: CallErrorKind::Fatal, failure }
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

    /// Awaits one request of the SDK.
    pub(crate) async fn send<T, E>(&self, request: impl Future<Output = Result<T, SdkError<E>>>) -> Result<T, CallError>
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        request.await.map_err(|error| self.error(&error))
    }

    pub(crate) fn failed(&self, kind: CallErrorKind, detail: impl fmt::Display) -> CallError {
        CallError::new(kind, format!("{} on {} failed: {detail}", self.action, self.resource))
    }

    /// For an answer that breaks the service's own documentation.
    pub(crate) fn misbehaved(&self, answer: &str) -> CallError {
        CallError::new(CallErrorKind::Fatal, format!("{} on {} gave {answer}", self.action, self.resource))
    }

    pub(super) fn error<E: ProvideErrorMetadata + std::error::Error + 'static>(
        &self,
        error: &SdkError<E>,
    ) -> CallError {
        let Self { action, resource } = self;
        let status = error.raw_response().map(|response| response.status().as_u16());
        let code = error.code().unwrap_or_default();
        let kind = kind_of(error, code, status);
        let detail = match (code, status) {
            ("", Some(status @ 300..)) => format!("HTTP {status}"),
            ("", _) => causes(error),
            _ => format!("{code}: {}", error.message().unwrap_or("no details")),
        };
        let failure = match code {
            "AccessDenied" | "AccessDeniedException" => {
                FailureCode::AccessDenied.because(format!("permission denied: {action} on {resource} ({detail})"))
            }
            "NoSuchBucket" => {
                let bucket = resource.split('/').nth(2).unwrap_or(resource);
                FailureCode::ResourceNotFound.because(format!("bucket {bucket} does not exist"))
            }
            // The SDK gives missing credentials no code. Only the wording depends on this, and `kind` does not.
            "" if status.is_none() && detail.contains("credential") => {
                let cure =
                    "check the profile's name, sign in again, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
                let cause = detail.lines().next().unwrap_or_default();
                FailureCode::NoCredentials.because(format!("no AWS credentials were found; {cure} ({cause})"))
            }
            "" if matches!(error, SdkError::DispatchFailure(failure) if failure.is_io()) => {
                let cure = "check the network, the region and any endpoint";
                FailureCode::NoAnswer.because(format!("{action} on {resource} could not connect; {cure} ({detail})"))
            }
            "ResourceNotFoundException" => FailureCode::ResourceNotFound
                .because(format!("{resource} does not exist in this account and region, or is not active")),
            _ => return self.failed(kind, detail),
        };
        CallError { kind, failure }
    }
}

/// Goes by codes wherever AWS gives one, as the wording of messages differs between regions.
fn kind_of<E: ProvideErrorMetadata>(error: &SdkError<E>, code: &str, status: Option<u16>) -> CallErrorKind {
    match (code, status) {
        // A disabled KMS key has the code of an invalid item, so only DynamoDB's message can tell them apart.
        ("ValidationException", _) if error.message().is_some_and(|message| message.starts_with("KMS ")) => {
            CallErrorKind::Fatal
        }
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
