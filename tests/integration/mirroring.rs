//! `--delete-missing`: what is deleted, what never is, and the brakes.

use futures::FutureExt;
use riffle::{Report, Status};
use serde_json::json;

use crate::support::command::{run, run_with};
use crate::support::mirror::{Calls, MIRROR, MIRROR_FLAGS, SKIP, catalogue, changes, has_warning, is_write};
use crate::support::proxy::Fault;
use crate::support::{Cloud, TABLE, answer, ends, lines, noise, text};

async fn shop(products: usize) -> Cloud {
    let cloud = Cloud::new().await;
    cloud.load("first.csv", catalogue(0..products, |_| 1), "").await;
    cloud.put_item(&[("pk", "user"), ("sk", "item"), ("price", "0")]).await;
    cloud
}

#[tokio::test]
async fn a_mirror_writes_and_then_deletes_and_keeps_to_its_scope() {
    let cloud = shop(30).await;
    let calls = Calls::watch(&cloud);
    let report = cloud.load("b.csv", catalogue(3..32, |n| 1 + usize::from(n == 9)), MIRROR).await;
    assert_eq!((report.status, changes(&report), ends(&report)), (Status::Loaded, [2, 1, 26, 3], [3, 0, 26, 0]));
    assert_eq!((report.items.written, report.items.deleted, &report.warnings[..]), (3, 3, &[][..]));
    assert!(calls.span("/undo/").1 < calls.span("BatchWriteItem").0);
    assert!(calls.span("BatchWriteItem").1 < calls.span("DeleteItem").0);
    let prices = cloud.prices().await;
    assert_eq!((prices.len(), &*prices["p9"], &*prices["user"], prices.get("p2")), (30, "2", "0", None));
}

#[tokio::test]
async fn a_merge_leaves_the_applications_attributes_alone() {
    let cloud = shop(3).await;
    for pk in ["p0", "p1"] {
        cloud.put_item(&[("pk", pk), ("sk", "item"), ("price", "1"), ("views", "7")]).await;
    }
    let report = cloud.load("b.csv", catalogue(0..2, |n| 1 + n), &format!("{MIRROR}mode = 'merge'")).await;
    assert_eq!(changes(&report), [0, 1, 1, 1]);
    let items = cloud.stored(TABLE).await;
    assert_eq!(
        Vec::from_iter(items[..2].iter().map(|it| [text(it, "price"), text(it, "views")])),
        [["1", "7"], ["2", "7"]]
    );
}

#[tokio::test]
async fn a_record_is_rejected_if_its_item_or_the_stored_one_lies_outside_the_scope() {
    let cloud = Cloud::new().await;
    cloud.load("a.csv", "pk,sk,kind\na,1,user\nb,1,product\nc,1,product\n", "").await;
    let rule = "delete_missing = true\nallow_deletes = true\nscope = \"kind = 'product'\"";
    let report = cloud.load("b.csv", "pk,sk,kind\na,1,product\nb,1,user\nc,1,product\nd,1,\n", rule).await;
    assert_eq!((ends(&report), changes(&report)), ([0, 0, 1, 3], [0, 0, 1, 0]));
    assert!(report.first_rejects.iter().all(|reject| reject.code == "out_of_scope"));
    // A merge's item is what it leaves, so the scope may rest on an attribute that the file lacks.
    let report = cloud.load("c.csv", "pk,sk,price\nb,1,5\nc,1,5\n", &format!("{rule}\nmode = 'merge'")).await;
    assert_eq!((ends(&report), cloud.stored(TABLE).await.len()), ([2, 0, 0, 0], 3));
}

#[tokio::test]
async fn a_bad_file_deletes_nothing() {
    let cloud = shop(40).await;
    let before = cloud.stored(TABLE).await;
    let whole = catalogue(0..40, |_| 1);
    let json = |n: usize| json!({"pk": format!("p{n}"), "sk": "item", "price": "1"});
    let cases = [
        ("empty.csv", String::new(), None, "the source gives no item"),
        ("header.csv", catalogue(0..0, |_| 1), None, "the source gives no item"),
        ("half.csv", catalogue(0..20, |_| 1), Some("brake_tripped"), ""),
        ("cut.csv", whole[..whole.find("p36,it").unwrap() + 6].to_owned(), None, "line 38 seems to be cut"),
        ("users.csv", "pk,sk,name\nuser1,a,Ann\n".to_owned(), Some("all_rejected"), "the source gives no item"),
        ("line.jsonl", lines((0..39).map(json)) + "{\"pk\": \"p39\", \"sk\n", None, "line 40 was rejected"),
        ("keyless.csv", whole.replace("p7,", ","), None, "its key cannot be told"),
        ("shifted.csv", whole.replace("p7,item,1", "p7,x,item,1"), None, "too many cells"),
    ];
    for (name, file, code, warning) in cases {
        let report = cloud.load(name, file, MIRROR).await;
        assert_eq!(report.code.as_deref(), code, "{name}: {report:?}");
        assert!(warning.is_empty() || has_warning(&report, warning), "{name}: {:?}", report.warnings);
        assert!(cloud.stored(TABLE).await == before && report.undo_until.is_none(), "{name}");
    }
}

