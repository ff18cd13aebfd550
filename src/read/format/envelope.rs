//! Takes an item out of what DynamoDB's requests and exports wrap it in.

use std::collections::BTreeMap;

use super::columns::Columns;
use super::record::{Fields, Operation, Typing};
use crate::error::{Reason, RejectCode, quoted};
use crate::model::{Item, TableExpression, Text, Value};

type ReadTypes = fn(Item) -> Result<Item, Reason>;

/// How many envelopes can lie around one item: `PutRequest` and `Item`, or `Record` and `NewImage`.
pub(super) const MAX_DEPTH: usize = 2;

/// Whether an envelope's field of this name holds an item, or another envelope.
pub(super) fn leads_to_item(name: &str) -> bool {
    ["Record", "PutRequest", "Item", "NewImage", "OldImage"].contains(&name)
}

/// Whether the name is that of an envelope's field. An object with no other names is an envelope.
pub(super) fn is_field(name: &str, columns: &Columns) -> bool {
    let others = ["Keys", "Metadata", "ConditionExpression", "ExpressionAttributeNames", "ExpressionAttributeValues"];
    (leads_to_item(name) || others.contains(&name)) && !columns.key.iter().any(|column| column.is_named(name))
}

/// What a parsed record turns out to be.
pub(super) enum Opened {
    Envelope(Fields),
    /// It had no envelope, and is given back unchanged.
    Bare(Item),
}

/// Finds the put or the delete inside a record's envelopes. `is_item` tells an item that merely has an
/// attribute with an envelope's name, and `read_types` gives an item DynamoDB's types.
pub(super) fn open(mut record: Item, is_item: impl Fn(&Item) -> bool, read_types: ReadTypes) -> Result<Opened, Reason> {
    let fields = |item, operation| read_types(item).map(|it| Fields { operation, ..Fields::put(it, Typing::DynamoDb) });
    let envelope = |item, operation| fields(item, operation).map(Opened::Envelope);
    let mut was_wrapped = false;
    for name in ["Record", "PutRequest", "Item", "DeleteRequest"] {
        let is_envelope = matches!(record.get(name), Some(Value::M(content)) if name != "Record" || is_change(content));
        if !is_envelope || is_item(&record) {
            continue;
        }
        match name {
            "Item" => {
                let operation = take_condition(&mut record, read_types)?;
                return envelope(content_of(record, name)?, operation);
            }
            "DeleteRequest" => return envelope(content_of(content_of(record, name)?, "Key")?, Operation::Delete),
            _ => record = content_of(record, name)?,
        }
        was_wrapped = true;
    }
    if is_change(&record) && !is_item(&record) {
        let (item, operation) = open_change(record);
        return Ok(Opened::Envelope(Fields { is_of_incremental_export: true, ..fields(item, operation)? }));
    }
    if was_wrapped { envelope(record, Operation::Put) } else { Ok(Opened::Bare(record)) }
}

/// Takes out the condition that a line for DynamoDB's bulk put may have beside its item.
fn take_condition(line: &mut Item, read_types: ReadTypes) -> Result<Operation, Reason> {
    let Some(text) = line.remove("ConditionExpression") else { return Ok(Operation::Put) };
    let malformed =
        |field: &str| RejectCode::MalformedRecord.because(format!("the record's {field} is not as PutItem takes it"));
    let mut take_map = |field| match line.remove(field) {
        Some(Value::M(map)) => Ok(map),
        Some(_) => Err(malformed(field)),
        None => Ok(Item::new()),
    };
    let mut names = BTreeMap::new();
    for (placeholder, name) in take_map("ExpressionAttributeNames")? {
        let Value::S(name) = name else { return Err(malformed("ExpressionAttributeNames")) };
        names.insert(placeholder.into(), name.into());
    }
    let values = read_types(take_map("ExpressionAttributeValues")?)?;
    let Value::S(text) = text else { return Err(malformed("ConditionExpression")) };
    Ok(Operation::PutIf(Box::new(TableExpression::given(text.into(), names, values)?)))
}

/// Whether this is a record of an incremental export.
fn is_change(record: &Item) -> bool {
    let is_known = |(name, value): (&Text, &Value)| {
        ["Keys", "Metadata", "NewImage", "OldImage"].contains(&name.as_str()) && matches!(value, Value::M(_))
    };
    record.contains_key("Keys") && record.iter().all(is_known)
}

/// A change with no new image is a delete. Its old image is kept, as the rules may build the key from it.
fn open_change(mut record: Item) -> (Item, Operation) {
    let mut take = |name| match record.remove(name) {
        Some(Value::M(image)) => Some(image),
        _ => None,
    };
    if let Some(image) = take("NewImage") {
        return (image, Operation::Put);
    }
    let mut item = take("OldImage").unwrap_or_default();
    item.extend(take("Keys").unwrap_or_default());
    (item, Operation::Delete)
}

/// Takes the content out of an envelope. Anything else in it, such as an `UpdateExpression`, rejects the record, as
/// it would be ignored.
fn content_of(mut envelope: Item, name: &str) -> Result<Item, Reason> {
    match (envelope.remove(name), envelope.into_iter().next()) {
        (Some(Value::M(content)), None) => Ok(content),
        (Some(Value::M(_)), Some((other, _))) => Err(RejectCode::UnsupportedWrite
            .because(format!("{} stands beside \"{name}\", and Riffle cannot honour it", quoted(&other)))),
        _ => Err(RejectCode::MalformedRecord.because(format!("the request has no \"{name}\""))),
    }
}
