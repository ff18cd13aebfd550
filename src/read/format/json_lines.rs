//! Cuts out records that each start a line, so that a broken one harms no other.

use std::io::BufRead;

use super::json_text::{Nesting, value_length};
use super::record::{BYTE_ORDER_MARK, Bookmark, MAX_RECORD_BYTES, TextPosition, as_text, count_lines, record_too_long};
use crate::error::Result;

/// Takes a record's line, text and bookmark.
type Emit<'a> = &'a mut dyn FnMut(u64, &str, Option<Bookmark>) -> Result<()>;

/// Room for a record and a line end of two bytes.
const MAX_LINE_BYTES: usize = MAX_RECORD_BYTES + 2;

/// A line that leaves a bracket open is joined with those that close it. Otherwise an object nested in the record could
/// be mistaken for a record.
pub(super) fn read(mut input: impl BufRead, from: TextPosition, emit: Emit) -> Result<()> {
    let mut record = Open::default();
    let mut line = Vec::new();
    let mut offset = from.offset;
    for number in from.line.. {
        offset += line.len() as u64;
        line.clear();
        if fill(&mut line, &mut input)? == 0 {
            break;
        }
        if !record.may_continue_with(&line) {
            record.emit_each_line(emit)?;
        }
        // Joined records can make a line longer than any one record may be.
        while record.text.is_empty() && line.len() == MAX_LINE_BYTES && !line.ends_with(b"\n") {
            let rest = emit_joined(number, Some(offset), &line, emit)?;
            if rest == 0 {
                break;
            }
            offset += rest as u64;
            line.drain(..rest);
            fill(&mut line, &mut input)?;
        }
        let first_line = if record.text.is_empty() { number } else { record.first_line };
        if record.text.len() + without_ending(&line).len() > MAX_RECORD_BYTES {
            return Err(record_too_long(first_line, ""));
        }
        match depth_after(record.depth, &line) {
            Some(0) | None if record.text.is_empty() => emit_unless_blank(number, Some(offset), &line, emit)?,
            depth => {
                let start = Some(offset - record.text.len() as u64);
                record.text.extend_from_slice(&line);
                record.first_line = first_line;
                record.depth = depth.unwrap_or_default();
                match depth {
                    Some(0) => emit_unless_blank(first_line, start, &std::mem::take(&mut record).text, emit)?,
                    Some(_) => {}
                    None => record.emit_each_line(emit)?,
                }
            }
        }
    }
    record.emit_each_line(emit)
}

/// Reads on to the end of the line, or to its limit.
fn fill(line: &mut Vec<u8>, input: impl BufRead) -> Result<usize> {
    Ok(input.take((MAX_LINE_BYTES - line.len()) as u64).read_until(b'\n', line)?)
}

/// The lines so far of a record whose brackets are not closed yet.
#[derive(Default)]
struct Open {
    text: Vec<u8>,
    first_line: u64,
    depth: usize,
}

impl Open {
    /// If an object starts where JSON allows none, the record before it was cut short.
    fn may_continue_with(&self, line: &[u8]) -> bool {
        !starts_object(line) || matches!(self.text.trim_ascii_end().last(), None | Some(b':' | b'[' | b','))
    }

    fn emit_each_line(&mut self, emit: Emit) -> Result<()> {
        let Self { text, first_line, .. } = std::mem::take(self);
        let mut lines = text.split_inclusive(|&byte| byte == b'\n').zip(first_line..);
        lines.try_for_each(|(line, number)| emit_unless_blank(number, None, line, emit))
    }
}

/// How many brackets are open at the end of the line, or `None` if no JSON could hold it.
fn depth_after(depth: usize, line: &[u8]) -> Option<usize> {
    if is_flat_object(line) {
        return Some(depth);
    }
    let mut nesting = Nesting::at_depth(depth);
    for &byte in line {
        nesting.pass(byte)?;
    }
    nesting.depth()
}

/// Whether the line is one pair of braces around strings that are all closed. This is far faster than tracking depth.
fn is_flat_object(line: &[u8]) -> bool {
    let [b'{', inside @ .., b'}'] = line.trim_ascii_end() else { return false };
    let has_any = |a, b, c| memchr::memchr3(a, b, c, inside).is_some();
    let has_closed_strings = memchr::memchr_iter(b'"', inside).count().is_multiple_of(2);
    has_closed_strings && !has_any(b'{', b'}', b'\\') && !has_any(b'[', b']', b'\\')
}

fn emit_unless_blank(number: u64, offset: Option<u64>, text: &[u8], emit: Emit) -> Result<()> {
    let rest = emit_joined(number, offset, text, emit)?;
    let (joined, last) = text.split_at(rest);
    emit_one(number + count_lines(joined), offset.map(|offset| offset + rest as u64), without_ending(last), emit)
}

/// Emits each object that another follows, as Firehose joins them, and gives the place at which the last starts.
fn emit_joined(mut number: u64, offset: Option<u64>, text: &[u8], emit: Emit) -> Result<usize> {
    let mut start = 0;
    // This search is far quicker than following the quotes, and most lines have no such place.
    let may_be_joined = memchr::memchr_iter(b'}', text).any(|place| starts_object(&text[place + 1..]));
    while may_be_joined && starts_object(&text[start..]) {
        let object = without_lead(&text[start..]);
        let Some(end) = value_length(object).map(|length| text.len() - object.len() + length) else { break };
        if !starts_object(&text[end..]) {
            break;
        }
        let next = text.len() - without_lead(&text[end..]).len();
        emit_one(number, offset.map(|offset| offset + start as u64), &text[start..end], emit)?;
        number += count_lines(&text[start..next]);
        start = next;
    }
    Ok(start)
}

fn emit_one(number: u64, offset: Option<u64>, text: &[u8], emit: Emit) -> Result<()> {
    let marked = as_text(text)?;
    let original = marked.trim_start_matches(BYTE_ORDER_MARK);
    if original.trim_ascii().is_empty() {
        return Ok(());
    }
    emit(number, original, offset.and_then(|offset| Bookmark::in_text(offset, number, marked)))
}

fn starts_object(text: &[u8]) -> bool {
    without_lead(text).starts_with(b"{")
}

/// Passes over the byte-order mark of a joined file, and spaces.
fn without_lead(text: &[u8]) -> &[u8] {
    text.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(text).trim_ascii_start()
}

fn without_ending(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}
