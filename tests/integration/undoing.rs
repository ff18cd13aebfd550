//! `riffle undo`, and how long it can be done.

use std::time::Duration;

use futures::FutureExt;
use riffle::{Load, Report, Source, Status};
use serde_json::json;

use crate::support::command::run;
use crate::support::mirror::{MIRROR, SKIP, catalogue, changes, has_warning, is_write};
use crate::support::proxy::{Fault, denied};
use crate::support::{Cloud, TABLE, answer, ends, lines, noise, settings, text};

/// The second night changes p2 and p3, adds p6 and p7, and lacks p0 and p1.
async fn two_nights(rule: &str) -> (Cloud, Report) {
    let cloud = Cloud::new().await;
    cloud.load("a.csv", catalogue(0..6, |_| 1), "").await;
    let report = cloud.load("b.csv", catalogue(2..8, |n| 1 + usize::from(n < 4)), rule).await;
    (cloud, report)
}

async fn prices(cloud: &Cloud) -> String {
    cloud.prices().await.iter().map(|(pk, price)| format!("{pk}={price} ")).collect::<String>().trim_end().to_owned()
}

#[tokio::test]
async fn the_command_takes_a_mirror_back_and_status_says_until_when() {
    let (cloud, report) = two_nights(MIRROR).await;
    let until = report.undo_until.unwrap();
    for line in ["status --work-bucket work".to_owned(), format!("status {} --work-bucket work", report.id)] {
        assert!(run(&cloud, &line).await.stdout.contains(&until), "{line}");
    }
    let undo = format!("undo {} --work-bucket work --json", report.id);
    assert_eq!(run(&cloud, &undo).await.status, 2);
    for expected in [[6, 0, 0, 0], [0, 0, 6, 0]] {
        let undone = run(&cloud, &format!("{undo} --allow-deletes")).await.report();
        assert_eq!((undone.status, ends(&undone), &undone.warnings[..]), (Status::Loaded, expected, &[][..]));
        assert!(undone.id != report.id && undone.undoes.as_ref() == Some(&report.id));
        assert_eq!(prices(&cloud).await, "p0=1 p1=1 p2=1 p3=1 p4=1 p5=1");
    }
    for line in ["status --work-bucket work".to_owned(), format!("status {} --work-bucket work", report.id)] {
        let shown = run(&cloud, &line).await.stdout;
        assert!(shown.contains(" undone ") && !shown.contains(&until), "{shown}");
    }
}

#[tokio::test]
async fn what_an_application_wrote_since_stays_and_its_reject_can_be_loaded() {
    let (cloud, report) = two_nights(MIRROR).await;
    cloud.put_item(&[("pk", "p0"), ("sk", "item"), ("price", "9")]).await;
    cloud.put_item(&[("pk", "p2"), ("sk", "item"), ("price", "2"), ("views", "1")]).await;
    // These two land after the undo has read their items, so only its conditions can see them.
    let late =
        [("p3", "8"), ("p6", "7")].map(|(pk, price)| cloud.put_item(&[("pk", pk), ("sk", "item"), ("price", price)]));
    let late = futures::future::join_all(late).map(drop).shared();
    cloud.proxy.inject(move |call| if is_write(call) { Fault::After(late.clone().boxed()) } else { Fault::None });
    let ran =
        run(&cloud, &format!("undo {} --work-bucket work --allow-deletes --json --rejects left.jsonl", report.id))
            .await;
    assert_eq!((ran.status, ends(&ran.report())), (3, [2, 0, 0, 4]));
    assert!(ran.report().first_rejects.iter().all(|reject| reject.code == "changed_since"));
    assert_eq!(prices(&cloud).await, "p0=9 p1=1 p2=2 p3=8 p4=1 p5=1 p6=7");
    assert_eq!(run(&cloud, "load left.jsonl --table things --allow-deletes").await.status, 0);
    assert_eq!(prices(&cloud).await, "p0=1 p1=1 p2=1 p3=1 p4=1 p5=1");
}

