//! A mistake in the settings, and where the rules have it.

use crate::error::quoted;

/// A setting that no file could satisfy: the name that it is about, and what is wrong.
pub(crate) struct Mistake {
    pub(crate) name: String,
    pub(crate) problem: String,
}

impl Mistake {
    pub(crate) fn about(name: &str, problem: &str) -> Self {
        Self { name: name.to_owned(), problem: format!("{} {problem}", quoted(name)) }
    }
}
