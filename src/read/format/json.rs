//! JSON records, plain or in DynamoDB's typed form, however the file lays them out.

use jiter::{Jiter, Peek};

use super::columns::Columns;
use super::envelope::{self, Opened};
use super::input::Input;
use super::json_lines;
use super::json_stream::{self, Path};
use super::record::{Fields, ReadAs, Record, Sink, Typing};
use super::text::Text;
use crate::error::{FailureCode, Reason, RejectCode, Result};
use crate::model::{Item, Value, parse_json, typed_item};
use crate::settings::Format;

enum Layout {
    /// A record to a line, so that a broken one harms no other.
    Lines,
    /// Arrays of records, or records that span or share lines.
    Values,
    /// A batch-write-item request, with its table's list inside this many objects.
    Request { depth: usize },
}

pub(super) fn read(text: Text, format: Format, input: Input, sink: &mut dyn Sink) -> Result<()> {
    if text.head.iter().take(2).any(|byte| *byte == 0) {
        return Err(
            FailureCode::WrongEncoding.because("the file seems to be UTF-16 with no byte-order mark; set --encoding")
        );
    }
    let layout = if format == Format::JsonLines { Layout::Lines } else { layout_of(text.head.trim_ascii_start()) };
    sink.begin(ReadAs::plain(format))?;
    let mut emit = |line, original: &str, bookmark| {
        sink.record(Record::new(line, original, fields_of(original, format, input.columns), bookmark))
    };
    let (text, from) = text.into_reader()?;
    let steps = input.settings.records.as_ref().map(|pointer| pointer.steps()).unwrap_or_default();
    match layout {
        _ if !steps.is_empty() => json_stream::read(text, from, Path::Pointer(&steps), &mut emit),
        Layout::Lines => json_lines::read(text, from, &mut emit),
        Layout::Values => json_stream::read(text, from, Path::Here, &mut emit),
        Layout::Request { depth } => json_stream::read(text, from, Path::Request { depth }, &mut emit),
    }
}

fn layout_of(head: &[u8]) -> Layout {
    if let Some(depth) = request_depth(head) {
        return Layout::Request { depth };
    }
    let mut lines = head.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end);
    let first_line = lines.next().unwrap_or_default();
    let second_line = lines.next().unwrap_or_default();
    let mut parser = Jiter::new(head);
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
    let mut parser = Jiter::new(second_line);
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

/// Parses a record, and tells plain JSON from DynamoDB JSON by its key column. A plain record that could be loaded
/// always has that column, and never as an object, so it is never misread.
pub(super) fn fields_of(original: &str, format: Format, columns: &Columns) -> Result<Fields, Reason> {
    let Value::M(record) = parse_json(original.as_bytes())? else {
        return Err(RejectCode::MalformedRecord.because("the record is not a JSON object"));
    };
    let key = columns.first_of_key();
    let always_typed = format == Format::DynamoDbJson;
    if columns.has_plain_key(&record) && !always_typed {
        return Ok(Fields::put(record, Typing::Json));
    }
    let has_typed_key = |record: &Item| matches!(record.get(key), Some(Value::M(key)) if has_key_tag(key));
    match envelope::open(record, has_typed_key, typed_item)? {
        Opened::Envelope(fields) => Ok(fields),
        Opened::Bare(record) if always_typed || has_typed_key(&record) => {
            Ok(Fields::put(typed_item(record)?, Typing::DynamoDb))
        }
        Opened::Bare(record) => Ok(Fields::put(record, Typing::Json)),
    }
}

fn has_key_tag(value: &Item) -> bool {
    ["S", "N", "B"].iter().any(|tag| value.get(tag).is_some_and(|it| !matches!(it, Value::M(_))))
}
