//! The `riffle` binary.

use serde_json::{Value, json};

use crate::support::command::{run, run_with};
use crate::support::{Cloud, TABLE, noise, prose, rows, text};

#[tokio::test]
async fn the_exit_status_tells_how_the_load_ended() {
    let cloud = Cloud::new().await;
    cloud.file("good.csv", rows(2));
    cloud.file("some.csv", rows(2) + ",no key\n");
    cloud.file("bad.csv", "id\n1\n");
    cloud.file("bad.toml", "[[rule]]\ntabel = 'things'");
    let cases = [
        ("load good.csv --table things", 0, "2 read, 2 written\n"),
        ("load some.csv good.csv --table things", 3, "line 4: the key \"pk\" is missing"),
        ("load bad.csv some.csv --table things", 1, "Failed to load bad.csv into things: no header has a column"),
        ("load absent.csv --table things", 1, "cannot open absent.csv"),
        ("load good.csv", 2, "set --table"),
        ("load good.csv --table things --memory lots", 2, "256MiB"),
        ("load good.csv --config bad.toml", 2, "the rules in bad.toml: line 2: unknown field `tabel`"),
        ("load good.csv --table things --rejects ./good.csv", 2, "which is an input"),
        ("get --table things user1 1", 0, "{\"pk\":\"user1\",\"sk\":\"1\"}\n"),
        ("get --table things user1 2", 1, "no item with that key"),
        ("get --table things user1", 2, "the key \"sk\" is missing"),
    ];
    for (line, status, said) in cases {
        let ran = run(&cloud, line).await;
        assert!(
            ran.status == status && (ran.stdout.clone() + &ran.stderr).contains(said),
            "{line}: {}{}",
            ran.stdout,
            ran.stderr
        );
    }
}

#[tokio::test]
async fn json_reports_stand_alone_on_standard_output() {
    let cloud = Cloud::new().await;
    cloud.put("uploads", "a+b.txt", "pk:sk\nc:d\n").await;
    cloud.file("rejects.jsonl", "from an earlier run\n");
    let arguments = [
        "load",
        "-",
        "s3://uploads/a+b.txt",
        "--table",
        TABLE,
        "--delimiter",
        ":",
        "--json",
        "--rejects",
        "rejects.jsonl",
    ];
    let ran = run_with(&cloud, &arguments, "pk:sk\na:b\n:x\n").await;
    let reports: Vec<Value> = ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((ran.status, ran.stderr.as_str(), reports.len()), (3, "", 2));
    assert_eq!(
        reports[0]["records"],
        json!({"read": 2, "written": 1, "superseded": 0, "skipped": 0, "rejected": 1, "pending": 0})
    );
    assert_eq!([&reports[0]["status"], &reports[1]["status"]], ["loaded_with_rejects", "loaded"]);
    let reject: Value =
        serde_json::from_slice(&std::fs::read(cloud.folder.path().join("rejects.jsonl")).unwrap()).unwrap();
    assert_eq!(reject["original"], ":x");
}

#[tokio::test]
async fn flags_override_the_rule_that_matches() {
    let cloud = Cloud::new().await;
    cloud.file("rules.toml", "[[rule]]\nmatch = '*.csv'\ntable = 'things'\ndelimiter = ';'\ncompress = ['v']");
    cloud.file("a.csv", format!("pk:sk:v\na:b:{}", prose(1000)));
    assert_eq!(run(&cloud, "load a.csv --config rules.toml --delimiter :").await.status, 0);
    assert!(cloud.stored(TABLE).await[0]["v"].is_b());
}

#[tokio::test]
async fn with_no_scratch_space_the_last_record_still_wins_across_segments() {
    let cloud = Cloud::new().await;
    let lines: String = (0..1500).map(|row| format!("a,{},{row}\n", row % 100)).collect();
    cloud.file("a.csv", format!("pk,sk,row\n{lines}"));
    let mut command = cloud.command(env!("CARGO_BIN_EXE_riffle"));
    let output = command
        .args(["load", "a.csv", "--table", TABLE, "--memory", "64KiB"])
        .env("TMPDIR", "absent")
        .output()
        .await
        .unwrap();
    assert!(output.status.success() && String::from_utf8(output.stdout).unwrap().contains("several segments"));
    assert!(cloud.stored(TABLE).await.iter().all(|item| text(item, "row").parse::<u32>().unwrap() >= 1400));
}

#[tokio::test]
async fn get_restores_a_value_under_the_longest_keys() {
    let cloud = Cloud::new().await;
    let pk = "é".repeat(1024);
    let sk = "€".repeat(341);
    let record = json!({"pk": pk, "sk": sk, "v": noise(2_000_000, 1)}).to_string();
    assert_eq!(cloud.load("a.jsonl", &record, "").await.items.offloaded, 1);
    let ran = run(&cloud, &format!("get --table things --work-bucket work {pk} {sk}")).await;
    assert!(ran.stdout == record + "\n", "{}", ran.stderr);
    let refused = run(&cloud, &format!("get --table things {pk} {sk}")).await;
    assert!(
        refused.status == 1 && refused.stderr.contains("bucket \"work\", which was not named"),
        "{}",
        refused.stderr
    );
}

#[tokio::test]
async fn an_export_loads_into_an_equal_table() {
    let cloud = Cloud::new().await;
    let every_type = json!({"Item": {
        "pk": {"S": "types"}, "sk": {"S": "a"}, "n": {"N": "0.12345678901234567890123456789012345678"}, "b": {"B": "AP8="},
        "l": {"L": [{"BOOL": false}, {"NULL": true}, {"M": {"ss": {"SS": ["é"]}}}]}, "ns": {"NS": ["1"]}, "bs": {"BS": ["AA=="]},
    }});
    cloud.load("a.jsonl", every_type.to_string(), "").await;
    cloud.load("a.csv", rows(100), "").await;
    for (policy, seed) in ["auto", "split"].into_iter().zip(1..) {
        let record = json!({"pk": policy, "sk": "a", "text": prose(500_000), "list": [noise(600_000, seed), 1.5]});
        cloud.load("a.jsonl", record.to_string(), &format!("oversize = '{policy}'")).await;
    }
    cloud.local.create_table("copy", "pk:S,sk:S").await.unwrap();
    let export = run(&cloud, "export --table things --work-bucket work --output dynamodb-json").await;
    assert_eq!((export.status, export.stdout.lines().count()), (0, 103));
    assert_eq!(
        run_with(&cloud, &["load", "-", "--table", "copy", "--work-bucket", "work"], &export.stdout).await.status,
        0
    );
    assert!(cloud.restored("copy").await == cloud.restored(TABLE).await);

    let without_bucket = run(&cloud, "export --table things").await;
    assert!(without_bucket.status == 1 && without_bucket.stderr.contains("the export is incomplete"));
}

/// The SDK itself does so only for an endpoint that is an IP address.
#[tokio::test]
async fn an_overridden_s3_endpoint_is_addressed_by_path() {
    let cloud = Cloud::new().await;
    cloud.put("uploads", "a.csv", rows(1)).await;
    for variable in ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"] {
        let mut command = cloud.command(env!("CARGO_BIN_EXE_riffle"));
        command.env_remove("AWS_ENDPOINT_URL").env("AWS_ENDPOINT_URL_DYNAMODB", &cloud.proxy.endpoint);
        command.env(variable, cloud.proxy.endpoint.replace("127.0.0.1", "localhost"));
        let output = command.args(["load", "s3://uploads/a.csv", "--table", TABLE]).output().await.unwrap();
        assert!(output.status.success(), "{variable}: {output:?}");
    }
}
