//! The signs that a file which is read as CSV was written in a dialect.
//!
//! A backslash or a quote can also be plain data, so most signs only give a warning. A record is rejected, or the file
//! fails, where the rows' lengths show that CSV's rules have cut or joined them wrongly.

use std::cmp::Ordering;

use super::dump::has_only_escapes;
use super::row::Row;
use super::syntax::{HIVE_DELIMITER, NULL};
use crate::error::{FailureCode, Result};
use crate::read::format::record::Warn;
use crate::settings::{Format, Settings};

/// The characters, other than a delimiter or a line break, that the dialects put after a backslash in a value.
const ESCAPED: &[u8] = b"\\\"'bfnrtv0";

/// The setting for a file in which backslashes escape.
fn escaping_dialect(delimiter: u8) -> &'static str {
    match delimiter {
        b'\t' => "--dialect postgres or --dialect mysql",
        b'|' => "--dialect redshift, or postgres or mysql with --delimiter",
        HIVE_DELIMITER => "--dialect hive",
        _ => "--dialect mysql, postgres or redshift with --delimiter",
    }
}

/// Tab and pipe are the delimiters of the writers that do not quote.
fn may_be_unquoted(delimiter: u8) -> bool {
    matches!(delimiter, b'\t' | b'|')
}

/// The end of a message about text that CSV's rules cannot read. It is empty unless the text has a dialect's signs.
pub(super) fn advice(text: &str, delimiter: u8) -> String {
    let has_escaped = |byte: u8| text.as_bytes().windows(2).any(|pair| pair == [b'\\', byte]);
    let count = |byte: u8| memchr::memchr_iter(byte, text.as_bytes()).count();
    let setting = if count(HIVE_DELIMITER) > count(delimiter) {
        "--dialect hive"
    } else if has_escaped(b'"') {
        &format!("--dialect spark, or else {}", escaping_dialect(delimiter))
    } else if [b'N', b'\n', delimiter].into_iter().any(has_escaped) {
        escaping_dialect(delimiter)
    } else if text.contains('"') && may_be_unquoted(delimiter) {
        "--dialect unquoted"
    } else {
        return String::new();
    };
    format!("; the file may need {setting}")
}

/// Whether a row that is too long may have been split at an escaped delimiter or quote.
pub(super) fn is_split_at_escape(row: &Row) -> bool {
    row.syntax.dialect.is_none() && row.cells().take(row.len() - 1).any(ends_in_escape) && may_be_escaped(row)
}

/// Whether every backslash of the row could be a dialect's escape. That of `C:\Users` cannot.
fn may_be_escaped(row: &Row) -> bool {
    let is_escaped = |byte| byte == b'\n' || byte == row.syntax.delimiter || ESCAPED.contains(&byte) || byte == b'N';
    has_only_escapes(&format!("{}\n", row.original), is_escaped)
}

fn ends_in_escape(text: &str) -> bool {
    text.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1
}

/// Watches the rows of a file that is read with no dialect.
pub(super) struct Signs<'a> {
    settings: &'a Settings,
    columns: usize,
    has_bare_words: bool,
    /// The line and the count of cells of the row before, if that ended in a backslash.
    open_row: Option<(u64, usize)>,
}

impl<'a> Signs<'a> {
    pub(super) fn new(settings: &'a Settings, columns: usize, has_bare_words: bool) -> Self {
        Self { settings, columns, has_bare_words, open_row: None }
    }

    /// Whether `--format csv` says that CSV's rules are meant.
    fn is_declared_csv(&self) -> bool {
        self.settings.format == Some(Format::Csv)
    }

    /// Whether the last row that was checked ended in a backslash, so that the next row may continue it.
    pub(super) fn is_open(&self) -> bool {
        self.open_row.is_some()
    }

    pub(super) fn check(&mut self, row: &Row, sink: &mut dyn Warn) -> Result<()> {
        let delimiter = row.syntax.delimiter;
        let is_open = ends_in_escape(row.original) && may_be_escaped(row);
        let completes = |cells: usize| match (cells + row.len() - 1).cmp(&self.columns) {
            Ordering::Less => is_open,
            Ordering::Equal => self.columns > 1,
            Ordering::Greater => false,
        };
        if let Some((line, _)) = self.open_row.filter(|(_, cells)| completes(*cells) && !self.is_declared_csv()) {
            let setting = if delimiter == b'\t' { "--dialect mysql" } else { escaping_dialect(delimiter) };
            return Err(FailureCode::MalformedFile.because(format!(
                "line {line} ends in a backslash, and the next row seems to be its rest; set {setting}, or --format csv if it is not"
            )));
        }
        self.open_row = is_open.then_some((row.line, row.len()));
        // One search finds that most rows have neither.
        if memchr::memchr2(b'\\', b'"', row.original.as_bytes()).is_none() {
            return Ok(());
        }
        if row.original.contains('\\') {
            self.warn_of_escapes(row, sink);
        }
        if row.fault().is_none() && row.original.contains('"') {
            self.check_quotes(row, sink)?;
        }
        Ok(())
    }

