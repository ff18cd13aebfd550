//! Change files, versioned deletes and tombstones.

use std::time::SystemTime;

use riffle::Status;
use serde_json::{Value, json};

use crate::support::command::run;
use crate::support::{Cloud, TABLE, answer, ends, exported, lines, text, zip};

const MARKED: &str = "mode = 'changes'\ndelete_when = 'gone'\ndrop = ['gone']\nallow_deletes = true";
const DMS: &str = "mode = 'changes'\nenvelope = 'dms'\nallow_deletes = true";
const DEBEZIUM: &str = "mode = 'changes'\nenvelope = 'debezium'\nallow_deletes = true\nversion_attribute = 'v'";
const VERSIONED: &str = "version_attribute = 'v'";
const TOMBSTONES: &str = "version_attribute = 'v'\ntombstone = '7d'";

fn event(op: &str, lsn: u32, before: Value, after: Value) -> Value {
    json!({"op": op, "source": {"lsn": lsn}, "before": before, "after": after})
}

/// A table in which the item `a` has a tombstone of version 5.
async fn with_tombstone() -> Cloud {
    let cloud = Cloud::with_key("pk:S").await;
    cloud.set_ttl(true).await;
    let report = cloud.load("a.csv", "pk,v,gone,n\na,5,t,1\n", &format!("{MARKED}\n{TOMBSTONES}")).await;
    assert_eq!((report.items.written, report.items.deleted), (0, 1));
    cloud
}

#[tokio::test]
async fn with_no_version_changes_apply_in_the_files_order() {
    let cloud = Cloud::with_key("pk:S").await;
    let report = cloud.load("a.csv", "pk,gone,n\na,f,1\nb,,1\na,t,\nb,t,\na,f,2\nc,,3\n", MARKED).await;
    assert_eq!((ends(&report), &report.warnings[..]), ([3, 3, 0, 0], &[][..]));
    assert_eq!(exported(&cloud).await, json!([{"pk": "a", "n": "2"}, {"pk": "c", "n": "3"}]));
}

#[tokio::test]
async fn a_change_yields_only_to_a_higher_version_and_the_later_of_equals_wins() {
    let cloud = Cloud::with_key("pk:S").await;
    let rule = format!("{MARKED}\n{VERSIONED}");
    cloud.load("a.csv", "pk,v,gone,n\na,5,,0\nb,5,,0\nc,5,,0\nd,5,,0\n", &rule).await;
    let file = "pk,v,gone,n\na,5,,1\na,5,,2\nb,4,,3\nc,4,t,\nd,5,t,\ne,9,t,\ne,8,,4\nf,,t,\n";
    assert_eq!(ends(&cloud.load("a.csv", file, &rule).await), [3, 1, 3, 1]);
    let item = |key, n| json!({"pk": key, "v": 5, "n": n});
    assert_eq!(exported(&cloud).await, json!([item("a", "2"), item("b", "0"), item("c", "0")]));
}

#[tokio::test]
async fn mode_delete_spares_an_item_that_is_newer_than_its_record() {
    let cloud = Cloud::with_key("pk:S").await;
    cloud.load("a.csv", "pk,v\na,10\nb,10\nc,10\n", "type.v = 'N'").await;
    let rule = format!("mode = 'delete'\nallow_deletes = true\n{VERSIONED}");
    let report = cloud.load("a.csv", "pk,v\na,9\nb,10\nc,\n", &rule).await;
    assert_eq!((ends(&report), exported(&cloud).await), ([2, 0, 1, 0], json!([{"pk": "a", "v": 10}])));
    assert!(report.warnings[0].starts_with("line 4: the version \"v\" is missing"), "{report:?}");
}

