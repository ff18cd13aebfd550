//! One PutItem, UpdateItem or DeleteItem call.

use std::collections::HashMap;

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_dynamodb::types::{ConsumedCapacity, ReturnValuesOnConditionCheckFailure};

use super::answer::{consumed, detail_for, unless_throttled};
use crate::aws::call::{Call, CallError};
use crate::aws::table_store::{FailedCondition, WriteAnswer};
use crate::model::{ItemWrite, Request, Schema, TableExpression, from_sdk, to_sdk};

pub(super) async fn send(client: &Client, schema: &Schema, write: &ItemWrite) -> Result<WriteAnswer, CallError> {
    let item = write.to_item()?;
    let table = &schema.table;
    let TableExpression { text: condition, mut names, mut values } =
        write.action.condition(&item, schema).unwrap_or_default();
    match write.action.request() {
        Request::Delete => {
            let request = client
                .delete_item()
                .table_name(table)
                .set_key(Some(to_sdk(schema.key_attributes(&item))))
                .set_condition_expression(unless_empty(condition))
                .set_expression_attribute_names(unless_empty(HashMap::from_iter(names)))
                .set_expression_attribute_values(unless_empty(to_sdk(values)))
                .return_values_on_condition_check_failure(ReturnValuesOnConditionCheckFailure::AllOld)
                .return_consumed_capacity(detail_for(schema));
            let sent = request.send().await.map(|output| output.consumed_capacity);
            read(&Call::on_table("dynamodb:DeleteItem", table), sent, write)
        }
        Request::Update { removals } => {
            let (key, changes): (Vec<_>, Vec<_>) = item.into_iter().partition(|(name, _)| schema.is_table_key(name));
            let update = TableExpression::update(changes, removals);
            names.extend(update.names);
            values.extend(update.values);
            let request = client
                .update_item()
                .table_name(table)
                .set_key(Some(to_sdk(key.into_iter().collect())))
                .set_update_expression(unless_empty(update.text))
                .set_condition_expression(unless_empty(condition))
                .set_expression_attribute_names(unless_empty(HashMap::from_iter(names)))
                .set_expression_attribute_values(unless_empty(to_sdk(values)))
                .return_values_on_condition_check_failure(ReturnValuesOnConditionCheckFailure::AllOld)
                .return_consumed_capacity(detail_for(schema));
            let sent = request.send().await.map(|output| output.consumed_capacity);
            read(&Call::on_table("dynamodb:UpdateItem", table), sent, write)
        }
        Request::Put => {
            let request = client
                .put_item()
                .table_name(table)
                .set_item(Some(to_sdk(item)))
                .set_condition_expression(unless_empty(condition))
                .set_expression_attribute_names(unless_empty(HashMap::from_iter(names)))
                .set_expression_attribute_values(unless_empty(to_sdk(values)))
                .return_values_on_condition_check_failure(ReturnValuesOnConditionCheckFailure::AllOld)
                .return_consumed_capacity(detail_for(schema));
            let sent = request.send().await.map(|output| output.consumed_capacity);
            read(&Call::on_table("dynamodb:PutItem", table), sent, write)
        }
    }
}

/// DynamoDB rejects an empty expression or map.
fn unless_empty<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}

fn read<E>(
    call: &Call,
    sent: Result<Option<ConsumedCapacity>, SdkError<E>>,
    write: &ItemWrite,
) -> Result<WriteAnswer, CallError>
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
    aws_sdk_dynamodb::Error: From<SdkError<E>>,
{
    match sent {
        Ok(capacity) => Ok(WriteAnswer { consumed: capacity.and_then(consumed), ..WriteAnswer::default() }),
        Err(error) if error.code() == Some("ConditionalCheckFailedException") => {
            let stored = match error.into() {
                aws_sdk_dynamodb::Error::ConditionalCheckFailedException(failure) => failure.item,
                _ => None,
            };
            let stored = stored.map(from_sdk).transpose()?;
            Ok(WriteAnswer { failed_condition: Some(FailedCondition { stored }), ..WriteAnswer::default() })
        }
        Err(error) => unless_throttled(call, error, &[write]),
    }
}
