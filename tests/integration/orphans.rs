//! `riffle gc`

use std::time::Instant;

use riffle::{Load, Source, Status};
use tokio::io::AsyncWriteExt;

use crate::support::command::{riffle, run};
use crate::support::proxy::{Fault, denied, throttled};
use crate::support::{Cloud, LEASE, TABLE, noise, s, settings, text, until};

const GC: &str = "gc --table things --work-bucket work --older-than 0s";
const BOTH: &str = "oversize = 'split'\noffload = ['small']";

/// One item with a value to offload, and a value of two parts.
fn file(key: &str, seed: u64) -> String {
    format!("pk,sk,small,large\n{key},parent,{},{}\n", noise(100, seed), noise(450_000, seed))
}

/// Objects, and items with their parts.
async fn stored(cloud: &Cloud) -> (usize, usize) {
    (cloud.keys("values/").await.len(), cloud.stored(TABLE).await.len())
}

#[tokio::test]
async fn what_an_overwrite_or_a_delete_left_is_listed_and_deleted_on_request() {
    let cloud = Cloud::new().await;
    for (key, seed) in [("overwritten", 1), ("overwritten", 2), ("deleted", 3)] {
        cloud.load("a.csv", file(key, seed), BOTH).await;
    }
    cloud.dynamodb.delete_item().table_name(TABLE).key("pk", s("deleted")).key("sk", s("parent")).send().await.unwrap();
    assert_eq!(stored(&cloud).await, (3, 7));

    let young = run(&cloud, "gc --table things --work-bucket work --delete").await;
    assert!(young.stderr.contains("younger than --older-than: 4"), "{}", young.stderr);
    let listed = run(&cloud, GC).await;
    assert!(listed.stdout.lines().count() == 4 && listed.stderr.contains("a backup"), "{}", listed.stderr);
    assert_eq!(stored(&cloud).await, (3, 7));

    assert_eq!(run(&cloud, &format!("{GC} --delete")).await.stdout, listed.stdout);
    assert_eq!(stored(&cloud).await, (1, 3));
    assert_eq!(text(&cloud.restored(TABLE).await[0], "large"), noise(450_000, 2));
}

#[tokio::test]
async fn a_running_loads_values_are_left_alone_while_a_finished_ones_orphans_go() {
    let cloud = Cloud::new().await;
    for seed in [1, 2] {
        cloud.load("a.csv", file("a", seed), BOTH).await;
    }
    let landed = cloud.proxy.landed();
    cloud.proxy.inject(|call| {
        if call.items.iter().any(|item| item["sk"]["S"] == "parent") { throttled() } else { Fault::None }
    });
    let load = Load::new(Source::Path(cloud.file("b.csv", file("b", 3))), settings(BOTH));
    let (report, ()) = tokio::join!(cloud.run(load), async {
        until(|| cloud.proxy.landed() == landed + 2).await;
        let collected = run(&cloud, &format!("{GC} --delete")).await;
        assert!(
            collected.stderr.contains("of unfinished loads: 2\nriffle: orphans deleted: 2"),
            "{}",
            collected.stderr
        );
        cloud.proxy.behave();
    });
    assert_eq!((report.status, stored(&cloud).await, cloud.restored(TABLE).await.len()), (Status::Loaded, (2, 6), 2));
}

#[tokio::test]
async fn a_failed_loads_values_are_collected_and_a_resume_stores_them_again() {
    let cloud = Cloud::new().await;
    cloud.proxy.allow(2, denied);
    let id = cloud.load("a.csv", file("a", 1), BOTH).await.id;
    cloud.proxy.behave();
    assert_eq!(stored(&cloud).await, (1, 2));
    run(&cloud, &format!("{GC} --delete")).await;
    assert_eq!(stored(&cloud).await, (0, 0));
    cloud.run(Load::resume("work", &id)).await;
    assert_eq!(text(&cloud.restored(TABLE).await[0], "large"), noise(450_000, 1));
}

