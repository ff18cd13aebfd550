//! The text inside items.

/// A name or a string. One of up to 24 bytes needs no allocation, and most are that short.
pub(crate) type Text = compact_str::CompactString;
