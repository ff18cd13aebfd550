//! Checks the function's settings, that it starts, and what it has left undone.

use aws_sdk_lambda::types::State;

use super::findings::Check;
use super::subject::Subject;
use super::trigger::check_rule;

/// An invocation keeps up to half of its time for saving its place, so a shorter one does little work.
const LEAST_TIMEOUT_SECONDS: i32 = 30;

pub(super) async fn check_function(subject: &Subject<'_>) -> Check {
    let mut check = Check::of("function");
    let Subject { stack, inspector, .. } = subject;
    let name = stack.output("Function");
    if stack.status.ends_with("_FAILED") || stack.status.contains("ROLLBACK") {
        check.warn(
            format!("the stack's status is {}", stack.status),
            "mend the cause that its events give, and deploy again",
        );
    }
    check_settings(subject, &mut check).await;
    if check.answer(inspector.reserved_concurrency(name).await) == Some(Some(0)) {
        check.fault(
            "the function's reserved concurrency is 0, so every event goes to the failure queue",
            format!("aws lambda delete-function-concurrency --function-name {name}"),
        );
    } else if let Some(Some(error)) = check.answer(inspector.error_at_start(name).await) {
        check.fault(
            format!("the function fails a test event: {error}"),
            "build it for the stack's Architecture, and deploy again",
        );
    }
    check_rule(subject, "LoaderSweep", "an abandoned load is never reported", &mut check).await;
    if let Some(count @ 1..) = check.answer(inspector.waiting_messages(stack.output("FailureQueue")).await) {
        check.warn(
            format!("events in the failure queue: {count}"),
            format!("remove their cause, and riffle replay --stack {}", stack.name),
        );
    }
    check
}

async fn check_settings(subject: &Subject<'_>, check: &mut Check) {
    let Subject { stack, inspector, .. } = subject;
    let Some(function) = check.answer(inspector.function(stack.output("Function")).await) else { return };
    if function.state() == Some(&State::Failed) {
        let reason = function.state_reason().unwrap_or("it gives no reason");
        check.fault(format!("Lambda cannot run the function: {reason}"), "mend that, and deploy again");
    }
    let variables = function.environment().and_then(|environment| environment.variables());
    let rules = subject.rules_address().unwrap_or_default();
    let expected = [
        ("RIFFLE_TABLE", stack.output("Table")),
        ("RIFFLE_WORK_BUCKET", stack.output("WorkBucket")),
        ("RIFFLE_CONFIG", &rules),
        ("RIFFLE_PREFIX", stack.parameter("ExistingBucketPrefix").unwrap_or_default()),
    ];
    for (name, expected) in expected {
        let found = variables.and_then(|all| all.get(name)).map_or("", String::as_str);
        if found != expected {
            check.fault(
                format!("the function's {name} is {found:?}, and the stack's is {expected:?}"),
                "set the variable back, and change the stack's parameter instead, so that the role follows",
            );
        }
    }
    if let Some(seconds @ ..LEAST_TIMEOUT_SECONDS) = function.timeout() {
        check.warn(
            format!("the function's timeout is {seconds} s, in which a large file may get no further"),
            "raise TimeoutSeconds",
        );
    }
}
