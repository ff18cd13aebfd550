//! The function's side of the state machine. The tests of `make e2e` run the machine itself.

use futures::future::join_all;
use riffle::lambda::Function;
use riffle::{Load, Status};
use serde_json::{Value, json};

use crate::support::proxy::{Fault, denied, throttled};
use crate::support::sample::Sample;
use crate::support::{Cloud, answer, rows, until};

const FAN_OUT: &str = "memory = '128KiB'\nfan_out = true";

fn with_machine(cloud: &Cloud, rule: &str) -> Function {
    cloud.function(rule).state_machine(Some("arn:aws:states:us-east-1:0:stateMachine:riffle".to_owned()))
}

/// Gives the step that carries the load on, and each worker's event.
async fn fan_out(cloud: &mut Cloud, sample: &Sample) -> (Function, Value, Vec<Value>) {
    let event = cloud.upload("a.csv", sample.csv.clone()).await;
    let function = with_machine(cloud, FAN_OUT);
    assert!(!answer(&function, &event, 60.0).await.needs_retry);
    let step = cloud.proxy.executions().remove(0);
    let json = answer(&function, &step, 60.0).await.json;
    assert_eq!(json["next"], "fan_out");
    (function, step, json["shares"].as_array().unwrap().clone())
}

#[tokio::test]
async fn a_small_file_never_touches_the_state_machine() {
    let mut cloud = Cloud::new().await;
    let event = cloud.upload("a.csv", rows(50)).await;
    assert_eq!(answer(&with_machine(&cloud, FAN_OUT), &event, 60.0).await.report.status, Status::Loaded);
    assert!(cloud.proxy.executions().is_empty());
}

#[tokio::test]
async fn a_load_is_handed_to_one_execution_even_if_the_first_try_fails() {
    let mut cloud = Cloud::new().await;
    let event = cloud.upload("a.csv", rows(50)).await;
    let function = with_machine(&cloud, "");
    cloud.proxy.inject(|call| match call.operation.as_str() {
        "StartExecution" => denied(),
        "BatchWriteItem" => throttled(),
        _ => Fault::None,
    });
    assert!(answer(&function, &event, 2.0).await.needs_retry);
    cloud.proxy.behave();
    for _ in 0..2 {
        let repeated = answer(&function, &event, 60.0).await;
        assert_eq!((repeated.report.status, repeated.needs_retry), (Status::Ignored, false));
    }
    let [step] = cloud.proxy.executions().try_into().unwrap();
    for _ in 0..2 {
        let answered = answer(&function, &step, 60.0).await;
        assert_eq!((answered.report.status, &answered.json["next"]), (Status::Loaded, &json!("end")));
    }
    assert_eq!(cloud.proxy.landed(), 50);
}

#[tokio::test]
async fn workers_write_each_key_once_and_leave_one_report() {
    let mut cloud = Cloud::new().await;
    let sample = Sample::new(5, 1500, 0);
    let (function, step, shares) = fan_out(&mut cloud, &sample).await;
    assert!(shares.len() >= 4);
    // One worker never runs, and the next step has to see to its share.
    join_all(shares[1..].iter().map(|share| answer(&function, share, 60.0))).await;
    let answered = answer(&function, &step, 60.0).await;
    assert_eq!(answered.json["next"], "end");
    assert_eq!(answer(&function, &shares[0], 60.0).await.json["next"], "end");

    assert_eq!(sample.check(&cloud, &answered.report.id).await.workers as usize, shares.len());
    assert_eq!(cloud.proxy.landed(), sample.keys());
    assert_eq!(cloud.keys("loads/").await.iter().filter(|key| key.ends_with("report.json")).count(), 1);
    assert_eq!(cloud.keys("ledger/").await.len(), 3, "only the entry, its index and the key's order stay");
}

