//! Cuts records out of a JSON document, holding one at a time.

use std::fmt;
use std::io::{self, BufRead, Read};

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::error::Category;

use super::json_bytes::{Position, ROOM, Tracked};
use super::record::{Bookmark, TextPosition, as_text};
use crate::error::{Failure, FailureCode, Result, closest, quoted};

/// Takes what the stream finds.
pub(super) trait Receiver {
    /// `index` is the record's place in its array, if it is in one.
    fn record(&mut self, line: u64, text: &str, bookmark: Option<Bookmark>, index: Option<u64>) -> Result<()>;

    /// What to add to the message about this object, at which `--records` points though it is no list.
    fn advice_on(&self, object: &[u8]) -> Option<String>;

    /// The file ends with a page of a scan or a query that says that more pages follow.
    fn unfinished_scan(&mut self, line: u64, field: &str);

    /// A page of a scan or a query says that a filter has left items out.
    fn filtered_scan(&mut self);
}

/// Beside `Items`, these hold the place of the next page. The second is the AWS CLI's.
const NEXT_PAGE_FIELDS: [&str; 2] = ["LastEvaluatedKey", "NextToken"];
/// Beside `Items`, these count the items that were returned, and those that were read.
const COUNT_FIELDS: [&str; 2] = ["Count", "ScannedCount"];
/// The fields that a request may have beside `RequestItems`. They only affect the answer, so they are skipped.
pub(super) const REQUEST_OPTIONS: [&str; 2] = ["ReturnConsumedCapacity", "ReturnItemCollectionMetrics"];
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
pub(super) fn read(input: impl BufRead, from: TextPosition, path: Path, receiver: &mut dyn Receiver) -> Result<()> {
    let bracket: &[u8] = if from.in_array { b"[" } else { b"" };
    let offset = from.offset.saturating_sub(bracket.len() as u64);
    let position = Position::new(TextPosition { offset, ..from });
    let mut input = Tracked::new(bracket.chain(input), &position);
    let has_bookmarks = matches!(path, Path::Here);
    let mut document =
        Document { position: &position, receiver, has_bookmarks, table: None, next_page: None, failure: None };
    while let Some(first) = input.peek_past_spaces()? {
        document.next_page = None;
        let mut parser = serde_json::Deserializer::from_reader(&mut input);
        let parsed = match (first, path) {
            // Debezium writes a null after each delete.
            (b'{' | b'n', Path::Here) => OneRecord { document: &mut document, index: None }.deserialize(&mut parser),
            (b'[', Path::Request { .. }) => {
                Records { document: &mut document, path: Path::Here }.deserialize(&mut parser)
            }
            (_, path) => Records { document: &mut document, path }.deserialize(&mut parser),
        };
        parsed.map_err(|error| document.failure.take().unwrap_or_else(|| explain(error, &position.place())))?;
    }
    if let Some((line, field)) = document.next_page {
        document.receiver.unfinished_scan(line, field);
    }
    Ok(())
}

fn explain(error: serde_json::Error, place: &str) -> Failure {
    // The parser's own line number is cut off, as it counts from the start of the current value and not of the file.
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    FailureCode::MalformedFile.because(match error.classify() {
        Category::Io => return io::Error::from(error).into(),
        Category::Eof => format!("{place}: the JSON ends early, so the file seems truncated"),
        Category::Syntax => format!("{place}: invalid JSON: {cause}"),
        // The parser's message is left out, as it would quote the value.
        Category::Data => format!("{place}: expected a record or a list of records"),
    })
}

