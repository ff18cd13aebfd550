//! Makes a row's cells into a record's fields, or rejects the row.

use super::dump::has_only_escapes;
use super::row::{Fault, Row};
use super::signs;
use crate::error::{Reason, RejectCode};
use crate::model::Value;
use crate::read::format::header::Header;
use crate::read::format::record::{Fields, Typing, Warn};
use crate::settings::Dialect;

/// `is_cut` says that the file ended before the row had all its cells.
pub(super) fn fields_of(row: &Row, is_cut: bool, header: &Header, sink: &mut dyn Warn) -> Result<Fields, Reason> {
    check_shape(row, is_cut, header)?;
    if memchr::memchr2(0, b'\\', row.original.as_bytes()).is_some() {
        check_odd_bytes(row, header, sink)?;
    }
    let mut is_null = |written| is_null(written, row, header, sink);
    let cells = row.cells().zip(row.written()).enumerate().filter(|(_, (_, written))| !is_null(written));
    let item = header.item(cells.map(|(place, (cell, _))| (place, Value::S(cell.into()))))?;
    if is_short(row, header) {
        sink.warn(row.line, "a row is shorter than the header, and its missing cells count as empty");
    } else if row.len() > header.names.len() {
        sink.warn(row.line, "a row has empty cells past the header's last column");
    }
    Ok(Fields::put(item, Typing::Text))
}

/// The end of a message about a misplaced quote: the rule that it breaks, and a possible fix.
pub(super) fn quoting_rule(row: &Row) -> String {
    let rule = "a value that starts with a quote must end with one";
    match row.syntax.dialect {
        None => format!("{rule}, and double each quote inside it{}", signs::advice(row.original, row.syntax.delimiter)),
        Some(_) => {
            format!("{rule}, and have a backslash before each quote inside it; if they are doubled, set no --dialect")
        }
    }
}

pub(super) fn is_short(row: &Row, header: &Header) -> bool {
    header.names.iter().skip(row.len()).any(|name| !name.is_empty())
}

fn check_shape(row: &Row, is_cut: bool, header: &Header) -> Result<(), Reason> {
    let counts = || match row.len() {
        1 => format!("the row has 1 value and the header {}", header.names.len()),
        values => format!("the row has {values} values and the header {}", header.names.len()),
    };
    let is_long = row.len() > header.names.len();
    Err(match row.fault() {
        Some(Fault::Misquoted | Fault::Unclosed) => {
            RejectCode::MalformedRecord.because(format!("text follows a closing quote; {}", quoting_rule(row)))
        }
        Some(Fault::NotUtf8) => RejectCode::InvalidValue.because("an escape stands for bytes that are not UTF-8"),
        Some(Fault::CutEscape) => RejectCode::CutRecord.because("the file ends inside an escape, so the row seems cut"),
        None if is_cut => {
            RejectCode::CutRecord.because(format!("{}, and it has no line end, so it seems cut", counts()))
        }
        None if row.syntax.is_dump() && (is_long || is_short(row, header)) => {
            let likely_cause = match row.syntax.dialect {
                Some(Dialect::Hive) => {
                    "; a line break or a delimiter in a value, here or in the row above, would do that"
                }
                _ => "",
            };
            RejectCode::MalformedRecord.because(counts() + likely_cause)
        }
        None if is_long
            && (row.cells().skip(header.names.len()).any(|cell| !cell.is_empty())
                || signs::is_split_at_escape(row)) =>
        {
            let advice = match row.syntax.dialect {
                None => {
                    "; a value that holds the delimiter needs quotes".to_owned()
                        + &signs::advice(row.original, row.syntax.delimiter)
                }
                Some(_) => String::new(),
            };
            RejectCode::UnnamedValue.because(counts() + &advice)
        }
        None => return Ok(()),
    })
}

/// Checks a row that has a NUL or a backslash.
fn check_odd_bytes(row: &Row, header: &Header, sink: &mut dyn Warn) -> Result<(), Reason> {
    let syntax = row.syntax;
    let is_meant = |written: &str| syntax.is_null(written) || header.is_null(syntax.unquote(written));
    for (place, written) in
        row.written().enumerate().filter(|(place, written)| !header.is_unused(*place) && !is_meant(written))
    {
        if written.contains('\0') {
            if header.is_key(place) {
                return Err(RejectCode::InvalidKey.because("the key holds a NUL, so the file seems damaged here"));
            }
            sink.warn(row.line, "a value holds a NUL, which can be a sign of damage");
        }
        match syntax.dialect {
            Some(Dialect::Redshift) if !has_only_escapes(written, |byte| byte == syntax.delimiter || b"\\\n\r\"'".contains(&byte)) => {
                return Err(RejectCode::MalformedRecord.because(
                    "a backslash escapes nothing, so the file seems unloaded without ESCAPE; set --dialect unquoted, or none if it has quotes",
                ));
            }
            Some(Dialect::Hive) if written.contains('\\') && has_only_escapes(written, |byte| b"\\nr".contains(&byte)) => sink.warn(
                row.line,
                "backslashes are stored as they are; for a table with ESCAPED BY, set --dialect mysql and --delimiter",
            ),
            _ => {}
        }
    }
    Ok(())
}

/// Whether a cell is null. The text of `--null` in quotes is a value, as in Postgres and R, unless the file quotes
/// every value.
fn is_null(written: &str, row: &Row, header: &Header, sink: &mut dyn Warn) -> bool {
    let syntax = row.syntax;
    if syntax.is_null(written) || header.is_null(written) {
        return true;
    }
    if !header.is_null(syntax.unquote(written)) {
        return false;
    }
    let is_null = syntax.quoted || syntax.unquote(written).is_empty();
    if !is_null {
        sink.warn(row.line, "the text of --null is stored where it has quotes, as other values have none");
    }
    is_null
}
