//! The ways by which an event comes, and the event that tells of a load's end.

use riffle::Status;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::support::command::run;
use crate::support::proxy::{Fault, denied, throttled};
use crate::support::{Cloud, LEASE, TABLE, answer, rows};

fn sample(name: &str) -> String {
    std::fs::read_to_string(format!("{}/events/{name}.json", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn batch(bodies: &[String]) -> Value {
    let message = |(id, body)| json!({"eventSource": "aws:sqs", "messageId": format!("{id}"), "body": body});
    json!({"Records": Vec::from_iter(bodies.iter().enumerate().map(message))})
}

#[tokio::test]
async fn each_routes_sample_loads_a_key_with_a_space_a_plus_and_a_percent_sign() {
    let key = "a b+c%20d.csv";
    let encoded = "a+b%2Bc%2520d.csv";
    for route in ["messages", "sqs", "sns", "sns-sqs", "eventbridge"] {
        let cloud = Cloud::new().await;
        cloud.put("uploads", key, rows(2)).await;
        let event = sample(route).replace("messages.csv", if route == "eventbridge" { key } else { encoded });
        let report = answer(&cloud.function(""), &serde_json::from_str(&event).unwrap(), 60.0).await.report;
        assert_eq!((report.source, cloud.stored(TABLE).await.len()), (format!("s3://uploads/{key}"), 2), "{route}");
    }
}

#[tokio::test]
async fn only_the_messages_that_may_yet_succeed_go_back_to_their_queue() {
    let mut cloud = Cloud::new().await;
    let mut bodies = vec!["hello".to_owned(), json!({"Event": "s3:TestEvent"}).to_string()];
    for (key, content) in [("good.csv", rows(1)), ("denied.csv", rows(2)), ("bad.csv", "id\n1\n".to_owned())] {
        bodies.push(cloud.upload(key, content).await.to_string());
    }
    cloud.proxy.inject(|call| if call.operation.contains("denied.csv") { denied() } else { Fault::None });
    let answered = answer(&cloud.function(""), &batch(&bodies), 60.0).await;
    assert_eq!(answered.json["batchItemFailures"], json!([{"itemIdentifier": "0"}, {"itemIdentifier": "3"}]));
    assert!(!answered.needs_retry && answer(&cloud.function(""), &batch(&bodies[3..4]), 60.0).await.needs_retry);

    let elsewhere = answer(&cloud.function("").prefix(Some("in/".to_owned())), &batch(&bodies[3..4]), 60.0).await;
    assert_eq!((elsewhere.report.status, elsewhere.needs_retry), (Status::Ignored, false));

    cloud.proxy.behave();
    let answered = answer(&cloud.function(""), &batch(&bodies[3..4]), 60.0).await;
    assert_eq!((answered.report.status, &answered.json["batchItemFailures"]), (Status::Loaded, &json!([])));
}

#[tokio::test]
async fn an_end_is_published_once_and_by_the_sweep_if_it_cannot_be_at_first() {
    let mut cloud = Cloud::new().await;
    let function = cloud.function("").event_bus(Some("default".to_owned()));
    let sweep = json!({"riffle": "sweep"});
    let event = cloud.upload("a.csv", rows(1)).await;
    let report = answer(&function, &event, 60.0).await.report;
    answer(&function, &event, 60.0).await;
    answer(&function, &batch(&["hello".to_owned()]), 60.0).await;
    assert_eq!(cloud.proxy.published(), [json!(report)]);

    let event = cloud.upload("b.csv", rows(1)).await;
    cloud
        .proxy
        .inject(|call| if call.operation == "PutEvents" || !call.items.is_empty() { denied() } else { Fault::None });
    let id = answer(&function, &event, 60.0).await.report.id;
    cloud.proxy.behave();
    run(&cloud, &format!("resume {id} --work-bucket work")).await;
    cloud.put("work", "ledger/outbox/0-damaged.json", "{").await;
    for _ in 0..2 {
        answer(&function, &sweep, 60.0).await;
        let statuses: Vec<_> = cloud.proxy.published().iter().map(|report| report["status"].clone()).collect();
        assert_eq!(statuses, ["loaded", "failed", "loaded"]);
    }
}

#[tokio::test]
async fn an_entry_that_eventbridge_refuses_is_sent_again_at_once_only_if_that_may_help() {
    let busy = r#"{"FailedEntryCount": 1, "Entries": [{"ErrorCode": "ThrottlingException"}]}"#;
    let forbidden = r#"{"FailedEntryCount": 1, "Entries": [{"ErrorCode": "NotAuthorizedForSourceException"}]}"#;
    for (refusal, published) in [(busy, 1), (forbidden, 0)] {
        let mut cloud = Cloud::new().await;
        let function = cloud.function("").event_bus(Some("default".to_owned()));
        let event = cloud.upload("a.csv", rows(1)).await;
        // An invocation publishes in two places, so only retries get past three refusals.
        let mut refusals = std::iter::repeat_n(refusal, 3);
        cloud.proxy.inject(move |call| match call.operation.as_str() {
            "PutEvents" => refusals.next().map_or(Fault::None, Fault::Answer),
            _ => Fault::None,
        });
        answer(&function, &event, 60.0).await;
        assert_eq!(cloud.proxy.published().len(), published);
        assert_eq!(cloud.keys("ledger/outbox/").await.len(), 1 - published);
    }
}

#[tokio::test]
async fn the_end_of_a_load_that_is_cancelled_with_no_holder_is_published() {
    let mut cloud = Cloud::new().await;
    let function = cloud.function("").event_bus(Some("default".to_owned()));
    let event = cloud.upload("a.csv", rows(1)).await;
    cloud.proxy.allow(0, throttled);
    let id = answer(&function, &event, 1.0).await.report.id;
    let cancelled = run(&cloud, &format!("cancel {id} --work-bucket work --json")).await.report();
    answer(&function, &json!({"riffle": "sweep"}), 60.0).await;
    assert_eq!(cloud.proxy.published(), [json!(cancelled)]);
}

#[tokio::test]
async fn an_end_is_published_though_its_invocation_is_killed() {
    // The kill comes during the event's second load, or just after the first one's end is saved.
    for last_call in ["GET /uploads/b.csv", "report.json"] {
        let mut cloud = Cloud::new().await;
        let function = cloud.function("").event_bus(Some("default".to_owned()));
        let event = batch(
            &[cloud.upload("a.csv", rows(1)).await, cloud.upload("b.csv", rows(1)).await].map(|it| it.to_string()),
        );
        let killed = CancellationToken::new();
        let kill = killed.clone();
        cloud.proxy.inject(move |call| {
            if call.operation.ends_with(last_call) {
                kill.cancel();
            }
            if kill.is_cancelled() { Fault::Hang } else { Fault::None }
        });
        assert!(killed.run_until_cancelled(answer(&function, &event, 60.0)).await.is_none());
        cloud.proxy.behave();
        tokio::time::sleep(3 * LEASE).await;
        for _ in 0..2 {
            answer(&function, &json!({"riffle": "sweep"}), 60.0).await;
            let [end] = cloud.proxy.published().try_into().unwrap();
            assert_eq!([&end["source"], &end["status"]], ["s3://uploads/a.csv", "loaded"]);
        }
    }
}
