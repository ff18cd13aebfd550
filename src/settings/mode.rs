//! How a record is written.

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
    /// Replace it or remove it, as the record says
    Changes,
}
