//! Decodes a value by its Kafka Connect schema, which alone tells a date from a number, and gives a decimal's scale.

use super::members::{object, text, whole};
use crate::error::{Reason, RejectCode};
use crate::model::{Binary, Item, Text, Value};
use crate::read::format::meaning::{MICRO, MILLI, Meaning, decimal, integer};

/// The schema of a struct's field.
pub(super) fn field_of<'a>(schema: &'a Item, name: &str) -> Option<&'a Item> {
    let Some(Value::L(fields)) = schema.get("fields") else { return None };
    fields.iter().find_map(|field| match field {
        Value::M(field) if text(field, "field") == Some(name) => Some(field),
        _ => None,
    })
}

/// A value with no schema stays as it is. The error completes a sentence about the value.
pub(super) fn decode(value: Value, schema: Option<&Item>) -> Result<Value, Reason> {
    let Some(schema) = schema else { return Ok(value) };
    let name = text(schema, "name").unwrap_or_default();
    match value {
        Value::S(unscaled) if name == "org.apache.kafka.connect.data.Decimal" => {
            scaled(Some(&unscaled), object(schema, "parameters").and_then(|parameters| parameters.get("scale")))
        }
        Value::M(parts) if name == "io.debezium.data.VariableScaleDecimal" => {
            scaled(text(&parts, "value"), parts.get("scale"))
        }
        Value::S(encoded) if text(schema, "type") == Some("bytes") => Binary::from_base64(&encoded).map(Value::B),
        Value::N(_) if let Some(meaning) = meaning_of(name) => {
            let count: Option<i64> = whole(Some(&value));
            integer(count.ok_or_else(|| misfit("a date or a time"))?.into(), meaning)
        }
        Value::L(list) => {
            let elements = list.into_iter().map(|element| decode(element, object(schema, "items")));
            elements.collect::<Result<_, _>>().map(Value::L)
        }
        Value::M(map) => {
            let entry = |(key, value): (Text, Value)| {
                let value = decode(value, object(schema, "values").or_else(|| field_of(schema, &key)))?;
                Ok((key, value))
            };
            map.into_iter().map(entry).collect::<Result<_, _>>().map(Value::M)
        }
        other => Ok(other),
    }
}

fn scaled(unscaled: Option<&str>, scale: Option<&Value>) -> Result<Value, Reason> {
    let (unscaled, scale) = unscaled.zip(whole(scale)).ok_or_else(|| misfit("a decimal with a scale"))?;
    decimal(&Binary::from_base64(unscaled)?.0, scale)
}

fn misfit(what: &str) -> Reason {
    RejectCode::InvalidValue.because(format!("is not {what}, as its schema says"))
}

/// A timestamp with a zone is written as ISO 8601 text already. Those here have none.
fn meaning_of(name: &str) -> Option<Meaning> {
    let timestamp = |unit| Meaning::Timestamp { unit, is_utc: false };
    let kind = name.strip_prefix("io.debezium.time.").or(name.strip_prefix("org.apache.kafka.connect.data."))?;
    Some(match kind {
        "Date" => Meaning::Date,
        "Time" => Meaning::Time { unit: MILLI },
        "MicroTime" => Meaning::Time { unit: MICRO },
        "NanoTime" => Meaning::Time { unit: 1 },
        "Timestamp" => timestamp(MILLI),
        "MicroTimestamp" => timestamp(MICRO),
        "NanoTimestamp" => timestamp(1),
        _ => return None,
    })
}
