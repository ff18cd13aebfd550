//! Cuts records out of a JSON document, holding one at a time.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufRead, Read};

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::error::Category;
use serde_json::value::RawValue;

use super::record::{Bookmark, MAX_RECORD_BYTES, TextPosition, record_too_long};
use super::text::count_lines;
use crate::error::{Failure, FailureCode, Result, closest, quoted};

/// Takes a record's line, text and bookmark.
pub(super) type Emit<'a> = &'a mut dyn FnMut(u64, &str, Option<Bookmark>) -> Result<()>;

/// The fields that a request may have beside `RequestItems`. They only affect the answer, so they are skipped.
pub(super) const REQUEST_OPTIONS: [&str; 2] = ["ReturnConsumedCapacity", "ReturnItemCollectionMetrics"];
/// The most bytes to read for one record, with the comma and indentation before it.
const ROOM: usize = MAX_RECORD_BYTES + 4096;
/// The most bytes to skip on the way to the records. Skipping holds only one byte for each open bracket in memory.
const MAX_SKIPPED_BYTES: usize = 256 << 20;

/// The way from a top-level value to its records.
#[derive(Clone, Copy)]
pub(super) enum Path<'a> {
    /// The value is an array of records, or one record.
    Here,
    /// The value is a batch-write-item request, whose list lies inside this many objects.
    Request {
        depth: usize,
    },
    Pointer(&'a [String]),
}

/// Reads each top-level value in turn.
pub(super) fn read(input: impl BufRead, from: TextPosition, path: Path, emit: Emit) -> Result<()> {
    let bracket: &[u8] = if from.in_array { b"[" } else { b"" };
    let offset = from.offset.saturating_sub(bracket.len() as u64);
    let position = Position { line: Cell::new(from.line), offset: Cell::new(offset), room: Cell::new(ROOM) };
    let mut input = Tracked { input: bracket.chain(input), position: &position };
    let has_bookmarks = matches!(path, Path::Here);
    let mut document = Document { position: &position, emit, has_bookmarks, table: None, failure: None };
    while let Some(first) = input.peek_past_spaces()? {
        let mut parser = serde_json::Deserializer::from_reader(&mut input);
        let parsed = match (first, path) {
            (b'{', Path::Here) => {
                Box::<RawValue>::deserialize(&mut parser).and_then(|record| document.emit(&record, false))
            }
            (b'[', Path::Request { .. }) => {
                Records { document: &mut document, path: Path::Here }.deserialize(&mut parser)
            }
            (_, path) => Records { document: &mut document, path }.deserialize(&mut parser),
        };
        parsed.map_err(|error| document.failure.take().unwrap_or_else(|| explain(error, position.line.get())))?;
    }
    Ok(())
}

fn explain(error: serde_json::Error, line: u64) -> Failure {
    // The parser's own line number is cut off, as it counts from the start of the current value and not of the file.
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    match error.classify() {
        Category::Io => io::Error::from(error).into(),
        Category::Eof => {
            FailureCode::MalformedFile.because(format!("line {line}: the JSON ends early, so the file seems truncated"))
        }
        Category::Syntax => FailureCode::MalformedFile.because(format!("line {line}: invalid JSON: {cause}")),
        // The parser's message is left out, as it would quote the value.
        Category::Data => {
            FailureCode::MalformedFile.because(format!("line {line}: expected a record or a list of records"))
        }
    }
}

struct Position {
    line: Cell<u64>,
    offset: Cell<u64>,
    /// How many more bytes the current value may have.
    room: Cell<usize>,
}

/// Keeps `Position` up to date. The parser reads one byte at a time, so the position is exact.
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
        let Position { line, offset, room } = self.position;
        if room.get() == 0 {
            return Err(record_too_long(line.get(), "; if it holds the records, point to them with --records").into());
        }
        let count = self.input.read(buffer)?;
        offset.update(|offset| offset + count as u64);
        room.update(|room| room.saturating_sub(count));
        line.update(|line| line + count_lines(&buffer[..count]));
        Ok(count)
    }
}

struct Document<'a, 'e> {
    position: &'a Position,
    emit: Emit<'e>,
    has_bookmarks: bool,
    /// The table that a request names.
    table: Option<String>,
    /// Our own failure, kept here while it unwinds through the parser, which can carry only its own errors.
    failure: Option<Failure>,
}

