//! The AWS clients, and the seams through which a load meets them: `ObjectStore`, `TableStore`, `Notifier` and `Clock`.

mod bucket;
mod call;
mod clients;
mod clock;
mod date;
mod dynamodb;
mod error_kind;
#[cfg(feature = "cli")]
mod failure_queue;
#[cfg(feature = "cli")]
mod inspector;
mod notifier;
mod object_store;
mod retry;
mod s3;
#[cfg(feature = "cli")]
mod stack;
mod table_store;
mod timing;

pub(crate) use bucket::{S3Bucket, Whole};
pub(crate) use call::{Call, CallError};
pub use clients::Clients;
pub(crate) use clock::{Clock, Timestamp};
pub(crate) use dynamodb::DynamoDb;
pub(crate) use error_kind::CallErrorKind;
#[cfg(feature = "cli")]
pub(crate) use failure_queue::FailureQueue;
#[cfg(feature = "cli")]
pub(crate) use inspector::Inspector;
pub(crate) use object_store::{BodyStream, ByteRange, GetRequest, Listed};
pub(crate) use retry::{Backoff, retry_while};
pub(crate) use s3::S3;
#[cfg(feature = "cli")]
pub(crate) use stack::Stack;
pub(crate) use table_store::{
    Capacity, Consumed, FailedCondition, KeyRange, Page, PageRequest, TableStore, WriteAnswer,
};
pub use timing::Timing;
#[cfg(test)]
pub(crate) use {
    notifier::Notifier,
    object_store::{Fetched, Listing, ObjectStore, Precondition, PutOptions},
    table_store::BatchAnswer,
};
