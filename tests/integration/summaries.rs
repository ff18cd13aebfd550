//! What the command prints for a person: summaries, plans and the list of loads.

use crate::support::command::run;
use crate::support::mirror::{Calls, is_write};
use crate::support::proxy::{Fault, denied};
use crate::support::{Cloud, noise, rows};

/// The lines of a summary that count records and items.
async fn counts(cloud: &Cloud, line: &str) -> Vec<String> {
    let printed = run(cloud, line).await.stdout;
    let counts = printed.lines().filter_map(|line| line.strip_prefix("  records ").or(line.strip_prefix("  items ")));
    counts.map(|line| line.trim().to_owned()).collect()
}

#[tokio::test]
async fn each_mode_says_what_it_did_and_its_report_still_counts_that_as_written() {
    let cloud = Cloud::new().await;
    cloud.file("a.csv", "pk,sk,v\na,1,1\n");
    for (flags, expected) in [
        ("insert", ["1 read, 1 inserted", "1 written"]),
        ("merge", ["1 read, 1 merged", "1 written"]),
        ("update", ["1 read, 1 updated", "1 written"]),
        ("put", ["1 read, 1 written", "1 written"]),
        ("changes --delete-when v=1 --allow-deletes", ["1 read, 1 applied", "1 deleted"]),
        ("delete --allow-deletes", ["1 read, 1 deleted", "1 deleted"]),
    ] {
        assert_eq!(counts(&cloud, &format!("load a.csv --table things --mode {flags}")).await, expected);
    }
    let delete = "a.csv --table things --mode delete --allow-deletes";
    assert_eq!(counts(&cloud, &format!("plan {delete}")).await, ["1 read, 1 to delete", "1 to delete"]);
    assert!(run(&cloud, &format!("load {delete}")).await.stdout.starts_with("Deleted the keys in a.csv from things"));
    assert_eq!(run(&cloud, &format!("load {delete} --json")).await.report().records.written, 1);
}

#[tokio::test]
async fn a_failed_load_says_whether_its_records_can_be_in_the_table() {
    let cloud = Cloud::new().await;
    cloud.file("a.csv", rows(3) + ",no key\n");
    let before_writing = "load a.csv --table things --max-rejects 0";
    let expected = ["4 read, 0 written, 1 rejected, 3 not sent", "none written or deleted; the table is as it was"];
    assert_eq!(counts(&cloud, before_writing).await, expected);
    let report = run(&cloud, &format!("{before_writing} --json")).await.report();
    assert_eq!((report.records.pending, report.stopped_before_writing), (3, true));

    cloud.proxy.inject(|call| if is_write(call) { denied() } else { Fault::None });
    assert_eq!(counts(&cloud, "load a.csv --table things").await, ["4 read, 0 written, 1 rejected, 3 not confirmed"]);
}

#[tokio::test]
async fn a_plan_for_a_new_table_asks_nothing_of_aws_and_shows_plain_values() {
    let cloud = Cloud::new().await;
    cloud.file("a.csv", format!("id,age,film\n007,41,{}\n", noise(1 << 20, 1)));
    let calls = Calls::watch(&cloud);
    for flags in ["", " --table later --mode insert"] {
        let plan = run(&cloud, &format!("plan a.csv --key id:N --type age=N --work-bucket work{flags}")).await;
        let sample = r#"{"id": 007, "age": 41, "film": (1.00 MiB, offloaded)}"#;
        assert!(plan.status == 0 && plan.stdout.contains(sample), "{}{}", plan.stdout, plan.stderr);
    }
    assert_eq!(calls.count(""), 0);
    assert_eq!(run(&cloud, "plan a.csv --key id").await.status, 2);
    assert_eq!(run(&cloud, "plan a.csv --key id:N --skip-unchanged").await.status, 2);
    assert!(run(&cloud, "plan a.csv --table later").await.stdout.contains("--key id:S"));
}

#[tokio::test]
async fn the_list_of_loads_can_be_filtered_and_counted() {
    let cloud = Cloud::new().await;
    cloud.local.create_table("other", "pk:S,sk:S").await.unwrap();
    cloud.load("good.csv", rows(1), "").await;
    cloud.load("failed.csv", "name\na\n", "").await;
    cloud.load("rejects.csv", rows(1) + ",1\n", "table = 'other'").await;
    let listed = async |flags: &str| {
        let printed = run(&cloud, &format!("status --work-bucket work {flags}")).await.stdout;
        Vec::from_iter(printed.lines().skip(1).map(|row| row.rsplit('/').next().unwrap().to_owned()))
    };
    assert_eq!(listed("--status failed,loaded_with_rejects").await, ["rejects.csv", "failed.csv"]);
    assert_eq!(listed("--table things --status loaded --count 1").await, ["good.csv"]);
    assert_eq!(listed("--table arn:aws:dynamodb:us-east-1:1:table/other").await, ["rejects.csv"]);
    assert_eq!((listed("--count 2").await.len(), listed("--since 1h").await.len()), (2, 3));
    assert!(listed("--since 0s").await.is_empty());
    assert_eq!(run(&cloud, "status some-id --work-bucket work --status failed").await.status, 2);
}

#[tokio::test]
async fn a_timeout_has_its_own_exit_status_only_on_request() {
    let cloud = Cloud::new().await;
    let wait = "status s3://uploads/late.csv --work-bucket work --wait --timeout 100ms";
    assert_eq!(run(&cloud, wait).await.status, 1);
    assert_eq!(run(&cloud, &format!("{wait} --detailed-exit-status")).await.status, 5);
}
