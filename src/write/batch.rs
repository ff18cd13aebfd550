//! One BatchWriteItem call, which can hold plain puts alone.

use aws_sdk_dynamodb::operation::batch_write_item::BatchWriteItemOutput;
use aws_sdk_dynamodb::types::WriteRequest;
use bytes::Bytes;

use super::answer::{Answer, Taken, consumed, detail_for};
use super::queue::Queued;
use crate::aws::{Call, Clients};
use crate::error::{Failure, FailureCode, Result};
use crate::model::{Schema, from_sdk};

pub(super) async fn send(clients: &Clients, schema: &Schema, writes: &[Queued]) -> Result<Answer> {
    // The SDK addresses and signs the request, and reads the answer. The items are in their wire
    // form already, which spares taking each apart for the SDK to put together again.
    let body = request_body(schema, writes);
    let call = clients.dynamodb.batch_write_item().request_items(&schema.table, Vec::new());
    let call = call.customize().mutate_request(move |request| {
        request.headers_mut().insert("content-length", body.len().to_string());
        *request.body_mut() = body.clone().into();
    });
    let taken = match call.send().await {
        Ok(output) => read_output(output, schema)?,
        Err(error) => {
            return Ok(Answer::of_error(&Call::on_table("dynamodb:BatchWriteItem", &schema.table), error, writes));
        }
    };
    // Otherwise the item that was meant would count as written.
    let known = || writes.iter().filter(|write| taken.throttled.contains(&write.item.key)).count();
    if !taken.throttled.is_empty() && known() < taken.throttled.len() {
        return Err(unexpected("it returned an unprocessed item that was not sent"));
    }
    Ok(Answer::Taken(taken))
}

fn request_body(schema: &Schema, writes: &[Queued]) -> Bytes {
    const PUT: &[u8] = br#"{"PutRequest":{"Item":"#;
    let (detail, table) = (detail_for(schema), serde_json::Value::from(schema.table.as_str()));
    let mut body = format!(r#"{{"ReturnConsumedCapacity":"{detail}","RequestItems":{{{table}:["#).into_bytes();
    body.reserve(writes.iter().map(|write| PUT.len() + write.item.json.len() + 3).sum::<usize>() + 2);
    for (place, write) in writes.iter().enumerate() {
        body.extend((place > 0).then_some(b','));
        [PUT, &write.item.json, b"}}"].iter().for_each(|piece| body.extend_from_slice(piece));
    }
    body.extend_from_slice(b"]}}");
    body.into()
}

/// Unprocessed items are matched by key, as neither their order nor their spelling is promised.
fn read_output(output: BatchWriteItemOutput, schema: &Schema) -> Result<Taken> {
    let key_of = |request: WriteRequest| {
        let mut item = request.put_request?.item;
        item.retain(|name, _| schema.is_table_key(name));
        schema.key_of(&from_sdk(item).ok()?)
    };
    let unprocessed = output.unprocessed_items.into_iter().flat_map(|tables| tables.into_values()).flatten();
    let throttled = unprocessed.map(key_of).collect::<Option<_>>();
    let throttled = throttled.ok_or_else(|| unexpected("it returned an unprocessed item with no key"))?;
    let consumed = output.consumed_capacity.into_iter().flatten().next().and_then(consumed);
    Ok(Taken { throttled, consumed, ..Taken::default() })
}

fn unexpected(what: impl std::fmt::Display) -> Failure {
    FailureCode::AwsError.because(format!("BatchWriteItem did not behave as documented: {what}"))
}
