//! The first rows of delimited text, and what they tell of how it is written.

use super::row::Row;
use super::rows::Rows;
use super::syntax::{NULL, Syntax};
use crate::read::format::columns::same_name;
use crate::read::format::header::{Line, ROWS_COMPARED};
use crate::read::format::record::{BYTE_ORDER_MARK, TextPosition};
use crate::settings::{Dialect, Settings};

/// The delimiters that are tried when nothing names one.
pub(super) const DELIMITERS: &[u8] = b",;\t|";

#[derive(Clone, Copy)]
pub(super) struct Head<'a> {
    pub(super) text: &'a [u8],
    /// Where `text` starts in the file.
    pub(super) start: TextPosition,
}

impl<'a> Head<'a> {
    /// The text from line `number` on, if it has that line. The lines above are not parsed, so their quotes do no harm.
    pub(super) fn from_line(whole: &'a [u8], number: u64) -> Option<Self> {
        let is_line_end = |place: &usize| whole[*place] == b'\n' || whole.get(place + 1) != Some(&b'\n');
        let after_line_ends = memchr::memchr2_iter(b'\r', b'\n', whole).filter(is_line_end).map(|place| place + 1);
        let offset = std::iter::once(0).chain(after_line_ends).nth(usize::try_from(number.checked_sub(1)?).ok()?)?;
        Some(Self {
            text: &whole[offset..],
            start: TextPosition { offset: offset as u64, line: number, in_array: false },
        })
    }

    /// What `describe` says of each row. An error only ends them, as the head may stop in the middle of a row.
    pub(super) fn each_row<T>(self, syntax: Syntax, describe: impl Fn(&Row) -> T) -> impl Iterator<Item = T> {
        let mut rows = Rows::new(self.text, self.start, syntax);
        std::iter::from_fn(move || rows.next().ok().flatten().map(|row| describe(&row)))
    }

    /// The rows that are not empty, each with whether it has a space after every delimiter.
    pub(super) fn lines(self, syntax: Syntax) -> impl Iterator<Item = (Line, bool)> {
        let syntax = Syntax { spaced: !syntax.is_dump() && syntax.delimiter != b' ', ..syntax };
        let gaps = self.each_row(syntax, |row| row.empty_lines_before > 0);
        let has_only_gaps = gaps.skip(1).take(ROWS_COMPARED).all(|has_gap| has_gap);
        let rows = self.each_row(syntax, move |row| {
            let tidy = |cell: &str| cell.trim().trim_start_matches(BYTE_ORDER_MARK).to_owned();
            let line = Line {
                number: row.line,
                cells: row.cells().map(tidy).collect(),
                follows_gap: row.empty_lines_before > 0 && !has_only_gaps,
            };
            // The delimiter is not chosen yet, so a row that has only possible delimiters counts as empty.
            let is_empty =
                row.is_blank() || row.original.bytes().all(|byte| b"\" ".contains(&byte) || DELIMITERS.contains(&byte));
            (!is_empty).then(|| (line, row.is_spaced()))
        });
        let mut after_empty_row = false;
        rows.filter_map(move |row| {
            let follows_empty_row = std::mem::replace(&mut after_empty_row, row.is_none());
            row.map(|(line, spaced)| (Line { follows_gap: line.follows_gap || follows_empty_row, ..line }, spaced))
        })
    }

    /// Whether an empty line follows every row, as when a program on Windows ends its lines twice. An empty line then
    /// sets nothing apart.
    pub(super) fn is_double_spaced(self, syntax: Syntax, header_line: u64) -> bool {
        let rows = self.each_row(syntax, |row| (row.line, row.empty_lines_before > 0));
        rows.filter(|(line, _)| *line > header_line).take(2).filter(|(_, has_gap)| *has_gap).count() == 2
    }

    /// The syntax with this delimiter, and with the writer's options that the rows show.
    pub(super) fn syntax(self, delimiter: u8, settings: &Settings) -> Syntax {
        let mut syntax = Syntax::new(delimiter, settings.dialect);
        syntax.crlf = syntax.has_bare_returns() && self.mostly_ends_in_return(syntax);
        syntax.quoted = match settings.dialect {
            Some(Dialect::Mysql | Dialect::Redshift) => {
                let Quoting { quoted_rows, other_rows } = self.quoting(syntax, settings);
                quoted_rows > other_rows
            }
            None | Some(Dialect::Spark) if !settings.null_texts().is_empty() => {
                matches!(self.quoting(syntax, settings), Quoting { quoted_rows: 1.., other_rows: 0 })
            }
            _ => false,
        };
        syntax
    }

    /// Whether most rows end in CR. Some may not, as a writer that ends its rows in CR LF leaves a value's own LF
    /// as it is.
    fn mostly_ends_in_return(self, syntax: Syntax) -> bool {
        let votes = self.each_row(syntax, |row| match (row.has_line_end(), row.original.ends_with('\r')) {
            (false, _) => 0,
            (true, true) => 1,
            (true, false) => -1,
        });
        votes.sum::<i64>() > 0
    }

    /// Counts the rows that look as if their writer had put quotes around all text, and those that do not.
    pub(super) fn quoting(self, syntax: Syntax, settings: &Settings) -> Quoting {
        let syntax = Syntax { quoted: true, ..syntax };
        let is_quoted = |written: &str| syntax.unquote(written) != written;
        let is_null = |written: &str| written == NULL || settings.null.iter().any(|null| null == written);
        let may_be_bare = |written: &str| match syntax.dialect {
            // `OPTIONALLY ENCLOSED BY` leaves numbers and times bare.
            Some(Dialect::Mysql) => is_null(written) || written.bytes().all(|byte| b"0123456789+-.:e ".contains(&byte)),
            Some(Dialect::Redshift) => is_null(written) || written.is_empty(),
            _ => written.is_empty(),
        };
        let is_header = |row: &Row| {
            let has_names =
                settings.columns.first().zip(row.cells().next()).is_none_or(|(name, cell)| same_name(name, cell));
            row.line == self.start.line && (has_names || settings.header_line.is_some() || settings.skip_rows.is_some())
        };
        let votes = self.each_row(syntax, |row| {
            if row.fault().is_none() && row.written().all(|written| is_quoted(written) || may_be_bare(written)) {
                return row.written().any(is_quoted).then_some(true);
            }
            // A header may lack the quotes, and the last row may be cut.
            (row.has_line_end() && !is_header(row)).then_some(false)
        });
        let votes: Vec<bool> = votes.flatten().collect();
        let quoted_rows = votes.iter().filter(|is_quoted| **is_quoted).count();
        Quoting { quoted_rows, other_rows: votes.len() - quoted_rows }
    }
}

pub(super) struct Quoting {
    pub(super) quoted_rows: usize,
    pub(super) other_rows: usize,
}
