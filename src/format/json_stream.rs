//! Cuts records out of a JSON document, holding one at a time.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufRead, Read};

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::error::Category;
use serde_json::value::RawValue;

use super::text::count_lines;
use super::{Bookmark, MAX_RECORD_BYTES, record_too_long};
use crate::error::{Error, Result, quoted};

/// Takes a record's line, text and bookmark.
pub(super) type Emit<'a> = &'a mut dyn FnMut(u64, &str, Option<Bookmark>) -> Result<()>;

/// What DynamoDB's API allows beside `RequestItems`. They only shape its answer.
pub(super) const REQUEST_OPTIONS: [&str; 2] = ["ReturnConsumedCapacity", "ReturnItemCollectionMetrics"];
/// Room for the comma and indentation before a record.
const SEPARATOR_BYTES: usize = 4096;

/// Reads each top-level value in turn. With a `request_depth`, each is a batch-write-item request
/// whose list lies inside that many objects. Otherwise each is an array of records, or one record.
pub(super) fn read(input: impl BufRead, from: Bookmark, request_depth: usize, emit: Emit) -> Result<()> {
    let bracket: &[u8] = if from.in_array { b"[" } else { b"" };
    let offset = from.offset.saturating_sub(bracket.len() as u64);
    let position = Position { line: Cell::new(from.line), offset: Cell::new(offset), record_bytes: Cell::new(0) };
    let mut input = Tracked { input: bracket.chain(input), position: &position };
    let mut document =
        Document { position: &position, emit, is_request: request_depth > 0, table: None, failure: None };
    while let Some(first) = input.peek_past_spaces()? {
        let mut parser = serde_json::Deserializer::from_reader(&mut input);
        let parsed = match (first, request_depth) {
            (b'{', 0) => Box::<RawValue>::deserialize(&mut parser).and_then(|record| document.emit(&record, false)),
            (b'[', _) => Records { document: &mut document, depth: 0 }.deserialize(&mut parser),
            (_, depth) => Records { document: &mut document, depth }.deserialize(&mut parser),
        };
        parsed.map_err(|error| document.failure.take().unwrap_or_else(|| explain(error, position.line.get())))?;
    }
    Ok(())
}

fn explain(error: serde_json::Error, line: u64) -> Error {
    // The parser's own position counts from the start of the current value, not of the file.
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    match error.classify() {
        Category::Io => io::Error::from(error).into(),
        Category::Eof => Error::Input(format!("line {line}: the JSON ends early, so the file seems truncated")),
        Category::Syntax => Error::Input(format!("line {line}: invalid JSON: {cause}")),
        // The parser's message would quote the value.
        Category::Data => Error::Input(format!("line {line}: expected a record or a list of records")),
    }
}

struct Position {
    line: Cell<u64>,
    offset: Cell<u64>,
    record_bytes: Cell<usize>,
}

/// The parser takes a byte at a time, so this knows just where it is.
struct Tracked<'a, R> {
    input: R,
    position: &'a Position,
}

impl<R: BufRead> Tracked<'_, R> {
    fn peek_past_spaces(&mut self) -> Result<Option<u8>> {
        loop {
            let buffer = self.input.fill_buf()?;
            let spaces = buffer.len() - buffer.trim_ascii_start().len();
            if spaces == 0 {
                return Ok(buffer.first().copied());
            }
            self.position.line.update(|line| line + count_lines(&buffer[..spaces]));
            self.position.offset.update(|offset| offset + spaces as u64);
            self.input.consume(spaces);
        }
    }
}

impl<R: BufRead> Read for Tracked<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Position { line, offset, record_bytes } = self.position;
        if record_bytes.get() > MAX_RECORD_BYTES + SEPARATOR_BYTES {
            return Err(record_too_long(line.get(), "").into());
        }
        let count = self.input.read(buffer)?;
        offset.update(|offset| offset + count as u64);
        record_bytes.update(|bytes| bytes + count);
        line.update(|line| line + count_lines(&buffer[..count]));
        Ok(count)
    }
}

struct Document<'a, 'e> {
    position: &'a Position,
    emit: Emit<'e>,
    is_request: bool,
    /// The table that a request names.
    table: Option<String>,
    /// The parser carries only its own kind of error, so ours waits here.
    failure: Option<Error>,
}

impl Document<'_, '_> {
    fn emit<E: de::Error>(&mut self, record: &RawValue, in_array: bool) -> Result<(), E> {
        self.position.record_bytes.set(0);
        let line = self.position.line.get() - count_lines(record.get().as_bytes());
        // The parser has read past the end of some other values.
        let offset = self.position.offset.get().saturating_sub(record.get().len() as u64);
        let bookmark =
            (!self.is_request && record.get().starts_with('{')).then_some(Bookmark { offset, line, in_array });
        (self.emit)(line, record.get(), bookmark).map_err(|error| self.fail(error))
    }

    fn fail<E: de::Error>(&mut self, error: Error) -> E {
        self.failure = Some(error);
        E::custom("stopped")
    }

    fn enter_table<E: de::Error>(&mut self, name: String) -> Result<(), E> {
        let first = self.table.get_or_insert_with(|| name.clone());
        if *first == name {
            return Ok(());
        }
        let tables = format!("{} and {}", quoted(first), quoted(&name));
        Err(self.fail(Error::Input(format!("the request names two tables, {tables}; give each a file of its own"))))
    }
}

/// A list of records inside `depth` objects.
struct Records<'d, 'a, 'e> {
    document: &'d mut Document<'a, 'e>,
    depth: usize,
}

impl<'de> DeserializeSeed<'de> for Records<'_, '_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        if self.depth == 0 { parser.deserialize_seq(self) } else { parser.deserialize_map(self) }
    }
}

impl<'de> Visitor<'de> for Records<'_, '_, '_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a list of records")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while let Some(record) = list.next_element::<Box<RawValue>>()? {
            self.document.emit(&record, true)?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(name) = map.next_key::<String>()? {
            if self.depth == 1 {
                self.document.enter_table(name)?;
            } else if REQUEST_OPTIONS.contains(&name.as_str()) {
                map.next_value::<IgnoredAny>()?;
                continue;
            }
            map.next_value_seed(Records { document: self.document, depth: self.depth.saturating_sub(1) })?;
        }
        Ok(())
    }
}
