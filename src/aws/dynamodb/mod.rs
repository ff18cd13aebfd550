//! The table store, through the DynamoDB SDK.

mod answer;
mod batch;
mod description;
mod reads;
mod single;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_sdk_dynamodb::error::ProvideErrorMetadata;
use aws_sdk_dynamodb::types::TimeToLiveStatus;
use aws_smithy_json::protocol::aws_json_rpc::AwsJsonRpcProtocol;

use super::call::{Call, CallError};
use super::error_kind::CallErrorKind;
use super::table_store::{BatchAnswer, Capacity, Page, PageRequest, TableStore, WriteAnswer};
use super::timing::{Timing, timeouts};
use crate::error::Result;
use crate::model::{Item, ItemWrite, Schema, Value, from_sdk, to_sdk};
use description::{capacity_of, schema_of};

#[derive(Debug)]
pub(crate) struct DynamoDb(pub(crate) aws_sdk_dynamodb::Client);

impl DynamoDb {
    pub(crate) fn new(config: &SdkConfig, timing: Timing) -> Self {
        let config = aws_sdk_dynamodb::config::Builder::from(config)
            // A batch brings its own body, in JSON.
            .protocol(AwsJsonRpcProtocol::aws_json_1_0().with_default_namespace("com.amazonaws.dynamodb"))
            // This must be set here: DynamoDB's default of four tries overrules the shared configuration.
            .retry_config(RetryConfig::disabled())
            // The guard against stalled streams costs every request CPU, and the timeout ends one anyway.
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .timeout_config(timeouts(timing.answer));
        Self(aws_sdk_dynamodb::Client::from_conf(config.build()))
    }
}

#[async_trait]
impl TableStore for DynamoDb {
    async fn describe(&self, table: &str) -> Result<(Schema, Capacity), CallError> {
        let request = self.0.describe_table().table_name(table);
        let output = Call::on_table("dynamodb:DescribeTable", table).send(request.send()).await?;
        let described =
            output.table().and_then(|description| Some((schema_of(table, description)?, capacity_of(description))));
        described.ok_or_else(|| {
            CallError::new(CallErrorKind::Fatal, format!("table {table} has a key schema that Riffle cannot read"))
        })
    }

    async fn ttl_attribute(&self, table: &str) -> Result<Option<String>, CallError> {
        let request = self.0.describe_time_to_live().table_name(table);
        let output = Call::on_table("dynamodb:DescribeTimeToLive", table).send(request.send()).await?;
        let description = output.time_to_live_description.filter(|description| {
            !matches!(description.time_to_live_status, Some(TimeToLiveStatus::Disabled | TimeToLiveStatus::Disabling))
        });
        Ok(description.and_then(|description| description.attribute_name))
    }

    async fn get(&self, table: &str, key: &Item) -> Result<Option<Item>, CallError> {
        let request = self.0.get_item().table_name(table).set_key(Some(to_sdk(key.clone()))).consistent_read(true);
        let output = Call::on_table("dynamodb:GetItem", table).send(request.send()).await?;
        Ok(output.item.map(from_sdk).transpose()?)
    }

    async fn read_page(&self, request: PageRequest<'_>) -> Result<Page, CallError> {
        reads::page(&self.0, request).await
    }

    async fn get_batch(&self, table: &str, keys: &[Item]) -> Result<BatchAnswer, CallError> {
        reads::batch(&self.0, table, keys).await
    }

    async fn put_batch(&self, schema: &Schema, writes: &[&ItemWrite]) -> Result<WriteAnswer, CallError> {
        batch::send(&self.0, schema, writes).await
    }

    async fn write_one(&self, schema: &Schema, write: &ItemWrite) -> Result<WriteAnswer, CallError> {
        single::send(&self.0, schema, write).await
    }

    async fn delete_if(&self, table: &str, key: &Item, attribute: &str, value: &Value) -> Result<(), CallError> {
        let request = self
            .0
            .delete_item()
            .table_name(table)
            .set_key(Some(to_sdk(key.clone())))
            .condition_expression("#the = :the")
            .expression_attribute_names("#the", attribute)
            .set_expression_attribute_values(Some(to_sdk(Item::from_iter([(":the".to_owned(), value.clone())]))));
        match request.send().await {
            Err(error) if error.code() != Some("ConditionalCheckFailedException") => {
                Err(Call::on_table("dynamodb:DeleteItem", table).error(&error))
            }
            _ => Ok(()),
        }
    }
}
