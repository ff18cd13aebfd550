//! One BatchWriteItem call.

use std::collections::HashSet;

use aws_sdk_dynamodb::operation::batch_write_item::{BatchWriteItemError, BatchWriteItemOutput};
use aws_sdk_dynamodb::types::{PutRequest, ReturnConsumedCapacity, WriteRequest};

use super::ceiling::Consumed;
use super::holdback::{self, Bin};
use super::queue::Write;
use crate::aws::{Call, Clients, Fault, FaultKind};
use crate::error::{Error, Result};
use crate::item::{Key, from_sdk, to_sdk};
use crate::schema::Schema;

pub(super) enum Answer {
    /// Every item landed, but for those refused for their pace.
    Taken(Taken),
    Failed(Fault),
}

#[derive(Default)]
pub(super) struct Taken {
    pub(super) refused: HashSet<Key>,
    pub(super) consumed: Option<Consumed>,
    /// The index that DynamoDB blamed. It gives reasons only when it refuses a whole batch.
    pub(super) throttled_index: Option<String>,
    /// For each item in turn, its bin in the table and in each global index.
    pub(super) bins: Vec<Bin>,
}

pub(super) async fn send(clients: &Clients, schema: &Schema, writes: &[Write]) -> Result<Answer> {
    let mut bins = Vec::new();
    let mut requests = Vec::with_capacity(writes.len());
    for write in writes {
        let item = write.put.item()?;
        bins.extend(holdback::bins(schema, &write.put.key, &item));
        let put = PutRequest::builder().set_item(Some(to_sdk(item))).build();
        requests.push(WriteRequest::builder().set_put_request(Some(put.map_err(unexpected)?)).build());
    }
    let has_index = schema.global_indexes().next().is_some();
    let detail = if has_index { ReturnConsumedCapacity::Indexes } else { ReturnConsumedCapacity::Total };
    let call = clients.dynamodb.batch_write_item().request_items(&schema.table, requests);
    let all_keys = || writes.iter().map(|write| write.put.key.clone());
    let taken = match call.return_consumed_capacity(detail).send().await {
        Ok(output) => read_output(output, schema)?,
        Err(error) => match Call::on_table("dynamodb:BatchWriteItem", &schema.table).fault(&error) {
            Fault { kind: FaultKind::Throttled, .. } => Taken {
                refused: all_keys().collect(),
                throttled_index: error.as_service_error().and_then(throttled_index),
                ..Taken::default()
            },
            fault => return Ok(Answer::Failed(fault)),
        },
    };
    // Otherwise the item that was meant would count as written.
    if !taken.refused.is_empty() && all_keys().filter(|key| taken.refused.contains(key)).count() < taken.refused.len() {
        return Err(unexpected("it returned an unprocessed item that was not sent"));
    }
    Ok(Answer::Taken(Taken { bins, ..taken }))
}

/// Unprocessed items are matched by key, as neither their order nor their spelling is promised.
fn read_output(output: BatchWriteItemOutput, schema: &Schema) -> Result<Taken> {
    let key_of = |request: WriteRequest| {
        let mut item = request.put_request?.item;
        item.retain(|name, _| schema.is_table_key(name));
        schema.key_of(&from_sdk(item).ok()?)
    };
    let unprocessed = output.unprocessed_items.into_iter().flat_map(|tables| tables.into_values()).flatten();
    let refused = unprocessed.map(key_of).collect::<Option<_>>();
    let consumed = output.consumed_capacity.into_iter().flatten().next().and_then(|capacity| {
        let indexes = capacity.global_secondary_indexes.into_iter().flatten();
        let indexes = indexes.filter_map(|(name, index)| Some((name, index.capacity_units?))).collect();
        Some(Consumed { total: capacity.capacity_units?, indexes })
    });
    let refused = refused.ok_or_else(|| unexpected("it returned an unprocessed item with no key"))?;
    Ok(Taken { refused, consumed, ..Taken::default() })
}

fn throttled_index(error: &BatchWriteItemError) -> Option<String> {
    let reasons = match error {
        BatchWriteItemError::ProvisionedThroughputExceededException(error) => error.throttling_reasons(),
        BatchWriteItemError::RequestLimitExceeded(error) => error.throttling_reasons(),
        BatchWriteItemError::ThrottlingException(error) => error.throttling_reasons(),
        _ => return None,
    };
    reasons.iter().find_map(|reason| Some(reason.resource()?.split_once("/index/")?.1.to_owned()))
}

fn unexpected(what: impl std::fmt::Display) -> Error {
    Error::Environment(format!("BatchWriteItem did not behave as documented: {what}"))
}
