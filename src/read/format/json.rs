//! JSON records, plain or in DynamoDB's typed form, however the file lays them out.

use std::sync::Arc;

use jiter::{Jiter, Peek};

use super::columns::Columns;
use super::envelope::{self, Opened};
use super::input::Input;
use super::json_stream::{self, Path, Receiver};
use super::record::{Bookmark, Content, Fields, Parsed, Parser, ReadAs, Record, Sink, Typing, Warn};
use super::text::Text;
use super::unused::read_past_unused;
use super::{changes, json_lines, json_pointer};
use crate::error::{Reason, RejectCode, Result};
use crate::model::{Item, Value, has_key_tag, is_tagged, parse_json, typed_item};
use crate::settings::{Envelope, Format, Settings};

enum Layout {
    /// A record to a line, so that a broken one harms no other.
    Lines,
    /// Arrays of records, or records that span or share lines.
    Values,
    /// A batch-write-item request, with its table's list inside this many objects.
    Request { depth: usize },
}

pub(super) fn read(text: Text, format: Format, input: Input, sink: &mut dyn Sink) -> Result<()> {
    let layout = if format == Format::JsonLines { Layout::Lines } else { layout_of(text.head.trim_ascii_start()) };
    sink.begin(ReadAs::plain(format))?;
    let (text, from) = text.into_reader()?;
    let steps = input.settings.records.as_ref().map(|pointer| pointer.steps()).unwrap_or_default();
    let concrete =
        Arc::new(RecordParser { format, columns: Arc::clone(input.columns), settings: input.settings.clone() });
    let records = &mut Records { parser: Arc::clone(&concrete) as _, concrete, sink };
    match layout {
        _ if !steps.is_empty() => json_stream::read(text, from, Path::Pointer(&steps), records),
        Layout::Lines => {
            json_lines::read(text, from, &mut |line, text, bookmark| records.record(line, text, bookmark, None))
        }
        Layout::Values => json_stream::read(text, from, Path::Here, records),
        Layout::Request { depth } => json_stream::read(text, from, Path::Request { depth }, records),
    }
}

struct RecordParser {
    format: Format,
    columns: Arc<Columns>,
    settings: Settings,
}

impl RecordParser {
    /// Says how to get at the records inside an object, which is at `index` in the list that is being read.
    fn advice(&self, object: &Item, index: Option<u64>) -> Option<String> {
        let given = self.settings.records.as_ref().map_or("", |pointer| &pointer.0);
        let way = || index.map_or(given.to_owned(), |index| format!("{given}/{index}"));
        json_pointer::advice(object, way, &self.columns)
    }

    /// Rejects an object that only wraps a list of records, and warns of a record that seems to be misread.
    fn check(&self, fields: Fields, line: u64, index: Option<u64>, sink: &mut dyn Warn) -> Result<Fields, Reason> {
        let Self { columns, settings, .. } = self;
        if settings.envelope == Some(Envelope::Streams) && changes::may_be_encoded_twice(&fields) {
            sink.warn(line, "a binary is stored as base64 text, so Kinesis may have encoded it twice");
        }
        if fields.typing != Typing::Json {
            return Ok(fields);
        }
        if columns.key.is_empty() && settings.format.is_none() && seems_typed(&fields.item) {
            sink.warn(
                line,
                "a record seems to be DynamoDB JSON, but is stored with its tags; set --format dynamodb-json",
            );
        }
        if columns.needs_key
            && let Some(advice) = self.advice(&fields.item, index)
        {
            let why =
                RejectCode::MissingKey.because(format!("is missing; to load the records inside this one, {advice}"));
            return Err(why.about(columns.first_of_key()).prefixed("the key"));
        }
        Ok(fields)
    }
}

/// Parses only records that are not wrapped in a change envelope.
impl Parser for RecordParser {
    fn parse(&self, line: u64, original: &str, index: Option<u64>, sink: &mut dyn Warn) -> Result<Parsed> {
        let fields = fields_of_bare(original, self.format, &self.columns);
        Ok(Parsed { fields: fields.and_then(|fields| self.check(fields, line, index, sink)), flaw: None })
    }
}

/// Gives the records' texts to the sink.
struct Records<'a> {
    concrete: Arc<RecordParser>,
    /// The same parser, in the form that an unparsed record holds.
    parser: Arc<dyn Parser>,
    sink: &'a mut dyn Sink,
}

