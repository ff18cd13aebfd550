//! `riffle rejects`, and the rule that mended rejects take.

use riffle::Status;
use serde_json::json;

use crate::support::command::{run, run_with};
use crate::support::mirror::{MIRROR, catalogue};
use crate::support::{Cloud, TABLE, answer, exported, gzip};

const RULES: &str = "
    [[rule]]
    match = '*sales/*.csv'
    type = { total = 'N' }
    set = { pk = 'ORDER#{id}', sk = '{$record}' }
    [[rule]]
    match = '*.tsv'
";
const SALES: &str = "id,total\na,1\nb,two\n";

async fn rejects_of(cloud: &Cloud, id: &str) -> String {
    run(cloud, &format!("rejects {id} --work-bucket work")).await.stdout
}

#[tokio::test]
async fn rejects_are_printed_whole_and_inert_or_said_to_be_gone() {
    let cloud = Cloud::new().await;
    let value = format!("\u{202e}\u{1b}{}", "x".repeat(100_000));
    let report = cloud.load("a.csv", format!("pk,sk,n\na,1,1\nb,1,{value}\nc,1,y\n"), "type = { n = 'N' }").await;
    let printed = rejects_of(&cloud, &report.id).await;
    let first: serde_json::Value = serde_json::from_str(printed.lines().next().unwrap()).unwrap();
    assert!(first["original"] == format!("b,1,{value}") && !printed.contains(['\u{202e}', '\u{1b}']));
    assert_eq!(printed.lines().count(), 2);

    let key = cloud.keys(&format!("loads/{}/rejects", report.id)).await.remove(0);
    cloud.s3.delete_object().bucket("work").key(key).send().await.unwrap();
    let expired = run(&cloud, &format!("rejects {} --work-bucket work", report.id)).await;
    assert!(expired.status == 1 && expired.stderr.contains("have expired"), "{}", expired.stderr);
}

#[tokio::test]
async fn in_the_command_rejects_take_their_files_rule_however_they_are_saved() {
    let cloud = Cloud::new().await;
    cloud.file("rules.toml", RULES);
    cloud.file("sales/may.csv", SALES);
    let flags = "--table things --config rules.toml --json";
    run(&cloud, &format!("load sales/may.csv {flags} --rejects rejects.jsonl")).await;
    let rejects = std::fs::read_to_string(cloud.folder.path().join("rejects.jsonl")).unwrap();
    let mended = |total: usize| rejects.replace("b,two", &format!("b,{total}"));
    let utf16 = format!("\u{feff}{}", mended(4).replace('\n', "\r\n"));
    cloud.file("fixed.jsonl", mended(2));
    cloud.file("fixed.gz", gzip(&mended(3)));
    cloud.file("fixed.txt", Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes)));
    cloud.file("folder/a.jsonl", mended(5));
    cloud.put("uploads", "fixed", mended(6)).await;
    for (source, total) in ["fixed.jsonl", "fixed.gz", "fixed.txt", "folder", "s3://uploads/fixed", "-"].iter().zip(2..)
    {
        let line = format!("load {source} {flags}");
        let report = run_with(&cloud, &Vec::from_iter(line.split(' ')), &mended(7)).await.report();
        assert!(report.source.starts_with(source) && report.warnings.is_empty(), "{report:?}");
        assert_eq!(exported(&cloud).await[1], json!({"pk": "ORDER#b", "sk": "2", "id": "b", "total": total}));
    }

    cloud.file("mixed.jsonl", mended(8) + &mended(9).replace("*sales/*.csv", "*.tsv"));
    let mixed = run(&cloud, &format!("load mixed.jsonl {flags}")).await;
    assert!(mixed.status == 1 && mixed.stderr.contains("match rule 2 and rule 1"), "{}", mixed.stderr);
}

