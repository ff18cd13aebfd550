//! DynamoDB's change records, from DynamoDB Streams or through Kinesis.

use super::members::{object, take_object, text};
use crate::error::{Reason, RejectCode};
use crate::model::{Binary, Item, Number, Value, typed_item};
use crate::read::format::record::{Change, Event, Fields, Typing};

/// The most digits of a sequence number. That is more than DynamoDB's numbers hold, so it is padded, and kept as text.
const SEQUENCE_DIGITS: usize = 40;

pub(super) fn looks_like_change(record: &Item) -> bool {
    // A Lambda event holds a list of them.
    if let Some(Value::L(records)) = record.get("Records")
        && let Some(Value::M(first)) = records.first()
    {
        return looks_like_change(first);
    }
    record.contains_key("eventName") && object(record, "dynamodb").is_some()
}

pub(super) fn open(mut record: Item) -> Result<Fields, Reason> {
    let event = match text(&record, "eventName") {
        Some("INSERT") => Some(Event::Insert),
        Some("MODIFY") => Some(Event::Update),
        Some("REMOVE") => Some(Event::Delete),
        _ => None,
    };
    let Some((event, mut details)) = event.zip(take_object(&mut record, "dynamodb")) else {
        let cure = if record.contains_key("Records") { "; for those inside it, set --records /Records" } else { "" };
        return Err(RejectCode::MalformedRecord.because(format!(
            "the record is no change record of DynamoDB's, whose eventName is INSERT, MODIFY or REMOVE{cure}"
        )));
    };
    let position = position_of(&details);
    let mut take_image = |name| take_object(&mut details, name).map(typed_item).transpose();
    let before = take_image("OldImage")?;
    let (mut item, before) = match (event, take_image("NewImage")?) {
        (Event::Delete, _) => (before.unwrap_or_default(), None),
        (_, Some(after)) => (after, before),
        (_, None) => {
            return Err(RejectCode::UnavailableValue.because(
                "the change has no NewImage; the stream's view type must be NEW_IMAGE or NEW_AND_OLD_IMAGES",
            ));
        }
    };
    item.extend(take_image("Keys")?.unwrap_or_default());
    Ok(Fields::of_change(item, Typing::DynamoDb, Change { event, position, before }))
}

/// The sequence number as text. Through Kinesis there is none, and it is the time in microseconds.
fn position_of(details: &Item) -> Option<Value> {
    if let Some(digits) = text(details, "SequenceNumber") {
        let is_valid = (1..=SEQUENCE_DIGITS).contains(&digits.len()) && digits.bytes().all(|it| it.is_ascii_digit());
        return is_valid.then(|| Value::S(format!("{digits:0>SEQUENCE_DIGITS$}").into()));
    }
    let Some(Value::N(time)) = details.get("ApproximateCreationDateTime") else { return None };
    let is_in_microseconds = text(details, "ApproximateCreationDateTimePrecision") == Some("MICROSECOND");
    Number::scaled(time.canonical().into_text(), if is_in_microseconds { 0 } else { 3 }).ok().map(Value::N)
}

/// Whether a record came through Kinesis, which is said to encode binaries twice, and has one that looks so.
pub(crate) fn may_be_encoded_twice(fields: &Fields) -> bool {
    let is_from_kinesis = fields.change.as_ref().is_some_and(|change| matches!(change.position, Some(Value::N(_))));
    is_from_kinesis && fields.item.iter().any(|(_, value)| holds_base64(value))
}

fn holds_base64(value: &Value) -> bool {
    let is_base64 = |Binary(bytes): &Binary| {
        !bytes.is_empty() && str::from_utf8(bytes).is_ok_and(|text| Binary::from_base64(text).is_ok())
    };
    match value {
        Value::B(binary) => is_base64(binary),
        Value::Bs(set) => set.iter().all(is_base64),
        Value::L(list) => list.iter().any(holds_base64),
        Value::M(map) => map.iter().any(|(_, value)| holds_base64(value)),
        _ => false,
    }
}
