//! How a record is written, and what each way asks of the other settings.

use super::Settings;
use crate::error::Error;

/// What a record does to the item under its key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Mode {
    /// Replace it
    #[default]
    Put,
    /// Write only where there is none
    Insert,
    /// Replace it only where its version attribute is lower or missing
    Newer,
    /// Set the record's attributes, keep its others, and create it if it is missing
    Merge,
    /// The same, but reject the record if it is missing
    Update,
    /// Remove it, if deletes are allowed
    Delete,
}

impl Settings {
    pub(crate) fn merges(&self) -> bool {
        matches!(self.mode, Some(Mode::Merge | Mode::Update))
    }

    /// Apart from `check`, as flags may supply what a rule lacks.
    pub(crate) fn check_mode(&self) -> Result<(), Error> {
        Err(Error::Input(String::from(match self.mode.unwrap_or_default() {
            Mode::Newer if self.version_attribute.is_none() => "mode newer needs --version-attribute",
            Mode::Delete if !self.allow_deletes => "mode delete needs --allow-deletes",
            Mode::Insert | Mode::Newer | Mode::Update | Mode::Delete if self.split_list.is_some() => {
                "--split-list works only in modes put and merge, as a list's elements would not share their record's fate"
            }
            _ if self.remove_marker.is_some() && self.mode.is_none() => {
                "--remove-marker needs a --mode, as the default would replace each item whole"
            }
            _ if self.remove_marker.as_deref() == Some("") => "--remove-marker cannot be empty",
            _ => return Ok(()),
        })))
    }
}
