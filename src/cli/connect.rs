//! `riffle connect`

use aws_sdk_s3::types::{EventBridgeConfiguration, NotificationConfiguration};

use super::account::Account;
use super::output::{Exit, Stop, inert, print};
use crate::aws::{Call, S3};
use crate::error::Failure;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The bucket's name; by default the stack's upload bucket
    bucket: Option<String>,
}

/// S3 can only replace a bucket's notifications as a whole, so all the others are sent back with it.
pub(super) async fn run(account: Account, Arguments { bucket }: Arguments) -> Result<Exit, Stop> {
    let bucket =
        bucket.or(account.output("UploadBucket")).ok_or_else(|| Stop::usage("name a bucket, or set --stack"))?;
    let clients = &account.clients;
    let S3(s3) = S3::new(&clients.config);
    let call = Call::on_object("s3:GetBucketNotification", &bucket, "");
    let get = s3.get_bucket_notification_configuration().bucket(&bucket);
    let found = clients.retry(|| call.send(get.clone().send())).await.map_err(Failure::from)?;
    if found.event_bridge_configuration.is_some() {
        print(&inert(&format!("Bucket {bucket} sends its events to EventBridge already")))?;
        return Ok(Exit::Success);
    }
    let notifications = NotificationConfiguration::builder()
        .set_topic_configurations(found.topic_configurations)
        .set_queue_configurations(found.queue_configurations)
        .set_lambda_function_configurations(found.lambda_function_configurations)
        .event_bridge_configuration(EventBridgeConfiguration::builder().build());
    let put =
        s3.put_bucket_notification_configuration().bucket(&bucket).notification_configuration(notifications.build());
    // Validation would send each of the other targets a test event.
    let put = put.skip_destination_validation(true);
    let call = Call::on_object("s3:PutBucketNotification", &bucket, "");
    clients.retry(|| call.send(put.clone().send())).await.map_err(Failure::from)?;
    print(&inert(&format!("Bucket {bucket} will send its events to EventBridge within about five minutes")))?;
    Ok(Exit::Success)
}
