//! Events that come twice, together, or out of order.

use riffle::{Load, Status};

use crate::support::proxy::{Fault, denied, throttled};
use crate::support::{Cloud, TABLE, answer, counts, rows, text};

fn file(value: &str, count: usize) -> String {
    (0..count).fold("pk,sk,v\n".to_owned(), |file, row| file + &format!("user{row},{row},{value}\n"))
}

async fn values(cloud: &Cloud, value: &str) -> usize {
    cloud.stored(TABLE).await.iter().filter(|item| text(item, "v") == value).count()
}

#[tokio::test]
async fn a_repeated_event_writes_nothing_and_a_new_upload_of_the_same_bytes_loads() {
    let mut cloud = Cloud::new().await;
    let function = cloud.function("");
    for _ in 0..2 {
        let event = cloud.upload("a.csv", rows(3)).await;
        cloud.proxy.behave();
        let (first, second) = tokio::join!(answer(&function, &event, 60.0), answer(&function, &event, 60.0));
        let mut statuses = [first.report.status, second.report.status].map(|status| format!("{status:?}"));
        statuses.sort();
        assert_eq!(statuses, ["Ignored", "Loaded"]);

        let only_reads = |operation: &str| operation.starts_with("GET") || operation.starts_with("Describe");
        cloud.proxy.inject(move |call| if only_reads(&call.operation) { Fault::None } else { denied() });
        let repeated = answer(&function, &event, 60.0).await;
        assert_eq!(
            (repeated.report.status, repeated.needs_retry, repeated.report.id),
            (Status::Ignored, false, first.report.id)
        );
    }
    assert_eq!(cloud.proxy.landed(), 6);
}

#[tokio::test]
async fn a_stale_event_is_ignored() {
    let mut cloud = Cloud::new().await;
    let old = cloud.upload_version("a.csv", "1", file("old", 3)).await;
    let new = cloud.upload_version("a.csv", "2", file("new", 3)).await;
    let function = cloud.function("");
    for (event, status) in [(&new, Status::Loaded), (&old, Status::Ignored), (&old, Status::Ignored)] {
        assert_eq!(answer(&function, event, 60.0).await.report.status, status);
    }
    assert_eq!((values(&cloud, "new").await, cloud.proxy.landed()), (3, 3));
}

#[tokio::test]
async fn a_made_up_sequencer_holds_no_later_upload_back() {
    let mut cloud = Cloud::new().await;
    let mut sample = cloud.upload("a.csv", file("old", 1)).await;
    let object = &mut sample["Records"][0]["s3"]["object"];
    (object["eTag"], object["sequencer"]) = ("0123".into(), "FFFFFFFFFFFFFFFFFFFF".into());
    assert_eq!(answer(&cloud.function(""), &sample, 60.0).await.report.status, Status::Loaded);
    let real = cloud.upload("a.csv", file("new", 1)).await;
    assert_eq!(answer(&cloud.function(""), &real, 60.0).await.report.status, Status::Loaded);
}

#[tokio::test]
async fn a_later_upload_first_finishes_the_earlier_one() {
    let mut cloud = Cloud::new().await;
    let old = cloud.upload_version("a.csv", "1", file("old", 200)).await;
    let new = cloud.upload_version("a.csv", "2", file("new", 100)).await;
    let function = cloud.function("");
    cloud.proxy.allow(50, throttled);
    assert!(answer(&function, &old, 2.0).await.needs_retry);
    cloud.proxy.behave();
    let loads = answer(&function, &new, 60.0).await.json["loads"].clone();
    assert_eq!([&loads[0]["records"]["written"], &loads[1]["records"]["written"]], [200, 100]);
    assert_eq!(answer(&function, &old, 60.0).await.report.status, Status::Ignored);
    assert_eq!((values(&cloud, "new").await, values(&cloud, "old").await), (100, 100));
}

#[tokio::test]
async fn a_later_upload_waits_for_a_running_one() {
    let mut cloud = Cloud::new().await;
    let old = cloud.upload_version("a.csv", "1", file("old", 200)).await;
    let new = cloud.upload_version("a.csv", "2", file("new", 200)).await;
    let slow = cloud.function("max_wcu = 100");
    tokio::join!(answer(&slow, &old, 60.0), async {
        crate::support::until(|| cloud.proxy.landed() > 0).await;
        answer(&cloud.function(""), &new, 60.0).await
    });
    assert_eq!(values(&cloud, "new").await, 200);
}