#[tokio::test]
async fn what_another_table_owns_or_points_to_is_left_alone() {
    let cloud = Cloud::new().await;
    cloud.local.create_table("other", "pk:S,sk:S").await.unwrap();
    cloud.load("a.csv", "pk,sk,v\na,b,own\n", "table = 'other'\noffload = ['v']").await;
    cloud.load("a.csv", "pk,sk,v\nc,d,copied\n", "offload = ['v']").await;
    cloud.dynamodb.put_item().table_name("other").set_item(cloud.stored(TABLE).await.pop()).send().await.unwrap();
    cloud.load("a.csv", "pk,sk,v\nc,d,plain\n", "").await;
    cloud.put("work", "values/stranger/1", "?").await;

    let collected = run(&cloud, &format!("{GC} --also-check other --delete")).await;
    assert_eq!((collected.status, cloud.keys("values/").await.len()), (0, 3));
    let listed = run(&cloud, GC).await.stderr;
    assert!(
        listed.contains("not named with --table: 1") && listed.contains("ledger: 1") && listed.contains("found: 1"),
        "{listed}"
    );
}

#[tokio::test]
async fn parts_that_were_loaded_with_no_work_bucket_are_collected_by_their_age() {
    let cloud = Cloud::new().await;
    cloud.load("a.csv", file("a", 1), "oversize = 'split'").await;
    for seed in [2, 3] {
        cloud.file("a.csv", file("a", seed));
        assert_eq!(run(&cloud, "load a.csv --table things --oversize split").await.status, 0);
    }
    let collected = run(&cloud, "gc --table things --older-than 0s --delete").await.stderr;
    assert!(collected.contains("ledger: 1\nriffle: orphans deleted: 1"), "{collected}");
    assert_eq!(text(&cloud.restored(TABLE).await[0], "large"), noise(450_000, 3));
}

/// What DynamoDB's own export would hold, parts and all.
fn raw_export(cloud: &Cloud) -> String {
    let batches = cloud.proxy.batches();
    batches.iter().flatten().map(|item| format!("{}\n", serde_json::json!({"Item": item}))).collect()
}

async fn delete_parent(cloud: &Cloud) {
    cloud.dynamodb.delete_item().table_name(TABLE).key("pk", s("a")).key("sk", s("parent")).send().await.unwrap();
}

#[tokio::test]
async fn parts_from_a_half_loaded_export_are_left_for_its_resume() {
    let cloud = Cloud::new().await;
    cloud.load("a.csv", file("a", 1), "oversize = 'split'").await;
    delete_parent(&cloud).await;
    let export = raw_export(&cloud);
    cloud.proxy.allow(2, denied);
    let id = cloud.load("export.json", export, "max_wcu = 200").await.id;
    cloud.proxy.behave();
    assert!(run(&cloud, &format!("{GC} --delete")).await.stderr.contains("of unfinished loads: 1"));
    cloud.run(Load::resume("work", &id)).await;
    assert_eq!(text(&cloud.restored(TABLE).await[0], "large"), noise(450_000, 1));
}

#[tokio::test]
async fn parts_that_an_export_brings_back_after_the_scans_are_not_deleted() {
    let cloud = Cloud::new().await;
    cloud.load("a.csv", file("a", 1), "oversize = 'split'").await;
    delete_parent(&cloud).await;
    // With a work bucket, the load would wait for `gc` to end.
    let mut alone = settings("");
    alone.work_bucket = None;
    let load = Load::new(Source::Path(cloud.file("export.json", raw_export(&cloud))), alone);
    let mut load = Some((load, cloud.clients.clone()));
    cloud.proxy.inject(move |call| match load.take_if(|_| call.operation.ends_with("Item")) {
        Some((load, clients)) => Fault::After(Box::pin(async move { drop(load.run(&clients).await) })),
        None => Fault::None,
    });
    assert_eq!(run(&cloud, &format!("{GC} --delete")).await.status, 0);
    assert_eq!(text(&cloud.restored(TABLE).await[0], "large"), noise(450_000, 1));
}

/// A raw scan that points to an object and to parts, which a later load has since orphaned. It has no parts of its own.
async fn scan_of_orphans(cloud: &Cloud) -> Load {
    cloud.load("a.csv", file("a", 1), BOTH).await;
    let scan = raw_export(cloud).lines().last().unwrap().to_owned();
    cloud.load("a.csv", "pk,sk\na,parent\n", "").await;
    Load::new(cloud.put("uploads", "scan.json", scan).await, settings(""))
}

