//! The types of the language.

/// What is known of a node's value before any record is seen. Any value may be NULL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    /// Only the record can tell.
    Any,
    Boolean,
    Number,
    Text,
    Time,
    List,
}

impl Type {
    /// When values of several types meet, all are read as the first of these that one of them has.
    pub(crate) const BY_PRECEDENCE: [Self; 3] = [Self::Time, Self::Boolean, Self::Number];

    pub(crate) fn described(self) -> &'static str {
        match self {
            Self::Any => "a value",
            Self::Boolean => "a condition",
            Self::Number => "a number",
            Self::Text => "text",
            Self::Time => "a time",
            Self::List => "a list",
        }
    }
}
