//! The names by which a stored value is recognised.

/// Marks a pointer, and names the attribute that holds gathered attributes.
pub(crate) const MARK: &str = "_riffle";

const TYPES: [&str; 10] = ["S", "N", "B", "BOOL", "NULL", "L", "M", "SS", "NS", "BS"];

pub(super) const MALFORMED: &str = "is marked as a value that Riffle stored, but is malformed";

pub(super) const UNKNOWN_VERSION: &str = "is in a stored format that this release of Riffle does not know";

pub(super) fn known_type(name: &[u8]) -> Result<&'static str, &'static str> {
    TYPES.into_iter().find(|known| known.as_bytes() == name).ok_or(MALFORMED)
}