#[tokio::test]
async fn after_a_merge_only_its_own_attributes_are_put_back() {
    let cloud = Cloud::new().await;
    cloud.load("a.csv", "pk,sk,price,old,views\np0,a,1,x,1\np1,a,1,x,1\n", "").await;
    let rule = format!("{MIRROR}mode = 'merge'\nremove_marker = '-'");
    let report = cloud.load("b.csv", "pk,sk,price,old,new\np0,a,2,-,y\np1,a,2,-,y\n", &rule).await;
    cloud.load("c.csv", "pk,sk,views,new\np0,a,5,\np1,a,5,z\n", "mode = 'merge'").await;
    assert_eq!(ends(&cloud.undo(&report).await), [1, 0, 0, 1]);
    let items = cloud.stored(TABLE).await;
    assert_eq!((items[0].len(), ["price", "old", "views"].map(|name| text(&items[0], name))), (5, ["1", "x", "5"]));
    assert_eq!(["price", "new"].map(|name| text(&items[1], name)), ["2", "z"]);
}

#[tokio::test]
async fn an_item_with_more_attributes_than_a_condition_holds_is_deleted_and_put_back() {
    let cloud = Cloud::new().await;
    let wide = |pk: &str, value: u32| {
        let attributes = (0..400).map(|n| (format!("a{value}.{n}"), json!(value)));
        attributes.chain([("pk".to_owned(), json!(pk)), ("sk".to_owned(), json!("a"))]).collect()
    };
    cloud.load("a.jsonl", lines([wide("p0", 1), wide("p1", 1)]), "").await;
    let before = cloud.stored(TABLE).await;
    let report = cloud.load("b.jsonl", lines([wide("p1", 2)]), MIRROR).await;
    assert_eq!((report.items.deleted, ends(&cloud.undo(&report).await)), (1, [2, 0, 0, 0]));
    assert!(cloud.stored(TABLE).await == before);
}

#[tokio::test]
async fn a_load_that_stopped_halfway_is_closed_and_taken_back() {
    let cloud = Cloud::new().await;
    cloud.load("a.csv", catalogue(0..100, |_| 1), "").await;
    let before = cloud.stored(TABLE).await;
    cloud.proxy.allow(25, denied);
    let report = cloud.load("b.csv", catalogue(5..100, |_| 2), MIRROR).await;
    cloud.proxy.behave();
    let undone = cloud.undo(&report).await;
    assert_eq!(
        (undone.status, undone.records.written, undone.records.read),
        (Status::Loaded, report.records.written, 100)
    );
    assert!(has_warning(&cloud.run(Load::resume("work", &report.id)).await, "cannot be resumed"));
    assert!(report.records.written > 0 && cloud.stored(TABLE).await == before);
}

#[tokio::test]
async fn a_load_that_compared_again_keeps_the_old_items_of_both_times() {
    let cloud = Cloud::new().await;
    cloud.load("a.csv", catalogue(0..100, |_| 1), "").await;
    let before = cloud.stored(TABLE).await;
    cloud.proxy.allow(25, denied);
    let stopped = cloud.load("b.csv", catalogue(5..100, |_| 2), MIRROR).await;
    cloud.proxy.behave();
    let report = cloud.run(Load::resume("work", &stopped.id).max_deletes("5".parse().ok())).await;
    let written = stopped.records.written;
    assert_eq!(changes(&report), [0, 95 - written, written, 5]);
    assert!(written > 0 && has_warning(&report, &format!("leave out the {written} items written")), "{report:?}");
    let undone = cloud.undo(&report).await;
    assert_eq!((undone.records.written, &undone.warnings[..]), (100, &[][..]));
    assert!(cloud.stored(TABLE).await == before);
}

