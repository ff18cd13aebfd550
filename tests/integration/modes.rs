//! Writing into a table that has items already.

use aws_sdk_dynamodb::types::AttributeValue;
use riffle::{Report, Status};
use serde_json::{Value, json};

use crate::support::command::run;
use crate::support::proxy::{Fault, denied};
use crate::support::{Cloud, TABLE, ends, exported, lines, noise, prose, rows, s, text};

const NEWER: &str = "mode = 'newer'\nversion_attribute = 'v'";

fn reason(report: &Report) -> &str {
    &report.first_rejects[0].reason
}

#[tokio::test]
async fn insert_takes_the_first_record_of_a_new_key_and_is_billed_for_the_others() {
    let cloud = Cloud::with_key("pk:S").await;
    cloud.load("a.csv", format!("pk,v\nold,{}\n", "x".repeat(2500)), "").await;
    let report = cloud.load("a.csv", "pk,v\nold,1\nnew,2\nnew,3\nold,4\n", "mode = 'insert'").await;
    assert_eq!((report.status, ends(&report), report.write_units), (Status::Loaded, [1, 0, 3, 0], 1 + 3));
    assert_eq!(exported(&cloud).await, json!([{"pk": "new", "v": "2"}, {"pk": "old", "v": "x".repeat(2500)}]));
}

#[tokio::test]
async fn a_version_in_csv_is_a_number_where_that_loses_nothing() {
    let cloud = Cloud::with_key("pk:S").await;
    cloud.load("a.csv", "pk,v,n\na,9,0\nb,2026-01-02,0\nc,9,0\n", NEWER).await;
    let csv = "pk,v,n\na,8,1\na,10,2\na,10,3\nb,2026-01-01,4\nc,2026-01-01,5\nd,1.10,6\ne,,7\nf,\"1,000\",8\n";
    let report = cloud.load("a.csv", csv, NEWER).await;
    assert_eq!(ends(&report), [1, 1, 2, 4]);
    let causes = ["neither a plain", "is missing", "neither a plain", "has type S, and the stored one N"];
    assert!(report.first_rejects.iter().zip(causes).all(|(it, cause)| it.reason.contains(cause)), "{report:?}");
    let table = json!([{"pk": "a", "v": 10, "n": "2"}, {"pk": "b", "v": "2026-01-02", "n": "0"}, {"pk": "c", "v": 9, "n": "0"}]);
    assert_eq!(exported(&cloud).await, table);
    let texts = lines([json!({"pk": "g", "v": "9"}), json!({"pk": "g", "v": "10"})]);
    assert!(cloud.load("a.json", texts, NEWER).await.warnings[0].contains("9 beats 10"));
    for (csv, cause) in [("pk,V\na,1\n", "spells it \"V\""), ("pk,v\nh,n/a\n", "neither a plain")] {
        assert!(cloud.load("a.csv", csv, NEWER).await.error.unwrap().contains(cause));
    }
    cloud.load("a.csv", "pk;v\na;2.345\n", &format!("{NEWER}\ndecimal = ','\nthousands = '.'")).await;
    assert_eq!(exported(&cloud).await[0]["v"], 2345);
}

#[tokio::test]
async fn newer_ends_at_the_highest_version_while_another_client_writes_the_same_keys() {
    let cloud = Cloud::with_key("pk:S").await;
    let mut random = fastrand::Rng::with_seed(1);
    let versions: Vec<(usize, u32)> = (0..600).map(|row| (row % 150, random.u32(..1000))).collect();
    let (ours, theirs) = versions.split_at(300);
    let csv = ours.iter().fold("pk,v\n".to_owned(), |csv, (key, version)| csv + &format!("{key},{version}\n"));
    let other_client = async {
        crate::support::until(|| cloud.proxy.landed() > 0).await;
        for (key, version) in theirs {
            let version = AttributeValue::N(version.to_string());
            let put =
                cloud.dynamodb.put_item().table_name(TABLE).item("pk", s(key.to_string())).item("v", version.clone());
            let put = put
                .condition_expression("attribute_not_exists(v) OR v < :v")
                .expression_attribute_values(":v", version);
            put.send()
                .await
                .err()
                .inspect(|it| assert!(it.as_service_error().unwrap().is_conditional_check_failed_exception()));
        }
    };
    cloud.proxy.inject(
        move |call| if !call.items.is_empty() && random.u8(..5) == 0 { Fault::LoseAnswer } else { Fault::None },
    );
    let rule = format!("{NEWER}\nmax_wcu = 60");
    let (report, ()) = tokio::join!(cloud.load("a.csv", csv, &rule), other_client);
    let items = cloud.stored(TABLE).await;
    assert_eq!((report.status, items.len()), (Status::Loaded, 150));
    for item in items {
        let highest = versions.iter().filter(|(key, _)| key.to_string() == text(&item, "pk")).map(|it| it.1).max();
        assert_eq!(text(&item, "v").parse().ok(), highest);
    }
}

