//! One BatchWriteItem call.

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::operation::batch_write_item::BatchWriteItemOutput;
use aws_sdk_dynamodb::types::WriteRequest;
use bytes::Bytes;

use super::answer::{consumed, detail_for, unless_throttled};
use crate::aws::call::{Call, CallError};
use crate::aws::error_kind::CallErrorKind;
use crate::aws::table_store::WriteAnswer;
use crate::model::{ItemWrite, Schema, from_sdk};

pub(super) async fn send(client: &Client, schema: &Schema, writes: &[&ItemWrite]) -> Result<WriteAnswer, CallError> {
    // The SDK addresses and signs the request, and parses the answer. The body is built here, as the items are already
    // in their wire form, and the SDK would need them parsed only to serialise them again.
    let body = request_body(schema, writes);
    let request = client.batch_write_item().request_items(&schema.table, Vec::new());
    let request = request.customize().mutate_request(move |request| {
        request.headers_mut().insert("content-length", body.len().to_string());
        *request.body_mut() = body.clone().into();
    });
    let answer = match request.send().await {
        Ok(output) => read_output(output, schema)?,
        Err(error) => {
            return unless_throttled(&Call::on_table("dynamodb:BatchWriteItem", &schema.table), error, writes);
        }
    };
    // If an unprocessed item went unrecognised, its write would count as done.
    let recognised = || writes.iter().filter(|write| answer.throttled.contains(&write.key)).count();
    if !answer.throttled.is_empty() && recognised() < answer.throttled.len() {
        return Err(unexpected("it returned an unprocessed item that was not sent"));
    }
    Ok(answer)
}

fn request_body(schema: &Schema, writes: &[&ItemWrite]) -> Bytes {
    const PUT: &[u8] = br#"{"PutRequest":{"Item":"#;
    let detail = detail_for(schema);
    let table = serde_json::Value::from(schema.table.as_str());
    let mut body = format!(r#"{{"ReturnConsumedCapacity":"{detail}","RequestItems":{{{table}:["#).into_bytes();
    body.reserve(writes.iter().map(|write| PUT.len() + write.json.len() + 3).sum::<usize>() + 2);
    for (place, write) in writes.iter().enumerate() {
        if place > 0 {
            body.push(b',');
        }
        body.extend_from_slice(PUT);
        body.extend_from_slice(&write.json);
        body.extend_from_slice(b"}}");
    }
    body.extend_from_slice(b"]}}");
    body.into()
}

/// Unprocessed items are matched by key, as neither their order nor their spelling is promised.
fn read_output(output: BatchWriteItemOutput, schema: &Schema) -> Result<WriteAnswer, CallError> {
    let key_of = |request: WriteRequest| {
        let mut item = request.put_request?.item;
        item.retain(|name, _| schema.is_table_key(name));
        schema.key_of(&from_sdk(item).ok()?)
    };
    let unprocessed = output.unprocessed_items.into_iter().flat_map(|tables| tables.into_values()).flatten();
    let throttled = unprocessed.map(key_of).collect::<Option<_>>();
    let throttled = throttled.ok_or_else(|| unexpected("it returned an unprocessed item with no key"))?;
    let consumed = output.consumed_capacity.into_iter().flatten().next().and_then(consumed);
    Ok(WriteAnswer { throttled, consumed, ..WriteAnswer::default() })
}

fn unexpected(what: &str) -> CallError {
    CallError::new(CallErrorKind::Fatal, format!("BatchWriteItem did not behave as documented: {what}"))
}