#[tokio::test]
async fn a_row_that_may_be_misread_keeps_every_item_even_if_it_is_loaded() {
    let whole = catalogue(0..6, |_| 1);
    let quoted = whole.replace("p1,item,1", "p1,item,\"1").replace("p3,item,1", "p3,item,1\"");
    for (file, why) in [(whole.replace("p2,item", "pitem"), "too few"), (quoted, "seems to hold other rows")] {
        let cloud = shop(6).await;
        let report = cloud.load("b.csv", file, MIRROR).await;
        assert!(has_warning(&report, why) && report.records.written == 1, "{report:?}");
        assert!(report.changes.unwrap().missing > 0 && report.items.deleted == 0);
    }
}

#[tokio::test]
async fn a_reject_that_lacks_the_key_of_an_item_that_it_would_give_keeps_every_item() {
    let rule = format!(
        "{MIRROR}type = {{ total = 'N' }}\n[[item]]\nset = {{ sk = 'user' }}\n\
         [[item]]\nwhen = 'total'\nset = {{ sk = '{{day}}' }}\n"
    );
    for (row, deleted) in [("p0,,free", 0), ("p0,monday,free", 1)] {
        let cloud = Cloud::new().await;
        cloud.load("a.csv", "pk,day,total\np0,monday,5\np1,,\np2,,\n", &rule).await;
        let report = cloud.load("b.csv", format!("pk,day,total\n{row}\np1,,\n"), &rule).await;
        assert_eq!((report.records.rejected, report.items.deleted), (1, deleted), "{report:?}");
    }
}

#[tokio::test]
async fn a_rejected_record_keeps_its_item_and_one_that_is_left_out_does_not() {
    let cloud = shop(4).await;
    let file = "pk,sk,price\np0,item,1\np1,item,dear\np2,item,9\n";
    let report = cloud.load("b.csv", file, &format!("{MIRROR}type = {{ price = 'N' }}\nwhere = \"pk <> 'p2'\"")).await;
    assert_eq!((ends(&report), changes(&report)), ([1, 0, 1, 1], [0, 1, 0, 2]));
    assert_eq!(Vec::from_iter(cloud.prices().await.into_keys()), ["p0", "p1", "user"]);
}

#[tokio::test]
async fn a_source_that_is_known_to_be_partial_is_refused() {
    let cloud = shop(3).await;
    cloud.file("bad.csv", "pk,sk,price\np0,item,dear\n");
    run(&cloud, "load bad.csv --table things --type price=N --rejects rejects.jsonl").await;
    let item = json!({"pk": {"S": "p0"}, "sk": {"S": "item"}});
    cloud.file(
        "scan.json",
        json!({"Items": [item], "Count": 1, "ScannedCount": 1, "LastEvaluatedKey": item}).to_string(),
    );
    cloud.file("out/part-00000.csv", catalogue(0..2, |_| 1));
    cloud.file("out/part-00001.csv", catalogue(2..3, |_| 1));
    let summary = json!({
        "exportFromTime": "2026-05-01T00:00:00Z", "exportToTime": "2026-05-02T00:00:00Z",
        "itemCount": 0, "manifestFilesS3Key": "x/manifest-files.json", "outputFormat": "DYNAMODB_JSON",
    });
    cloud.file("x/manifest-summary.json", summary.to_string());
    cloud.file("filtered.json", json!({"Items": [item], "Count": 1, "ScannedCount": 4}).to_string());
    cloud.file("changes.json", json!({"Keys": item, "NewImage": item}).to_string());
    for name in ["failed/_FAILURE", "failed/a.csv", "running/_temporary/0/b.csv", "running/a.csv", "beam/a-0-of-2.csv"]
    {
        cloud.file(name, catalogue(0..1, |_| 1));
    }
    let files = ["rejects.jsonl", "scan.json --records /Items", "filtered.json --records /Items", "changes.json"];
    for source in
        files.into_iter().chain(["out/part-00000.csv", "x/manifest-summary.json", "failed", "running", "beam"])
    {
        let report = run(&cloud, &format!("load {source} {MIRROR_FLAGS} --json")).await.report();
        assert_eq!(report.code.as_deref(), Some("partial_source"), "{source}: {report:?}");
    }
    cloud.file("dump/a.csv", catalogue(0..1, |_| 1));
    cloud.file("dump/b.csv", "");
    let report = run(&cloud, &format!("load dump {MIRROR_FLAGS} --json")).await.report();
    assert!(has_warning(&report, "b.csv is empty") && report.items.deleted == 0, "{report:?}");
    // A rule that mirrors makes the folder one load, as the flag does.
    cloud.file("rules.toml", format!("[[rule]]\n{MIRROR}"));
    let report = run(&cloud, "load out --table things --config rules.toml --json").await.report();
    assert_eq!((report.files, changes(&report), cloud.prices().await.len()), (Some(2), [0, 0, 3, 0], 4));
}

