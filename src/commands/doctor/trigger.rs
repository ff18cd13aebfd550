//! Checks that an upload reaches the function.

use aws_sdk_s3::types::{Event, LambdaFunctionConfiguration};

use super::findings::Check;
use super::subject::Subject;

pub(super) async fn check_trigger(subject: &Subject<'_>) -> Check {
    let mut check = Check::of("trigger");
    let Subject { stack, inspector, .. } = subject;
    let bucket = stack.output("UploadBucket");
    let function = stack.output("Function");
    if let Some(queue) = stack.parameter("ExistingQueueArn") {
        check_queue(subject, queue, &mut check).await;
    }
    let Some(sent) = check.answer(inspector.notifications(bucket).await) else { return check };
    let has_topics = !sent.topic_configurations().is_empty();
    if stack.parameter("ExistingBucket").is_none() {
        if !sent.lambda_function_configurations().iter().any(|target| invokes(target, function)) {
            check.fault(
                format!("bucket {bucket} does not send its new objects to the function"),
                format!("in the bucket's properties, add an event notification of all created objects to {function}"),
            );
        }
    } else if let Some(queue) = stack.parameter("ExistingQueueArn") {
        let is_direct = sent.queue_configurations().iter().any(|target| target.queue_arn() == queue);
        if !is_direct && !has_topics && sent.event_bridge_configuration().is_none() {
            check.fault(
                format!("bucket {bucket} sends its events to neither the queue, a topic nor EventBridge"),
                format!("in the bucket's properties, add an event notification of all created objects to {queue}"),
            );
        }
    } else if sent.event_bridge_configuration().is_some() {
        check_rule(subject, "UploadRule", "no upload starts a load", &mut check).await;
    } else {
        let problem = format!("bucket {bucket} does not send its events to EventBridge");
        let connect = format!("riffle connect --stack {}", stack.name);
        match has_topics {
            true => check.warn(problem, format!("unless the function is subscribed to the bucket's topic, {connect}")),
            false => check.fault(problem, connect),
        }
    }
    check
}

fn invokes(target: &LambdaFunctionConfiguration, function: &str) -> bool {
    target.lambda_function_arn().ends_with(&format!(":function:{function}"))
        && target.events().contains(&Event::S3ObjectCreated)
}

/// Checks that one of the template's EventBridge rules is on. `effect` says what happens if it is not.
pub(super) async fn check_rule(subject: &Subject<'_>, logical_id: &str, effect: &str, check: &mut Check) {
    let Some(id) = check.answer(subject.stack.resource(subject.clients, logical_id).await) else { return };
    // CloudFormation gives a rule's name or its ARN.
    let name = id.rsplit(['/', '|']).next().unwrap_or_default();
    if check.answer(subject.inspector.is_rule_enabled(name).await) == Some(false) {
        check.fault(
            format!("EventBridge rule {name} is disabled, so {effect}"),
            format!("aws events enable-rule --name {name}"),
        );
    }
}

async fn check_queue(Subject { stack, inspector, .. }: &Subject<'_>, queue: &str, check: &mut Check) {
    let function = stack.output("Function");
    if let Some(mappings) = check.answer(inspector.mappings(function, queue).await)
        && !mappings.iter().any(|mapping| mapping.state() == Some("Enabled"))
    {
        let cure = match mappings.first().and_then(|mapping| mapping.uuid()) {
            Some(id) => format!("aws lambda update-event-source-mapping --uuid {id} --enabled"),
            None => "deploy once without ExistingQueueArn, and then with it".to_owned(),
        };
        check.fault(format!("the function does not read queue {queue}"), cure);
    }
    let timeout = inspector.function(function).await.map(|found| found.timeout.unwrap_or_default().unsigned_abs());
    if let Some(timeout) = check.answer(timeout)
        && let Some(visibility) = check.answer(inspector.visibility_seconds(queue).await)
        && visibility < timeout.into()
    {
        check.fault(
            format!("the queue's visibility timeout is {visibility} s, and the function may run for {timeout}"),
            format!("raise the visibility timeout to at least {timeout} s"),
        );
    }
}
