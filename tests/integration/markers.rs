//! Folders that the function loads when their marker comes.

use std::time::Duration;

use futures::future::join_all;
use riffle::lambda::Function;
use riffle::{Report, Status};
use serde_json::{Value, json};

use crate::support::command::run;
use crate::support::proxy::{Fault, denied, throttled};
use crate::support::{Cloud, LEASE, TABLE, answer, counts, gzip, rows, text, until};

const RULES: &str = "[[rule]]\nmatch = 'out/*.csv*'\nwait_for = '_SUCCESS'\n";
/// S3 gives an object's time in whole seconds.
const NEXT_SECOND: Duration = Duration::from_millis(1100);

async fn upload(cloud: &mut Cloud, function: &Function, key: &str, content: impl Into<Vec<u8>>) -> Report {
    answer(function, &cloud.upload(key, content).await, 60.0).await.report
}

async fn sweep_later(function: &Function) -> Vec<Report> {
    tokio::time::sleep(2 * LEASE + NEXT_SECOND).await;
    function.handle(json!({"riffle": "sweep"}), None).await.unwrap().loads
}

#[tokio::test]
async fn a_marker_loads_its_folder_once_and_a_new_one_loads_it_again() {
    let mut cloud = Cloud::new().await;
    let function = cloud.ruled_function(RULES).event_bus(Some("default".to_owned()));
    let files = [
        ("out/_temporary/0/part-0.csv", "pk,sk,v\nuncommitted,1,x\n"),
        ("out/_temporary/0/_SUCCESS", ""),
        ("out/day=1/part-0.csv", "pk,sk,v\na,1,first\nb,1,first\n"),
        ("out/.checkpoints/part-0.csv", "pk,sk,v\nhidden,1,x\n"),
        ("out/day=1/.part-0.csv.crc", "crc"),
        ("out/day=2/part-0.csv", "pk,sk,v\na,1,second\n"),
    ];
    for (key, content) in files {
        assert_eq!(upload(&mut cloud, &function, key, content).await.status, Status::Ignored, "{key}");
    }
    assert_eq!((cloud.proxy.landed(), cloud.proxy.published().len()), (0, 0));

    let marker = cloud.upload("out/_SUCCESS", "").await;
    let report = answer(&function, &marker, 60.0).await.report;
    assert_eq!((counts(&report), report.files, &report.warnings[..]), ([3, 2, 1, 0, 0], Some(2), &[][..]));
    assert_eq!(Vec::from_iter(cloud.stored(TABLE).await.iter().map(|item| text(item, "v"))), ["second", "first"]);
    assert_eq!(cloud.proxy.published(), [json!(report)]);

    tokio::time::sleep(NEXT_SECOND).await;
    upload(&mut cloud, &function, "out/day=3/part-0.csv", "pk,sk,v\nc,1,third\n").await;
    assert_eq!(answer(&function, &marker, 60.0).await.report.status, Status::Ignored);
    assert_eq!((cloud.proxy.landed(), cloud.proxy.published().len()), (2, 1));

    assert_eq!(counts(&upload(&mut cloud, &function, "out/_SUCCESS", "").await), [4, 3, 1, 0, 0]);
    assert_eq!(sweep_later(&function).await, []);
    assert!(cloud.keys("ledger/waiting/").await.is_empty());
}

#[tokio::test]
async fn a_marker_that_comes_before_its_files_fails_with_the_cure() {
    let mut cloud = Cloud::new().await;
    let function = cloud.ruled_function(RULES);
    let marker = cloud.upload("out/_SUCCESS", "").await;
    let empty = answer(&function, &marker, 60.0).await;
    assert_eq!((empty.report.code.as_deref(), empty.needs_retry), (Some("folder_incomplete"), false));
    assert!(empty.report.error.unwrap().contains("is empty; upload the marker again"));
    let resumed = run(&cloud, &format!("resume {} --work-bucket work --json", empty.report.id)).await.report();
    assert_eq!(resumed.status, Status::Failed, "the marker itself is no file to load");

    tokio::time::sleep(NEXT_SECOND).await;
    upload(&mut cloud, &function, "out/a.csv", rows(1)).await;
    let error = answer(&function, &marker, 60.0).await.report.error.unwrap();
    assert!(error.starts_with("s3://uploads/out/a.csv is newer than the marker"), "{error}");
    assert_eq!(cloud.proxy.landed(), 0);
    assert_eq!(upload(&mut cloud, &function, "out/_SUCCESS", "").await.status, Status::Loaded);
    assert_eq!(upload(&mut cloud, &function, "elsewhere/_SUCCESS", "").await.status, Status::Ignored);
}

