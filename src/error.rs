//! Why a load stops.

use std::io;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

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

impl Error {
    /// Says what was being read.
    pub(crate) fn within(self, context: &str) -> Self {
        match self {
            Self::Input(message) => Self::Input(format!("{context}: {message}")),
            Self::Environment(message) => Self::Environment(format!("{context}: {message}")),
        }
    }
}

/// Lets an error travel up through a stack of readers.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|other| Self::Environment(format!("cannot read the file: {other}")))
    }
}

/// A name from a user's file, made short and inert for a message.
pub(crate) fn quoted(name: &str) -> String {
    const SHOWN_CHARS: usize = 80;
    let shown: String = name.chars().take(SHOWN_CHARS).collect();
    let ellipsis = if shown.len() < name.len() { "..." } else { "" };
    format!("{shown:?}{ellipsis}")
}
