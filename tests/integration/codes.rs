//! The stable codes of failures and rejects.

use riffle::{Load, Source};
use serde_json::{Value, json};

use crate::support::command::run;
use crate::support::proxy::denied;
use crate::support::{Cloud, gzip, noise, rows, settings};

#[tokio::test]
async fn a_failed_report_has_the_code_of_its_cause() {
    let cloud = Cloud::new().await;
    let cases: [(&[u8], &str, &str); 9] = [
        (b"a,b\n1,2\n", "", "bad_header"),
        (b"pk,sk\n\xff,1\n", "", "wrong_encoding"),
        (b"BZh91AY&SY", "", "unsupported_format"),
        (&gzip("pk,sk\n")[..12], "", "malformed_file"),
        (b"pk,sk\n,1\n", "", "all_rejected"),
        (b"pk,sk\n,1\na,1\n", "max_rejects = 0", "too_many_rejects"),
        (b"pk,sk\n", "mode = 'newer'", "invalid_settings"),
        (b"pk,sk\n", "table = 'absent'", "resource_not_found"),
        (b"pk,sk\na,1\n", "", ""),
    ];
    for (content, rule, code) in cases {
        let report = cloud.load("a.csv", content, rule).await;
        assert_eq!(report.code.as_deref().unwrap_or_default(), code, "{:?}", report.error);
        assert_eq!(cloud.stored_report(&report.id).await.code, report.code);
    }
    let absent = cloud.run(Load::new(Source::Path("absent".into()), settings(""))).await;
    assert_eq!(absent.code.as_deref(), Some("source_not_found"));

    cloud.proxy.allow(0, denied);
    let id = cloud.load("a.csv", rows(1), "").await.id;
    let shown = run(&cloud, &format!("status {id} --work-bucket work --json")).await.report();
    assert_eq!((shown.code.as_deref(), shown.retryable), (Some("access_denied"), true));
    cloud.proxy.behave();
    assert_eq!(cloud.run(Load::resume("work", &id)).await.code, None);
}

#[tokio::test]
async fn a_reject_has_the_code_of_its_reason() {
    let cloud = Cloud::new().await;
    let record = |more: &str| format!(r#"{{"pk": "a", "sk": "b"{more}}}"#);
    let cases = [
        (record(",,"), "", "malformed_record"),
        (record(r#", "v": 1, "v": 2"#), "", "repeated_name"),
        (r#"{"pk": "a"}"#.to_owned(), "", "missing_key"),
        (r#"{"pk": "a", "sk": 1}"#.to_owned(), "", "invalid_key"),
        (record(r#", "v": "x""#), "type.v = 'N'", "wrong_type"),
        (record(r#", "v": 1e400"#), "", "number_out_of_range"),
        (record(r#", "v": []"#), "type.v = 'SS'", "invalid_value"),
        (record(r#", "_riffle": 1"#), "", "reserved_form"),
        (record(&format!(r#", "v": "{}""#, noise(500_000, 1))), "oversize = 'reject'", "item_too_large"),
        (record(""), "mode = 'newer'\nversion_attribute = 'v'", "invalid_version"),
        (record(""), "mode = 'update'", "item_not_found"),
        (r#"{"DeleteRequest": {"Key": {"pk": {"S": "a"}, "sk": {"S": "b"}}}}"#.to_owned(), "", "delete_not_allowed"),
    ];
    for (line, rule, code) in cases {
        let report = cloud.load("a.jsonl", line + "\n", &format!("format = 'jsonl'\n{rule}")).await;
        assert_eq!(report.first_rejects[0].code, code, "{}", report.first_rejects[0].reason);
        let stored = cloud.object(&format!("{}0001-00001.jsonl", report.rejects.unwrap())).await;
        assert_eq!(serde_json::from_slice::<Value>(&stored).unwrap()["code"], code);
    }
}

#[tokio::test]
async fn a_plan_groups_rejects_by_code_and_names_their_attributes() {
    let cloud = Cloud::new().await;
    cloud.file("a.csv", "pk,sk,n,flag\na,1,x,yes\nb,1,1,maybe\n,1,1,no\nc,1,y,no\nd,1,1,no\n");
    let plan = "plan a.csv --table things --type n=N --type flag=BOOL";
    let json: Value = serde_json::from_str(&run(&cloud, &format!("{plan} --json")).await.stdout).unwrap();
    let expected = json!([
        {"code": "wrong_type", "reason": "\"n\" is not a number", "records": 3, "first_line": 2, "other_attributes": ["flag"]},
        {"code": "missing_key", "reason": "the key \"pk\" is missing", "records": 1, "first_line": 4},
    ]);
    assert_eq!(json["plan"]["reject_reasons"], expected);
    let shown = run(&cloud, plan).await.stdout;
    assert!(shown.contains(r#"3, from line 2: "n" is not a number (wrong_type, also in "flag")"#), "{shown}");
}