#[tokio::test]
async fn a_workers_lasting_failure_fails_every_retry_of_the_next_step() {
    let mut cloud = Cloud::new().await;
    let sample = Sample::new(6, 1500, 0);
    let (function, step, shares) = fan_out(&mut cloud, &sample).await;
    cloud.proxy.allow(0, denied);
    assert!(answer(&function, &shares[0], 60.0).await.needs_retry);
    for _ in 0..2 {
        let answered = answer(&function, &step, 60.0).await;
        assert!(answered.needs_retry && answered.report.error.unwrap().starts_with("permission denied"));
    }
    cloud.proxy.behave();
    sample.check(&cloud, &answer(&function, &step, 60.0).await.report.id).await;
}

#[tokio::test]
async fn a_later_upload_does_not_wait_for_ever_for_workers_that_never_start() {
    let mut cloud = Cloud::new().await;
    let sample = Sample::new(9, 600, 0);
    let (function, step, _) = fan_out(&mut cloud, &sample).await;
    let later = cloud.upload("a.csv", "pk,sk\n").await;
    assert_eq!(answer(&function, &later, 600.0).await.report.status, Status::Loaded);
    sample.check(&cloud, step["load"]["id"].as_str().unwrap()).await;
}

#[tokio::test]
async fn cancelling_stops_the_workers_and_counts_what_they_wrote() {
    let mut cloud = Cloud::new().await;
    let sample = Sample::new(7, 1500, 0);
    let (function, step, shares) = fan_out(&mut cloud, &sample).await;
    let id = step["load"]["id"].as_str().unwrap();
    cloud.proxy.allow(1, throttled);
    let (_, report) = tokio::join!(join_all(shares[..2].iter().map(|share| answer(&function, share, 600.0))), async {
        until(|| cloud.proxy.landed() > 0).await;
        cloud.run(Load::cancel("work", id)).await
    });
    assert_eq!((report.status, report.records.written), (Status::Cancelled, cloud.proxy.landed() as u64));
    cloud.proxy.behave();
    for event in [&shares[2], &step] {
        assert_eq!(answer(&function, event, 60.0).await.json["next"], "end");
    }
    assert_eq!(report.records.written, cloud.proxy.landed() as u64);
    cloud.run(Load::resume("work", id)).await;
    sample.check(&cloud, id).await;
}

#[tokio::test]
async fn a_load_fails_when_its_execution_gives_up() {
    let mut cloud = Cloud::new().await;
    let sample = Sample::new(8, 1500, 0);
    let (function, step, _) = fan_out(&mut cloud, &sample).await;
    let answered =
        answer(&function, &json!({"riffle": "give_up", "load": step["load"], "error": "Lambda.Unknown"}), 60.0).await;
    assert!(!answered.needs_retry);
    assert!(cloud.stored_report(&answered.report.id).await.error.unwrap().contains("gave up after Lambda.Unknown"));
}

#[tokio::test]
async fn max_rejects_holds_for_all_workers_together() {
    // The table rejects every record of mode update but the one with an item.
    let file =
        (0..60).fold("pk,sk,v\n".to_owned(), |file, row| file + &format!("user{row},{row},{}\n", "x".repeat(2000)));
    for (max_rejects, code) in [(40, Some("too_many_rejects")), (59, None)] {
        let mut cloud = Cloud::new().await;
        cloud.load("one.csv", rows(1), "").await;
        let event = cloud.upload("a.csv", file.clone()).await;
        let function = with_machine(&cloud, &format!("{FAN_OUT}\nmode = 'update'\nmax_rejects = {max_rejects}"));
        answer(&function, &event, 60.0).await;
        let step = cloud.proxy.executions().remove(0);
        let mut answered = answer(&function, &step, 60.0).await;
        while answered.json["next"] == "fan_out" {
            join_all(answered.json["shares"].as_array().unwrap().iter().map(|it| answer(&function, it, 60.0))).await;
            answered = answer(&function, &step, 60.0).await;
        }
        assert!(answered.report.workers >= 4);
        assert_eq!((answered.report.code.as_deref(), answered.report.warnings), (code, Vec::new()));
    }
}
