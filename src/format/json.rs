//! JSON records, plain or in DynamoDB's typed form, however the file lays them out.

use jiter::{Jiter, Peek};

use super::text::Text;
use super::{Fields, Record, Sink, json_lines, json_stream};
use crate::error::{Result, quoted};
use crate::item::{Item, Value, parse_json, typed_item};
use crate::rules::Format;
use crate::schema::Schema;

enum Layout {
    /// A record to a line, so that a broken one harms no other.
    Lines,
    /// Arrays of records, or records that span or share lines.
    Values,
    /// A batch-write-item request, with its table's list inside this many objects.
    Request { depth: usize },
}

pub(super) fn read(text: Text, format: Format, schema: &Schema, sink: &mut dyn Sink) -> Result<()> {
    let layout = if format == Format::JsonLines { Layout::Lines } else { layout_of(text.head.trim_ascii_start()) };
    let mut emit = |line, original: &str, bookmark| {
        let fields = fields_of(original, format == Format::DynamoDbJson, &schema.partition_key.name);
        sink.record(Record { line, original, fields, bookmark })
    };
    let (input, from) = text.into_reader()?;
    match layout {
        Layout::Lines => json_lines::read(input, from, &mut emit),
        Layout::Values => json_stream::read(input, from, 0, &mut emit),
        Layout::Request { depth } => json_stream::read(input, from, depth, &mut emit),
    }
}

fn layout_of(head: &[u8]) -> Layout {
    if let Some(depth) = request_depth(head) {
        return Layout::Request { depth };
    }
    let mut lines = head.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end);
    let (first_line, second_line) = (lines.next().unwrap_or_default(), lines.next().unwrap_or_default());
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

/// A plain record's partition key is never absent or an object, so no plain record that could be
/// loaded is taken for a typed one.
fn fields_of(original: &str, always_typed: bool, partition_key: &str) -> Result<Fields, String> {
    let Value::M(mut record) = parse_json(original.as_bytes())? else {
        return Err("the record is not a JSON object".to_owned());
    };
    let has_plain_key = |record: &Item| record.get(partition_key).is_some_and(|key| !matches!(key, Value::M(_)));
    if has_plain_key(&record) && !always_typed {
        return Ok(Fields::Json(record));
    }
    let has_typed_key = |record: &Item| match record.get(partition_key) {
        Some(Value::M(key)) => {
            ["S", "N", "B"].iter().any(|tag| key.get(tag).is_some_and(|it| !matches!(it, Value::M(_))))
        }
        _ => false,
    };
    let mut typed = always_typed || has_typed_key(&record);
    for envelope in ["PutRequest", "Item"] {
        if !has_typed_key(&record) && matches!(record.get(envelope), Some(Value::M(_))) {
            record = open_envelope(record, envelope)?;
            typed = true;
        }
    }
    if !has_typed_key(&record) && record.contains_key("DeleteRequest") {
        return Err("the record asks for a delete, and this load only puts items".to_owned());
    }
    if typed { typed_item(record).map(Fields::Typed) } else { Ok(Fields::Json(record)) }
}

/// Anything beside the item, such as a `ConditionExpression`, would otherwise be ignored.
fn open_envelope(mut envelope: Item, name: &str) -> Result<Item, String> {
    match (envelope.remove(name), envelope.into_iter().next()) {
        (Some(Value::M(content)), None) => Ok(content),
        (_, other) => Err(format!(
            "{} stands beside \"{name}\", and a plain put cannot honour it",
            quoted(&other.map(|(name, _)| name).unwrap_or_default())
        )),
    }
}
