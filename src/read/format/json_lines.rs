//! Cuts out records that each start a line, so that a broken one harms no other.

use std::io::{BufRead, Read};

use super::json_stream::Emit;
use super::record::{Bookmark, MAX_RECORD_BYTES, TextPosition, as_text, record_too_long};
use crate::error::Result;

/// A line that leaves a bracket open is joined with those that close it. Were they taken one by
/// one, an object nested in the record could pass for a record itself.
pub(super) fn read(mut input: impl BufRead, from: TextPosition, emit: Emit) -> Result<()> {
    let mut record = Open::default();
    let mut line = Vec::new();
    let mut offset = from.offset;
    for number in from.line.. {
        offset += line.len() as u64;
        line.clear();
        if input.by_ref().take(MAX_RECORD_BYTES as u64 + 2).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        if !record.may_continue_with(&line) {
            record.emit_each_line(emit)?;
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
        !line.trim_ascii_start().starts_with(b"{")
            || matches!(self.text.trim_ascii_end().last(), None | Some(b':' | b'[' | b','))
    }

    fn emit_each_line(&mut self, emit: Emit) -> Result<()> {
        let Self { text, first_line, .. } = std::mem::take(self);
        let mut lines = text.split_inclusive(|&byte| byte == b'\n').zip(first_line..);
        lines.try_for_each(|(line, number)| emit_unless_blank(number, None, line, emit))
    }
}

/// How many brackets are open at the end of the line, or `None` if no JSON could hold it.
fn depth_after(mut depth: usize, line: &[u8]) -> Option<usize> {
    let mut bytes = line.iter();
    let mut in_string = false;
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' if in_string => drop(bytes.next()),
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth = depth.checked_sub(1)?,
            _ => {}
        }
    }
    (!in_string).then_some(depth)
}

fn emit_unless_blank(number: u64, offset: Option<u64>, line: &[u8], emit: Emit) -> Result<()> {
    if line.trim_ascii().is_empty() {
        return Ok(());
    }
    let original = as_text(without_ending(line))?;
    emit(number, original, offset.and_then(|offset| Bookmark::in_text(offset, number, original)))
}

fn without_ending(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}
