//! Ordinary loads: what reaches the table, in which order, and what the report says.

use std::collections::HashSet;

use aws_sdk_dynamodb::types::AttributeValue;
use riffle::{Limit, Report, Status};
use serde_json::{Value, json};

use crate::support::proxy::Fault;
use crate::support::{Cloud, TABLE, counts, gunzip, noise, prose, rows, s, text};

#[tokio::test]
async fn a_file_sorted_by_user_is_written_interleaved() {
    let cloud = Cloud::new().await;
    let lines = (0..50).flat_map(|user| (0..100).map(move |message| format!("user{user},{message}\n")));
    let report = cloud.load("messages.csv", format!("pk,sk\n{}", lines.collect::<String>()), "").await;
    assert_eq!((report.status, counts(&report), report.write_units), (Status::Loaded, [5000, 5000, 0, 0, 0], 5000));
    let batches = cloud.proxy.batches();
    assert_eq!(batches.len(), 200);
    for batch in batches {
        assert_eq!(batch.iter().map(|item| item["pk"].to_string()).collect::<HashSet<_>>().len(), 25);
    }
}

#[tokio::test]
async fn every_record_of_a_mixed_file_is_accounted_for() {
    let cloud = Cloud::with_key("pk:S").await;
    let essay = prose(900_000);
    let picture = noise(1_200_000, 1);
    let records = [
        json!({"pk": "a", "v": "first"}),
        json!({"v": "no key"}),
        json!({"pk": "b", "v": essay}),
        json!({"pk": "c", "v": picture}),
        json!({"pk": "a", "v": "last"}),
    ];
    let report = cloud.load("mixed.jsonl", records.map(|record| format!("{record}\n")).concat(), "").await;
    assert_eq!((report.status, counts(&report)), (Status::LoadedWithRejects, [5, 3, 1, 1, 0]));
    assert_eq!(
        json!(report.items),
        json!({"written": 3, "compressed": 1, "split": 0, "offloaded": 1, "near_limit": 0})
    );

    let items = cloud.stored(TABLE).await;
    assert_eq!(text(&items[0], "v"), "last");
    let compressed = items[1]["v"].as_b().unwrap().as_ref();
    assert!(gunzip(compressed) == essay);
    assert_eq!((report.largest_items[0].line, report.largest_items[0].bytes), (3, compressed.len() + 4));
    let address = text(items[2]["v"].as_m().unwrap(), "s3");
    assert!(gunzip(&cloud.object(address).await) == picture);
    let head = cloud.s3.head_object().bucket("work").key(&address["s3://work/".len()..]).send().await.unwrap();
    assert_eq!(head.metadata.unwrap()["riffle-key"], r#"{"pk":{"S":"c"}}"#);

    let stored: Report =
        serde_json::from_slice(&cloud.object(&format!("s3://work/loads/{}/report.json", report.id)).await).unwrap();
    assert_eq!(stored, report);
    let reject: Value =
        serde_json::from_slice(&cloud.object(&format!("{}0001-00001.jsonl", report.rejects.unwrap())).await).unwrap();
    let reason = "the key \"pk\" is missing";
    assert_eq!(
        reject,
        json!({
            "record": 2, "line": 2, "code": "missing_key", "reason": reason, "read_as": {"format": "json"},
            "original": r#"{"v":"no key"}"#, "source": report.source,
        })
    );
}

#[tokio::test]
async fn number_keys_compare_by_value_and_other_cells_stay_text() {
    let cloud = Cloud::with_key("pk:N").await;
    let report =
        cloud.load("a.csv", "pk,zip\n7,01\n7.0,02\n007,03\n12345678901234567890123456789012345678,04\n", "").await;
    assert_eq!(counts(&report), [4, 2, 2, 0, 0]);
    let items = cloud.stored(TABLE).await;
    assert_eq!(items[0]["pk"], AttributeValue::N("12345678901234567890123456789012345678".into()));
    assert_eq!((text(&items[1], "pk"), &items[1]["zip"]), ("7", &s("03")));
}

#[tokio::test]
async fn the_last_record_wins_through_spilled_buckets() {
    let cloud = Cloud::new().await;
    let lines: String = (0..4000).map(|row| format!("user{},{},{row}\n", row % 40, row % 1000 / 40)).collect();
    let report = cloud.load("a.csv", format!("pk,sk,row\n{lines}"), "memory = '64KiB'").await;
    assert_eq!((counts(&report), report.write_units), ([4000, 1000, 3000, 0, 0], 1000));
    assert!(cloud.stored(TABLE).await.iter().all(|item| text(item, "row").parse::<u32>().unwrap() >= 3000));
}

#[tokio::test]
async fn a_bad_file_fails_before_anything_is_written() {
    let cloud = Cloud::new().await;
    let report = cloud.load("a.csv", rows(100) + "a,\"open\nb,c\n", "").await;
    assert_eq!((report.status, report.retryable, counts(&report)), (Status::Failed, false, [100, 0, 0, 0, 100]));
    assert!(report.error.unwrap().starts_with("line 102: a quote is left unclosed"));

    let report = cloud.load("a.jsonl", "{\"id\": 1}\n{\"id\": 2}\n", "").await;
    assert_eq!(report.error.unwrap(), "every record was rejected; the first, on line 1: the key \"pk\" is missing");
    let report = cloud.load("a.csv", rows(1), "work_bucket = 's3://work'").await;
    assert!(report.error.unwrap().ends_with("without s3://"));
    assert_eq!(cloud.proxy.batches().len(), 0);
}

#[tokio::test]
async fn an_empty_file_loads_with_a_warning_and_no_empty_batch() {
    let cloud = Cloud::new().await;
    for (name, content) in [("a.csv", ""), ("a.csv", "pk,sk\n"), ("a.json", "[]")] {
        let report = cloud.load(name, content, "").await;
        assert_eq!((report.status, report.warnings), (Status::Loaded, vec!["the file holds no records".to_owned()]));
    }
    assert_eq!(cloud.proxy.batches().len(), 0);
}

#[tokio::test]
async fn items_that_swell_on_the_wire_stay_within_a_request() {
    let cloud = Cloud::with_key("pk:S").await;
    // Together they are 3 MB in the table, and 18 MB as JSON.
    let lines: String = (0..25).map(|row| format!("{row},{}\n", "\u{1}".repeat(120_000))).collect();
    let report = cloud.load("a.csv", format!("pk,v\n{lines}"), "").await;
    assert_eq!(counts(&report), [25, 25, 0, 0, 0]);
    assert!(cloud.proxy.batches().iter().all(|batch| batch.len() <= 3));
}

#[tokio::test]
async fn a_provisioned_table_sets_the_ceiling() {
    let cloud = Cloud::new().await;
    cloud.proxy.inject(|call| match call.operation.as_str() {
        "DescribeTable" => Fault::Edit(|it| {
            it["Table"]["BillingModeSummary"] = json!({"BillingMode": "PROVISIONED"});
            it["Table"]["ProvisionedThroughput"] = json!({"WriteCapacityUnits": 5});
        }),
        _ => Fault::None,
    });
    let held_back = cloud.load("a.csv", rows(20), "").await.held_back.unwrap();
    assert_eq!(held_back.by, Limit::Ceiling);
    assert!(held_back.advice.starts_with("the load kept to 4 write units a second, 80%"), "{held_back:?}");
}
