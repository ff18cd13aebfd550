//! Takes an item out of what DynamoDB's requests and exports wrap it in.

use super::record::Fields;
use crate::error::{Reason, RejectCode, quoted};
use crate::model::{Expression, Item, Value};

/// Finds the put or the delete in a record that is no item itself. `read` gives an item its types.
pub(super) fn open(
    mut record: Item,
    is_item: impl Fn(&Item) -> bool,
    read: fn(Item) -> Result<Item, Reason>,
) -> Result<Result<Fields, Item>, Reason> {
    let mut was_wrapped = false;
    for name in ["Record", "PutRequest", "Item", "DeleteRequest"] {
        let is_envelope = matches!(record.get(name), Some(Value::M(content)) if name != "Record" || is_change(content));
        if is_envelope && !is_item(&record) {
            let condition = if name == "Item" { take_condition(&mut record, read)? } else { None };
            (record, was_wrapped) = (content_of(record, name)?, true);
            if let Some(condition) = condition {
                return Ok(Ok(Fields::Conditional(read(record)?, Box::new(condition))));
            }
            match name {
                "Item" => return read(record).map(Fields::Typed).map(Ok),
                "DeleteRequest" => return read(content_of(record, "Key")?).map(Fields::Delete).map(Ok),
                _ => {}
            }
        }
    }
    if is_change(&record) && !is_item(&record) {
        return change(record, read).map(Ok);
    }
    if was_wrapped { read(record).map(Fields::Typed).map(Ok) } else { Ok(Err(record)) }
}

/// As DynamoDB's bulk put takes it.
fn take_condition(line: &mut Item, read: fn(Item) -> Result<Item, Reason>) -> Result<Option<Expression>, Reason> {
    let Some(text) = line.remove("ConditionExpression") else { return Ok(None) };
    let malformed =
        |name: &str| RejectCode::MalformedRecord.because(format!("the record's {name} is not as PutItem takes it"));
    let mut map = |name| match line.remove(name) {
        Some(Value::M(map)) => Ok(map),
        Some(_) => Err(malformed(name)),
        None => Ok(Item::new()),
    };
    let text_of = |value, name| if let Value::S(text) = value { Ok(text) } else { Err(malformed(name)) };
    let names = map("ExpressionAttributeNames")?.into_iter();
    let names = names.map(|(tag, name)| Ok((tag, text_of(name, "ExpressionAttributeNames")?)));
    let (names, values) = (names.collect::<Result<_, Reason>>()?, read(map("ExpressionAttributeValues")?)?);
    Expression::given(text_of(text, "ConditionExpression")?, names, values).map(Some)
}

/// A record of an incremental export.
fn is_change(record: &Item) -> bool {
    let is_known = |(name, value): (&String, &Value)| {
        ["Keys", "Metadata", "NewImage", "OldImage"].contains(&name.as_str()) && matches!(value, Value::M(_))
    };
    record.contains_key("Keys") && record.iter().all(is_known)
}

/// With no new image it is a delete. The old image may hold what a key is built from.
fn change(mut record: Item, read: fn(Item) -> Result<Item, Reason>) -> Result<Fields, Reason> {
    let mut take = |name| match record.remove(name) {
        Some(Value::M(image)) => Some(image),
        _ => None,
    };
    match take("NewImage") {
        Some(image) => read(image).map(Fields::Typed),
        None => read([take("OldImage"), take("Keys")].into_iter().flatten().flatten().collect()).map(Fields::Delete),
    }
}

/// Anything beside the content, such as an `UpdateExpression`, would otherwise be ignored.
fn content_of(mut envelope: Item, name: &str) -> Result<Item, Reason> {
    match (envelope.remove(name), envelope.into_iter().next()) {
        (Some(Value::M(content)), None) => Ok(content),
        (Some(Value::M(_)), Some((other, _))) => Err(RejectCode::UnsupportedWrite
            .because(format!("{} stands beside \"{name}\", and Riffle cannot honour it", quoted(&other)))),
        _ => Err(RejectCode::MalformedRecord.because(format!("the request has no \"{name}\""))),
    }
}
