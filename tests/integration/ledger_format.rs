//! What earlier releases stored. The fixtures never change, and every release must finish their loads.
//!
//! `tests/ledger-1` has ledger format 1 with staged format 1. `tests/staged-2` has staged format 2, with every
//! action, an offloaded value, workers, and each kind of cursor. `tests/compared-1` has a mirror with undo format 1. A
//! file's name is its key, with `+` for `/`.

use std::path::{Path, PathBuf};

use aws_sdk_dynamodb::types::AttributeValue;
use riffle::{Load, Report, Source, Status};

use crate::support::mirror::changes;
use crate::support::proxy::denied;
use crate::support::{Cloud, Item, TABLE, answer, counts, noise, rows, s, settings, text};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(name)
}

/// `NAME.written` lists the sort keys that had been written when the fixture was made.
async fn check_that_just_the_rest_was_written(cloud: &Cloud, name: &str, count: usize) {
    let before = std::fs::read_to_string(fixture(name).with_extension("written")).unwrap();
    let now = cloud.stored(TABLE).await;
    let mut keys: Vec<usize> =
        before.lines().chain(now.iter().map(|it| text(it, "sk"))).map(|it| it.parse().unwrap()).collect();
    keys.sort_unstable();
    assert_eq!(keys, Vec::from_iter(0..count));
}

async fn restore_bucket(cloud: &Cloud, bucket: &str, folder: &Path) {
    let table = cloud.dynamodb.describe_table().table_name(TABLE).send().await.unwrap().table.unwrap();
    for file in std::fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()) {
        let mut content = std::fs::read(&file).unwrap();
        if let Ok(text) = str::from_utf8(&content) {
            content = text.replace("TABLE_ID", table.table_id().unwrap()).into();
        }
        cloud.put(bucket, &file.file_name().unwrap().to_str().unwrap().replace('+', "/"), content).await;
    }
}

#[tokio::test]
async fn a_load_that_reads_its_object_again_is_resumed_by_its_event() {
    let mut cloud = Cloud::new().await;
    restore_bucket(&cloud, "work", &fixture("ledger-1/direct")).await;
    let id = cloud.only_load().await;
    let event = cloud.upload_version("a.csv", "1", rows(120) + ",no key\n").await;
    let report = answer(&cloud.function(""), &event, 60.0).await.report;
    assert_eq!((report.status, counts(&report), report.id), (Status::LoadedWithRejects, [121, 120, 0, 1, 0], id));
    check_that_just_the_rest_was_written(&cloud, "ledger-1/direct", 120).await;
}

#[tokio::test]
async fn a_staged_load_is_resumed_with_what_its_workers_did() {
    let cloud = Cloud::new().await;
    restore_bucket(&cloud, "work", &fixture("ledger-1/staged")).await;
    let report = cloud.run(Load::resume("work", &cloud.only_load().await)).await;
    assert_eq!((report.status, counts(&report)), (Status::LoadedWithRejects, [121, 120, 0, 1, 0]));
    check_that_just_the_rest_was_written(&cloud, "ledger-1/staged", 120).await;
}

/// Resumes a load of `tests/staged-2`.
async fn finish(cloud: &Cloud, name: &str) -> Report {
    for bucket in std::fs::read_dir(fixture("staged-2").join(name)).unwrap().map(Result::unwrap) {
        restore_bucket(cloud, bucket.file_name().to_str().unwrap(), &bucket.path()).await;
    }
    cloud.run(Load::resume("work", &cloud.only_load().await)).await
}

fn item(row: usize, version: usize, more: &[(&str, &str)]) -> Item {
    let mut item: Item = more.iter().map(|(name, value)| ((*name).to_owned(), s(*value))).collect();
    item.insert("pk".to_owned(), s(format!("user{row}")));
    item.entry("sk".to_owned()).or_insert(s(row.to_string()));
    item.insert("v".to_owned(), AttributeValue::N(version.to_string()));
    item
}

