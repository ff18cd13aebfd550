//! `riffle diff`, and what `riffle plan` says of a comparison.

use serde_json::{Value, json};

use crate::support::command::run;
use crate::support::mirror::{Calls, MIRROR, MIRROR_FLAGS, catalogue, changes};
use crate::support::{Cloud, prose};

#[tokio::test]
async fn diff_shows_each_kind_of_difference_and_writes_nothing() {
    let cloud = Cloud::new().await;
    let text = prose(600);
    cloud.load("a.csv", format!("pk,sk,price,note\np0,a,1,x\np1,a,1,{text}\np2,a,1,x\n"), "compress = ['note']").await;
    cloud.file("b.csv", "pk,sk,price,note\np1,a,2,\np2,a,1,x\np3,a,1,\u{1b}[2J\n");
    let calls = Calls::watch(&cloud);
    assert_eq!(run(&cloud, "diff a.csv --table things --work-bucket work").await.status, 0);
    let ran = run(&cloud, "diff b.csv --table things --work-bucket work --differences all.jsonl").await;
    assert_eq!((ran.status, calls.writes(), calls.count("PUT")), (4, 0, 0));
    for line in
        ["1 added, 1 changed, 1 unchanged, 1 missing", r#"{"pk":"p1","sk":"a"}, from line 2"#, r#""price": "1" -> "2""#]
    {
        assert!(ran.stdout.contains(line), "{}", ran.stdout);
    }

    let kept = std::fs::read_to_string(cloud.folder.path().join("all.jsonl")).unwrap();
    let kept: Vec<Value> = kept.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let key = |pk| json!({"pk": {"S": pk}, "sk": {"S": "a"}});
    let attribute = |name, table: Option<&str>, source: Option<&str>| json!({"name": name, "table": table.map(|it| json!({"S": it})), "source": source.map(|it| json!({"S": it}))});
    let expected = [
        json!({"change": "missing", "key": key("p0"), "attributes": [attribute("note", Some("x"), None), attribute("price", Some("1"), None)]}),
        json!({"change": "changed", "key": key("p1"), "line": 2, "attributes": [attribute("note", Some(&text), None), attribute("price", Some("1"), Some("2"))]}),
        json!({"change": "added", "key": key("p3"), "line": 4, "attributes": [attribute("note", None, Some("\u{1b}[2J")), attribute("price", None, Some("1"))]}),
    ];
    assert_eq!(kept, expected);
    let printed: Value = serde_json::from_str(&run(&cloud, "diff b.csv --table things --json").await.stdout).unwrap();
    assert_eq!(printed["first_differences"], json!([expected[1], expected[2], expected[0]]));
}

#[tokio::test]
async fn diff_exits_with_4_on_any_difference_or_reject_and_with_1_on_a_failure() {
    let cloud = Cloud::new().await;
    cloud.load("a.csv", catalogue(0..30, |_| 1), "").await;
    cloud.file("one/a.csv", catalogue(0..20, |_| 1));
    cloud.file("one/b.csv", catalogue(20..30, |_| 1));
    cloud.file("empty.csv", "");
    cloud.file("rules.toml", format!("[[rule]]\n{MIRROR}undo_for = '1d'"));
    for (line, status) in [
        ("one", 0),
        ("one --config rules.toml", 0),
        ("one/a.csv", 4),
        ("one/a.csv --delete-missing", 4),
        ("one/b.csv --scope length(pk)=3", 4),
        ("one/b.csv --scope length(pk)=3AND(pk>='p20')", 0),
        ("empty.csv", 4),
        ("a.csv --type price=BOOL --ignore-attribute price", 0),
        ("a.csv --type price=B", 4),
        ("absent.csv", 1),
        ("a.csv --differences a.csv", 2),
    ] {
        let ran = run(&cloud, &format!("diff {line} --table things")).await;
        assert_eq!(ran.status, status, "{line}: {}{}", ran.stdout, ran.stderr);
    }
}

#[tokio::test]
async fn a_plan_has_the_counts_of_the_load_and_its_cost_beside_a_full_ones() {
    let cloud = Cloud::new().await;
    cloud.load("a.csv", catalogue(0..400, |_| 1), "").await;
    cloud.file("b.csv", catalogue(2..401, |n| 1 + usize::from(n == 9)));
    let calls = Calls::watch(&cloud);
    let planned = run(&cloud, &format!("plan b.csv {MIRROR_FLAGS} --work-bucket work --json")).await;
    let report = planned.report();
    assert_eq!((changes(&report), report.write_units, calls.writes() + calls.count("PUT")), ([1, 1, 397, 2], 4, 0));
    let estimate = &serde_json::from_str::<Value>(&planned.stdout).unwrap()["plan"]["estimate"];
    let microdollars = |name: &str| (estimate[name].as_f64().unwrap() * 1e9).round() / 1e3;
    assert_eq!(microdollars("dollars"), 4.0 * 0.625 + report.read_units as f64 * 0.125);
    assert_eq!(microdollars("full_load_dollars"), 399.0 * 0.625);

    let braked = run(&cloud, &format!("plan b.csv {MIRROR_FLAGS} --max-deletes 1")).await;
    assert!(
        braked.status == 1 && braked.stdout.contains("--max-deletes 2") && braked.stdout.contains("of a full load's")
    );
    let loaded = run(&cloud, &format!("load b.csv {MIRROR_FLAGS} --json")).await.report();
    assert_eq!((loaded.changes, loaded.records, loaded.items), (report.changes, report.records, report.items));
}
