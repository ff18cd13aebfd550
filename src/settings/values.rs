//! The values that settings take. Flags and rules spell them the same way.

use std::str::FromStr;
use std::time::Duration;

use serde::de::{Deserialize, Deserializer, Error};
use serde::ser::{Serialize, Serializer};

use super::allowance::Allowance;
use super::dialect::Dialect;
use super::expression::Condition;
use super::kind::Kind;

/// A number of bytes, written as `64KiB`, `2MB` or `1000`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub usize);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bytes = text.parse::<bytesize::ByteSize>().ok().and_then(|size| size.as_u64().try_into().ok());
        bytes.map(Self).ok_or_else(|| "expected a size such as 256MiB".to_owned())
    }
}

/// A length of time, written as `7d` or `36h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period(pub Duration);

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        humantime::parse_duration(text).map(Self).map_err(|_| "expected a time with its unit, such as 7d".to_owned())
    }
}

pub(crate) fn parse_units(text: &str) -> Result<std::num::NonZeroU32, &'static str> {
    text.parse().map_err(|_| "expected a whole number of units, 1 or more")
}

#[cfg(feature = "cli")]
pub(super) fn parse_line(text: &str) -> Result<std::num::NonZeroU64, &'static str> {
    text.parse().map_err(|_| "expected a line's number, counted from 1")
}

/// A file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Delimited text under a header row.
    Csv,
    /// The same, separated by tabs.
    Tsv,
    /// JSON objects: in an array, one to a line, or one after another.
    Json,
    /// One JSON object to a line.
    JsonLines,
    /// JSON in which every value names its DynamoDB type.
    DynamoDbJson,
    /// Ion text, as DynamoDB exports it.
    Ion,
    /// Apache Parquet.
    Parquet,
    /// An Excel workbook.
    Xlsx,
    /// Riffle's own rejects, whose originals are read again.
    Rejects,
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.to_ascii_lowercase().as_str() {
            "csv" => Ok(Self::Csv),
            "tsv" => Ok(Self::Tsv),
            "json" => Ok(Self::Json),
            "jsonl" | "ndjson" => Ok(Self::JsonLines),
            "dynamodb-json" => Ok(Self::DynamoDbJson),
            "ion" => Ok(Self::Ion),
            "parquet" => Ok(Self::Parquet),
            "xlsx" => Ok(Self::Xlsx),
            "rejects" => Ok(Self::Rejects),
            _ => Err("expected csv, tsv, json, jsonl, dynamodb-json, ion, parquet, xlsx or rejects".to_owned()),
        }
    }
}

/// The character between the values of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delimiter(pub(crate) u8);

impl FromStr for Delimiter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.as_bytes() {
            b"tab" | br"\t" => Ok(Self(b'\t')),
            &[byte] if !matches!(byte, b'"' | b'\r' | b'\n') => Ok(Self(byte)),
            _ => Err("expected \"tab\" or one ASCII character, other than a quote or a line break".to_owned()),
        }
    }
}

/// The character before a number's decimals: `.` or `,`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DecimalMark(pub(crate) char);

impl FromStr for DecimalMark {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().ok().filter(|mark| ".,".contains(*mark)).map(Self).ok_or("expected a comma or a point".to_owned())
    }
}

/// The character between a number's groups of three digits: `,`, `.`, `'` or `space`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThousandsMark(pub(crate) char);

impl FromStr for ThousandsMark {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mark = if text == "space" { Some(' ') } else { text.parse().ok().filter(|mark| ",.' ".contains(*mark)) };
        mark.map(Self).ok_or("expected a comma, a point, an apostrophe or \"space\"".to_owned())
    }
}

/// A JSON Pointer, such as `/data/items`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pointer(pub(crate) String);

impl Pointer {
    pub(crate) fn steps(&self) -> Vec<String> {
        self.0.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")).collect()
    }
}

impl FromStr for Pointer {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.is_empty() || text.starts_with('/') {
            Ok(Self(text.to_owned()))
        } else {
            Err(format!("expected a JSON Pointer, such as /{}", text.trim_start_matches(['$', '.']).replace('.', "/")))
        }
    }
}

/// A text encoding, named by its WHATWG label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding(pub(crate) &'static encoding_rs::Encoding);

impl FromStr for Encoding {
    type Err = String;

