//! A call to AWS, and the message for its failure.

use std::fmt;

use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};

use super::error_kind::{CallErrorKind, kind_of};
use crate::error::{Failure, FailureCode};

/// A call that keeps failing is given up after this many tries, and about 20 seconds of backoff.
const MAX_TRIES: u32 = 10;
/// Credentials that the SDK cannot renew stay expired, so authentication errors get fewer tries.
const MAX_UNAUTHENTICATED_TRIES: u32 = 4;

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
            _ => FailureCode::AwsError,
        };
        Self { kind, failure: code.because(message) }
    }

    /// Whether another try is worth making, after this many.
    pub(crate) fn allows_retry(&self, tries: u32) -> bool {
        match self.kind {
            CallErrorKind::Throttled | CallErrorKind::Unanswered => tries < MAX_TRIES,
            CallErrorKind::Unauthenticated => tries < MAX_UNAUTHENTICATED_TRIES,
            _ => false,
        }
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

const WRONG_REGION_ERRORS: [&str; 3] =
    ["AuthorizationHeaderMalformed", "IllegalLocationConstraintException", "PermanentRedirect"];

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
        let is_misdirected = status == Some(301) || WRONG_REGION_ERRORS.contains(&code);
        let failure = match code {
            _ if is_misdirected && action.starts_with("s3:") => {
                let region = error.raw_response().and_then(|response| response.headers().get("x-amz-bucket-region"));
                let region = region.map_or("another region".to_owned(), |region| format!("region {region}"));
                let cure = "a load works in one region, which --region sets, so use a bucket in that of the table";
                FailureCode::AwsError.because(format!("{resource} is in {region}; {cure} ({detail})"))
            }
            "InvalidObjectState" => {
                let cure = "restore it with aws s3api restore-object, and try again once that has finished";
                FailureCode::SourceUnavailable.because(format!("{resource} is archived; {cure}"))
            }
            "ExpiredToken" | "ExpiredTokenException" => {
                let cure = "sign in again, or renew those in the environment";
                FailureCode::NoCredentials.because(format!("the AWS credentials have expired; {cure} ({detail})"))
            }
            _ if kind == CallErrorKind::Unauthenticated => {
                return self.failed(kind, format!("check this machine's clock, and the secret key ({detail})"));
            }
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

fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
