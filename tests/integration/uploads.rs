//! Uploads that are not plain new data: side files, copies, and the files of a lakehouse table.

use std::time::Duration;

use riffle::Status;
use serde_json::{Value, json};

use crate::support::mirror::Calls;
use crate::support::proxy::{Fault, denied};
use crate::support::{Cloud, LEASE, answer, rows, until};

#[tokio::test]
async fn side_files_are_ignored_and_announce_nothing() {
    let mut cloud = Cloud::new().await;
    let function =
        cloud.ruled_function("[[rule]]\nmatch = '*.md'\nignore = true\n[[rule]]").event_bus(Some("bus".to_owned()));
    for key in ["out/_SUCCESS", "out/_temporary/0/a.csv", "out/.a.csv.crc", "q.csv.metadata", "~$a.xlsx", "README.md"] {
        let answered = answer(&function, &cloud.upload(key, rows(1)).await, 60.0).await;
        assert_eq!((answered.report.status, answered.needs_retry), (Status::Ignored, false), "{key}");
    }
    assert_eq!((cloud.proxy.landed(), cloud.proxy.published().len(), cloud.keys("").await.len()), (0, 0, 0));
    for key in ["_prices.csv", ".prices.csv", "_in/prices.csv"] {
        assert_eq!(answer(&function, &cloud.upload(key, rows(1)).await, 60.0).await.report.status, Status::Loaded);
    }
}

#[tokio::test]
async fn a_file_of_a_delta_table_loads_with_a_warning() {
    let mut cloud = Cloud::new().await;
    cloud.upload("table/_delta_log/0.json", "{}").await;
    for (key, warnings) in [("table/day=1/a.parquet", 1), ("plain/day=1/a.parquet", 0)] {
        let report = answer(&cloud.function(""), &cloud.upload(key, rows(1)).await, 60.0).await.report;
        assert_eq!(report.warnings.iter().filter(|warning| warning.contains("a Delta table")).count(), warnings);
        assert_eq!(report.status, Status::Loaded);
    }
}

async fn copy(cloud: &mut Cloud, from: &str, to: &str) -> Value {
    // Without versions, a load is named after its object's time in seconds.
    tokio::time::sleep(Duration::from_millis(1100)).await;
    let request = cloud.s3.copy_object().bucket("uploads").key(to).copy_source(format!("uploads/{from}"));
    request.metadata_directive("REPLACE".into()).metadata("tidied", "yes").send().await.unwrap();
    cloud.local.next_upload().await.unwrap()
}

#[tokio::test]
async fn a_file_that_is_copied_onto_itself_loads_again_with_a_warning() {
    let mut cloud = Cloud::new().await;
    let function = cloud.function("");
    let warnings_of = async |event: Value| {
        let report = answer(&function, &event, 60.0).await.report;
        assert_eq!(report.records.written, 1);
        report.warnings.iter().filter(|warning| warning.contains("copied onto itself")).count()
    };
    assert_eq!(warnings_of(cloud.upload("monday.csv", "pk,sk,v\na,1,mon\n").await).await, 0);
    assert_eq!(warnings_of(cloud.upload("tuesday.csv", "pk,sk,v\na,1,tue\n").await).await, 0);
    assert_eq!(warnings_of(copy(&mut cloud, "monday.csv", "monday.csv").await).await, 1);
    assert_eq!(warnings_of(copy(&mut cloud, "tuesday.csv", "monday.csv").await).await, 0, "it has other content");
    assert_eq!(warnings_of(copy(&mut cloud, "tuesday.csv", "new.csv").await).await, 0, "its key is new");

    let in_parts = cloud.upload("large.csv", rows(1)).await;
    cloud.proxy.inject(|call| match call.operation.as_str() {
        "GET /uploads/large.csv" => Fault::Header("etag", "\"7f-2\""),
        _ => Fault::None,
    });
    assert_eq!(warnings_of(in_parts).await, 0);
    cloud.proxy.behave();
    assert_eq!(warnings_of(copy(&mut cloud, "large.csv", "large.csv").await).await, 1, "its copy has no parts");

    cloud.upload("other.csv", "pk,sk,v\na,1,wed\n").await;
    cloud.proxy.inject(|_| Fault::Header("x-amz-server-side-encryption", "aws:kms"));
    assert_eq!(warnings_of(copy(&mut cloud, "other.csv", "monday.csv").await).await, 1, "under KMS ETags tell nothing");
}

#[tokio::test]
async fn a_missing_object_is_told_from_a_denied_one_by_a_listing() {
    let mut cloud = Cloud::new().await;
    let event = cloud.upload("a.csv", rows(1)).await;
    cloud.proxy.inject(|call| if call.operation == "GET /uploads/a.csv" { denied() } else { Fault::None });
    assert_eq!(answer(&cloud.function(""), &event, 60.0).await.report.code.unwrap(), "access_denied");
    cloud.s3.delete_object().bucket("uploads").key("a.csv").send().await.unwrap();
    assert_eq!(answer(&cloud.function(""), &event, 60.0).await.report.code.unwrap(), "source_not_found");
}

#[tokio::test]
async fn a_small_upload_makes_few_requests_and_is_announced_once() {
    let mut cloud = Cloud::new().await;
    let function = cloud.function("").event_bus(Some("bus".to_owned()));
    let events = [cloud.upload_version("a.csv", "1", rows(10)).await, cloud.upload("b.csv", rows(10)).await];
    for (event, requests) in events.iter().zip([8, 9]) {
        let calls = Calls::watch(&cloud);
        assert_eq!(answer(&function, event, 60.0).await.report.status, Status::Loaded);
        assert_eq!(calls.count(" /"), requests);
        assert!(calls.span("report.json").1 < calls.span("PutEvents").0);
    }
    tokio::time::sleep(3 * LEASE + Duration::from_millis(100)).await;
    for event in events.into_iter().chain([json!({"riffle": "sweep"})]) {
        answer(&function, &event, 60.0).await;
    }
    assert_eq!((cloud.proxy.published().len(), cloud.proxy.landed()), (2, 20));
    assert_eq!(cloud.keys("ledger/active/").await, [""; 0]);
}

#[tokio::test]
async fn a_small_upload_that_crashes_before_its_announcement_is_announced_by_the_sweep() {
    let mut cloud = Cloud::new().await;
    let function = cloud.function("").event_bus(Some("bus".to_owned()));
    let event = cloud.upload("a.csv", rows(10)).await;
    let (publishing, is_publishing) = tokio::sync::watch::channel(false);
    cloud.proxy.inject(move |call| {
        publishing.send_replace(call.operation == "PutEvents");
        if call.operation == "PutEvents" { Fault::Hang } else { Fault::None }
    });
    tokio::select! {
        _ = answer(&function, &event, 60.0) => panic!("the invocation has ended"),
        () = until(|| *is_publishing.borrow()) => {}
    }
    cloud.proxy.behave();
    tokio::time::sleep(3 * LEASE + Duration::from_millis(100)).await;
    answer(&function, &json!({"riffle": "sweep"}), 60.0).await;
    let [report] = cloud.proxy.published().try_into().unwrap();
    assert_eq!((&report["status"], cloud.keys("ledger/active/").await.len()), (&json!("loaded"), 0));
}