#[tokio::test]
async fn a_write_that_got_no_answer_counts_as_written_unless_the_item_has_changed_since() {
    for (rule, is_overtaken) in [("mode = 'insert'", false), (NEWER, false), ("mode = 'insert'", true), (NEWER, true)] {
        let cloud = Cloud::with_key("pk:S").await;
        let mut tries = 0;
        let live =
            cloud.dynamodb.put_item().table_name(TABLE).item("pk", s("a")).item("v", AttributeValue::N("2".into()));
        cloud.proxy.inject(move |call| {
            tries += call.items.len();
            let live = live.clone();
            match (call.items.len(), tries) {
                (1, 1) => Fault::LoseAnswer,
                (1, 2) if is_overtaken => Fault::After(Box::pin(async move { drop(live.send().await.unwrap()) })),
                _ => Fault::None,
            }
        });
        let report = cloud.load("a.json", r#"{"pk": "a", "v": 1.0}"#, rule).await;
        assert_eq!(ends(&report), if is_overtaken { [0, 0, 1, 0] } else { [1, 0, 0, 0] });
        assert_eq!(exported(&cloud).await[0]["v"], if is_overtaken { 2 } else { 1 });
    }
}

#[tokio::test]
async fn a_merge_combines_its_records_and_removes_only_what_is_marked() {
    let cloud = Cloud::with_key("pk:S").await;
    let old = json!({"pk": "a", "size": "s", "a.b": 1, "a": {"b": 1}, "#0 :é": "x", "tag": "T#x", "kept": 1});
    cloud.load("a.json", old.to_string(), "").await;
    let csv = "pk,size,a.b (N),name,kept\na,1,,,\na,2,7,,\na,,-,-,\nb,-,3,y,\n";
    let rule = "mode = 'merge'\nremove_marker = '-'\nrename.name = '#0 :é'\nset.tag = 'T#{name}'";
    let report = cloud.load("a.csv", csv, rule).await;
    assert_eq!((ends(&report), cloud.proxy.landed()), ([3, 1, 0, 0], 1 + 2));
    let table =
        json!([{"pk": "a", "size": "2", "a": {"b": 1}, "kept": 1}, {"pk": "b", "a.b": 3, "#0 :é": "y", "tag": "T#y"}]);
    assert_eq!(exported(&cloud).await, table);

    let report = cloud.load("a.csv", "pk,v\na,\nA,1\nA,2\n", "mode = 'update'").await;
    assert!(ends(&report) == [1, 0, 0, 2] && reason(&report).contains("unknown"));
    assert_eq!(exported(&cloud).await, table);
}

#[tokio::test]
async fn what_an_update_cannot_hold_is_rejected_alone_and_with_the_reason() {
    let cloud = Cloud::with_key("pk:S").await;
    let wide = |key: &str, names: std::ops::Range<usize>, value: &str| -> Value {
        names.map(|name| (format!("c{name}"), json!(value))).chain([("pk".to_owned(), json!(key))]).collect()
    };
    cloud
        .load("a.json", lines([wide("full", 0..1, &"x".repeat(400_000)), wide("gathered", 0..400, &prose(2000))]), "")
        .await;
    let merge =
        async |records: Vec<Value>| cloud.load("a.json", lines(records), "mode = 'merge'\nremove_marker = '-'").await;

    let report =
        merge(vec![wide("full", 1..2, "a"), wide("full", 2..3, &"x".repeat(20_000)), wide("full", 3..4, "b")]).await;
    assert!(ends(&report) == [2, 0, 0, 1] && report.first_rejects[0].record == 2 && reason(&report).contains("400 KB"));
    let report = merge(vec![wide("wide", 0..500, "a"), wide("wide", 500..600, "a"), wide("wide", 0..501, "b")]).await;
    assert!(ends(&report) == [2, 0, 0, 1] && reason(&report).contains("501 attributes"));
    let report = merge(vec![wide("gathered", 0..1, "-"), wide("gathered", 1..2, "new")]).await;
    assert!(ends(&report) == [1, 0, 0, 1] && reason(&report).contains("gathered"));
    assert!(reason(&merge(vec![wide("new", 0..400, &prose(2000))]).await).contains("cannot gather"));

    let table = exported(&cloud).await;
    let sizes: Vec<_> = table.as_array().unwrap().iter().map(|item| item.as_object().unwrap().len()).collect();
    assert_eq!((sizes, &table[1]["c1"]), (vec![4, 401, 601], &json!("new")));
}

#[tokio::test]
async fn large_values_work_in_every_mode_and_those_of_a_skipped_record_are_left_for_gc() {
    for policy in ["auto", "split"] {
        let cloud = Cloud::new().await;
        for (mode, version, is_taken) in
            [("insert", 1, true), ("insert", 2, false), ("newer", 3, true), ("merge", 4, true), ("update", 5, true)]
        {
            // The second fits a put to the byte, and so not an update.
            let large = json!({"pk": "a", "sk": "1", "v": version, "body": noise(600_000, version)});
            let full = json!({"pk": "b", "sk": "1", "v": version, "body": prose(409_600 - 13)});
            let rule = format!("mode = '{mode}'\nversion_attribute = 'v'\noversize = '{policy}'");
            assert_eq!(cloud.load("a.json", lines([large.clone(), full.clone()]), &rule).await.status, Status::Loaded);
            assert_eq!(exported(&cloud).await == json!([large, full]), is_taken, "{mode}");
        }
        let collected = run(&cloud, "gc --table things --work-bucket work --older-than 0s --delete").await;
        assert!(collected.stdout.lines().count() >= 4 && exported(&cloud).await[0]["body"] == noise(600_000, 5));
    }
}

#[tokio::test]
async fn a_delete_list_removes_just_its_keys_however_their_numbers_are_spelled() {
    let cloud = Cloud::with_key("pk:S,sk:N").await;
    cloud.load("a.csv", rows(600), "").await;
    let spell = |row: usize| [format!("{row}.0"), format!("00{row}"), format!("{row}0E-1")][row % 3].clone();
    cloud.file(
        "list.csv",
        (300..600).fold("pk,sk,why\n".to_owned(), |csv, row| csv + &format!("user{row},{},x\n", spell(row))),
    );
    cloud.file("short.csv", "pk\nuser1\n");
    cloud.file("short.jsonl", "{\"pk\": \"user1\"}\n");
    for (arguments, status) in [("list.csv", 2), ("short.csv --allow-deletes", 1), ("short.jsonl --allow-deletes", 1)] {
        assert_eq!(run(&cloud, &format!("load --table things --mode delete {arguments}")).await.status, status);
    }
    assert_eq!(cloud.stored(TABLE).await.len(), 600);

    cloud.proxy.inject(|call| if call.operation == "BatchWriteItem" { denied() } else { Fault::None });
    let report = run(&cloud, "load list.csv --table things --mode delete --allow-deletes --json").await.report();
    assert_eq!((report.status, report.records.written, report.items.deleted), (Status::Loaded, 300, 300));
    let left = cloud.stored(TABLE).await;
    assert!(left.len() == 300 && left.iter().all(|item| text(item, "sk").parse::<u32>().unwrap() < 300));
}

#[tokio::test]
async fn a_lines_own_condition_is_honoured_in_the_files_order() {
    let cloud = Cloud::with_key("pk:S").await;
    let item = |key: &str, to: u8| json!({"pk": {"S": key}, "v": {"N": to.to_string()}});
    let step = |key: &str, from: u8, to: u8| {
        let names = json!({"#v": "v"});
        let values = json!({":v": {"N": from.to_string()}});
        json!({"Item": item(key, to), "ConditionExpression": "#v = :v", "ExpressionAttributeNames": names, "ExpressionAttributeValues": values})
    };
    let broken = json!({"Item": item("a", 9), "ConditionExpression": "v ="});
    let file = lines([
        step("a", 0, 7),
        json!({"Item": item("a", 1)}),
        step("a", 1, 2),
        step("a", 1, 8),
        broken,
        step("a", 2, 3),
        step("b", 0, 1),
    ]);
    assert_eq!(ends(&cloud.load("a.json", &file, "").await), [3, 1, 2, 1]);
    assert_eq!(exported(&cloud).await, json!([{"pk": "a", "v": 3}]));
    assert!(
        reason(&cloud.load("a.json", step("a", 0, 1).to_string(), "mode = 'merge'").await).contains("only mode put")
    );
    let ion = "$ion_1_0 {Item:{pk:\"a\",v:4},ConditionExpression:\"v = :v\",ExpressionAttributeValues:{':v':3}}";
    assert_eq!(ends(&cloud.load("a.ion", ion, "").await), [1, 0, 0, 0]);
}

#[tokio::test]
async fn what_could_overwrite_a_live_item_is_refused_in_the_guarded_modes() {
    let cloud = Cloud::new().await;
    let delete = json!({"DeleteRequest": {"Key": {"pk": {"S": "a"}, "sk": {"S": "b"}}}}).to_string();
    for (rule, cause) in [
        ("mode = 'insert'\nallow_deletes = true", "never make"),
        ("mode = 'insert'\nsplit_list = 'l'", "--split-list"),
        ("mode = 'newer'", "needs --version-attribute"),
        ("remove_marker = '-'", "needs a --mode"),
        ("mode = 'delete'\nallow_deletes = true\nset.sk = '{$record}'", "rows' places"),
        ("mode = 'delete'", "needs --allow-deletes"),
    ] {
        assert!(cloud.load("a.json", &delete, rule).await.error.unwrap().contains(cause), "{rule}");
    }
    assert_eq!(cloud.proxy.landed(), 0);
}