    fn from_str(label: &str) -> Result<Self, String> {
        encoding_rs::Encoding::for_label_no_replacement(label.as_bytes())
            .map(Self)
            .ok_or_else(|| "expected an encoding such as windows-1252, shift_jis or utf-16le".to_owned())
    }
}

/// What to do with an item that does not fit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Oversize {
    /// Compress its largest values, and offload those that are still too large.
    #[default]
    Auto,
    /// Compress its largest values, and reject it if that is not enough.
    Compress,
    /// Move its largest values to the work bucket.
    Offload,
    /// Move its largest values to further items under its partition key.
    Split,
    /// Reject it.
    Reject,
}

impl FromStr for Oversize {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "auto" => Ok(Self::Auto),
            "compress" => Ok(Self::Compress),
            "offload" => Ok(Self::Offload),
            "split" => Ok(Self::Split),
            "reject" => Ok(Self::Reject),
            _ => Err("expected auto, compress, offload, split or reject".to_owned()),
        }
    }
}

/// An attribute and the size above which a setting applies to it: `body=4KiB`, or `body` for any size.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Threshold {
    pub(crate) attribute: String,
    pub(crate) above_bytes: usize,
}

impl FromStr for Threshold {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (attribute, size) = text.rsplit_once('=').unwrap_or((text, "0"));
        match size.parse() {
            Ok(Size(above_bytes)) if !attribute.is_empty() => Ok(Self { attribute: attribute.to_owned(), above_bytes }),
            _ => Err("expected an attribute's name, or a name and a size such as body=4KiB".to_owned()),
        }
    }
}

/// A whole percentage from 1 to 100, written as `80` or `80%`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Percent(pub(crate) usize);

impl FromStr for Percent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.strip_suffix('%').unwrap_or(text).parse() {
            Ok(percent @ 1..=100) => Ok(Self(percent)),
            _ => Err("expected a percentage from 1 to 100".to_owned()),
        }
    }
}

#[derive(serde::Deserialize)]
#[serde(untagged, expecting = "expected text or a whole number")]
enum Spelled {
    Number(u64),
    Text(String),
}

/// Takes a list of names, or the names in one text as the flag has them.
pub(super) fn names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(serde::Deserialize)]
    #[serde(untagged, expecting = r#"expected a list such as ["id", "name"]"#)]
    enum Names {
        List(Vec<String>),
        Text(String),
    }
    Ok(match Names::deserialize(deserializer)? {
        Names::List(names) => names,
        Names::Text(text) => text.split(',').map(str::to_owned).collect(),
    })
}

/// The ledger keeps a load's settings as a rule would spell them.
macro_rules! spelled {
    ($($value:ty: $spell:expr,)*) => {$(
        impl<'de> Deserialize<'de> for $value {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                match Spelled::deserialize(deserializer)? {
                    Spelled::Number(number) => number.to_string().parse().map_err(D::Error::custom),
                    Spelled::Text(text) => text.parse().map_err(D::Error::custom),
                }
            }
        }

        impl Serialize for $value {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(&$spell(self))
            }
        }
    )*};
}

spelled! {
    Allowance: |allowance: &Allowance| *allowance,
    Size: |size: &Size| size.0,
    Period: |period: &Period| humantime::format_duration(period.0),
    Percent: |percent: &Percent| percent.0,
    Delimiter: |delimiter: &Delimiter| char::from(delimiter.0),
    DecimalMark: |mark: &DecimalMark| mark.0,
    ThousandsMark: |mark: &ThousandsMark| mark.0,
    Pointer: |pointer: &Pointer| pointer.0.clone(),
    Condition: Condition::spelling,
    Kind: |kind: &Kind| kind.name(),
    Dialect: |dialect: &Dialect| dialect.name(),
    Encoding: |encoding: &Encoding| encoding.0.name(),
    Threshold: |threshold: &Threshold| format!("{}={}", threshold.attribute, threshold.above_bytes),
    Format: |format: &Format| match format {
        Format::Csv => "csv",
        Format::Tsv => "tsv",
        Format::Json => "json",
        Format::JsonLines => "jsonl",
        Format::DynamoDbJson => "dynamodb-json",
        Format::Ion => "ion",
        Format::Parquet => "parquet",
        Format::Xlsx => "xlsx",
        Format::Rejects => "rejects",
    },
    Oversize: |oversize: &Oversize| match oversize {
        Oversize::Auto => "auto",
        Oversize::Compress => "compress",
        Oversize::Offload => "offload",
        Oversize::Split => "split",
        Oversize::Reject => "reject",
    },
}
