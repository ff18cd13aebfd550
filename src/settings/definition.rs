//! Every setting, as a flag and as a key of a rule.

use std::num::{NonZeroU32, NonZeroU64};

use super::allowance::Allowance;
use super::dialect::Dialect;
use super::envelope::Envelope;
use super::expression::{Condition, Expression};
use super::kind::Kind;
use super::mistake::Mistake;
use super::mode::Mode;
use super::named::{self, Named};
use super::shape::Shape;
use super::template::Template;
use super::values::{
    self, DecimalMark, Delimiter, Encoding, Format, Oversize, Percent, Period, Pointer, Size, ThousandsMark, Threshold,
    parse_units,
};
use crate::error::{Failure, FailureCode};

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
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", value_parser = parse_units))]
    pub max_wcu: Option<NonZeroU32>,

    /// Whether the function shares a large load among workers; by default, when it is too slow alone
    #[cfg_attr(feature = "cli", arg(skip))]
    pub fan_out: Option<bool>,

    /// Fail the load once more records than this are rejected
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub max_rejects: Option<u64>,

    /// Fail before the first write on any warning about the file's shape or a guess
    #[cfg_attr(feature = "cli", arg(long))]
    pub strict: bool,

    /// What a record does to the item under its key; put by default
    #[cfg_attr(feature = "cli", arg(long, help_heading = "Writing"))]
    pub mode: Option<Mode>,

    /// The attribute that modes newer, changes and delete compare; it is never compressed or offloaded
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME", help_heading = "Writing"))]
    pub version_attribute: Option<String>,

    /// A value that stands for removing its attribute, such as REMOVE; by default there is none
    #[cfg_attr(feature = "cli", arg(long, value_name = "TEXT", help_heading = "Writing"))]
    pub remove_marker: Option<String>,

    /// For mode changes, the writer of the change files
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME", help_heading = "Writing"))]
    pub envelope: Option<Envelope>,

    /// For mode changes, the records that are deletes, as in "action = 'delete'"
    #[cfg_attr(feature = "cli", arg(long, value_name = "EXPRESSION", help_heading = "Writing"))]
    pub delete_when: Option<Condition>,

    /// For mode changes, remember each delete this long, such as 7d, so that a late update cannot undo it
    #[cfg_attr(feature = "cli", arg(long, value_name = "TIME", help_heading = "Writing"))]
    pub tombstone: Option<Period>,

    /// Needed for any delete: mode delete, --delete-missing, and those in a change file, an incremental export or a request file
    #[cfg_attr(feature = "cli", arg(long, help_heading = "Writing"))]
    pub allow_deletes: bool,

    /// Read the table first, and write only what would change
    #[cfg_attr(feature = "cli", arg(long, help_heading = "Comparing with the table"))]
    pub skip_unchanged: bool,

    /// Delete the items in --scope that the source lacks; implies --skip-unchanged and --together
    #[cfg_attr(feature = "cli", arg(long, help_heading = "Comparing with the table"))]
    pub delete_missing: bool,

    /// The stored items that the source speaks for, as in "begins_with(pk, 'PRODUCT#')"; true is all
    #[cfg_attr(feature = "cli", arg(long, value_name = "EXPRESSION", help_heading = "Comparing with the table"))]
    pub scope: Option<Condition>,

    /// Leave this attribute out of the comparison; repeatable
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME", help_heading = "Comparing with the table"))]
    pub ignore_attribute: Vec<String>,

    /// Write nothing if more items than this are missing; by default 10% of those in scope, or 10 if that is more
    #[cfg_attr(feature = "cli", arg(long, value_name = "N|P%", help_heading = "Comparing with the table"))]
    pub max_deletes: Option<Allowance>,

    /// Write nothing if more stored items than this would change
    #[cfg_attr(feature = "cli", arg(long, value_name = "N|P%", help_heading = "Comparing with the table"))]
    pub max_changes: Option<Allowance>,

    /// The most read units a second; by default 80% of any limit that the table has
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "N", value_parser = parse_units, help_heading = "Comparing with the table")
    )]
    pub max_rcu: Option<NonZeroU32>,

    /// Keep the old items in the work bucket this long, for riffle undo; 7d by default with --delete-missing; implies --skip-unchanged
    #[cfg_attr(feature = "cli", arg(long, value_name = "TIME", help_heading = "Comparing with the table"))]
    pub undo_for: Option<Period>,

    /// csv, tsv, json, jsonl, dynamodb-json, ion, parquet, xlsx or rejects; by default the file's name and first bytes decide
    #[cfg_attr(feature = "cli", arg(long, help_heading = "Reading"))]
    pub format: Option<Format>,

    /// The character between values, or "tab"; by default the header decides
    #[cfg_attr(feature = "cli", arg(long, value_name = "CHARACTER", help_heading = "Reading"))]
    pub delimiter: Option<Delimiter>,

    /// Read delimited text as postgres, mysql, redshift, spark or hive writes it, or as unquoted; by default as CSV
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME", help_heading = "Reading"))]
    pub dialect: Option<Dialect>,

    /// Count this text as an empty cell, such as NULL or NA; repeatable
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "TEXT", allow_negative_numbers = true, help_heading = "Reading")
    )]
    pub null: Vec<String>,

    /// The header's line; by default the first that has the key columns
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", value_parser = values::parse_line, help_heading = "Reading"))]
    pub header_line: Option<NonZeroU64>,

    /// Pass over this many rows below the header, or at the start of a file with none
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", help_heading = "Reading"))]
    pub skip_rows: Option<u64>,

    /// The encoding of text that is not UTF-8 and has no byte-order mark, such as windows-1252
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME", help_heading = "Reading"))]
    pub encoding: Option<Encoding>,

    /// The names of the columns, for a file with no header
    #[cfg_attr(feature = "cli", arg(long, value_name = "A,B,C", value_delimiter = ',', help_heading = "Reading"))]
    #[serde(deserialize_with = "values::names")]
    pub columns: Vec<String>,

    /// The workbook's sheet; by default the one that has the key columns
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME", help_heading = "Reading"))]
    pub sheet: Option<String>,

    /// Where a JSON document holds its list of records, such as /data/items
    #[cfg_attr(feature = "cli", arg(long, value_name = "POINTER", help_heading = "Reading"))]
    pub records: Option<Pointer>,

    /// A column's type: S, N, B, BOOL, NULL, L, M, SS, NS, BS, JSON, base64, or TTL for a date; repeatable
    #[cfg_attr(feature = "cli", arg(long = "type", value_name = "NAME=TYPE", help_heading = "Types and shape"))]
    #[serde(rename = "type", with = "named")]
    pub types: Vec<Named<Kind>>,

    /// The mark before the decimals of numbers in text: "." by default, or ","
    #[cfg_attr(feature = "cli", arg(long, value_name = "MARK", help_heading = "Types and shape"))]
    pub decimal: Option<DecimalMark>,

    /// The mark between their thousands: ",", ".", "'" or "space"; by default there is none
    #[cfg_attr(feature = "cli", arg(long, value_name = "MARK", help_heading = "Types and shape"))]
    pub thousands: Option<ThousandsMark>,

    /// Load only the records of which this is true, as in "active AND country IN ('NO', 'SE')"
    #[cfg_attr(feature = "cli", arg(long = "where", value_name = "EXPRESSION", help_heading = "Types and shape"))]
    #[serde(rename = "where")]
    pub filter: Option<Condition>,

    /// Store a column under another name; repeatable
    #[cfg_attr(feature = "cli", arg(long, value_name = "COLUMN=NAME", help_heading = "Types and shape"))]
    #[serde(with = "named")]
    pub rename: Vec<Named<String>>,

    /// Leave a column out; repeatable
    #[cfg_attr(feature = "cli", arg(long, value_name = "COLUMN", help_heading = "Types and shape"))]
    pub drop: Vec<String>,

    /// Add an attribute or build a key, as in 'pk=USER#{id}' or 'cents={=price * 100}'; repeatable
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME=TEMPLATE", help_heading = "Types and shape"))]
    #[serde(with = "named")]
    pub set: Vec<Named<Template>>,

    /// The items that each record gives, if it gives more than one
    #[cfg_attr(feature = "cli", arg(skip))]
    #[serde(rename = "item")]
    pub items: Vec<Shape>,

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

    /// Store each element of this list as an item of its own, in its parent's collection
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME", help_heading = "Large values"))]
    pub split_list: Option<String>,

    /// Count an item as near the limit above this share of 400 KB, 80 by default
    #[cfg_attr(feature = "cli", arg(long, value_name = "PERCENT", help_heading = "Large values"))]
    pub near_limit: Option<Percent>,

    /// The line of the rules on which each column and attribute is named, for messages.
    #[cfg_attr(feature = "cli", arg(skip))]
    #[serde(skip)]
    pub(crate) lines: Vec<Named<usize>>,

    /// The id of the load whose undo data is the source. No flag or rule can set it.
    #[cfg_attr(feature = "cli", arg(skip))]
    #[serde(skip)]
    pub(crate) undoes: Option<String>,

    /// The `match` of the rule that these come from. Rejects note it, so that they can take the same rule.
    #[cfg_attr(feature = "cli", arg(skip))]
    #[serde(skip)]
    pub(crate) rule: Option<String>,

    /// Look for the missing items without deleting them, as `riffle diff` does.
    #[cfg_attr(feature = "cli", arg(skip))]
    #[serde(skip)]
    pub(crate) lists_missing: bool,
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
            max_rejects: self.max_rejects.or(fallback.max_rejects),
            strict: self.strict || fallback.strict,
            mode: self.mode.or(fallback.mode),
            remove_marker: self.remove_marker.or(fallback.remove_marker),
            envelope: self.envelope.or(fallback.envelope),
            delete_when: self.delete_when.or(fallback.delete_when),
            tombstone: self.tombstone.or(fallback.tombstone),
            allow_deletes: self.allow_deletes || fallback.allow_deletes,
            skip_unchanged: self.skip_unchanged || fallback.skip_unchanged,
            delete_missing: self.delete_missing || fallback.delete_missing,
            scope: self.scope.or(fallback.scope),
            ignore_attribute: [self.ignore_attribute, fallback.ignore_attribute].concat(),
            max_deletes: self.max_deletes.or(fallback.max_deletes),
            max_changes: self.max_changes.or(fallback.max_changes),
            max_rcu: self.max_rcu.or(fallback.max_rcu),
            undo_for: self.undo_for.or(fallback.undo_for),
            format: self.format.or(fallback.format),
            delimiter: self.delimiter.or(fallback.delimiter),
            dialect: self.dialect.or(fallback.dialect),
            null: [self.null, fallback.null].concat(),
            header_line: self.header_line.or(fallback.header_line),
            skip_rows: self.skip_rows.or(fallback.skip_rows),
            encoding: self.encoding.or(fallback.encoding),
            columns: if self.columns.is_empty() { fallback.columns } else { self.columns },
            sheet: self.sheet.or(fallback.sheet),
            records: self.records.or(fallback.records),
            types: named::or(self.types, fallback.types),
            decimal: self.decimal.or(fallback.decimal),
            thousands: self.thousands.or(fallback.thousands),
            filter: self.filter.or(fallback.filter),
            rename: named::or(self.rename, fallback.rename),
            drop: [self.drop, fallback.drop].concat(),
            set: named::or(self.set, fallback.set),
            items: if self.items.is_empty() { fallback.items } else { self.items },
            oversize: self.oversize.or(fallback.oversize),
            compress: [self.compress, fallback.compress].concat(),
            offload: [self.offload, fallback.offload].concat(),
            keep: [self.keep, fallback.keep].concat(),
            version_attribute: self.version_attribute.or(fallback.version_attribute),
            split_list: self.split_list.or(fallback.split_list),
            near_limit: self.near_limit.or(fallback.near_limit),
            lines: named::or(self.lines, fallback.lines),
            undoes: self.undoes.or(fallback.undoes),
            rule: self.rule.or(fallback.rule),
            lists_missing: self.lists_missing || fallback.lists_missing,
        }
    }

    /// Only the settings that name the table and its limits, and that say how a file is read.
    pub(crate) fn for_reading(&self) -> Self {
        let all = self.clone();
        Self {
            table: all.table,
            work_bucket: all.work_bucket,
            memory: all.memory,
            max_wcu: all.max_wcu,
            max_rcu: all.max_rcu,
            max_rejects: all.max_rejects,
            strict: all.strict,
            format: all.format,
            delimiter: all.delimiter,
            dialect: all.dialect,
            null: all.null,
            header_line: all.header_line,
            skip_rows: all.skip_rows,
            encoding: all.encoding,
            columns: all.columns,
            sheet: all.sheet,
            records: all.records,
            decimal: all.decimal,
            thousands: all.thousands,
            lines: all.lines,
            ..Self::default()
        }
    }

    pub(crate) fn locate(&self, mistake: Mistake) -> Failure {
        FailureCode::InvalidSettings.because(mistake.located(&self.lines))
    }

    /// Fails once more records are rejected than `max_rejects` allows.
    pub(crate) fn tolerate(&self, rejected: u64) -> Result<(), Failure> {
        match self.max_rejects {
            Some(most) if rejected > most => Err(FailureCode::TooManyRejects
                .because(format!("more records were rejected than the {most} that --max-rejects allows"))),
            _ => Ok(()),
        }
    }

    /// Fails under `strict`, with a warning about a file's shape or a guess.
    pub(crate) fn tolerate_warning(&self, warning: impl std::fmt::Display) -> Result<(), Failure> {
        if self.strict {
            return Err(
                FailureCode::StrictWarning.because(format!("--strict fails the load on this warning: {warning}"))
            );
        }
        Ok(())
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        const DEFAULT: usize = 256 << 20;
        const LEAST: usize = 64 << 10;
        self.memory.map_or(DEFAULT, |size| size.0.max(LEAST))
    }

    pub(crate) fn keeps(&self, attribute: &str) -> bool {
        let is_in_scope = self.scope.as_ref().is_some_and(|scope| scope.0.reads(attribute));
        is_in_scope || self.keep.iter().chain(&self.version_attribute).any(|kept| kept == attribute)
    }

    pub(crate) fn merges(&self) -> bool {
        matches!(self.mode, Some(Mode::Merge | Mode::Update))
    }

    /// The attribute that orders the writes, if the mode compares one.
    pub(crate) fn compared_version(&self) -> Option<&str> {
        let compares = matches!(self.mode, Some(Mode::Newer | Mode::Changes | Mode::Delete));
        self.version_attribute.as_deref().filter(|_| compares)
    }

    /// The texts that count as an empty cell. DMS has one by default.
    pub(crate) fn null_texts(&self) -> Vec<String> {
        let is_default_of_dms = self.envelope == Some(Envelope::Dms) && self.null.is_empty();
        if is_default_of_dms { vec!["NULL".to_owned()] } else { self.null.clone() }
    }

    /// The conditions that are evaluated on a whole record, before it is shaped.
    pub(crate) fn conditions(&self) -> impl Iterator<Item = &Expression> {
        self.filter.iter().chain(&self.delete_when).map(|condition| &condition.0)
    }

    /// The shape of each item that a record gives, completed with the rule's own `drop`, `rename` and `set`.
    pub(crate) fn shapes(&self) -> Vec<Shape> {
        let of_envelope =
            Vec::from_iter((self.envelope == Some(Envelope::Dms)).then(|| Envelope::DMS_OPERATION.to_owned()));
        let complete = |own: &Shape| {
            let kept = self.set.iter().filter(|pair| !own.drop.contains(&pair.name));
            Shape {
                drop: [own.drop.as_slice(), &self.drop, &of_envelope].concat(),
                rename: named::or(own.rename.clone(), self.rename.clone()),
                set: named::or(own.set.clone(), kept.cloned().collect()),
                ..own.clone()
            }
        };
        if self.items.is_empty() {
            vec![complete(&Shape::default())]
        } else {
            self.items.iter().map(complete).collect()
        }
    }
}
