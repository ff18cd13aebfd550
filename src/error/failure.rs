//! Why a load or a command stops.

use std::io;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// The kind of a failure. Reports give it in snake case, so a name never changes. The manual lists them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum FailureCode {
    InvalidSettings,
    InvalidEvent,
    SourceNotFound,
    SourceChanged,
    UnsupportedFormat,
    WrongEncoding,
    MalformedFile,
    BadHeader,
    LimitExceeded,
    ExportMismatch,
    ExportOutOfOrder,
    FolderIncomplete,
    NeverLoaded,
    TooManyRejects,
    AllRejected,
    StrictWarning,
    BrakeTripped,
    PartialSource,
    MirrorOutOfOrder,
    CannotUndo,
    TableReplaced,
    CannotResume,
    NoProgress,
    RecordsUnaccounted,
    NotForBulkPut,
    UnreadableValue,
    AccessDenied,
    NoCredentials,
    ResourceNotFound,
    Throttled,
    NoAnswer,
    AwsError,
    SourceUnavailable,
    ExportNotReady,
    LocalIo,
    LedgerUnreadable,
    LedgerConflict,
    Deadline,
    Abandoned,
    Stopped,
    Internal,
    /// Another release stored the failure, with no code or with one that this release lacks.
    Unknown,
}

impl FailureCode {
    pub(crate) fn because(self, message: impl Into<String>) -> Failure {
        Failure { code: self, message: message.into(), retryable: self.is_retryable() }
    }

    pub(crate) fn name(self) -> &'static str {
        self.into()
    }

    /// Whether the cause lies outside the input, so that another try may end differently.
    pub(crate) fn is_retryable(self) -> bool {
        matches!(
            self,
            Self::AccessDenied
                | Self::NoCredentials
                | Self::ResourceNotFound
                | Self::Throttled
                | Self::NoAnswer
                | Self::AwsError
                | Self::SourceUnavailable
                | Self::ExportNotReady
                | Self::LocalIo
                | Self::LedgerUnreadable
                | Self::LedgerConflict
                | Self::Deadline
                | Self::Abandoned
                | Self::Stopped
                | Self::Internal
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Failure {
    pub(crate) code: FailureCode,
    /// The message reaches logs, so it never holds a record's values.
    pub(crate) message: String,
    /// Initially the code's default. The ledger stores it, and clears it when a newer upload ends all retries.
    pub(crate) retryable: bool,
}

impl Failure {
    /// Puts in front of the message what was being worked on.
    pub(crate) fn within(self, context: &str) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }
}

/// Lets a failure travel up through a stack of readers.
impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        Self::other(failure)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|other| FailureCode::LocalIo.because(format!("cannot read the file: {other}")))
    }
}

pub(crate) fn scratch_failed(error: io::Error) -> Failure {
    FailureCode::LocalIo.because(format!("cannot use a scratch file; TMPDIR chooses its folder: {error}"))
}

/// For what only a fault in Riffle can cause, such as a task that panicked.
pub(crate) fn internal(error: impl ToString) -> Failure {
    FailureCode::Internal.because(error.to_string())
}