    fn warn_of_escapes(&self, row: &Row, sink: &mut dyn Warn) {
        let setting = escaping_dialect(row.syntax.delimiter);
        let may_be_escapes = |byte| ESCAPED.contains(&byte);
        let is_meant = |written: &&str| self.settings.null.iter().any(|null| null == written);
        for written in row.written().filter(|written| written.contains('\\') && !is_meant(written)) {
            let inside = row.syntax.unquote(written);
            let warning = if written == NULL {
                format!(r"\N is stored as text; if it is a null, set {setting}")
            } else if self.is_open() && row.original.ends_with(written) && written.ends_with('\\') {
                format!("a row ends in a backslash; if that escapes the line break, set {setting}")
            } else if self.is_declared_csv() {
                continue;
            } else if inside == written && has_only_escapes(written, may_be_escapes) {
                format!("backslashes are stored as they are; if they are escapes, set {setting}")
            } else if inside != written
                && has_only_escapes(inside, |byte| b"\\\"".contains(&byte))
                && !is_doubled(inside)
            {
                "backslashes in quotes are stored as they are; if they are escapes, set --dialect spark".to_owned()
            } else {
                continue;
            };
            return sink.warn(row.line, &warning);
        }
    }

    /// Whether a row spans lines that could each be a row, and no setting says that its quotes are meant.
    pub(super) fn may_hold_rows(&self, row: &Row) -> bool {
        !self.is_declared_csv() && row.spans_lines() && self.has_only_full_lines(row)
    }

    fn has_only_full_lines(&self, row: &Row) -> bool {
        let is_full =
            |line: &str| line.bytes().filter(|byte| *byte == row.syntax.delimiter).count() + 1 == self.columns;
        let mut lines = row.original.split(['\r', '\n']).filter(|line| !line.is_empty());
        self.columns > 1 && lines.all(is_full)
    }

    fn check_quotes(&self, row: &Row, sink: &mut dyn Warn) -> Result<()> {
        const CURE: &str = "if quotes are plain text in this file, set --dialect unquoted";
        let delimiter = row.syntax.delimiter;
        if !row.spans_lines() {
            if may_be_unquoted(delimiter) && self.has_bare_words && !self.is_declared_csv() && has_needless_quotes(row)
            {
                sink.warn(row.line, &format!("the quotes around a value are not stored; {CURE}"));
            }
            return Ok(());
        }
        let holds_rows = self.has_only_full_lines(row);
        // With two columns, a value that has a line break and a delimiter looks the same.
        if holds_rows && self.columns > 2 && may_be_unquoted(delimiter) && !self.is_declared_csv() {
            return Err(FailureCode::MalformedFile.because(format!(
                "line {}: a quote would make one value of several rows; {CURE}, and if it is meant to, --format csv",
                row.line
            )));
        }
        if holds_rows || delimiter == b'\t' {
            sink.warn(row.line, &format!("quotes were read as in CSV, so one value spans several lines; {CURE}"));
        }
        Ok(())
    }
}

/// Whether a quoted value has a doubled quote with no backslash before it, which CSV has and Spark never writes.
fn is_doubled(inside: &str) -> bool {
    inside.replace(r"\\", "").replace(r#"\""#, "").contains('"')
}

/// Whether a value has quotes that CSV does not need.
fn has_needless_quotes(row: &Row) -> bool {
    let is_special = |byte: u8| [b'"', b',', row.syntax.delimiter].contains(&byte);
    let needs_quotes = |cell: &str| cell.is_empty() || cell.trim() != cell || cell.bytes().any(is_special);
    row.cells().zip(row.written()).any(|(cell, written)| written.starts_with('"') && !needs_quotes(cell))
}

/// Whether the row has a word that a writer which quotes all text would have quoted.
pub(super) fn has_bare_word(row: &Row) -> bool {
    let is_keyword = |word: &str| ["true", "false", "na", "nan", "null"].iter().any(|it| it.eq_ignore_ascii_case(word));
    row.written().any(|written| written.starts_with(char::is_alphabetic) && !is_keyword(written))
}
