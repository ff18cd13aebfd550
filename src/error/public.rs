//! The error of the public API.

use std::io;

use super::failure::Failure;

/// Why a load or a read stopped. Messages reach logs, so they never hold a record's values.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input is at fault, and trying it again would end the same way.
    #[error("{0}")]
    Input(String),
    /// Something around the input is at fault: a permission, the network, the time allowed.
    #[error("{0}")]
    Environment(String),
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        if failure.retryable { Self::Environment(failure.message) } else { Self::Input(failure.message) }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|other| Failure::from(other).into())
    }
}
