//! Postgres's text for an array, such as `{red,"dark blue",NULL}`.

use crate::error::Reason;
use crate::model::{Value, ValueBudget};

/// Postgres allows no more dimensions than this.
const MAX_DEPTH: usize = 6;

/// The array's elements, as strings, nulls and lists. `None` if Postgres would not have written the text.
pub(super) fn parse(text: &str) -> Result<Option<Vec<Value>>, Reason> {
    // An array whose first index is not 1 has its bounds in front, as in `[0:1]={a,b}`.
    let mut rest = match text.split_once("]=") {
        Some((bounds, array))
            if bounds.starts_with('[') && bounds.bytes().all(|it| b"[]:-0123456789".contains(&it)) =>
        {
            array
        }
        _ => text,
    };
    if rest.starts_with('{') {
        // Each element comes after a comma or a brace.
        ValueBudget::default().spend(memchr::memchr2_iter(b',', b'{', rest.as_bytes()).count())?;
    }
    Ok(array(&mut rest, 1).filter(|_| rest.trim_ascii().is_empty()))
}

fn array(rest: &mut &str, depth: usize) -> Option<Vec<Value>> {
    if depth > MAX_DEPTH || !take(rest, '{') {
        return None;
    }
    let mut elements = Vec::new();
    while !take(rest, '}') {
        if !elements.is_empty() && !take(rest, ',') {
            return None;
        }
        elements.push(element(rest, depth)?);
    }
    elements.shrink_to_fit();
    Some(elements)
}

fn element(rest: &mut &str, depth: usize) -> Option<Value> {
    if rest.trim_ascii_start().starts_with('{') {
        return array(rest, depth + 1).map(Value::L);
    }
    if take(rest, '"') {
        return quoted(rest).map(|text| Value::S(text.into()));
    }
    let (word, after) = rest.split_at(rest.find(['{', '}', ',', '"', '\\'])?);
    *rest = after;
    match word.trim_ascii() {
        "" => None,
        // Postgres quotes an element with a space, and puts none around one. Python's sets and dicts look like this.
        trimmed if trimmed.contains(' ') || (trimmed.starts_with('\'') && trimmed != word) => None,
        word if word.eq_ignore_ascii_case("NULL") => Some(Value::Null),
        word => Some(Value::S(word.into())),
    }
}

/// Reads up to the closing quote. Postgres escapes only quotes and backslashes.
fn quoted(rest: &mut &str) -> Option<String> {
    let mut text = String::new();
    let mut characters = rest.chars();
    loop {
        match characters.next()? {
            '"' => break,
            '\\' => text.push(characters.next().filter(|escaped| ['"', '\\'].contains(escaped))?),
            other => text.push(other),
        }
    }
    *rest = characters.as_str();
    Some(text)
}

/// Passes over spaces and `mark`, if that comes next.
fn take(rest: &mut &str, mark: char) -> bool {
    let after = rest.trim_ascii_start().strip_prefix(mark);
    *rest = after.unwrap_or(rest);
    after.is_some()
}
