//! One Scan, Query or BatchGetItem call. Each is strongly consistent.

use std::collections::HashMap;

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::types::{AttributeValue, ConsumedCapacity, KeysAndAttributes, ReturnConsumedCapacity};

use crate::aws::call::{Call, CallError};
use crate::aws::table_store::{BatchAnswer, KeyRange, Page, PageRequest};
use crate::error::{Result, internal};
use crate::model::{Item, READ_UNIT_BYTES, TableExpression, Value, from_sdk, item_size, to_sdk};

type SdkItem = HashMap<String, AttributeValue>;

pub(super) async fn page(client: &Client, request: PageRequest<'_>) -> Result<Page, CallError> {
    let PageRequest { table, range, after, limit } = request;
    let after = after.cloned().map(to_sdk);
    let limit = i32::try_from(limit).ok();
    match range {
        KeyRange::Segment { number, count } => {
            let request = client
                .scan()
                .table_name(table)
                .segment(*number)
                .total_segments(*count)
                .consistent_read(true)
                .set_exclusive_start_key(after)
                .set_limit(limit)
                .return_consumed_capacity(ReturnConsumedCapacity::Total);
            let output = Call::on_table("dynamodb:Scan", table).send(request.send()).await?;
            Ok(page_of(output.items, output.last_evaluated_key, output.consumed_capacity)?)
        }
        KeyRange::Collection { key, sort_prefix } => {
            let TableExpression { text, names, values } = key_condition(key, sort_prefix.as_ref());
            let request = client
                .query()
                .table_name(table)
                .key_condition_expression(text)
                .set_expression_attribute_names(Some(HashMap::from_iter(names)))
                .set_expression_attribute_values(Some(to_sdk(values)))
                .consistent_read(true)
                .set_exclusive_start_key(after)
                .set_limit(limit)
                .return_consumed_capacity(ReturnConsumedCapacity::Total);
            let output = Call::on_table("dynamodb:Query", table).send(request.send()).await?;
            Ok(page_of(output.items, output.last_evaluated_key, output.consumed_capacity)?)
        }
    }
}

fn key_condition((name, value): &(String, Value), sort_prefix: Option<&(String, String)>) -> TableExpression {
    let mut condition = TableExpression::about(name, "#the = :the");
    condition.values.insert(":the", value.clone());
    if let Some((name, prefix)) = sort_prefix {
        condition.text += " AND begins_with(#sort, :sort)";
        condition.values.insert(":sort", Value::S(prefix.into()));
        condition = condition.naming("#sort", name);
    }
    condition
}

fn page_of(items: Option<Vec<SdkItem>>, last_key: Option<SdkItem>, consumed: Option<ConsumedCapacity>) -> Result<Page> {
    let items = convert(items.into_iter().flatten())?;
    let by_size = || units_for(items.iter().map(item_size).sum());
    Ok(Page {
        last_key: last_key.filter(|key| !key.is_empty()).map(from_sdk).transpose()?,
        read_units: consumed.and_then(|consumed| consumed.capacity_units).unwrap_or_else(by_size),
        items,
    })
}

pub(super) async fn batch(client: &Client, table: &str, keys: &[Item]) -> Result<BatchAnswer, CallError> {
    let asked = KeysAndAttributes::builder().set_keys(Some(keys.iter().cloned().map(to_sdk).collect()));
    let request = client
        .batch_get_item()
        .request_items(table, asked.consistent_read(true).build().map_err(internal)?)
        .return_consumed_capacity(ReturnConsumedCapacity::Total);
    let output = Call::on_table("dynamodb:BatchGetItem", table).send(request.send()).await?;
    // Ignore the answer's table name, which may differ from the request's if that is an ARN.
    let items = convert(output.responses.into_iter().flat_map(HashMap::into_values).flatten())?;
    let unprocessed =
        convert(output.unprocessed_keys.into_iter().flat_map(HashMap::into_values).flat_map(|it| it.keys))?;
    let absent = keys.len().saturating_sub(items.len() + unprocessed.len());
    let by_size = || items.iter().map(|item| units_for(item_size(item))).sum::<f64>() + absent as f64;
    let consumed = output.consumed_capacity.into_iter().flatten().find_map(|consumed| consumed.capacity_units);
    Ok(BatchAnswer { read_units: consumed.unwrap_or_else(by_size), items, unprocessed })
}

fn convert(items: impl Iterator<Item = SdkItem>) -> Result<Vec<Item>> {
    items.map(from_sdk).collect()
}

fn units_for(bytes: usize) -> f64 {
    (bytes as f64 / READ_UNIT_BYTES).ceil().max(1.0)
}