#[tokio::test]
async fn the_sweep_fails_a_load_for_the_files_that_none_has_taken() {
    let mut cloud = Cloud::new().await;
    let function = cloud.ruled_function(RULES).event_bus(Some("default".to_owned()));
    for key in ["out/new/day=1/a.csv", "out/new/day=2/a.csv", "out/deleted.csv", "out/by-hand/a.csv"] {
        upload(&mut cloud, &function, key, rows(1)).await;
    }
    cloud.s3.delete_object().bucket("uploads").key("out/deleted.csv").send().await.unwrap();
    run(&cloud, "load s3://uploads/out/by-hand/ --together --table things --work-bucket work").await;
    assert_eq!(function.handle(json!({"riffle": "sweep"}), None).await.unwrap().loads, []);

    let [report] = sweep_later(&function).await.try_into().unwrap();
    assert_eq!(
        (report.code.as_deref(), report.source.as_str()),
        (Some("never_loaded"), "s3://uploads/out/new/day=1/a.csv")
    );
    assert!(report.error.as_ref().unwrap().contains("or 1 more of its folder"));
    assert!(report.error.as_ref().unwrap().contains("s3://uploads/out/new/_SUCCESS"));
    assert_eq!((cloud.proxy.published(), cloud.stored_report(&report.id).await), (vec![json!(report)], report));
    assert_eq!(function.handle(json!({"riffle": "sweep"}), None).await.unwrap().loads, []);
}

#[tokio::test]
async fn a_file_that_changes_during_the_load_fails_it_even_after_it_was_read() {
    let mut cloud = Cloud::new().await;
    let function = cloud.ruled_function(RULES);
    cloud.upload("out/a.csv", rows(30)).await;
    let marker = cloud.upload("out/_SUCCESS", "").await;
    cloud.proxy.allow(0, throttled);
    let replacing = async {
        until(|| !cloud.proxy.batches().is_empty()).await;
        cloud.put("uploads", "out/a.csv", rows(31)).await;
        cloud.proxy.behave();
    };
    let (answered, ()) = tokio::join!(answer(&function, &marker, 60.0), replacing);
    assert!(answered.report.error.unwrap().starts_with("s3://uploads/out/a.csv was replaced during the load"));
}

#[tokio::test]
async fn a_folder_with_files_of_another_rule_or_a_tables_log_is_refused() {
    let mut cloud = Cloud::new().await;
    cloud.upload("out/a.csv", rows(1)).await;
    cloud.upload("out/notes.txt", "hello").await;
    let function = cloud.ruled_function(RULES);
    let marker = cloud.upload("out/_SUCCESS", "").await;
    assert!(answer(&function, &marker, 60.0).await.report.error.unwrap().contains("notes.txt matches no rule"));
    let function = cloud.ruled_function(&format!("{RULES}[[rule]]\nignore = true"));
    assert_eq!(answer(&function, &marker, 60.0).await.report.status, Status::Loaded);

    cloud.upload("out/_delta_log/0.json", "{}").await;
    assert!(upload(&mut cloud, &function, "out/_SUCCESS", "").await.error.unwrap().contains("a Delta table"));
}

#[tokio::test]
async fn a_manifest_lists_the_files_but_none_that_is_no_upload() {
    let mut cloud = Cloud::new().await;
    let function = cloud.ruled_function("[[rule]]\nwait_for = '*manifest'").prefix(Some("out/".to_owned()));
    for name in ["new", "stale"] {
        cloud.upload(&format!("out/venue_{name}"), format!("pk,sk\n{name},1\n")).await;
    }
    let manifest = |url: &str| json!({"entries": [{"url": url}]}).to_string();
    let report = upload(&mut cloud, &function, "out/venue_manifest", manifest("s3://uploads/out/venue_new")).await;
    assert_eq!((report.status, report.files), (Status::Loaded, Some(1)));
    cloud.put("work", "out/private.csv", rows(1)).await;
    cloud.upload("private.csv", rows(1)).await;
    for url in ["s3://work/out/private.csv", "s3://uploads/private.csv"] {
        let report = upload(&mut cloud, &function, "out/venue_manifest", manifest(url)).await;
        assert!(report.error.unwrap().contains("not among the function's uploads"));
    }
    let damaged = manifest("s3://uploads/out/venue_new").replace("}]", "},]");
    assert_eq!(upload(&mut cloud, &function, "out/venue_manifest", damaged).await.code.unwrap(), "malformed_file");
    assert!(matches!(&cloud.stored(TABLE).await[..], [item] if text(item, "pk") == "new"));
}

