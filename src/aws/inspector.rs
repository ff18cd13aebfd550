//! Reads the settings of a stack's resources. Nothing here changes one.

use std::collections::HashMap;

use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_kms::types::KeyMetadata;
use aws_sdk_lambda::operation::get_function_configuration::GetFunctionConfigurationOutput;
use aws_sdk_lambda::primitives::Blob;
use aws_sdk_lambda::types::EventSourceMappingConfiguration;
use aws_sdk_s3::operation::get_bucket_notification_configuration::GetBucketNotificationConfigurationOutput;
use aws_sdk_s3::types::LifecycleRule;
use aws_sdk_sqs::types::QueueAttributeName;

use super::call::Call;
use super::clients::Clients;
use super::dynamodb::DynamoDb;
use super::s3::S3;
use crate::error::Result;

/// The function answers this event without a look at any bucket or table.
const TEST_EVENT: &str = r#"{"Event": "s3:TestEvent"}"#;

pub(crate) struct Inspector {
    clients: Clients,
    s3: aws_sdk_s3::Client,
    dynamodb: aws_sdk_dynamodb::Client,
    lambda: aws_sdk_lambda::Client,
    sqs: aws_sdk_sqs::Client,
    kms: aws_sdk_kms::Client,
    event_bridge: aws_sdk_eventbridge::Client,
}

impl Inspector {
    pub(crate) fn new(clients: &Clients) -> Self {
        let config = &clients.config;
        Self {
            clients: clients.clone(),
            s3: S3::new(config).0,
            dynamodb: DynamoDb::new(config, clients.timing).0,
            lambda: aws_sdk_lambda::Client::new(config),
            sqs: aws_sdk_sqs::Client::new(config),
            kms: aws_sdk_kms::Client::new(config),
            event_bridge: aws_sdk_eventbridge::Client::new(config),
        }
    }

    async fn ask<T, E, F>(&self, action: &'static str, resource: &str, request: impl Fn() -> F) -> Result<T>
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
        F: Future<Output = Result<T, SdkError<E>>>,
    {
        let call = Call { action, resource: resource.to_owned() };
        Ok(self.clients.retry(|| call.send(request())).await?)
    }

    pub(crate) async fn notifications(&self, bucket: &str) -> Result<GetBucketNotificationConfigurationOutput> {
        let request = || self.s3.get_bucket_notification_configuration().bucket(bucket).send();
        self.ask("s3:GetBucketNotification", &format!("s3://{bucket}"), request).await
    }

    pub(crate) async fn lifecycle_rules(&self, bucket: &str) -> Result<Vec<LifecycleRule>> {
        let request = || async {
            match self.s3.get_bucket_lifecycle_configuration().bucket(bucket).send().await {
                Err(error) if error.code() == Some("NoSuchLifecycleConfiguration") => Ok(Vec::new()),
                answer => answer.map(|output| output.rules.unwrap_or_default()),
            }
        };
        self.ask("s3:GetLifecycleConfiguration", &format!("s3://{bucket}"), request).await
    }

    /// The KMS key under which the bucket stores new objects, if it names one.
    pub(crate) async fn key_of_bucket(&self, bucket: &str) -> Result<Option<String>> {
        let request = || async {
            match self.s3.get_bucket_encryption().bucket(bucket).send().await {
                Err(error) if error.code() == Some("ServerSideEncryptionConfigurationNotFoundError") => Ok(None),
                answer => answer.map(|output| output.server_side_encryption_configuration),
            }
        };
        let encryption = self.ask("s3:GetEncryptionConfiguration", &format!("s3://{bucket}"), request).await?;
        let mut rules = encryption.into_iter().flat_map(|encryption| encryption.rules);
        Ok(rules.find_map(|rule| rule.apply_server_side_encryption_by_default?.kms_master_key_id))
    }

    pub(crate) async fn key_of_table(&self, table: &str) -> Result<Option<String>> {
        let request = || self.dynamodb.describe_table().table_name(table).send();
        let output = self.ask("dynamodb:DescribeTable", &format!("table {table}"), request).await?;
        Ok(output.table.and_then(|table| table.sse_description?.kms_master_key_arn))
    }

    pub(crate) async fn key(&self, id: &str) -> Result<Option<KeyMetadata>> {
        let request = || self.kms.describe_key().key_id(id).send();
        Ok(self.ask("kms:DescribeKey", &format!("key {id}"), request).await?.key_metadata)
    }

    pub(crate) async fn function(&self, name: &str) -> Result<GetFunctionConfigurationOutput> {
        let request = || self.lambda.get_function_configuration().function_name(name).send();
        self.ask("lambda:GetFunctionConfiguration", &format!("function {name}"), request).await
    }

    pub(crate) async fn reserved_concurrency(&self, name: &str) -> Result<Option<i32>> {
        let request = || self.lambda.get_function_concurrency().function_name(name).send();
        let output = self.ask("lambda:GetFunctionConcurrency", &format!("function {name}"), request).await?;
        Ok(output.reserved_concurrent_executions)
    }

    /// Invokes the function with S3's test event, and gives its error, if any.
    pub(crate) async fn error_at_start(&self, name: &str) -> Result<Option<String>> {
        let request = || self.lambda.invoke().function_name(name).payload(Blob::new(TEST_EVENT)).send();
        let output = self.ask("lambda:InvokeFunction", &format!("function {name}"), request).await?;
        let payload = output.payload.map(Blob::into_inner).unwrap_or_default();
        Ok(output.function_error.map(|_| String::from_utf8_lossy(&payload).into_owned()))
    }

    pub(crate) async fn mappings(
        &self,
        function: &str,
        queue_arn: &str,
    ) -> Result<Vec<EventSourceMappingConfiguration>> {
        let request =
            || self.lambda.list_event_source_mappings().function_name(function).event_source_arn(queue_arn).send();
        let output = self.ask("lambda:ListEventSourceMappings", &format!("function {function}"), request).await?;
        Ok(output.event_source_mappings.unwrap_or_default())
    }

    pub(crate) async fn is_rule_enabled(&self, name: &str) -> Result<bool> {
        let request = || self.event_bridge.describe_rule().name(name).send();
        let state = self.ask("events:DescribeRule", &format!("rule {name}"), request).await?.state;
        Ok(state.is_some_and(|state| state.as_str().starts_with("ENABLED")))
    }

    /// How many messages wait in the queue, roughly.
    pub(crate) async fn waiting_messages(&self, url: &str) -> Result<u64> {
        self.queue_number(url, QueueAttributeName::ApproximateNumberOfMessages).await
    }

    pub(crate) async fn visibility_seconds(&self, queue_arn: &str) -> Result<u64> {
        let mut fields = queue_arn.rsplit(':');
        let named = self.sqs.get_queue_url().set_queue_name(fields.next().map(str::to_owned));
        let named = named.set_queue_owner_aws_account_id(fields.next().map(str::to_owned));
        let url = self.ask("sqs:GetQueueUrl", &format!("queue {queue_arn}"), || named.clone().send()).await?.queue_url;
        self.queue_number(&url.unwrap_or_default(), QueueAttributeName::VisibilityTimeout).await
    }

    async fn queue_number(&self, url: &str, name: QueueAttributeName) -> Result<u64> {
        let request = || self.sqs.get_queue_attributes().queue_url(url).attribute_names(name.clone()).send();
        let output = self.ask("sqs:GetQueueAttributes", &format!("queue {url}"), request).await?;
        let attributes: HashMap<_, _> = output.attributes.unwrap_or_default();
        Ok(attributes.get(&name).and_then(|number| number.parse().ok()).unwrap_or_default())
    }
}