impl Document<'_, '_> {
    fn emit<E: de::Error>(&mut self, record: &RawValue, in_array: bool) -> Result<(), E> {
        self.position.room.set(ROOM);
        let line = self.position.line.get() - count_lines(record.get().as_bytes());
        // This offset is exact only for an object. After a value such as a number, the parser has read one byte
        // further.
        let offset = self.position.offset.get().saturating_sub(record.get().len() as u64);
        let bookmark = (self.has_bookmarks && record.get().starts_with('{')).then_some(Bookmark::Text(TextPosition {
            offset,
            line,
            in_array,
        }));
        (self.emit)(line, record.get(), bookmark).map_err(|error| self.fail(error))
    }

    fn fail<E: de::Error>(&mut self, error: Failure) -> E {
        self.failure = Some(error);
        E::custom("stopped")
    }

    fn enter_table<E: de::Error>(&mut self, name: String) -> Result<(), E> {
        let first = self.table.get_or_insert_with(|| name.clone());
        if *first == name {
            return Ok(());
        }
        let tables = format!("{} and {}", quoted(first), quoted(&name));
        Err(self.fail(
            FailureCode::MalformedFile
                .because(format!("the request names two tables, {tables}; give each a file of its own")),
        ))
    }
}

/// A list of records at the end of a path.
struct Records<'d, 'a, 'e> {
    document: &'d mut Document<'a, 'e>,
    path: Path<'d>,
}

impl<'a, 'e> Records<'_, 'a, 'e> {
    fn at<'d>(&'d mut self, path: Path<'d>) -> Records<'d, 'a, 'e> {
        Records { document: self.document, path }
    }

    fn skip<T>(&self, skip: impl FnOnce() -> T) -> T {
        self.document.position.room.set(MAX_SKIPPED_BYTES);
        let skipped = skip();
        self.document.position.room.set(ROOM);
        skipped
    }

    fn lost<E: de::Error>(&mut self, step: &str, likely: Option<String>) -> E {
        let line = self.document.position.line.get();
        let step = quoted(step);
        let hint = likely.map(|name| format!("; did you mean {}?", quoted(&name))).unwrap_or_default();
        self.document.fail(
            FailureCode::InvalidSettings
                .because(format!("line {line}: the JSON has no {step} where --records points{hint}")),
        )
    }
}

impl<'de> DeserializeSeed<'de> for Records<'_, '_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        match self.path {
            Path::Here | Path::Pointer([]) | Path::Request { depth: 0 } => parser.deserialize_seq(self),
            Path::Request { .. } => parser.deserialize_map(self),
            Path::Pointer(_) => parser.deserialize_any(self),
        }
    }
}

impl<'de> Visitor<'de> for Records<'_, '_, '_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a list of records")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<(), A::Error> {
        let Path::Pointer([step, rest @ ..]) = self.path else {
            while let Some(record) = list.next_element::<Box<RawValue>>()? {
                self.document.emit(&record, true)?;
            }
            return Ok(());
        };
        let mut before = step.parse::<usize>().map_err(|_| self.lost(step, None))?;
        while before > 0 && self.skip(|| list.next_element::<IgnoredAny>())?.is_some() {
            before -= 1;
        }
        if before > 0 || list.next_element_seed(self.at(Path::Pointer(rest)))?.is_none() {
            return Err(self.lost(step, None));
        }
        while self.skip(|| list.next_element::<IgnoredAny>())?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        let mut is_found = false;
        let mut likely = None;
        while let Some(name) = map.next_key::<String>()? {
            let next = match self.path {
                Path::Pointer([step, rest @ ..]) if *step == name => Some(Path::Pointer(rest)),
                Path::Pointer([step, ..]) => {
                    likely = likely.or(closest(step, [name.as_str()]).map(str::to_owned));
                    None
                }
                Path::Request { depth: 1 } => self.document.enter_table(name).map(|()| Some(Path::Here))?,
                Path::Request { depth } if !REQUEST_OPTIONS.contains(&name.as_str()) => {
                    Some(Path::Request { depth: depth.saturating_sub(1) })
                }
                _ => None,
            };
            is_found |= next.is_some();
            match next {
                Some(path) => map.next_value_seed(self.at(path))?,
                None => self.skip(|| map.next_value::<IgnoredAny>().map(drop))?,
            }
        }
        match self.path {
            Path::Pointer([step, ..]) if !is_found => Err(self.lost(step, likely)),
            _ => Ok(()),
        }
    }
}
