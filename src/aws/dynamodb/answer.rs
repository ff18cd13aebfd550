//! Reads what DynamoDB answers to any kind of write.

use aws_sdk_dynamodb::Error as ServiceError;
use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_dynamodb::types::{ConsumedCapacity, ReturnConsumedCapacity};

use crate::aws::call::{Call, CallError};
use crate::aws::error_kind::CallErrorKind;
use crate::aws::table_store::{Consumed, WriteAnswer};
use crate::model::{ItemWrite, Schema};

/// Takes the throttling of a whole request as an answer in which every write was throttled.
pub(super) fn unless_throttled<E>(
    call: &Call,
    error: SdkError<E>,
    writes: &[&ItemWrite],
) -> Result<WriteAnswer, CallError>
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
    ServiceError: From<SdkError<E>>,
{
    match call.error(&error) {
        CallError { kind: CallErrorKind::Throttled, .. } => Ok(WriteAnswer {
            throttled: writes.iter().map(|write| write.key.clone()).collect(),
            throttled_index: throttled_index(&error.into()),
            ..WriteAnswer::default()
        }),
        other => Err(other),
    }
}

pub(super) fn detail_for(schema: &Schema) -> ReturnConsumedCapacity {
    match schema.global_indexes().next() {
        Some(_) => ReturnConsumedCapacity::Indexes,
        None => ReturnConsumedCapacity::Total,
    }
}

pub(super) fn consumed(capacity: ConsumedCapacity) -> Option<Consumed> {
    let indexes = capacity.global_secondary_indexes.into_iter().flatten();
    let indexes = indexes.filter_map(|(name, index)| Some((name, index.capacity_units?))).collect();
    Some(Consumed { total: capacity.capacity_units?, indexes })
}

fn throttled_index(error: &ServiceError) -> Option<String> {
    let reasons = match error {
        ServiceError::ProvisionedThroughputExceededException(error) => error.throttling_reasons(),
        ServiceError::RequestLimitExceeded(error) => error.throttling_reasons(),
        ServiceError::ThrottlingException(error) => error.throttling_reasons(),
        _ => return None,
    };
    reasons.iter().find_map(|reason| Some(reason.resource()?.split_once("/index/")?.1.to_owned()))
}
