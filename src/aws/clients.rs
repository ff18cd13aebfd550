//! The clients that loads share.

use std::sync::Arc;

use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, SdkConfig};

use super::call::CallError;
use super::clock::{Clock, SystemClock};
use super::dynamodb::DynamoDb;
use super::notifier::{AwsNotifier, Notifier};
use super::object_store::ObjectStore;
use super::retry::retry;
use super::s3::S3;
use super::table_store::{Capacity, TableStore};
use super::timing::{Timing, timeouts};
use crate::error::Result;
use crate::model::{Item, Schema};
use crate::runtime::{Machine, ThisMachine};

/// The AWS clients that loads share.
#[derive(Clone, Debug)]
pub struct Clients {
    pub(crate) objects: Arc<dyn ObjectStore>,
    pub(crate) tables: Arc<dyn TableStore>,
    pub(crate) notifier: Arc<dyn Notifier>,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) machine: Arc<dyn Machine>,
    pub(crate) timing: Timing,
    /// For the other services' clients, which only some commands need.
    pub(crate) config: Arc<SdkConfig>,
}

impl Clients {
    /// Takes credentials, region and endpoints from the standard AWS variables and profiles.
    pub async fn from_env() -> Self {
        Self::new(&aws_config::load_defaults(BehaviorVersion::latest()).await)
    }

    /// Uses `config`, except for its retries and timeouts: the SDK's own retries would hide
    /// throttling from the pacer, and by default it waits minutes for an answer.
    pub fn new(config: &SdkConfig) -> Self {
        Self::with_timing(config, Timing::default())
    }

    /// Like [`Clients::new`], with other waits than the default ones.
    pub fn with_timing(config: &SdkConfig, timing: Timing) -> Self {
        let shared = config.to_builder().retry_config(RetryConfig::disabled()).timeout_config(timeouts(timing.answer));
        let shared = Arc::new(shared.build());
        Self {
            objects: Arc::new(S3::new(config)),
            tables: Arc::new(DynamoDb::new(config, timing)),
            notifier: Arc::new(AwsNotifier::new(Arc::clone(&shared))),
            clock: Arc::new(SystemClock),
            machine: Arc::new(ThisMachine),
            timing,
            config: shared,
        }
    }

    pub(crate) async fn retry<T, F: Future<Output = Result<T, CallError>>>(
        &self,
        call: impl FnMut() -> F,
    ) -> Result<T, CallError> {
        retry(&*self.clock, call).await
    }

    pub(crate) async fn describe_table(&self, table: &str) -> Result<(Schema, Capacity)> {
        Ok(self.retry(|| self.tables.describe(table)).await?)
    }

    pub(crate) async fn ttl_attribute(&self, table: &str) -> Result<Option<String>> {
        Ok(self.retry(|| self.tables.ttl_attribute(table)).await?)
    }

    pub(crate) async fn get_item(&self, table: &str, key: &Item) -> Result<Option<Item>> {
        Ok(self.retry(|| self.tables.get(table, key)).await?)
    }
}
