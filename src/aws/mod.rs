//! The AWS clients, and the calls that several steps share.

mod bucket;
mod call;
mod event_bus;
#[cfg(feature = "cli")]
mod stack;
mod state_machine;
mod table;
mod timing;

use std::sync::Arc;
use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_smithy_json::protocol::aws_json_rpc::AwsJsonRpcProtocol;
use aws_types::service_config::ServiceConfigKey;

pub(crate) use bucket::{Object, S3Bucket};
pub(crate) use call::{Call, CallError, CallErrorKind, MAX_ATTEMPTS, backoff};
pub(crate) use event_bus::put_event;
#[cfg(feature = "cli")]
pub(crate) use stack::stack_outputs;
pub(crate) use state_machine::start_execution;
pub(crate) use table::{Capacity, describe_table, get_item, ttl_attribute};
pub(crate) use timing::Timestamp;
pub use timing::Timing;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// Covers an upload's body, which can be a whole record, but not a download's.
const S3_TIMEOUT: Duration = Duration::from_secs(30);

/// The AWS clients that loads share.
#[derive(Clone, Debug)]
pub struct Clients {
    pub(crate) dynamodb: aws_sdk_dynamodb::Client,
    pub(crate) s3: aws_sdk_s3::Client,
    pub(crate) timing: Timing,
    /// For the clients that most invocations need once or never.
    config: Arc<SdkConfig>,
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

    /// The same, with other waits.
    pub fn with_timing(config: &SdkConfig, timing: Timing) -> Self {
        // Set on the shared configuration, no retries would be overruled by DynamoDB's default of four tries.
        let dynamodb = aws_sdk_dynamodb::config::Builder::from(config)
            // The writer brings its own bodies, in JSON.
            .protocol(AwsJsonRpcProtocol::aws_json_1_0().with_default_namespace("com.amazonaws.dynamodb"))
            .retry_config(RetryConfig::disabled())
            // It costs every request CPU, and the timeout ends a stalled one anyway.
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .timeout_config(timeouts(timing.answer));
        let s3 = aws_sdk_s3::config::Builder::from(config)
            .retry_config(RetryConfig::disabled())
            .timeout_config(timeouts(S3_TIMEOUT))
            .force_path_style(overrides_s3_endpoint(config));
        Self {
            dynamodb: aws_sdk_dynamodb::Client::from_conf(dynamodb.build()),
            s3: aws_sdk_s3::Client::from_conf(s3.build()),
            timing,
            config: Arc::new(
                config
                    .to_builder()
                    .retry_config(RetryConfig::disabled())
                    .timeout_config(timeouts(timing.answer))
                    .build(),
            ),
        }
    }
}

fn timeouts(attempt: Duration) -> TimeoutConfig {
    TimeoutConfig::builder().connect_timeout(CONNECT_TIMEOUT).operation_attempt_timeout(attempt).build()
}

fn overrides_s3_endpoint(config: &SdkConfig) -> bool {
    let s3_only = || {
        let key = ServiceConfigKey::builder().service_id("S3").env("AWS_ENDPOINT_URL").profile("endpoint_url");
        config.service_config()?.load_config(key.build().ok()?)
    };
    config.endpoint_url().is_some() || s3_only().is_some()
}
