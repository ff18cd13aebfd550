//! Notices versions in text that differ in length, as those may not sort as intended.

use crate::error::quoted;
use crate::settings::Settings;

/// Must see the records in their order, so that the same ones are warned of on any number of threads.
#[derive(Default)]
pub(crate) struct VersionLengths {
    first: Option<usize>,
}

impl VersionLengths {
    /// Gives a warning if this length is not that of the first version.
    pub(crate) fn see(&mut self, length: usize, settings: &Settings) -> Option<String> {
        let name = settings.compared_version().filter(|_| *self.first.get_or_insert(length) != length)?;
        let problem = "differs in length from the first, and is compared as text, in which 9 beats 10";
        Some(format!("the version {} {problem}", quoted(name)))
    }
}
