//! The names by which a stored value is recognised.

/// Marks a pointer, and names the attribute that holds gathered attributes.
pub(crate) const MARK: &str = "_riffle";
/// The folder of the work bucket that holds offloaded values, in a folder for each load.
pub(crate) const VALUES: &str = "values/";

const TYPES: [&str; 10] = ["S", "N", "B", "BOOL", "NULL", "L", "M", "SS", "NS", "BS"];

pub(super) fn known_type(name: &[u8]) -> Result<&'static str, BadForm> {
    TYPES.into_iter().find(|known| known.as_bytes() == name).ok_or(BadForm::Malformed)
}

/// Why a value that is marked as stored cannot be read. The message completes a sentence about its attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum BadForm {
    #[error("is marked as a value that Riffle stored, but is malformed")]
    Malformed,
    #[error("is in a stored format that this release of Riffle does not know")]
    UnknownVersion,
}