impl Receiver for Records<'_> {
    fn record(&mut self, line: u64, original: &str, bookmark: Option<Bookmark>, index: Option<u64>) -> Result<()> {
        let Some(envelope) = self.concrete.settings.envelope.filter(|envelope| envelope.wraps_row()) else {
            let content = Content::Unparsed { parser: &self.parser, index };
            return self.sink.record(Record { line, original, content, bookmark, first_read: None });
        };
        // An envelope may hold no change, and is then no record. So it must be opened before the next is counted.
        let Some(fields) = changes::open_json(original, envelope, &self.concrete.columns).transpose() else {
            return Ok(());
        };
        let fields = fields.and_then(|fields| self.concrete.check(fields, line, index, self.sink));
        self.sink.record(Record::new(line, original, fields, bookmark))
    }

    fn advice_on(&self, object: &[u8]) -> Option<String> {
        let Ok(Value::M(object)) = parse_json(object) else { return None };
        self.concrete.advice(&object, None)
    }

    fn unfinished_scan(&mut self, line: u64, field: &str) {
        let sign = format!("the saved scan or query is incomplete: its last page has a {field}");
        self.sink.note_gap(&sign);
        self.sink.warn(line, &sign);
    }

    fn filtered_scan(&mut self) {
        self.sink.note_gap("the saved scan or query was filtered: its Count is below its ScannedCount");
    }
}

fn layout_of(head: &[u8]) -> Layout {
    if let Some(depth) = request_depth(head) {
        return Layout::Request { depth };
    }
    let mut lines = head.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end);
    let first_line = lines.next().unwrap_or_default();
    let second_line = lines.next().unwrap_or_default();
    let mut parser = Jiter::new(head).with_allow_inf_nan();
    let first_value_end = parser.next_skip().ok().map(|()| parser.current_index());
    let object_follows = parser.peek().is_ok_and(|next| next == Peek::Object);
    let in_lines = match first_value_end {
        None if is_stray(first_line, second_line) => true,
        _ if head.starts_with(b"[") => first_value_end == Some(first_line.len()) && object_follows,
        Some(end) => end == first_line.len() || (end < first_line.len() && !object_follows),
        None => first_line != b"{",
    };
    if in_lines { Layout::Lines } else { Layout::Values }
}

/// Whether a first line, such as a program's banner, stands before a record that cannot continue it.
fn is_stray(first_line: &[u8], second_line: &[u8]) -> bool {
    let mut parser = Jiter::new(second_line).with_allow_inf_nan();
    let is_record = second_line.starts_with(b"{") && parser.next_skip().and_then(|()| parser.finish()).is_ok();
    is_record && !matches!(first_line.last(), Some(b'[' | b',' | b':'))
}

fn request_depth(head: &[u8]) -> Option<usize> {
    let mut parser = Jiter::new(head);
    let mut name = parser.next_object().ok()??;
    while json_stream::REQUEST_OPTIONS.contains(&name) {
        parser.next_skip().ok()?;
        name = parser.next_key().ok()??;
    }
    let wrapped = name == "RequestItems" && parser.peek().ok()? == Peek::Object;
    if wrapped {
        parser.next_object().ok()??;
    }
    parser.next_array().ok()??;
    matches!(parser.next_object().ok()??, "PutRequest" | "DeleteRequest").then_some(1 + usize::from(wrapped))
}

/// `None` for a record that is passed over.
pub(super) fn fields_of(original: &str, format: Format, input: Input) -> Result<Option<Fields>, Reason> {
    let Input { columns, settings, .. } = input;
    match settings.envelope.filter(|envelope| envelope.wraps_row()) {
        Some(envelope) => changes::open_json(original, envelope, columns),
        None => fields_of_bare(original, format, columns).map(Some),
    }
}

fn fields_of_bare(original: &str, format: Format, columns: &Columns) -> Result<Fields, Reason> {
    read_past_unused(original, columns, |text| parse_record(text, format, columns))
}

/// Parses a record, and tells plain JSON from DynamoDB JSON by its key column. A plain record that could be loaded
/// always has that column, and never as an object, so it is never misread.
fn parse_record(original: &str, format: Format, columns: &Columns) -> Result<Fields, Reason> {
    let Value::M(record) = parse_json(original.as_bytes())? else {
        return Err(RejectCode::MalformedRecord.because("the record is not a JSON object"));
    };
    let key = columns.first_of_key();
    let always_typed = format == Format::DynamoDbJson;
    if columns.has_plain_key(&record) && !always_typed {
        return Ok(Fields::put(record, Typing::Json));
    }
    let has_typed_key = |record: &Item| record.get(key).is_some_and(has_key_tag);
    match envelope::open(record, has_typed_key, typed_item)? {
        Opened::Envelope(fields) => Ok(fields),
        Opened::Bare(record) if always_typed || has_typed_key(&record) => {
            Ok(Fields::put(typed_item(record)?, Typing::DynamoDb))
        }
        Opened::Bare(record) => Ok(Fields::put(record, Typing::Json)),
    }
}

/// With no key column to tell by, only a warning can be given of DynamoDB JSON that is read as plain.
fn seems_typed(item: &Item) -> bool {
    item.len() > 0 && item.iter().all(|(_, value)| is_tagged(value))
}
