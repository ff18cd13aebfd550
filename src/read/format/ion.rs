//! Ion text: cuts out one top-level value at a time, as the parser has no limits of its own.

use std::io::BufRead;

use super::columns::Columns;
use super::ion_values;
use super::record::{
    Bookmark, Fields, MAX_RECORD_BYTES, ReadAs, Record, Sink, TextPosition, as_text, count_lines, record_too_long,
};
use super::text::Text;
use crate::error::{FailureCode, Reason, RejectCode, Result};
use crate::model::ValueBudget;
use crate::settings::Format;

/// The deepest nesting: DynamoDB's 32 levels, and the wrappers that an export puts around an item.
const MAX_DEPTH: usize = 36;
/// The parser misreads numbers of more than 65,535 digits, and DynamoDB's have far fewer.
const MAX_WORD_BYTES: usize = 1024;
/// The parser's own tree is in memory beside the record's values.
const COPIES_OF_A_VALUE: usize = 2;

pub(super) fn read(text: Text, columns: &Columns, sink: &mut dyn Sink) -> Result<()> {
    sink.begin(ReadAs::plain(Format::Ion))?;
    let (mut text, TextPosition { mut offset, mut line, .. }) = text.into_reader()?;
    let mut scanner = Scanner::default();
    let mut value = Vec::new();
    loop {
        let buffer = text.fill_buf()?;
        let end = buffer.iter().position(|&byte| scanner.ends_value(byte));
        let is_last = buffer.is_empty();
        let taken = end.map_or(buffer.len(), |end| end + 1);
        value.extend_from_slice(&buffer[..taken]);
        text.consume(taken);
        if value.len() > MAX_RECORD_BYTES {
            return Err(record_too_long(line, "; is a quote or a bracket left unclosed?"));
        }
        if end.is_none() && !is_last {
            continue;
        }
        let (spaces, original) = value.split_at(value.len() - value.trim_ascii_start().len());
        offset += spaces.len() as u64;
        line += count_lines(spaces);
        if is_last && (scanner.depth > 0 || scanner.fault.is_some() || !ion_values::holds_nothing(original)) {
            return Err(FailureCode::MalformedFile
                .because(format!("line {line}: the Ion ends early or holds no record, so the file seems truncated")));
        } else if is_last {
            return Ok(());
        }
        let original = as_text(original)?;
        let fields = std::mem::take(&mut scanner).fault.map_or_else(|| ion_values::read(original, columns), Err);
        sink.record(Record::new(line, original, fields, Bookmark::in_text(offset, line, original)))?;
        offset += original.len() as u64;
        line += count_lines(original.as_bytes());
        value.clear();
    }
}

/// Reads one record by itself, such as a reject's original, under the same limits as in a file.
pub(super) fn fields_of(original: &str, columns: &Columns) -> Result<Fields, Reason> {
    let mut scanner = Scanner::default();
    for byte in original.bytes() {
        scanner.ends_value(byte);
    }
    scanner.fault.map_or_else(|| ion_values::read(original, columns), Err)
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Within {
    #[default]
    Code,
    /// The scanner has just seen this many single quotes, which may start a symbol or a long string.
    Quotes(u8),
    /// The scanner is inside quoted text, which ends at `needed` such quotes in a row.
    Text {
        quote: u8,
        needed: u8,
        seen: u8,
        escaped: bool,
    },
    LineComment,
    BlockComment,
}

#[derive(Default)]
struct Scanner {
    within: Within,
    previous: u8,
    depth: usize,
    open_sexps: usize,
    /// Whether the scanner is between `{{` and `}}`, where the slashes of base64 start no comment.
    in_lob: bool,
    word_bytes: usize,
    budget: ValueBudget,
    fault: Option<Reason>,
}

impl Scanner {
    /// Whether the byte closes a top-level container.
    fn ends_value(&mut self, byte: u8) -> bool {
        let previous = std::mem::replace(&mut self.previous, byte);
        let text = |quote, needed| Within::Text { quote, needed, seen: 0, escaped: false };
        self.within = match (self.within, byte) {
            (Within::Code, _) => return self.in_code(previous, byte),
            (Within::Quotes(1), b'\'') => Within::Quotes(2),
            (Within::Quotes(1), _) => Within::Text { quote: b'\'', needed: 1, seen: 0, escaped: byte == b'\\' },
            (Within::Quotes(_), b'\'') => text(b'\'', 3),
            (Within::Quotes(_), _) => {
                self.within = Within::Code;
                return self.in_code(previous, byte);
            }
            (Within::Text { quote, needed, seen, escaped: false }, _) if byte == quote => match seen + 1 {
                seen if seen == needed => Within::Code,
                seen => Within::Text { quote, needed, seen, escaped: false },
            },
            (Within::Text { quote, needed, escaped, .. }, _) => {
                Within::Text { quote, needed, seen: 0, escaped: !escaped && byte == b'\\' }
            }
            (Within::LineComment, b'\n' | b'\r') => Within::Code,
            (Within::BlockComment, b'/') if previous == b'*' => {
                self.previous = b' ';
                Within::Code
            }
            (comment, _) => comment,
        };
        false
    }

    fn in_code(&mut self, previous: u8, byte: u8) -> bool {
        let is_word = !self.in_lob && (byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_'));
        self.word_bytes = if is_word { self.word_bytes + 1 } else { 0 };
        match (previous, byte) {
            (_, b'"') => self.within = Within::Text { quote: b'"', needed: 1, seen: 0, escaped: false },
            (_, b'\'') => self.within = Within::Quotes(1),
            (b'/', b'/') if !self.in_lob => self.within = Within::LineComment,
            (b'/', b'*') if !self.in_lob => {
                self.within = Within::BlockComment;
                self.previous = b' ';
            }
            (_, b'{' | b'[' | b'(') => {
                self.depth += 1;
                self.open_sexps += usize::from(byte == b'(');
                self.in_lob = previous == b'{' && byte == b'{';
            }
            (_, b'}' | b']' | b')') => {
                self.depth = self.depth.saturating_sub(1);
                self.open_sexps = self.open_sexps.saturating_sub(usize::from(byte == b')'));
                self.in_lob = false;
                return self.depth == 0;
            }
            _ => {}
        }
        // Commas and brackets come before most values. Spaces separate S-expression values, and `::` ends annotations.
        let starts_value = matches!((previous, byte), (_, b',' | b'[' | b'{') | (b':', b':')) || self.open_sexps > 0;
        if starts_value && self.budget.spend(COPIES_OF_A_VALUE).is_err() {
            self.fault.get_or_insert_with(|| {
                RejectCode::TooManyValues.because("the record is past the limit of 2.5 million values for Ion")
            });
        }
        if self.depth > MAX_DEPTH {
            self.fault.get_or_insert_with(|| {
                RejectCode::InvalidValue.because("the record is nested deeper than DynamoDB's 32 levels")
            });
        } else if self.word_bytes > MAX_WORD_BYTES {
            self.fault.get_or_insert_with(|| {
                RejectCode::MalformedRecord
                    .because(format!("the record has a number or a bare name of over {MAX_WORD_BYTES} bytes"))
            });
        }
        false
    }
}
