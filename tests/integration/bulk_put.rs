//! `riffle prepare`

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::command::run;
use crate::support::proxy::{Fault, denied};
use crate::support::sample::Sample;
use crate::support::{Cloud, TABLE, gunzip, noise, rows};

const PREPARE: &str = "prepare --table things --work-bucket work --to s3://work/bulk --json";

/// Each file's lines, held to what bulk put takes.
async fn files(cloud: &Cloud) -> Vec<Vec<Value>> {
    let mut files = Vec::new();
    let mut keys = HashSet::new();
    for key in cloud.keys("bulk/").await {
        let text = gunzip(&cloud.object(&format!("s3://work/{key}")).await);
        files.push(text.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>());
    }
    let allowed = ["Item", "ConditionExpression", "ExpressionAttributeNames", "ExpressionAttributeValues"];
    for line in files.iter().flatten() {
        assert!(
            line.as_object()
                .unwrap()
                .iter()
                .all(|(name, value)| allowed.contains(&name.as_str()) && *value != json!({}))
        );
        assert!(keys.insert(json!([line["Item"]["pk"], line["Item"]["sk"]]).to_string()), "a key comes twice");
    }
    files
}

#[tokio::test]
async fn its_output_loads_into_the_table_that_its_source_would() {
    for flags in
        ["--oversize auto", "--oversize split", "--mode insert", "--mode newer --version-attribute n --set n={$record}"]
    {
        let cloud = Cloud::new().await;
        cloud.local.create_table("direct", "pk:S,sk:S").await.unwrap();
        let live = "pk,sk,n\nuser0,0,1\nuser1,1,999\n";
        cloud.file("live.csv", live);
        cloud.file("a.csv", Sample::new(1, 250, 0).csv);
        cloud.file("b.csv", format!("pk,sk,v\nuser0,0,b\nuser1,1,b\nuser2,2,b\nlarge,x,{}\n", noise(600_000, 1)));
        for table in [TABLE, "direct"] {
            run(&cloud, &format!("load live.csv --table {table} --type n=N")).await;
        }
        run(&cloud, &format!("load a.csv b.csv --table direct --work-bucket work {flags}")).await;

        let landed = cloud.proxy.landed();
        let prepared = run(&cloud, &format!("{PREPARE} a.csv b.csv --memory 512KiB {flags}")).await;
        assert_eq!((prepared.status, prepared.report().records.rejected, cloud.proxy.landed()), (3, 2, landed));
        let lines = files(&cloud).await.concat();
        assert_eq!(lines.len() as u64, prepared.report().items.written);
        assert!(lines.iter().all(|line| line.get("ConditionExpression").is_some() == flags.contains("mode")));
        // With no setting, and nothing to shrink a value by, so the table itself judges each line as it stands.
        assert_eq!(run(&cloud, "load s3://work/bulk/ --table things --oversize reject").await.status, 0);
        assert!(cloud.restored(TABLE).await == cloud.restored("direct").await, "{flags}");
    }
}

#[tokio::test]
async fn the_files_are_even_and_each_is_interleaved() {
    let cloud = Cloud::new().await;
    cloud.file("a.csv", (0..20_000).fold("pk,sk\n".to_owned(), |csv, row| csv + &format!("u{},{row}\n", row / 2000)));
    assert_eq!(run(&cloud, &format!("{PREPARE} a.csv")).await.status, 0);
    let files = files(&cloud).await;
    assert!(files.len() == 4 && files.iter().all(|lines| lines.len().abs_diff(5000) < 250));
    let users = |lines: &[Value]| lines.iter().map(|line| line["Item"]["pk"].to_string()).collect::<HashSet<_>>().len();
    assert!(files.iter().flat_map(|lines| lines.chunks_exact(25)).all(|stretch| users(stretch) == 10));
}

#[tokio::test]
async fn gc_keeps_what_prepared_files_name_until_the_stated_time() {
    let cloud = Cloud::new().await;
    cloud.file("a.csv", "pk,sk,v\na,b,c\n");
    let ran = run(&cloud, &format!("{PREPARE} a.csv --offload v")).await;
    assert!(serde_json::from_str::<Value>(&ran.stdout).unwrap()["prepared"]["kept_until"].is_string());
    let kept = cloud.keys("values/").await;
    run(&cloud, &format!("{} a.csv --offload v --keep-for 0s", PREPARE.replace("bulk", "brief"))).await;
    assert_eq!((kept.len(), cloud.keys("values/").await.len()), (1, 2));
    let collected = run(&cloud, "gc --table things --work-bucket work --older-than 0s --delete").await;
    assert!(collected.stderr.contains("still kept for prepared files: 1") && cloud.keys("values/").await == kept);
}

#[tokio::test]
async fn what_bulk_put_cannot_do_is_refused_and_leaves_no_file() {
    let cloud = Cloud::new().await;
    let line = json!({"Item": {"pk": {"S": "a"}, "sk": {"S": "b"}}, "ConditionExpression": "attribute_exists(pk)"});
    cloud.file("twice.json", format!("{line}\n{line}\n"));
    cloud.file("a.csv", rows(10_000));
    cloud.file("void.csv", "pk,sk\n,1\n");
    cloud.proxy.inject(|call| if call.operation.starts_with("PUT /work/bulk/0002") { denied() } else { Fault::None });
    for (arguments, status, cause) in [
        ("twice.json", 1, "keeps no order"),
        ("a.csv void.csv", 1, "void.csv: every record was rejected"),
        ("a.csv --mode merge", 2, "neither merge"),
        ("a.csv", 1, "permission denied"),
    ] {
        let ran = run(&cloud, &format!("{PREPARE} {arguments}")).await;
        assert!(ran.status == status && (ran.stdout + &ran.stderr).contains(cause), "{arguments}");
        assert_eq!(cloud.keys("bulk/").await, [""; 0]);
    }
    cloud.put("work", "bulk/old.json.gz", "").await;
    assert!(run(&cloud, &format!("{PREPARE} a.csv")).await.report().error.unwrap().contains("holds objects already"));
}

#[tokio::test]
async fn a_global_table_gets_a_warning_as_bulk_put_would_refuse_it() {
    let cloud = Cloud::new().await;
    cloud.file("a.csv", rows(1));
    cloud.proxy.inject(|call| match call.operation.as_str() {
        "DescribeTable" => Fault::Edit(|it| it["Table"]["Replicas"] = json!([{"RegionName": "eu-west-1"}])),
        _ => Fault::None,
    });
    let warnings = run(&cloud, &format!("{PREPARE} a.csv")).await.report().warnings;
    assert_eq!(warnings, ["this is a global table, which bulk put refuses; use riffle load"]);
}
