//! Why one record is rejected.

use std::fmt;

use super::wording::quoted;

/// The kind of a reject. Rejects give it in snake case, so a name never changes. The manual lists them all.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter, strum::EnumString, strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum RejectCode {
    MalformedRecord,
    CutRecord,
    UnnamedValue,
    RepeatedName,
    RepeatedHeader,
    Note,
    MissingKey,
    InvalidKey,
    WrongType,
    NumberOutOfRange,
    InvalidValue,
    ReservedForm,
    MissingValue,
    UnavailableValue,
    ItemTooLarge,
    TooManyValues,
    KeyConflict,
    ExpressionFailed,
    InvalidVersion,
    DeleteNotAllowed,
    UnsupportedWrite,
    ItemNotFound,
    OutOfScope,
    ChangedSince,
    RejectedByTable,
}

impl RejectCode {
    pub(crate) fn because(self, message: impl Into<String>) -> Reason {
        Reason(Box::new(Details { code: self, message: message.into(), attribute: None }))
    }

    pub(crate) fn name(self) -> &'static str {
        self.into()
    }
}

/// Code that sees only a value words the end of a sentence, such as "is not a number". Its caller
/// supplies the subject with `about`. Boxed, so that the result for a good value stays small.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Reason(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    code: RejectCode,
    message: String,
    attribute: Option<String>,
}

impl Reason {
    pub(crate) fn code(&self) -> RejectCode {
        self.0.code
    }

    /// The column or attribute at fault, if it is one.
    pub(crate) fn attribute(&self) -> Option<&str> {
        self.0.attribute.as_deref()
    }

    /// Makes a column or an attribute the subject of the message.
    pub(crate) fn about(mut self, name: &str) -> Self {
        self.0.attribute = Some(name.to_owned());
        self.prefixed(&quoted(name))
    }

    /// Notes the column or attribute at fault, and leaves the message as it is.
    pub(crate) fn blaming(mut self, name: Option<&str>) -> Self {
        self.0.attribute = name.map(str::to_owned);
        self
    }

    /// Puts words and a space before the message.
    pub(crate) fn prefixed(mut self, words: &str) -> Self {
        self.0.message = format!("{words} {}", self.0.message);
        self
    }

    pub(crate) fn suffixed(mut self, text: &str) -> Self {
        self.0.message += text;
        self
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0.message)
    }
}