#[tokio::test]
async fn workers_write_a_folder_and_their_rejects_name_its_files() {
    let mut cloud = Cloud::new().await;
    let rules = format!("{RULES}fan_out = true\nmemory = '128KiB'");
    let function = cloud.ruled_function(&rules).state_machine(Some("machine".to_owned()));
    let lines = |file: usize, mark: &str| -> String {
        let user = |row| if row == 7 { format!("refused{file}") } else { format!("user{}", 300 * file + row) };
        (0..600).map(|row| format!("{}{mark}1{mark}{file}\n", user(row))).collect()
    };
    cloud.upload("out/0.csv", format!("pk,sk,v\n{}", lines(0, ","))).await;
    cloud.upload("out/1.csv.gz", gzip(&format!("pk;sk;v\n{}", lines(1, ";")))).await;
    cloud.proxy.inject(|call| match call.items.iter().any(|item| item["pk"].to_string().contains("refused")) {
        true => Fault::Error(400, "ValidationException"),
        false => Fault::None,
    });
    upload(&mut cloud, &function, "out/_SUCCESS", "").await;
    let step = cloud.proxy.executions().remove(0);
    // The first workers stage the files, and the next write them.
    for _ in 0..2 {
        let shares = answer(&function, &step, 60.0).await.json["shares"].as_array().unwrap().clone();
        join_all(shares.iter().map(|share| answer(&function, share, 60.0))).await;
    }
    let report = answer(&function, &step, 60.0).await.report;
    assert!(report.workers > 1);
    assert_eq!(counts(&report), [1200, 899, 299, 2, 0]);
    for item in cloud.stored(TABLE).await {
        let user: usize = text(&item, "pk")["user".len()..].parse().unwrap();
        assert_eq!(text(&item, "v") == "1", user >= 300 && user != 307, "{user}");
    }
    let mut rejects = Vec::new();
    for key in cloud.keys(&format!("loads/{}/rejects-", report.id)).await {
        let lines = cloud.object(&format!("s3://work/{key}")).await;
        rejects.extend(serde_json::Deserializer::from_slice(&lines).into_iter::<Value>().map(Result::unwrap));
    }
    let mut places = Vec::from_iter(
        rejects.iter().map(|it| format!("{} {} {}", it["source"], it["record"], it["read_as"]["delimiter"])),
    );
    places.sort();
    assert_eq!(places, [r#""s3://uploads/out/0.csv" 8 ",""#, r#""s3://uploads/out/1.csv.gz" 8 ";""#]);
}

#[tokio::test]
async fn an_upload_whose_note_cannot_be_stored_is_retried() {
    let mut cloud = Cloud::new().await;
    let event = cloud.upload("out/a.csv", rows(1)).await;
    cloud
        .proxy
        .inject(|call| if call.operation.starts_with("PUT /work/ledger/waiting/") { denied() } else { Fault::None });
    assert!(answer(&cloud.ruled_function(RULES), &event, 60.0).await.needs_retry);
}

#[tokio::test]
async fn the_command_takes_the_same_files_from_a_folder_as_its_marker_does() {
    let mut cloud = Cloud::new().await;
    let function = cloud.ruled_function("[[rule]]\nmatch = '*.csv'\nwait_for = 'DONE'");
    for key in ["out/a.csv", "out/_backup/a.csv", "out/.a.csv"] {
        cloud.upload(key, rows(1)).await;
    }
    let marked = upload(&mut cloud, &function, "out/DONE", "no data").await;
    assert!(matches!(&marked.warnings[..], [only] if only.starts_with(r#""_backup/a.csv" was passed over"#)));
    let by_hand =
        run(&cloud, "load s3://uploads/out/ --together --table things --config rules.toml --json").await.report();
    assert_eq!((marked.files, by_hand.files, by_hand.warnings), (Some(1), Some(1), marked.warnings));
}

#[tokio::test]
async fn a_file_that_is_rolled_back_with_no_marker_is_reported() {
    let mut cloud = Cloud::new().await;
    let function = cloud.ruled_function(RULES);
    for count in [1, 2] {
        upload(&mut cloud, &function, "out/a.csv", rows(count)).await;
        upload(&mut cloud, &function, "out/_SUCCESS", "").await;
        tokio::time::sleep(NEXT_SECOND).await;
    }
    upload(&mut cloud, &function, "out/a.csv", rows(1)).await;
    assert!(matches!(&sweep_later(&function).await[..], [report] if report.source == "s3://uploads/out/a.csv"));
}

#[tokio::test]
async fn the_late_event_of_a_marker_that_has_been_replaced_loads_nothing() {
    let mut cloud = Cloud::new().await;
    cloud.upload("out/a.csv", rows(1)).await;
    let late = cloud.upload_version("out/_SUCCESS", "1", "first").await;
    cloud.upload("out/_SUCCESS", "second").await;
    let report = answer(&cloud.ruled_function(RULES), &late, 60.0).await.report;
    assert_eq!((report.status, cloud.proxy.landed()), (Status::Ignored, 0));
    assert_eq!(report.warnings, ["the marker has since been replaced or deleted"]);
}
