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
    pub(crate) fn is_retryable(&self) -> bool {
        matches!(self, Self::Environment(_))
    }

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

pub(crate) fn scratch_failed(error: io::Error) -> Error {
    Error::Environment(format!("cannot use a scratch file; TMPDIR chooses its folder: {error}"))
}

/// A name from a user's file, made short and inert for a message.
pub(crate) fn quoted(name: &str) -> String {
    const SHOWN_CHARS: usize = 80;
    let shown: String = name.chars().take(SHOWN_CHARS).collect();
    let ellipsis = if shown.len() < name.len() { "..." } else { "" };
    format!("{shown:?}{ellipsis}")
}

/// The one of `known` that `name` is most likely a slip for.
pub(crate) fn closest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_COMPARED: usize = 256;
    let fold = |name: &str| name.to_lowercase().replace([' ', '-', '_'], "");
    let name = Some(fold(name)).filter(|name| name.len() <= LONGEST_COMPARED)?;
    let near = known.into_iter().filter(|other| other.len() <= LONGEST_COMPARED);
    let slips = near.map(|other| (strsim::osa_distance(&name, &fold(other)), other));
    slips.filter(|(slips, _)| *slips <= (name.len() / 4).min(2)).min().map(|(_, other)| other)
}