struct Document<'a, 'e> {
    position: &'a Position,
    receiver: &'e mut dyn Receiver,
    has_bookmarks: bool,
    /// The table that a request names.
    table: Option<String>,
    /// The line and the name of the field that says that another page follows.
    next_page: Option<(u64, &'static str)>,
    /// Our own failure, kept here while it unwinds through the parser, which can carry only its own errors.
    failure: Option<Failure>,
}

impl Document<'_, '_> {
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

/// The next value, which is a record.
struct OneRecord<'d, 'a, 'e> {
    document: &'d mut Document<'a, 'e>,
    index: Option<u64>,
}

impl<'de> DeserializeSeed<'de> for OneRecord<'_, '_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        let Self { document, index } = self;
        let in_array = index.is_some();
        let position = document.position;
        // In an array, the parser has looked at the value's first byte to see that there is one.
        let start =
            TextPosition { offset: position.offset.get() - u64::from(in_array), line: position.line.get(), in_array };
        if in_array {
            position.keep_from_last();
        } else {
            position.keep_from_next();
        }
        IgnoredAny::deserialize(parser)?;
        position.room.set(ROOM);
        let kept = position.take_kept();
        // To find the end of a number, the parser has read one byte further.
        let record = match kept.as_slice() {
            [b'-' | b'0'..=b'9' | b'N' | b'I', .., last] if !last.is_ascii_alphanumeric() => &kept[..kept.len() - 1],
            whole => whole,
        };
        let record = as_text(record).map_err(|failure| document.fail(failure))?;
        let bookmark = (document.has_bookmarks && record.starts_with('{')).then_some(Bookmark::Text(start));
        document.receiver.record(start.line, record, bookmark, index).map_err(|failure| document.fail(failure))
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

    /// Reads the value of one of `NEXT_PAGE_FIELDS`. On the last page, some SDKs write it as null or empty.
    fn note_next_page<'de, A: MapAccess<'de>>(&mut self, field: &'static str, map: &mut A) -> Result<(), A::Error> {
        let position = self.document.position;
        let line = position.line.get();
        position.keep_from_next();
        let is_null = map.next_value::<Option<IgnoredAny>>()?.is_none();
        if position.take_kept().iter().any(u8::is_ascii_alphanumeric) && !is_null {
            self.document.next_page = Some((line, field));
        }
        Ok(())
    }

    /// Reads the value of one of `COUNT_FIELDS`. `None` if that is no count.
    fn read_count<'de, A: MapAccess<'de>>(&mut self, map: &mut A) -> Result<Option<u64>, A::Error> {
        let position = self.document.position;
        position.keep_from_next();
        map.next_value::<IgnoredAny>()?;
        let kept = position.take_kept();
        Ok(String::from_utf8_lossy(&kept).trim_matches(|it: char| !it.is_ascii_digit()).parse().ok())
    }

    fn refuse_object<'de, A: MapAccess<'de>>(&mut self, mut map: A) -> Result<(), A::Error> {
        let position = self.document.position;
        let place = position.place();
        position.keep_from_last();
        // A parse error is ignored here, as it only means that the message has no advice.
        while let Ok(Some((IgnoredAny, IgnoredAny))) = map.next_entry() {}
        let advice = self.document.receiver.advice_on(&position.take_kept());
        let advice = advice.map(|advice| format!("; it has records inside, so {advice}")).unwrap_or_default();
        let message = format!("{place}: --records points at an object, and not at a list of records{advice}");
        Err(self.document.fail(FailureCode::MalformedFile.because(message)))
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
            Path::Here | Path::Request { depth: 0 } => parser.deserialize_seq(self),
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
            let mut index = 0;
            while list.next_element_seed(OneRecord { document: self.document, index: Some(index) })?.is_some() {
                index += 1;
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
        if let Path::Pointer([]) = self.path {
            return self.refuse_object(map);
        }
        let mut is_found = false;
        let mut likely = None;
        let mut counts = [None; 2];
        while let Some(name) = map.next_key::<String>()? {
            let next_page_field = NEXT_PAGE_FIELDS.into_iter().find(|field| *field == name);
            let count_place = COUNT_FIELDS.iter().position(|field| *field == name);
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
            match (next, next_page_field, count_place) {
                (Some(path), ..) => map.next_value_seed(self.at(path))?,
                (None, Some(field), _) => self.note_next_page(field, &mut map)?,
                (None, None, Some(place)) => counts[place] = self.read_count(&mut map)?,
                (None, None, None) => self.skip(|| map.next_value::<IgnoredAny>().map(drop))?,
            }
        }
        if matches!(counts, [Some(returned), Some(read)] if returned < read) {
            self.document.receiver.filtered_scan();
        }
        match self.path {
            Path::Pointer([step, ..]) if !is_found => Err(self.lost(step, likely)),
            _ => Ok(()),
        }
    }
}