#[tokio::test]
async fn a_tombstone_holds_off_a_late_update_and_no_reader_shows_it() {
    let cloud = with_tombstone().await;
    let [tombstone] = cloud.stored(TABLE).await.try_into().unwrap();
    let seconds_left =
        text(&tombstone, "expires").parse::<u64>().unwrap() - SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    assert_eq!((tombstone.len(), text(&tombstone, "v"), seconds_left.div_ceil(86_400)), (4, "5", 7));
    assert_eq!(tombstone["_riffle_deleted"].as_bool(), Ok(&true));

    let rule = format!("{MARKED}\n{TOMBSTONES}");
    assert_eq!(ends(&cloud.load("a.csv", "pk,v,gone\na,4,\n", &rule).await), [0, 0, 1, 0]);
    assert_eq!((exported(&cloud).await, run(&cloud, "get --table things a").await.status), (json!([]), 1));
    cloud.load("a.csv", "pk,v,gone\na,6,\n", &rule).await;
    assert_eq!(exported(&cloud).await, json!([{"pk": "a", "v": 6}]));
}

#[tokio::test]
async fn no_mode_hides_live_data_under_a_tombstone() {
    let modes = [("put", true), ("insert", true), ("newer", true), ("merge", false), ("update", false)];
    for (mode, replaces) in modes {
        let cloud = with_tombstone().await;
        let report = cloud.load("a.jsonl", r#"{"pk": "a", "v": 6}"#, &format!("mode = '{mode}'\n{VERSIONED}")).await;
        let stored = cloud.stored(TABLE).await;
        let expected = if replaces { (0, 2, "6") } else { (1, 4, "5") };
        assert_eq!((report.records.rejected, stored[0].len(), text(&stored[0], "v")), expected, "{mode}");
    }
    let cloud = Cloud::with_key("pk:S").await;
    let raw = r#"{"Item": {"pk": {"S": "a"}, "_riffle_deleted": {"BOOL": true}}}"#;
    for (file, rule, rejected) in
        [(r#"{"pk": "a", "_riffle_deleted": true}"#, "", 1), (raw, "mode = 'merge'", 1), (raw, "", 0)]
    {
        assert_eq!(cloud.load("a.jsonl", file, rule).await.records.rejected, rejected, "{file} {rule}");
    }
}

#[tokio::test]
async fn tombstones_need_a_table_whose_ttl_is_on() {
    let cloud = Cloud::with_key("pk:S").await;
    for _ in ["never on", "turned off"] {
        let report = cloud.load("a.csv", "pk,v,gone\na,1,\n", &format!("{MARKED}\n{TOMBSTONES}")).await;
        assert_eq!((report.code.as_deref(), cloud.proxy.landed()), (Some("invalid_settings"), 0));
        cloud.set_ttl(true).await;
        cloud.set_ttl(false).await;
    }
}

#[tokio::test]
async fn the_full_load_comes_first_however_its_folder_is_loaded() {
    let files: [(&str, &[u8]); 2] =
        [("t/20270131-093000000.csv", b"U,a,new\nD,b,\n"), ("t/LOAD00000001.csv", b"a,1\nb,2\n")];
    let flags = "--table things --mode changes --envelope dms --allow-deletes --columns pk,n --strict";
    for way in ["t", "t --together", "t.zip", "t/20270131-093000000.csv t/LOAD00000001.csv", "the function"] {
        let mut cloud = Cloud::with_key("pk:S").await;
        cloud.file("t.zip", zip(&files));
        for (name, content) in files {
            cloud.file(name, content);
            cloud.upload(name, content).await;
        }
        if way == "the function" {
            let function = cloud.ruled_function(&format!("[[rule]]\n{DMS}\ncolumns = 'pk,n'\nwait_for = 'done'"));
            assert_eq!(answer(&function, &cloud.upload("t/done", "").await, 60.0).await.report.status, Status::Loaded);
        } else {
            let ran = run(&cloud, &format!("load {way} {flags}")).await;
            assert_eq!(ran.status, 0, "{}", ran.stdout);
        }
        assert_eq!(exported(&cloud).await, json!([{"pk": "a", "n": "new"}]), "{way}");
    }
}

#[tokio::test]
async fn a_full_load_with_no_version_never_replaces_a_change() {
    let cloud = Cloud::with_key("pk:S").await;
    let rule = format!("{DMS}\n{VERSIONED}");
    let report = cloud.load("2027.csv", "op,pk,v,n\nU,a,7,new\nI,b,,x\nX,c,8,x\n", &rule).await;
    assert_eq!(Vec::from_iter(report.first_rejects.iter().map(|it| &it.code)), ["invalid_version", "malformed_record"]);
    assert_eq!(ends(&cloud.load("LOAD00000001.csv", "Op,pk,v,n\nI,a,,old\nI,b,,old\n", &rule).await), [1, 0, 1, 0]);
    assert_eq!(exported(&cloud).await, json!([{"pk": "a", "v": 7, "n": "new"}, {"pk": "b", "n": "old"}]));
}

#[tokio::test]
async fn a_delete_uses_the_keys_template_and_needs_no_other_column() {
    let cloud = Cloud::with_key("pk:S").await;
    let rule = format!(
        "{DEBEZIUM}\nset = {{ pk = 'U#{{id}}', share = '{{=1 / n}}' }}\ntype.until = 'TTL'\nwhere = 'active AND n < 5'"
    );
    let row = |id| json!({"id": id, "n": 2, "active": true, "until": "2027-01-31"});
    cloud.load("a.json", lines([event("r", 1, json!(null), row(1)), event("r", 1, json!(null), row(2))]), &rule).await;
    let deletes = [json!({"id": 1, "n": 0, "active": false, "until": 1}), json!({"id": 2, "n": 7})];
    let report = cloud.load("a.json", lines(deletes.map(|row| event("d", 2, row, json!(null)))), &rule).await;
    assert!(report.warnings.iter().any(|it| it.starts_with("line 2: --where leaves out")), "{report:?}");
    assert_eq!(Vec::from_iter(cloud.stored(TABLE).await.iter().map(|item| text(item, "pk"))), ["U#2"]);
}

#[tokio::test]
async fn a_change_that_may_leave_an_item_behind_gives_a_warning() {
    let cloud = Cloud::with_key("pk:S").await;
    let cases = [
        ("where = 'active'", "U,a,,f", "leaves out an update"),
        ("[[item]]\nwhere = 'active'", "U,a,,f", "leaves out an update"),
        ("set.pk = '{=coalesce(email, pk)}'", "D,a,,", "a delete has no \"email\""),
    ];
    for (rule, row, warning) in cases {
        let report = cloud.load("a.csv", format!("Op,pk,email,active\n{row}\n"), &format!("{DMS}\n{rule}")).await;
        assert!(report.warnings[0].contains(warning), "{report:?}");
    }
}

#[tokio::test]
async fn an_update_that_changes_the_key_moves_the_item() {
    let cloud = Cloud::with_key("pk:S").await;
    let rule = format!("{DEBEZIUM}\nset.pk = '{{=lower(email)}}'\ndrop = ['email']");
    let update = |lsn, old, new| event("u", lsn, json!({"email": old}), json!({"email": new}));
    cloud.load("a.json", lines([update(1, "a", "A")]), &rule).await;
    let refused = cloud.load("a.json", lines([update(2, "A", "B")]), &rule.replace("allow_deletes = true", "")).await;
    assert_eq!(
        (refused.first_rejects[0].code.as_str(), exported(&cloud).await),
        ("delete_not_allowed", json!([{"pk": "a", "v": 1}]))
    );
    let report = cloud.load("a.json", lines([update(2, "A", "B")]), &rule).await;
    assert_eq!((ends(&report), exported(&cloud).await), ([1, 0, 0, 0], json!([{"pk": "b", "v": 2}])));
}

#[tokio::test]
async fn the_log_position_never_replaces_a_column() {
    let cloud = Cloud::with_key("pk:S").await;
    let file = lines([event("c", 9, json!(null), json!({"pk": "a", "v": 1}))]);
    assert!(cloud.load("a.json", &file, DEBEZIUM).await.error.unwrap().contains("would replace a column"));
    cloud.load("a.json", &file, &format!("{DEBEZIUM}\nrename.v = 'own'")).await;
    assert_eq!(exported(&cloud).await, json!([{"pk": "a", "own": 1, "v": 9}]));
}

#[tokio::test]
async fn a_dropped_column_of_debeziums_counts_as_seen() {
    let cloud = Cloud::with_key("pk:S").await;
    let file = lines([event("c", 9, json!(null), json!({"pk": "a", "body": "x"}))]);
    let report = cloud.load("a.json", file, &format!("{DEBEZIUM}\ndrop = ['body']")).await;
    assert_eq!((&report.warnings[..], exported(&cloud).await), (&[][..], json!([{"pk": "a", "v": 9}])));
}

#[tokio::test]
async fn a_row_with_no_op_outside_the_full_load_gives_a_warning_that_fails_a_strict_load() {
    let cloud = Cloud::with_key("pk:S").await;
    let strict = format!("{DMS}\nstrict = true");
    for file in ["pk,n\na,1\n", "op,pk\nI,a\n,b\n"] {
        let report = cloud.load("changes.csv", file, &strict).await;
        assert_eq!(report.code.as_deref(), Some("strict_warning"));
    }
    assert_eq!(exported(&cloud).await, json!([]));

    assert_eq!(cloud.load("changes.csv", "op,pk\nI,a\n", &strict).await.status, Status::Loaded);
    let report = cloud.load("changes.csv", "pk\nb\n", DMS).await;
    assert!(report.warnings[0].contains("a row has no Op"));
    assert_eq!(exported(&cloud).await, json!([{"pk": "a"}, {"pk": "b"}]));
}

#[tokio::test]
async fn a_rejected_delete_applies_once_its_reject_is_loaded_with_permission() {
    let cloud = Cloud::with_key("pk:S").await;
    cloud.file("a.csv", "I,a,1\nD,b,2\n");
    cloud.load("b.csv", "pk\nb\n", "").await;
    let flags = "--table things --mode changes --envelope dms --columns pk,n";
    assert_eq!(run(&cloud, &format!("load a.csv {flags} --rejects r.jsonl")).await.status, 3);
    assert_eq!(cloud.stored(TABLE).await.len(), 2);
    assert_eq!(run(&cloud, &format!("load r.jsonl {flags} --allow-deletes")).await.status, 0);
    assert_eq!(exported(&cloud).await, json!([{"pk": "a", "n": "1"}]));
}

#[tokio::test]
async fn another_mode_warns_of_a_file_of_changes() {
    let cloud = Cloud::with_key("pk:S").await;
    let files = [
        ("dms", "Op,pk\nI,a\n".to_owned()),
        ("debezium", lines([json!({"payload": event("c", 1, json!(null), json!({"pk": "a"}))})])),
        ("streams", lines([json!({"eventName": "INSERT", "dynamodb": {}})])),
        ("streams", lines([json!({"Records": [{"eventName": "INSERT", "dynamodb": {}}]})])),
    ];
    for (envelope, file) in files {
        assert!(cloud.load("a", file, "").await.warnings[0].ends_with(&format!("--envelope {envelope}")));
    }
    for (file, rule) in [("Op,pk\nI,a\n", "where = \"Op <> 'D'\""), ("Op,pk\nplus,a\n", "")] {
        assert!(cloud.load("a", file, rule).await.warnings.is_empty());
    }
}

#[tokio::test]
async fn settings_that_cannot_apply_changes_are_usage_errors() {
    let cloud = Cloud::with_key("pk:S").await;
    cloud.file("a.csv", "Op,pk\nI,a\n");
    let mistakes = [
        ("load --envelope dms", "need --mode changes"),
        ("load --mode changes", "--envelope or --delete-when"),
        ("load --mode changes --delete-when gone", "--allow-deletes"),
        ("load --mode changes --envelope dms --allow-deletes --tombstone 7d", "--version-attribute"),
        ("load --mode changes --envelope dms --allow-deletes --version-attribute v --tombstone 0s", "from 1s"),
        ("load --mode changes --envelope dms --split-list a", "--split-list works only"),
        ("prepare --mode changes --envelope dms --to s3://work/a/", "neither merge nor delete"),
    ];
    for (line, cure) in mistakes {
        let ran = run(&cloud, &format!("{line} a.csv --table things")).await;
        assert!(ran.status == 2 && ran.stderr.contains(cure), "{line}: {}", ran.stderr);
    }
}