/// Each load has 120 records, whose `v` is their row plus 10. The table has items for the first three.
#[tokio::test]
async fn staged_records_keep_their_actions() {
    const OLD: &[(&str, &str)] = &[("old", "x")];
    const MINE: &[(&str, &str)] = &[("mine", "x")];
    let before = |row: usize| item(row, [1, 1, 99][row], &[OLD, MINE].concat());
    let loaded = |row: usize| item(row, row + 10, &[]);
    for mode in ["put", "insert", "newer", "update", "merge"] {
        let cloud = Cloud::new().await;
        for row in 0..3 {
            cloud.dynamodb.put_item().table_name(TABLE).set_item(Some(before(row))).send().await.unwrap();
        }
        let expected_at = |row: usize| match (mode, row) {
            ("put", 0) | ("update", 3..) => None,
            ("put" | "newer", 2) | ("insert", ..3) => Some(before(row)),
            ("put", 7) => Some(item(row, row + 10, &[("body", "a large value")])),
            ("update", _) => Some(item(row, row + 10, &[OLD, MINE].concat())),
            ("merge", ..3) => Some(item(row, row + 10, MINE)),
            _ => Some(loaded(row)),
        };
        let mut expected: Vec<Item> = (0..120).filter_map(expected_at).collect();
        if mode == "merge" {
            let copy = |row| Item::from([("pk".to_owned(), s(format!("user{row}"))), ("sk".to_owned(), s("copy"))]);
            expected.extend((0..120).map(copy));
        }
        expected.sort_by_cached_key(|item| format!("{:?} {:?}", item.get("pk"), item.get("sk")));

        let report = finish(&cloud, mode).await;
        assert_eq!(cloud.restored(TABLE).await, expected, "{mode}");
        assert_eq!((report.error, report.records.read, report.records.pending), (None, 120, 0), "{mode}");
        assert_eq!(cloud.keys("values/").await.len(), usize::from(mode == "put"));
    }
}

#[tokio::test]
async fn workers_that_finished_paused_failed_or_never_began_are_all_accounted_for() {
    let cloud = Cloud::new().await;
    let report = finish(&cloud, "workers").await;
    assert_eq!((report.status, counts(&report), report.workers), (Status::LoadedWithRejects, [301, 300, 0, 1, 0], 4));
    assert!(report.warnings[0].starts_with("a worker failed"), "{:?}", report.warnings);
    check_that_just_the_rest_was_written(&cloud, "staged-2/workers", 300).await;
}

#[tokio::test]
async fn staging_goes_on_from_each_kind_of_cursor() {
    for name in ["text-cursor", "parquet-cursor", "export-cursor"] {
        let cloud = Cloud::new().await;
        let report = finish(&cloud, name).await;
        assert_eq!((report.status, counts(&report)), (Status::Loaded, [300, 300, 0, 0, 0]), "{name}");
        assert_eq!(cloud.stored(TABLE).await.len(), 300, "{name}");
    }
}

/// The file has a record that `--type n=N` rejected, and a note from below the data.
#[tokio::test]
async fn released_rejects_are_read_again_as_what_they_were() {
    let cloud = Cloud::with_key("pk:S").await;
    let report = cloud.run(Load::new(Source::Path(fixture("rejects-1.jsonl")), settings(""))).await;
    assert_eq!(counts(&report), [2, 1, 0, 1, 0]);
    assert!(report.first_rejects[0].reason.starts_with("the row seems to be a note"));
    assert_eq!(text(&cloud.stored(TABLE).await[0], "n"), "x");
}

/// The mirror has changed p2 and p3 and added p6 and p7, and has yet to delete p0 and p1.
#[tokio::test]
async fn a_stopped_mirror_is_finished_from_its_staged_deletes_or_undone() {
    for resumes in [true, false] {
        let cloud = Cloud::new().await;
        for n in 0..8 {
            let price = if (2..4).contains(&n) { "2" } else { "1" };
            cloud.put_item(&[("pk", &format!("p{n}")), ("sk", "item"), ("price", price)]).await;
        }
        restore_bucket(&cloud, "work", &fixture("compared-1")).await;
        let id = cloud.only_load().await;
        if resumes {
            let report = cloud.run(Load::resume("work", &id)).await;
            assert_eq!((report.status, changes(&report), report.items.deleted), (Status::Loaded, [2, 2, 2, 2], 2));
        }
        assert_eq!(cloud.run(Load::undo("work", &id)).await.status, Status::Loaded);
        assert_eq!(cloud.prices().await, (0..6).map(|n| (format!("p{n}"), "1".to_owned())).collect());
    }
}

#[tokio::test]
async fn a_load_with_offloaded_values_is_not_resumed_with_another_way_of_compressing() {
    let cloud = Cloud::new().await;
    cloud.proxy.allow(0, denied);
    let id = cloud.load("a.csv", format!("pk,sk,v\na,1,{}\n", noise(900_000, 1)), "").await.id;
    let key = format!("ledger/loads/{id}.json");
    let entry = String::from_utf8(cloud.object(&format!("s3://work/{key}")).await).unwrap();
    cloud.put("work", &key, entry.replace(r#""measures_compression":true"#, r#""measures_compression":false"#)).await;
    cloud.proxy.behave();
    assert_eq!(cloud.run(Load::resume("work", &id)).await.code.as_deref(), Some("source_changed"));
}