#[tokio::test]
async fn an_item_that_changes_after_it_was_read_is_not_deleted() {
    let cloud = shop(4).await;
    let mut put = Some(cloud.put_item(&[("pk", "p0"), ("sk", "item"), ("price", "5")]).boxed());
    cloud.proxy.inject(move |call| put.take_if(|_| is_write(call)).map_or(Fault::None, Fault::After));
    let report = cloud.load("b.csv", catalogue(2..4, |_| 2), MIRROR).await;
    assert_eq!((report.status, changes(&report), report.items.deleted), (Status::Loaded, [0, 2, 0, 2], 1));
    assert!(has_warning(&report, "changed after they were read: 1") && cloud.prices().await["p0"] == "5");
}

#[tokio::test]
async fn parts_and_elements_stay_with_their_parent() {
    let cloud = Cloud::new().await;
    let order = |pk, count: usize| json!({"pk": pk, "sk": "o", "lines": vec![json!({"n": 1}); count], "body": noise(450_000, 1)});
    let rule = format!("{MIRROR}oversize = 'split'\nsplit_list = 'lines'\n");
    cloud.load("a.jsonl", lines([order("p0", 3), order("p1", 3), order("p2", 2)]), &rule).await;
    let keys = async || {
        Vec::from_iter(cloud.restored(TABLE).await.iter().map(|it| format!("{} {}", text(it, "pk"), text(it, "sk"))))
    };

    // A mirror that does not split the list still leaves its elements alone.
    let report = cloud.load("b.csv", "pk,sk\np0,o\np1,o\np2,o\n", &format!("{MIRROR}mode = 'merge'")).await;
    assert_eq!((changes(&report), keys().await.len()), ([0, 0, 3, 0], 11));

    let night = lines([order("p0", 1), order("p1", 3)]);
    assert_eq!(changes(&cloud.load("c.jsonl", &night, &rule).await), [0, 1, 1, 5]);
    let elements = ["p1 o#lines#000001", "p1 o#lines#000002", "p1 o#lines#000003"];
    assert_eq!(keys().await, [&["p0 o", "p0 o#lines#000001", "p1 o"][..], &elements].concat());
    assert_eq!(changes(&cloud.load("c.jsonl", &night, &rule).await), [0, 0, 2, 0]);
}

#[tokio::test]
async fn elements_stay_if_their_parent_does_against_the_plan() {
    let cloud = Cloud::new().await;
    let order = |pk, count: usize| json!({"pk": pk, "sk": "o", "lines": vec![1; count]});
    let rule = format!("{MIRROR}split_list = 'lines'");
    cloud.load("a.jsonl", lines([order("p0", 3), order("p1", 3), order("p2", 1)]), &rule).await;
    let mut put = Some(cloud.put_item(&[("pk", "p1"), ("sk", "o")]).boxed());
    cloud.proxy.inject(move |call| match call.operation.as_str() {
        "BatchWriteItem" => Fault::Error(400, "ValidationException"),
        _ => put.take_if(|_| is_write(call)).map_or(Fault::None, Fault::After),
    });
    // The first single write waits for the application's, and the pace keeps the second behind it.
    let report = cloud.load("b.jsonl", lines([order("p0", 1), order("p2", 1)]), &format!("{rule}\nmax_wcu = 1")).await;
    assert_eq!((ends(&report), report.items.deleted, cloud.stored(TABLE).await.len()), ([0, 0, 1, 1], 0, 10));
}

#[tokio::test]
async fn elements_stay_if_their_parents_count_cannot_be_read() {
    let cloud = Cloud::new().await;
    cloud.put_item(&[("pk", "p"), ("sk", "o"), ("_riffle", "damaged")]).await;
    cloud.put_item(&[("pk", "p"), ("sk", "o#lines#000001")]).await;
    let report = cloud.load("b.csv", "pk,sk\np,o\n", &format!("{MIRROR}mode = 'merge'")).await;
    assert_eq!((report.status, report.items.deleted, cloud.stored(TABLE).await.len()), (Status::Loaded, 0, 2));
}

