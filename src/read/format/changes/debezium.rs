//! Debezium's change events: `{before, after, source, op}`, bare or as the `payload` beside a `schema`.

use bigdecimal::Zero;

use super::debezium_schema::{decode, field_of};
use super::members::{object, take_object, text, whole};
use crate::error::{Reason, RejectCode};
use crate::model::{Item, Number, Text, Value};
use crate::read::format::columns::Columns;
use crate::read::format::record::{Change, Event, Fields, Typing};

/// Postgres leaves an unchanged large value out of its log, and Debezium writes this in its place.
const UNAVAILABLE: &str = "__debezium_unavailable_value";
const UNAVAILABLE_IN_BASE64: &str = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";
/// For an array of UUIDs, it writes the one that Java's `UUID.nameUUIDFromBytes` makes of that text.
const UNAVAILABLE_AS_UUID: &str = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";

pub(super) fn looks_like_change(record: &Item) -> bool {
    let event = object(record, "payload").unwrap_or(record);
    text(event, "op").is_some() && ["before", "after"].iter().any(|image| object(event, image).is_some())
}

/// `None` for Kafka's tombstone, which follows each delete, and for a message, which has no row.
pub(super) fn open(mut record: Item, columns: &Columns) -> Result<Option<Fields>, Reason> {
    let schema = take_object(&mut record, "schema");
    let mut payload = match record.remove("payload") {
        Some(Value::Null) => return Ok(None),
        Some(Value::M(payload)) => payload,
        _ => record,
    };
    let malformed = |why: &str| RejectCode::MalformedRecord.because(why);
    let event = match text(&payload, "op") {
        Some("r") => Event::Snapshot,
        Some("c") => Event::Insert,
        Some("u") => Event::Update,
        Some("d") => Event::Delete,
        Some("m") => return Ok(None),
        Some("t") => {
            return Err(RejectCode::UnsupportedWrite
                .because("the record truncates its table, which Riffle never does; delete the items yourself"));
        }
        _ => return Err(malformed("the record is no change event of Debezium's, whose op is r, c, u or d")),
    };
    let position = object(&payload, "source").and_then(position_of);
    let schema_of = |image| schema.as_ref().and_then(|schema| field_of(schema, image));
    // Of the old row only the key is needed, so a value that cannot be read is left out.
    let before = take_object(&mut payload, "before")
        .map(|row| read_row(row, schema_of("before"), columns).flatten().collect::<Item>());
    if event == Event::Delete {
        let row = before.ok_or_else(|| malformed("the delete has no row in \"before\", so its key is unknown"))?;
        let row = row.into_iter().filter(|(name, value)| columns.identifies(name) || !may_be_filler(value)).collect();
        return Ok(Some(Fields::of_change(row, Typing::Json, Change { event, position, before: None })));
    }
    let row = take_object(&mut payload, "after").ok_or_else(|| malformed("the change has no row in \"after\""))?;
    let row = read_row(row, schema_of("after"), columns).collect::<Result<_, _>>()?;
    Ok(Some(Fields::of_change(row, Typing::Json, Change { event, position, before })))
}

/// Gives each column with its value decoded. One that no item uses is null, so that its value cannot reject the row.
fn read_row(
    row: Item,
    schema: Option<&Item>,
    columns: &Columns,
) -> impl Iterator<Item = Result<(Text, Value), Reason>> {
    row.into_iter().map(move |(name, value)| {
        if columns.is_unused(&name) {
            return Ok((name, Value::Null));
        }
        if is_unavailable(&value) {
            let why = "holds Debezium's placeholder for an unchanged value; set REPLICA IDENTITY FULL on its table";
            return Err(RejectCode::UnavailableValue.because(why).about(&name));
        }
        match decode(value, schema.and_then(|schema| field_of(schema, &name))) {
            Ok(value) => Ok((name, value)),
            Err(why) => Err(why.about(&name)),
        }
    })
}

/// Where Postgres logs only a deleted row's key, Debezium fills its other NOT NULL columns with such values.
fn may_be_filler(value: &Value) -> bool {
    *value == Value::Bool(false) || matches!(value, Value::N(number) if number.to_decimal().is_zero())
}

fn is_unavailable(value: &Value) -> bool {
    match value {
        // An hstore is written as the text of a JSON object.
        Value::S(text) if let Some(inside) = text.strip_prefix("{\"") => inside.starts_with(UNAVAILABLE),
        Value::S(text) => [UNAVAILABLE, UNAVAILABLE_IN_BASE64, UNAVAILABLE_AS_UUID].contains(&text.as_str()),
        // An array of numbers gets one for each byte.
        Value::L(list) => {
            list.iter().any(is_unavailable) || list.iter().map(|it| whole(Some(it))).eq(UNAVAILABLE.bytes().map(Some))
        }
        Value::M(map) => map.iter().any(|(key, value)| key == UNAVAILABLE || is_unavailable(value)),
        _ => false,
    }
}

/// Postgres's log sequence number, or MySQL's binary log file, position and row, joined into one number.
fn position_of(source: &Item) -> Option<Value> {
    let digits = match whole::<u64>(source.get("lsn")) {
        Some(sequence_number) => sequence_number.to_string(),
        None => {
            let file: u32 = text(source, "file")?.rsplit_once('.')?.1.parse().ok()?;
            let position = whole::<u64>(source.get("pos")).filter(|position| *position < 10_u64.pow(15))?;
            let row: u32 = whole(source.get("row")).unwrap_or_default();
            format!("{file}{position:015}{row:010}")
        }
    };
    Number::parse(&digits).ok().map(Value::N)
}
