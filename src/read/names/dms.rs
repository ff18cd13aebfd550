//! Tells the files of a DMS full load by their names.

use super::path::split_name;
use crate::settings::{Envelope, Settings};

/// DMS counts them in hexadecimal, as in `LOAD0000000A.csv.gz`.
pub(crate) fn is_full_load(path: &str) -> bool {
    let (_, name) = split_name(path);
    name.strip_prefix("LOAD").is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
}

/// Whether a file goes before the others of its folder. DMS names its change files by time, so they sort before the
/// full load that they follow.
pub(crate) fn comes_first(path: &str, settings: &Settings) -> bool {
    settings.envelope == Some(Envelope::Dms) && is_full_load(path)
}