#[tokio::test]
async fn a_failed_load_cannot_be_resumed_over_a_later_upload() {
    let mut cloud = Cloud::new().await;
    let old = cloud.upload_version("a.csv", "1", file("old", 200)).await;
    let new = cloud.upload_version("a.csv", "2", file("new", 200)).await;
    let function = cloud.function("");
    cloud.proxy.allow(50, denied);
    let id = answer(&function, &old, 60.0).await.report.id;
    cloud.proxy.behave();
    answer(&function, &new, 60.0).await;
    assert_eq!(answer(&function, &old, 60.0).await.report.status, Status::Ignored);
    let report = cloud.run(Load::resume("work", &id)).await;
    assert!(report.status == Status::Failed && report.warnings[0].starts_with("a newer upload"), "{report:?}");
    assert_eq!(values(&cloud, "new").await, 200);
}

#[tokio::test]
async fn a_load_that_failed_before_any_write_takes_new_rules() {
    let mut cloud = Cloud::new().await;
    let event = cloud.upload("a.csv", b"pk,sk\ncaf\xe9,1\n").await;
    assert_eq!(answer(&cloud.function(""), &event, 60.0).await.report.status, Status::Failed);
    let report = answer(&cloud.function("encoding = 'windows-1252'"), &event, 60.0).await.report;
    assert_eq!((report.status, counts(&report)), (Status::Loaded, [1, 1, 0, 0, 0]));
}

#[tokio::test]
async fn a_retry_stores_the_report_that_could_not_be_stored_and_writes_nothing() {
    let mut cloud = Cloud::new().await;
    let event = cloud.upload("a.csv", rows(3)).await;
    cloud.proxy.inject(|call| if call.operation.ends_with("report.json") { denied() } else { Fault::None });
    assert!(answer(&cloud.function(""), &event, 60.0).await.needs_retry);
    cloud.proxy.behave();
    let id = answer(&cloud.function(""), &event, 60.0).await.report.id;
    assert_eq!((cloud.stored_report(&id).await.status, cloud.proxy.landed()), (Status::Loaded, 3));
}

#[tokio::test]
async fn the_current_object_is_loaded_though_its_upload_began_before_the_last_one() {
    let mut cloud = Cloud::new().await;
    let function = cloud.function("");
    let late = cloud.upload("a.csv", file("A", 3)).await;
    cloud.upload("a.csv", file("B", 3)).await;
    answer(&function, &late, 60.0).await;
    let multipart = cloud.upload("a.csv", file("C", 3)).await;
    cloud.proxy.inject(|call| match call.operation.starts_with("GET /uploads") {
        true => Fault::Header("last-modified", "Mon, 01 Jan 2024 00:00:00 GMT"),
        false => Fault::None,
    });
    assert_eq!(answer(&function, &multipart, 60.0).await.report.status, Status::Loaded);
    assert_eq!(values(&cloud, "C").await, 3);
}

#[tokio::test]
async fn an_object_that_could_not_be_opened_at_first_leaves_no_failed_load() {
    let mut cloud = Cloud::new().await;
    let function = cloud.function("");
    for value in ["first", "second"] {
        let event = cloud.upload("a.csv", file(value, 3)).await;
        let fail_to_open = async || {
            cloud.proxy.inject(|call| if call.operation.starts_with("GET /uploads") { denied() } else { Fault::None });
            let failed = answer(&function, &event, 60.0).await;
            cloud.proxy.behave();
            assert!(failed.needs_retry);
            failed.report.id
        };
        let unopened = fail_to_open().await;
        assert_eq!(cloud.stored_report(&unopened).await.status, Status::Failed);
        assert_eq!(answer(&function, &event, 60.0).await.report.status, Status::Loaded);
        fail_to_open().await;
        assert_eq!((cloud.stored_report(&unopened).await.status, values(&cloud, value).await), (Status::Ignored, 3));
    }
}