#[tokio::test]
async fn a_key_that_only_looks_like_an_elements_is_missing_like_any_other() {
    let cloud = Cloud::new().await;
    cloud.load("a.csv", "pk,sk\np,ORDER\np,ORDER#2026#000001\np,ORDER#2026#000002\n", "").await;
    assert_eq!(changes(&cloud.load("b.csv", "pk,sk\np,ORDER\np,ORDER#2026#000002\n", MIRROR).await), [0, 0, 2, 1]);
}

#[tokio::test]
async fn a_tombstone_is_no_item() {
    let cloud = Cloud::new().await;
    cloud.set_ttl(true).await;
    let burying =
        "mode = 'changes'\ndelete_when = 'gone'\nversion_attribute = 'v'\ntombstone = '1d'\nallow_deletes = true\n";
    for written in [2, 0] {
        let report = cloud.load("a.csv", "pk,sk,v,gone\np0,a,1,true\np1,a,1,true\n", &format!("{burying}{SKIP}")).await;
        assert_eq!((changes(&report), report.records.written), ([0, 0, 2, 0], written));
    }
    assert_eq!(changes(&cloud.load("b.csv", "pk,sk\np0,a\n", MIRROR).await), [1, 0, 0, 0]);
    assert_eq!((cloud.stored(TABLE).await.len(), cloud.restored(TABLE).await.len()), (2, 1));
}

fn brakes(report: &Report) -> Vec<(&str, u64, u64)> {
    report.brakes.iter().map(|brake| (brake.setting.as_str(), brake.allowed, brake.needed)).collect()
}

#[tokio::test]
async fn a_brake_trips_only_past_its_allowance_and_before_any_write() {
    let cloud = shop(200).await;
    let calls = Calls::watch(&cloud);
    let night = |missing: usize, changed: usize| catalogue(missing..200, move |n| 1 + usize::from(n >= 200 - changed));
    let report = cloud.load("b.csv", night(21, 3), &format!("{MIRROR}max_changes = '1%'")).await;
    assert_eq!((report.code.as_deref(), report.retryable), (Some("brake_tripped"), false));
    assert_eq!(brakes(&report), [("max_deletes", 20, 21), ("max_changes", 2, 3)]);
    assert!(
        report.brakes[0].keys.len() == 5 && report.brakes[1].keys.contains(&r#"{"pk":"p199","sk":"item"}"#.to_owned())
    );
    assert_eq!(
        brakes(&cloud.load("b.csv", night(1, 0), &format!("{MIRROR}max_deletes = 0")).await),
        [("max_deletes", 0, 1)]
    );
    assert_eq!((calls.writes(), cloud.keys("undo/").await.len()), (0, 0));
    let report = cloud.load("b.csv", night(20, 2), &format!("{MIRROR}max_changes = '1%'")).await;
    assert_eq!((report.status, report.items.deleted), (Status::Loaded, 20));
}

#[tokio::test]
async fn the_command_that_a_brake_prints_goes_ahead() {
    for flags in ["--max-deletes 1", "--max-deletes=1 --work-bucket work"] {
        let cloud = shop(30).await;
        cloud.file("b.csv", catalogue(0..10, |_| 1));
        let stopped = run(&cloud, &format!("load b.csv {MIRROR_FLAGS} {flags}")).await;
        assert!(
            stopped.status == 1 && stopped.stdout.contains("21 missing") && stopped.stdout.contains(r#"{"pk":"p1"#),
            "{}",
            stopped.stdout
        );
        let (_, command) = stopped.stderr.trim_end().split_once("only if the source is right: riffle ").unwrap();
        let ran = run_with(&cloud, &Vec::from_iter(command.split(' ')), "").await;
        assert_eq!((ran.status, cloud.prices().await.len()), (0, 10), "{command}: {}{}", ran.stdout, ran.stderr);
    }
}

#[tokio::test]
async fn a_brake_in_the_function_is_announced_and_a_resume_compares_again() {
    let mut cloud = shop(30).await;
    let event = cloud.upload("night.csv", catalogue(0..10, |_| 1)).await;
    let function = cloud.function(MIRROR).event_bus(Some("bus".to_owned()));
    let stopped = answer(&function, &event, 60.0).await;
    let resume = format!("riffle resume {} --max-deletes 20", stopped.report.id);
    assert!(!stopped.needs_retry && stopped.report.error.unwrap().ends_with(&resume));
    assert_eq!(cloud.proxy.published()[0]["code"], "brake_tripped");

    cloud.put_item(&[("pk", "p99"), ("sk", "item"), ("price", "1")]).await;
    let resume = |most| format!("resume {} --work-bucket work --json --max-deletes {most}", stopped.report.id);
    assert_eq!(brakes(&run(&cloud, &resume(20)).await.report()), [("max_deletes", 20, 21)]);
    let report = run(&cloud, &resume(21)).await.report();
    assert_eq!((report.status, ends(&report), report.items.deleted), (Status::Loaded, [0, 0, 10, 0], 21));
}
