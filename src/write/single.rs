//! One PutItem, UpdateItem or DeleteItem call.
//!
//! A batch could hold deletes. They go alone so that a role without `dynamodb:DeleteItem` stops them.

use std::collections::HashMap;
use std::slice;

use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_dynamodb::types::ConsumedCapacity;
use aws_sdk_dynamodb::types::ReturnValuesOnConditionCheckFailure::AllOld;

use super::answer::{Answer, Taken, consumed, detail_for};
use super::ceiling::Consumed;
use super::queue::Queued;
use crate::aws::{Call, CallError, CallErrorKind, Clients};
use crate::error::Result;
use crate::model::{Action, Expression, Item, Outcome, Schema, from_sdk, item_size, to_sdk, write_units};

pub(super) async fn send(clients: &Clients, schema: &Schema, write: &Queued) -> Result<Answer> {
    let (item, table, detail) = (write.item.to_item()?, &schema.table, detail_for(schema));
    let Expression { text, mut names, mut values } = write.item.action.condition(&item, schema).unwrap_or_default();
    let call = |action| Call::on_table(action, table);
    match &write.item.action {
        Action::Delete => {
            let request = clients.dynamodb.delete_item().table_name(table).set_key(Some(to_sdk(item)));
            let sent = request.return_consumed_capacity(detail).send().await;
            read(&call("dynamodb:DeleteItem"), sent.map(|output| output.consumed_capacity), write)
        }
        Action::Merge { removals, .. } => {
            let (key, changes): (Vec<_>, Vec<_>) = item.into_iter().partition(|(name, _)| schema.is_table_key(name));
            let update = Expression::update(changes, removals);
            names.extend(update.names);
            values.extend(update.values);
            let request = (clients.dynamodb.update_item().table_name(table))
                .set_key(Some(to_sdk(key.into_iter().collect())))
                .set_update_expression(unless_empty(update.text))
                .set_condition_expression(unless_empty(text))
                .set_expression_attribute_names(unless_empty(HashMap::from_iter(names)))
                .set_expression_attribute_values(unless_empty(to_sdk(values)));
            let sent = request.return_values_on_condition_check_failure(AllOld).return_consumed_capacity(detail).send();
            read(&call("dynamodb:UpdateItem"), sent.await.map(|output| output.consumed_capacity), write).map(explain)
        }
        _ => {
            let request = (clients.dynamodb.put_item().table_name(table))
                .set_item(Some(to_sdk(item)))
                .set_condition_expression(unless_empty(text))
                .set_expression_attribute_names(unless_empty(HashMap::from_iter(names)))
                .set_expression_attribute_values(unless_empty(to_sdk(values)));
            let sent = request.return_values_on_condition_check_failure(AllOld).return_consumed_capacity(detail).send();
            read(&call("dynamodb:PutItem"), sent.await.map(|output| output.consumed_capacity), write)
        }
    }
}

/// DynamoDB refuses an empty expression or map.
fn unless_empty<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}

fn read<E>(call: &Call, sent: Result<Option<ConsumedCapacity>, SdkError<E>>, write: &Queued) -> Result<Answer>
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
    aws_sdk_dynamodb::Error: From<SdkError<E>>,
{
    match sent {
        Ok(capacity) => Ok(Answer::Taken(Taken { consumed: capacity.and_then(consumed), ..Taken::default() })),
        Err(error) if error.code() == Some("ConditionalCheckFailedException") => {
            let stored = match error.into() {
                aws_sdk_dynamodb::Error::ConditionalCheckFailedException(failure) => failure.item,
                _ => None,
            };
            unmet(write, stored.map(from_sdk).transpose()?).map(Answer::Taken)
        }
        Err(error) => Ok(Answer::of_error(call, error, slice::from_ref(write))),
    }
}

fn unmet(Queued { item: put, unanswered, .. }: &Queued, stored: Option<Item>) -> Result<Taken> {
    let item = put.to_item()?;
    let outcome = match put.action.judge(&item, stored.as_ref()) {
        // The try that got no answer landed after all.
        Outcome::Landed | Outcome::Skipped
            if *unanswered > 0 && stored.as_ref().is_some_and(|it| it.is_same(&item)) =>
        {
            Outcome::Landed
        }
        Outcome::Landed => Outcome::Skipped,
        outcome => outcome,
    };
    // It is billed, and the error does not say for how much. AWS's guides name either size.
    let total = write_units(stored.as_ref().map_or(0, item_size).max(put.stats.bytes)).into();
    Ok(Taken { unmet: Some(outcome), consumed: Some(Consumed { total, ..Consumed::default() }), ..Taken::default() })
}

/// All else about a merge was checked before, and DynamoDB's wording differs between regions.
fn explain(answer: Answer) -> Answer {
    match answer {
        Answer::Failed(CallError { kind: kind @ CallErrorKind::Invalid, message }) => Answer::Failed(CallError {
            kind,
            message: format!(
                "the table refused the merge, as it does if the stored item would pass 400 KB ({message})"
            ),
        }),
        other => other,
    }
}
