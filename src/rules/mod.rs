//! The settings of a load.

mod file;
mod values;

use std::num::NonZeroU32;

pub use file::Rules;
pub use values::{Delimiter, Encoding, Format, Oversize, Percent, Size, Threshold};

/// How to read a file and where to put it. Only the table is required.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// The table to load into
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub table: Option<String>,

    /// The bucket for offloaded values, reports, rejects and the ledger that lets a load resume
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub work_bucket: Option<String>,

    /// The budget for buffered records, 256MiB by default; past it they spill to scratch files
    #[cfg_attr(feature = "cli", arg(long, value_name = "SIZE"))]
    pub memory: Option<Size>,

    /// The most write units a second, with indexes and the table's other loads; by default 80% of any limit that the table has
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub max_wcu: Option<NonZeroU32>,

    /// Whether the function shares a large load among workers; by default, when it is too slow alone
    #[cfg_attr(feature = "cli", arg(skip))]
    pub fan_out: Option<bool>,

    /// csv, tsv, json, jsonl or dynamodb-json; by default the file's name and first bytes decide
    #[cfg_attr(feature = "cli", arg(long, help_heading = "Reading"))]
    pub format: Option<Format>,

    /// The character between values, or "tab"; by default the header decides
    #[cfg_attr(feature = "cli", arg(long, value_name = "CHARACTER", help_heading = "Reading"))]
    pub delimiter: Option<Delimiter>,

    /// The encoding of text that is not UTF-8 and has no byte-order mark, such as windows-1252
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME", help_heading = "Reading"))]
    pub encoding: Option<Encoding>,

    /// For an item over 400 KB: auto (compress, then offload), compress, offload, split or reject
    #[cfg_attr(feature = "cli", arg(long, value_name = "POLICY", help_heading = "Large values"))]
    pub oversize: Option<Oversize>,

    /// Compress this attribute whenever it is larger than SIZE; repeatable
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME[=SIZE]", help_heading = "Large values"))]
    pub compress: Vec<Threshold>,

    /// Offload this attribute whenever it is larger than SIZE; repeatable
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME[=SIZE]", help_heading = "Large values"))]
    pub offload: Vec<Threshold>,

    /// Never change this attribute, so that queries can filter on it; repeatable
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME", help_heading = "Large values"))]
    pub keep: Vec<String>,

    /// The attribute that holds an item's version, which is never changed
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME", help_heading = "Large values"))]
    pub version_attribute: Option<String>,

    /// Store each element of this list as an item of its own, in its parent's collection
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME", help_heading = "Large values"))]
    pub split_list: Option<String>,

    /// Count an item as near the limit above this share of 400 KB, 80 by default
    #[cfg_attr(feature = "cli", arg(long, value_name = "PERCENT", help_heading = "Large values"))]
    pub near_limit: Option<Percent>,
}

impl Settings {
    /// The defaults, for a load into `table`.
    pub fn for_table(table: impl Into<String>) -> Self {
        Self { table: Some(table.into()), ..Self::default() }
    }

    /// Takes from `fallback` each setting that is not set here. Lists of attributes add up.
    #[must_use]
    pub fn or(self, fallback: Self) -> Self {
        Self {
            table: self.table.or(fallback.table),
            work_bucket: self.work_bucket.or(fallback.work_bucket),
            memory: self.memory.or(fallback.memory),
            max_wcu: self.max_wcu.or(fallback.max_wcu),
            fan_out: self.fan_out.or(fallback.fan_out),
            format: self.format.or(fallback.format),
            delimiter: self.delimiter.or(fallback.delimiter),
            encoding: self.encoding.or(fallback.encoding),
            oversize: self.oversize.or(fallback.oversize),
            compress: [self.compress, fallback.compress].concat(),
            offload: [self.offload, fallback.offload].concat(),
            keep: [self.keep, fallback.keep].concat(),
            version_attribute: self.version_attribute.or(fallback.version_attribute),
            split_list: self.split_list.or(fallback.split_list),
            near_limit: self.near_limit.or(fallback.near_limit),
        }
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        const DEFAULT: usize = 256 << 20;
        const LEAST: usize = 64 << 10;
        self.memory.map_or(DEFAULT, |size| size.0.max(LEAST))
    }

    pub(crate) fn keeps(&self, attribute: &str) -> bool {
        self.keep.iter().chain(&self.version_attribute).any(|kept| kept == attribute)
    }
}
