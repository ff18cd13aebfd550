//! What the table said to one request.

use std::collections::HashSet;

use aws_sdk_dynamodb::Error as Refusal;
use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_dynamodb::types::{ConsumedCapacity, ReturnConsumedCapacity};

use super::ceiling::Consumed;
use super::queue::Write;
use crate::aws::{Call, Fault, FaultKind};
use crate::model::{Key, Outcome, Schema};

pub(super) enum Answer {
    /// Every write was dealt with, but for those refused for their pace.
    Taken(Taken),
    Failed(Fault),
}

#[derive(Default)]
pub(super) struct Taken {
    pub(super) refused: HashSet<Key>,
    pub(super) consumed: Option<Consumed>,
    /// The index that DynamoDB blamed. It gives reasons only when it refuses a whole request.
    pub(super) throttled_index: Option<String>,
    /// What it means that the condition of a lone write failed.
    pub(super) unmet: Option<Outcome>,
}

impl Answer {
    pub(super) fn of_error<E>(call: &Call, error: SdkError<E>, writes: &[Write]) -> Self
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
        Refusal: From<SdkError<E>>,
    {
        match call.fault(&error) {
            Fault { kind: FaultKind::Throttled, .. } => Self::Taken(Taken {
                refused: writes.iter().map(|write| write.put.key.clone()).collect(),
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

fn throttled_index(error: &Refusal) -> Option<String> {
    let reasons = match error {
        Refusal::ProvisionedThroughputExceededException(error) => error.throttling_reasons(),
        Refusal::RequestLimitExceeded(error) => error.throttling_reasons(),
        Refusal::ThrottlingException(error) => error.throttling_reasons(),
        _ => return None,
    };
    reasons.iter().find_map(|reason| Some(reason.resource()?.split_once("/index/")?.1.to_owned()))
}