#[tokio::test]
async fn what_an_unfinished_load_of_a_raw_scan_points_to_is_left_alone() {
    for fault in [throttled, denied] {
        let cloud = Cloud::new().await;
        let load = scan_of_orphans(&cloud).await.deadline(Some(Instant::now() + 2 * LEASE));
        cloud.proxy.allow(0, fault);
        let id = cloud.run(load).await.id;
        cloud.proxy.behave();
        let collected = run(&cloud, &format!("{GC} --delete")).await.stderr;
        assert_eq!(cloud.run(Load::resume("work", &id)).await.status, Status::Loaded);
        assert_eq!(text(&cloud.restored(TABLE).await[0], "small"), noise(100, 1));
        assert!(collected.contains("the file of an unfinished load may point to: 2"), "{collected}");

        cloud.load("a.csv", "pk,sk\na,parent\n", "").await;
        run(&cloud, &format!("{GC} --delete")).await;
        assert_eq!(stored(&cloud).await, (0, 1));
    }
}

#[tokio::test]
async fn nothing_is_deleted_while_a_load_is_still_reading_what_may_be_a_raw_scan() {
    let cloud = Cloud::new().await;
    scan_of_orphans(&cloud).await;
    let mut load = riffle(&cloud, "load - --table things --work-bucket work").spawn().unwrap();
    while cloud.keys("ledger/loads/").await.len() < 3 {}
    run(&cloud, &format!("{GC} --delete")).await;
    load.stdin.take().unwrap().write_all(&cloud.object("s3://uploads/scan.json").await).await.unwrap();
    assert!(load.wait().await.unwrap().success());
    assert_eq!(text(&cloud.restored(TABLE).await[0], "small"), noise(100, 1));
}

#[tokio::test]
async fn nothing_is_deleted_while_a_load_with_an_unreadable_entry_may_be_at_work() {
    for sign_of_work in ["ledger/holds/later/0001-0s", "ledger/active/table/later"] {
        let cloud = Cloud::new().await;
        scan_of_orphans(&cloud).await;
        cloud.put("work", sign_of_work, "").await;
        cloud.put("work", "ledger/loads/later.json", r#"{"version": 2}"#).await;
        let refused = run(&cloud, &format!("{GC} --delete")).await;
        assert!(refused.stderr.contains("needs a later release"), "{}", refused.stderr);
        assert_eq!((refused.status, stored(&cloud).await), (1, (1, 3)));

        cloud.proxy.inject(|call| match call.operation.ends_with("later.json") {
            true => Fault::Header("last-modified", "Mon, 01 Jan 2024 00:00:00 GMT"),
            false => Fault::None,
        });
        run(&cloud, &format!("{GC} --delete")).await;
        assert_eq!(stored(&cloud).await, (0, 1));
    }
}

#[tokio::test]
async fn a_record_whose_object_has_been_collected_is_rejected() {
    let cloud = Cloud::new().await;
    let load = scan_of_orphans(&cloud).await;
    run(&cloud, &format!("{GC} --delete")).await;
    let codes: Vec<_> = cloud.run(load).await.first_rejects.into_iter().map(|reject| reject.code).collect();
    assert_eq!((codes, cloud.restored(TABLE).await.len()), (vec!["missing_value".to_owned()], 1));
}

#[tokio::test]
async fn a_raw_scan_takes_one_loan_for_all_its_parts_and_warns_of_objects_that_it_cannot_borrow() {
    let cloud = Cloud::new().await;
    cloud.load("a.csv", file("a", 1), BOTH).await;
    cloud.load("b.csv", file("b", 2), BOTH).await;
    cloud.file("scan.json", raw_export(&cloud));
    let warning = "which is not the work bucket";
    let unguarded = run(&cloud, "load scan.json --table things").await.stdout;
    assert_eq!(unguarded.matches(warning).count(), 1, "{unguarded}");

    let guarded = run(&cloud, "load scan.json --table things --work-bucket work").await.stdout;
    assert!(!guarded.contains(warning), "{guarded}");
    assert_eq!(cloud.keys("ledger/loans/").await.len(), 3, "one for each load's objects, and one for the parts");
}
