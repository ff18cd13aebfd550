//! The functions that an expression can call, and the types that they take and give.

use strum::IntoEnumIterator;

use super::types::Type;
use crate::error::closest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub(crate) enum Function {
    Lower,
    Upper,
    Trim,
    Substring,
    Replace,
    Length,
    Split,
    BeginsWith,
    Contains,
    Coalesce,
    Nullif,
    Round,
    Floor,
    Ceil,
    Abs,
    Md5,
    Sha256,
    Shard,
    Epoch,
    Utc,
    ParseTime,
    FormatTime,
}

pub(super) struct Signature {
    /// The parameters as the manual writes them.
    pub(super) usage: &'static str,
    pub(super) parameters: &'static [Type],
    pub(super) required: usize,
    pub(super) result: Type,
}

impl Function {
    pub(crate) fn name(self) -> &'static str {
        self.into()
    }

    /// The last parameter of `coalesce` may repeat.
    pub(super) fn signature(self) -> Signature {
        use Type::{Any, Boolean, List, Number, Text, Time};
        let (usage, parameters, required, result): (_, &[Type], _, _) = match self {
            Self::Lower | Self::Upper | Self::Trim => ("text", &[Text], 1, Text),
            Self::Substring => ("text, start[, length]", &[Text, Number, Number], 2, Text),
            Self::Replace => ("text, old, new", &[Text, Text, Text], 3, Text),
            Self::Length => ("value", &[Any], 1, Number),
            Self::Split => ("text, separator", &[Text, Text], 2, List),
            Self::BeginsWith => ("text, start", &[Text, Text], 2, Boolean),
            Self::Contains => ("value, part", &[Any, Any], 2, Boolean),
            Self::Coalesce => ("value, ...", &[Any], 1, Any),
            Self::Nullif => ("value, other", &[Any, Any], 2, Any),
            Self::Round => ("number[, decimals]", &[Number, Number], 1, Number),
            Self::Floor | Self::Ceil | Self::Abs => ("number", &[Number], 1, Number),
            Self::Md5 | Self::Sha256 => ("value", &[Text], 1, Text),
            Self::Shard => ("value, n", &[Text, Number], 2, Number),
            Self::Epoch => ("time", &[Time], 1, Number),
            Self::Utc => ("time", &[Time], 1, Time),
            Self::ParseTime => ("text, format[, zone]", &[Text, Text, Text], 2, Time),
            Self::FormatTime => ("time, format[, zone]", &[Time, Text, Text], 2, Text),
        };
        Signature { usage, parameters, required, result }
    }

    /// The function that an unknown name most likely stands for, as a typo or as another system's name for it.
    pub(crate) fn likely(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "lcase" | "lowercase" => Self::Lower,
            "ucase" | "uppercase" => Self::Upper,
            "strip" | "btrim" => Self::Trim,
            "substr" | "left" => Self::Substring,
            "len" | "size" | "char_length" => Self::Length,
            "split_part" | "string_split" => Self::Split,
            "starts_with" | "startswith" => Self::BeginsWith,
            "ifnull" | "nvl" | "default" => Self::Coalesce,
            "ceiling" => Self::Ceil,
            "hash" => Self::Shard,
            "unix_timestamp" | "to_unixtime" => Self::Epoch,
            "strptime" | "to_date" | "to_timestamp" => Self::ParseTime,
            "strftime" | "to_char" | "date_format" | "year" | "extract" => Self::FormatTime,
            other => closest(other, Self::iter().map(Self::name))?.parse().ok()?,
        })
    }

    pub(super) fn usage(self) -> String {
        format!("{}({})", self.name(), self.signature().usage)
    }
}
