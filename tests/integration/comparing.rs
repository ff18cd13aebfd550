//! `--skip-unchanged`: what counts as equal, and how the table is read.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use riffle::{Clients, Load, Source, Status, Timing};
use serde_json::json;

use crate::support::command::run;
use crate::support::mirror::{Calls, MIRROR, SKIP, catalogue, changes, has_warning};
use crate::support::proxy::{Fault, denied};
use crate::support::{Cloud, TABLE, ends, lines, noise, prose, settings, text};

#[tokio::test]
async fn only_what_differs_is_written() {
    let cloud = Cloud::new().await;
    cloud.load("a.csv", catalogue(0..40, |_| 1), "").await;
    let night = catalogue((5..43).chain([7]), |n| 1 + usize::from(n == 9));
    for work_bucket in [None, Some("work".to_owned())] {
        let mut settings = settings(SKIP);
        settings.work_bucket.clone_from(&work_bucket);
        let landed = cloud.proxy.landed();
        let report = cloud.run(Load::new(Source::Path(cloud.file("b.csv", &night)), settings)).await;
        let expected =
            if work_bucket.is_none() { ([3, 1, 34, 0], [4, 1, 34, 0], 4) } else { ([0, 0, 38, 0], [0, 1, 38, 0], 0) };
        assert_eq!((changes(&report), ends(&report), cloud.proxy.landed() - landed), expected);
        assert_eq!((report.status, report.read_units, report.undo_until), (Status::Loaded, 38, None));
    }
    assert_eq!(cloud.prices().await.len(), 43);
    assert_eq!([cloud.keys("staged/").await, cloud.keys("ledger/holds/").await].concat(), [""; 0]);
}

#[tokio::test]
async fn spelling_order_and_ignored_attributes_are_no_change() {
    let cloud = Cloud::new().await;
    let item = |number, set: [&str; 2], seen| {
        let item = json!({"pk": {"S": "a"}, "sk": {"S": "a"}, "m": {"M": {"n": {"N": number}, "s": {"SS": set}}}, "seen": {"S": seen}});
        lines([json!({"Item": item})])
    };
    cloud.load("a.jsonl", item("1", ["x", "y"], "monday"), "").await;
    let ignoring = format!("{SKIP}ignore_attribute = ['seen']");
    assert_eq!(changes(&cloud.load("a.jsonl", item("1.0", ["y", "x"], "tuesday"), &ignoring).await), [0, 0, 1, 0]);
    assert_eq!(text(&cloud.stored(TABLE).await[0], "seen"), "monday");
    assert_eq!(changes(&cloud.load("a.jsonl", item("1.0", ["y", "x"], "tuesday"), SKIP).await), [0, 1, 0, 0]);
    assert_eq!(changes(&cloud.load("a.jsonl", item("1.1", ["y", "x"], "friday"), &ignoring).await), [0, 1, 0, 0]);
    assert_eq!(text(&cloud.stored(TABLE).await[0], "seen"), "friday");
}

#[tokio::test]
async fn a_large_value_with_an_equal_checksum_is_neither_fetched_nor_stored_again() {
    for policy in ["offload", "split"] {
        let cloud = Cloud::new().await;
        let file = |price| lines([json!({"pk": "p", "sk": "a", "price": price, "body": noise(450_000, 1)})]);
        let rule = format!("{SKIP}oversize = '{policy}'");
        cloud.load("a.jsonl", file(1), &rule).await;
        let stored = cloud.stored(TABLE).await.len();
        let calls = Calls::watch(&cloud);
        assert_eq!((changes(&cloud.load("a.jsonl", file(1), &rule).await), calls.writes()), ([0, 0, 1, 0], 0));
        let report = cloud.load("a.jsonl", file(2), &rule).await;
        assert_eq!((changes(&report), report.items.written), ([0, 1, 0, 0], 1));
        assert_eq!((calls.count("/values/"), calls.count("GetItem") - calls.count("BatchGetItem")), (0, 0));
        assert_eq!(cloud.stored(TABLE).await.len(), stored);
        assert_eq!(text(&cloud.restored(TABLE).await[0], "body"), noise(450_000, 1));
    }
}