#[tokio::test]
async fn a_rule_that_matched_by_the_path_in_a_folder_is_taken_and_one_that_did_not_is_not() {
    let cloud = Cloud::new().await;
    cloud.file("rules.toml", "[[rule]]\nmatch = 'a*.csv'\ntype = { zip = 'N' }");
    cloud.file("in/a.csv", "pk,sk,zip\n,1,01234\n");
    for (source, zip) in [("in", json!(1234)), ("in/a.csv", json!("01234"))] {
        let flags = "--table things --config rules.toml";
        run(&cloud, &format!("load {source} {flags} --rejects rejects")).await;
        let rejects = std::fs::read_to_string(cloud.folder.path().join("rejects")).unwrap();
        cloud.file("fixed", rejects.replace(",1,01234", "p,1,01234"));
        run(&cloud, &format!("load fixed {flags}")).await;
        assert_eq!(exported(&cloud).await[0]["zip"], zip);
    }
}

#[tokio::test]
async fn a_pipe_that_holds_no_rejects_is_loaded_whole_after_the_look() {
    let cloud = Cloud::new().await;
    cloud.file("rules.toml", RULES);
    let rows = (0..30).fold("pk,sk,v\n".to_owned(), |file, row| file + &format!("a,{row},{}\n", "v".repeat(100_000)));
    let arguments = ["load", "-", "--table", "things", "--config", "rules.toml", "--json"];
    assert_eq!(run_with(&cloud, &arguments, &rows).await.report().records.written, 30);
    assert!(cloud.stored(TABLE).await.iter().all(|item| item["v"].as_s().unwrap().len() == 100_000));
}

#[tokio::test]
async fn in_the_function_only_an_upload_beside_the_file_reaches_its_rule() {
    let mut cloud = Cloud::new().await;
    let function = cloud.ruled_function(RULES);
    let first = answer(&function, &cloud.upload("sales/may.csv", SALES).await, 60.0).await.report;
    let mended = rejects_of(&cloud, &first.id).await.replace("b,two", "b,2");

    let forged = answer(&function, &cloud.upload("guests/fixed.jsonl", mended.clone()).await, 60.0).await;
    let shown = run(&cloud, "status s3://uploads/guests/fixed.jsonl --work-bucket work --wait --json").await.report();
    assert!(shown.error.unwrap().ends_with("upload them as sales/may.csv.rejects"));
    assert_eq!((forged.needs_retry, cloud.stored(TABLE).await.len()), (false, 1));

    let report = answer(&function, &cloud.upload("sales/may.csv.rejects", mended).await, 60.0).await.report;
    assert_eq!((report.status, &report.warnings[..]), (Status::Loaded, &[][..]));
    assert_eq!(exported(&cloud).await[1], json!({"pk": "ORDER#b", "sk": "2", "id": "b", "total": 2}));
}

#[tokio::test]
async fn a_mirrors_rejects_wait_for_no_marker_delete_nothing_and_stay_in_its_scope() {
    let mut cloud = Cloud::new().await;
    let rules = format!(
        "[[rule]]\nmatch = 'nights/*'\nwait_for = '_SUCCESS'\ntype = {{ price = 'N' }}\nmax_changes = '1%'\n{MIRROR}"
    );
    let function = cloud.ruled_function(&rules);
    cloud.upload("nights/1/a.csv", catalogue(0..3, |_| 1) + "p3,item,dear\nuser,item,1\n").await;
    let night = answer(&function, &cloud.upload("nights/1/_SUCCESS", "").await, 60.0).await.report;
    cloud.put_item(&[("pk", "p3"), ("sk", "item"), ("price", "old")]).await;
    let mended = rejects_of(&cloud, &night.id).await.replace("dear", "9");
    let report = answer(&function, &cloud.upload("nights/fixed.jsonl", mended.clone()).await, 60.0).await.report;
    assert_eq!((report.records.written, report.first_rejects[0].code.as_str()), (1, "out_of_scope"));
    assert_eq!(Vec::from_iter(cloud.prices().await.into_values()), ["1", "1", "1", "9"]);

    cloud.file("fixed.jsonl", mended.replace("item,9", "item,8"));
    let report = run(&cloud, "load fixed.jsonl --table things --config rules.toml --json").await.report();
    assert_eq!((report.records.written, report.items.deleted), (1, 0));
    assert_eq!(Vec::from_iter(cloud.prices().await.into_values()), ["1", "1", "1", "8"]);
}
