//! What the table said to one request.

use std::collections::HashSet;

use aws_sdk_dynamodb::Error as ServiceError;
use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_dynamodb::types::{ConsumedCapacity, ReturnConsumedCapacity};

use super::ceiling::Consumed;
use super::queue::Queued;
use crate::aws::{Call, CallError, CallErrorKind};
use crate::model::{Key, Outcome, Schema};

pub(super) enum Answer {
    /// Every write was dealt with, but for those throttled for their pace.
    Taken(Taken),
    Failed(CallError),
}

#[derive(Default)]
pub(super) struct Taken {
    pub(super) throttled: HashSet<Key>,
    pub(super) consumed: Option<Consumed>,
    /// The index that DynamoDB blamed. It gives reasons only when it throttles a whole request.
    pub(super) throttled_index: Option<String>,
    /// What it means that the condition of a single write failed.
    pub(super) unmet: Option<Outcome>,
}

impl Answer {
    pub(super) fn of_error<E>(call: &Call, error: SdkError<E>, writes: &[Queued]) -> Self
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
        ServiceError: From<SdkError<E>>,
    {
        match call.fault(&error) {
            CallError { kind: CallErrorKind::Throttled, .. } => Self::Taken(Taken {
                throttled: writes.iter().map(|write| write.item.key.clone()).collect(),
                throttled_index: throttled_index(&error.into()),
                ..Taken::default()
            }),
            fault => Self::Failed(fault),
        }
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