#[tokio::test]
async fn a_merge_that_compared_again_is_put_back_from_both_its_lines() {
    let cloud = Cloud::new().await;
    cloud.load("a.csv", "pk,sk,x,y\np0,a,0,0\np1,a,0,0\n", "").await;
    cloud.proxy.inject(|call| if call.operation == "DeleteItem" { denied() } else { Fault::None });
    let stopped = cloud.load("b.csv", "pk,sk,x,y,z\np0,a,1,1,1\n", &format!("{MIRROR}mode = 'merge'")).await;
    cloud.proxy.behave();
    cloud.load("c.csv", "pk,sk,x\np0,a,app\n", "mode = 'merge'").await;
    let report = cloud.run(Load::resume("work", &stopped.id).max_deletes("5".parse().ok())).await;
    assert_eq!((changes(&report), cloud.undo(&report).await.status), ([0, 1, 0, 1], Status::Loaded));
    let items = cloud.stored(TABLE).await;
    assert_eq!((items.len(), items[0].len(), ["x", "y"].map(|name| text(&items[0], name))), (2, 4, ["app", "0"]));
}

#[tokio::test]
async fn an_undo_that_cannot_be_says_why() {
    for (rule, why) in [(SKIP, "kept no old items"), (&format!("{MIRROR}undo_for = '0s'"), "kept no old items")] {
        let (cloud, report) = two_nights(rule).await;
        let undone = cloud.undo(&report).await;
        assert!(undone.code.as_deref() == Some("cannot_undo") && undone.error.unwrap().contains(why), "{rule}");
        assert!(report.undo_until.is_none() && cloud.keys("undo/").await.is_empty());
    }
    let (cloud, report) = two_nights("undo_for = '1d'").await;
    let again =
        cloud.run(Load::new(Source::Path(cloud.folder.path().join("b.csv")), settings("undo_for = '1d'"))).await;
    assert!(cloud.undo(&again).await.error.unwrap().contains("changed nothing"));
    cloud.dynamodb.delete_table().table_name(TABLE).send().await.unwrap();
    cloud.local.create_table(TABLE, "pk:S,sk:S").await.unwrap();
    assert!(cloud.undo(&report).await.error.unwrap().contains("has been replaced"));
}

#[tokio::test]
async fn gc_keeps_the_values_that_an_undo_needs_until_its_data_expires() {
    for policy in ["offload", "split"] {
        let cloud = Cloud::new().await;
        let night = |seed| lines([json!({"pk": "p", "sk": "a", "body": noise(450_000, seed)})]);
        let rule = |time| format!("oversize = '{policy}'\nundo_for = '{time}'");
        let collect =
            async || run(&cloud, "gc --table things --work-bucket work --older-than 0s --delete").await.stderr;
        cloud.load("a.jsonl", night(1), &rule("0s")).await;
        let report = cloud.load("b.jsonl", night(2), &rule("1h")).await;
        assert!(collect().await.contains("which an undo or a comparison may need: 1"));
        assert_eq!(cloud.undo(&report).await.status, Status::Loaded);
        assert!(collect().await.contains("orphans deleted: 1"));
        assert_eq!(text(&cloud.restored(TABLE).await[0], "body"), noise(450_000, 1));

        cloud.load("c.jsonl", night(3), &rule("0s")).await;
        let brief = cloud.load("d.jsonl", night(4), &rule("1s")).await;
        // The tests' grace after the undo time is two seconds, and S3's times are whole.
        tokio::time::sleep(Duration::from_secs(5)).await;
        assert!(cloud.undo(&brief).await.error.unwrap().contains("were kept until"));
        answer(&cloud.function(""), &json!({"riffle": "sweep"}), 60.0).await;
        for prefix in ["undo/", "ledger/holds/"] {
            let keys = cloud.keys(prefix).await;
            assert!(!keys.is_empty() && keys.iter().all(|key| key.contains(&report.id)), "{keys:?}");
        }
        assert!(collect().await.contains("orphans deleted: 1"));
    }
}