#[tokio::test]
async fn parts_are_written_anew_when_their_parents_ttl_changes() {
    let cloud = Cloud::new().await;
    cloud.set_ttl(true).await;
    for expires in [4_000_000_000_u64, 4_100_000_000] {
        let file = lines([json!({"pk": "p", "sk": "a", "expires": expires, "body": noise(450_000, 1)})]);
        assert_eq!(cloud.load("a.jsonl", file, &format!("{SKIP}oversize = 'split'")).await.items.written, 3);
    }
}

#[tokio::test]
async fn a_value_is_equal_in_any_stored_form_and_is_fetched_only_where_no_checksum_can_tell() {
    let cloud = Cloud::new().await;
    let file =
        |number: &str| format!(r#"{{"pk":"a","sk":"a","text":"{}","list":[{number},"{}"]}}"#, prose(900), prose(900));
    cloud.load("a.jsonl", file("1"), "compress = ['text']\noffload = ['list']").await;
    for (number, rule, fetches, changed) in
        [("1", "", 0, 0), ("1", "offload = ['text']", 0, 0), ("1.00", "", 1, 0), ("2", "", 1, 1)]
    {
        let calls = Calls::watch(&cloud);
        let report = cloud.load("a.jsonl", file(number), &format!("{SKIP}{rule}")).await;
        assert_eq!((calls.count("/values/"), changes(&report)[1]), (fetches, changed), "{number} {rule}");
    }
}

#[tokio::test]
async fn a_record_of_several_items_is_written_only_if_one_of_them_is() {
    let cloud = Cloud::new().await;
    let items = "[[item]]\nset = { sk = 'name' }\nonly = ['name']\n[[item]]\nset = { sk = 'price' }\nonly = ['price']";
    let rule = format!("{SKIP}{items}");
    cloud.load("a.csv", "pk,name,price\na,A,1\nb,B,1\nc,C,1\nd,D,1\n", &rule).await;
    let report = cloud.load("a.csv", "pk,name,price\na,A,1\nb,new,1\nc,C,2\nd,new,2\n", &rule).await;
    assert_eq!((ends(&report), changes(&report), report.items.written), ([3, 0, 1, 0], [0, 4, 4, 0], 4));
}

#[tokio::test]
async fn the_cheapest_read_is_chosen_and_a_scan_is_given_up_once_it_costs_more_than_the_keys() {
    let cloud = Cloud::new().await;
    let collection = (0..300).fold("pk,sk\n".to_owned(), |file, n| file + &format!("one,{n}\n"));
    let reads = async |file: String, rule: &str, stated_bytes: fn(&mut serde_json::Value)| {
        let counts = Arc::new([0; 3].map(AtomicUsize::new));
        let seen = Arc::clone(&counts);
        cloud.proxy.inject(move |call| {
            if let Some(kind) = ["Scan", "Query", "BatchGetItem"].iter().position(|it| *it == call.operation) {
                seen[kind].fetch_add(1, Ordering::Relaxed);
            }
            if call.operation == "DescribeTable" { Fault::Edit(stated_bytes) } else { Fault::None }
        });
        let report = cloud.load("a.csv", file, rule).await;
        assert_eq!(report.error, None);
        (counts.each_ref().map(|count| count.load(Ordering::Relaxed) > 0), report)
    };
    let as_empty = |table: &mut serde_json::Value| table["Table"]["TableSizeBytes"] = 0.into();
    let as_huge = |table: &mut serde_json::Value| table["Table"]["TableSizeBytes"] = (1_u64 << 30).into();
    assert_eq!(reads(catalogue(0..300, |_| 1), SKIP, as_empty).await.0, [true, false, false]);
    assert_eq!(reads(catalogue(0..100, |_| 1), SKIP, as_empty).await.0, [false, false, true]);
    assert_eq!(reads(catalogue(0..300, |_| 1), SKIP, as_huge).await.0, [false, false, true]);
    assert_eq!(reads(collection.clone(), SKIP, as_huge).await.0, [false, true, false]);
    let one = "delete_missing = true\nallow_deletes = true\nscope = \"pk = 'one'\"";
    let (kinds, report) = reads(collection, one, as_empty).await;
    assert_eq!((kinds, changes(&report)), ([false, true, false], [0, 0, 300, 0]));

    let ballast = (0..400).map(|n| json!({"pk": format!("other{n}"), "sk": "a", "body": noise(40_000, n)}));
    cloud.load("b.jsonl", lines(ballast), "").await;
    let (kinds, report) = reads(catalogue(0..300, |n| 1 + n % 2), SKIP, as_empty).await;
    assert_eq!((kinds, changes(&report)), ([true, false, true], [0, 150, 150, 0]));
    // The scan's budget, the keys, and a full page in flight for each of eight ranges.
    assert!(
        report.read_units < 300 + 300 + 8 * 270,
        "a whole scan takes 4,000 units, and this took {}",
        report.read_units
    );
}

#[tokio::test]
async fn an_unprocessed_key_is_asked_for_again_and_not_taken_for_absent() {
    let cloud = Cloud::new().await;
    cloud.load("a.csv", catalogue(0..30, |_| 1), "").await;
    let hold_back = |answer: &mut serde_json::Value| {
        let items = answer["Responses"][TABLE].as_array_mut().unwrap();
        let keys: Vec<_> = items.drain(1..).map(|item| json!({"pk": item["pk"], "sk": item["sk"]})).collect();
        answer["UnprocessedKeys"] = json!({TABLE: {"Keys": keys}});
    };
    cloud.proxy.inject(move |call| if call.operation == "BatchGetItem" { Fault::Edit(hold_back) } else { Fault::None });
    assert_eq!(changes(&cloud.load("a.csv", catalogue(0..30, |_| 1), SKIP).await), [0, 0, 30, 0]);
}

#[tokio::test]
async fn a_scan_goes_on_where_it_was_stopped_unless_that_is_long_ago() {
    for is_long_ago in [false, true] {
        let mut cloud = Cloud::new().await;
        let mut timing = Timing::default();
        timing.abandonment = Duration::from_secs(if is_long_ago { 1 } else { 3600 });
        cloud.clients = Clients::with_timing(&riffle::local::sdk_config(&cloud.proxy.endpoint).await, timing);
        cloud.load("a.csv", catalogue(0..400, |_| 1), "").await;
        let load = Load::new(Source::Path(cloud.file("b.csv", catalogue(3..400, |_| 1))), settings(MIRROR));
        let stop = load.stopper();
        let progress = load.progress();
        cloud.proxy.inject(move |call| {
            if call.operation != "Scan" {
                return Fault::None;
            } else if progress.snapshot().items_read >= 100 {
                stop();
                return Fault::Hang;
            }
            Fault::EditRequest(|request| request["Limit"] = 10.into())
        });
        let stopped = cloud.run(load).await;
        assert_eq!((stopped.status, stopped.changes), (Status::Cancelled, None));
        cloud.proxy.behave();
        if is_long_ago {
            tokio::time::sleep(Duration::from_secs(3)).await;
        }
        let resume = Load::resume("work", &stopped.id);
        let progress = resume.progress();
        let report = cloud.run(resume).await;
        assert_eq!((changes(&report), report.items.deleted, ends(&report)), ([0, 0, 397, 3], 3, [0, 0, 397, 0]));
        let read_again = progress.snapshot().items_read;
        assert!(if is_long_ago { read_again == 400 } else { read_again <= 300 }, "{read_again}");
    }
}

#[tokio::test]
async fn a_table_larger_than_the_memory_is_joined_in_portions() {
    let cloud = Cloud::new().await;
    let file =
        |from: u64| lines((from..60).map(|n| json!({"pk": format!("p{n}"), "sk": "a", "body": noise(50_000, n)})));
    cloud.load("a.jsonl", file(0), "").await;
    for (work_bucket, from) in [(None, 2), (Some("work".to_owned()), 4)] {
        let mut settings = settings(&format!("{MIRROR}memory = '64KiB'"));
        settings.work_bucket = work_bucket;
        let report = cloud.run(Load::new(Source::Path(cloud.file("b.jsonl", file(from))), settings)).await;
        assert_eq!((changes(&report), report.items.deleted), ([0, 0, 60 - from, 2], 2));
    }
}

#[tokio::test]
async fn a_denied_read_names_the_templates_parameter() {
    let cloud = Cloud::new().await;
    cloud.proxy.inject(|call| if call.operation == "Scan" { denied() } else { Fault::None });
    let report = cloud.load("a.csv", catalogue(0..3, |_| 1), MIRROR).await;
    let error = report.error.clone().unwrap();
    assert!(error.contains("dynamodb:Scan") && error.contains("AllowReads=true") && report.retryable, "{error}");
    assert!(!has_warning(&report, "nothing is deleted") && cloud.stored(TABLE).await.is_empty());
}

#[tokio::test]
async fn ignoring_the_ttl_gives_a_warning() {
    let cloud = Cloud::new().await;
    cloud.set_ttl(true).await;
    for (name, count) in [("price", 0), ("expires", 1)] {
        let report = cloud.load("a.csv", catalogue(0..1, |_| 1), &format!("{SKIP}ignore_attribute = ['{name}']")).await;
        assert_eq!(report.warnings.iter().filter(|it| it.contains("expires at its old time")).count(), count);
    }
}

#[tokio::test]
async fn settings_that_do_not_go_together_are_refused() {
    let cloud = Cloud::new().await;
    cloud.file("a.csv", catalogue(0..1, |_| 1));
    for (command, flags, why) in [
        ("load", "--delete-missing --allow-deletes", "needs --scope"),
        ("load", "--delete-missing --scope true", "needs --allow-deletes"),
        ("load", "--delete-missing --scope true --allow-deletes --mode update", "only in modes put, merge and newer"),
        ("load", "--skip-unchanged --max-deletes 5", "needs --delete-missing"),
        ("load", "--scope true", "need --skip-unchanged"),
        ("load", "--skip-unchanged --mode newer --version-attribute v --ignore-attribute v", "cannot name the version"),
        ("load", "--skip-unchanged --split-list l --ignore-attribute l", "cannot name the split list"),
        ("load", "--undo-for 1d", "needs --work-bucket"),
        ("load", "--skip-unchanged --max-changes 101%", "a share up to 100%"),
        ("prepare", "--skip-unchanged --to s3://work/bulk/", "does not compare"),
    ] {
        let ran = run(&cloud, &format!("{command} a.csv --table things {flags}")).await;
        assert!(ran.status == 2 && ran.stderr.contains(why), "{flags}: {}", ran.stderr);
    }
}

#[tokio::test]
async fn a_record_with_its_own_condition_is_sent_unless_its_item_is_stored() {
    let cloud = Cloud::new().await;
    cloud.load("a.csv", catalogue(0..3, |_| 1), "").await;
    let put = |pk: &str, price: &str, condition: &str| {
        let item = json!({"pk": {"S": pk}, "sk": {"S": "item"}, "price": {"S": price}});
        json!({"Item": item, "ConditionExpression": format!("{condition}(pk)")})
    };
    let holds = "attribute_exists";
    let fails = "attribute_not_exists";
    // Were both of p2's records to land, they would leave the stored item.
    let file = lines([put("p0", "1", holds), put("p1", "2", fails), put("p2", "2", holds), put("p2", "1", fails)]);
    assert_eq!(ends(&cloud.load("b.jsonl", file, SKIP).await), [1, 0, 3, 0]);
    assert_eq!(Vec::from_iter(cloud.prices().await.into_values()), ["1", "1", "2"]);
}
