//! Ledger format 1. `tests/ledger-1` holds the work buckets of two half-done loads, and never changes.

use std::path::{Path, PathBuf};

use riffle::{Load, Status};

use crate::support::{Cloud, TABLE, answer, counts, rows, text};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ledger-1").join(name)
}

async fn check_that_just_the_rest_was_written(cloud: &Cloud, name: &str) {
    let (before, now) =
        (std::fs::read_to_string(fixture(name).with_extension("written")).unwrap(), cloud.stored(TABLE).await);
    let mut keys: Vec<usize> =
        before.lines().chain(now.iter().map(|it| text(it, "sk"))).map(|it| it.parse().unwrap()).collect();
    keys.sort_unstable();
    assert_eq!(keys, Vec::from_iter(0..120));
}

/// Gives the load's id. A file's name is its key, with `+` for `/`.
async fn restore_work_bucket(cloud: &Cloud, name: &str) -> String {
    let table = cloud.dynamodb.describe_table().table_name(TABLE).send().await.unwrap().table.unwrap();
    for file in std::fs::read_dir(fixture(name)).unwrap().map(|file| file.unwrap().path()) {
        let mut content = std::fs::read(&file).unwrap();
        if let Ok(text) = str::from_utf8(&content) {
            content = text.replace("TABLE_ID", table.table_id().unwrap()).into();
        }
        cloud.put("work", &file.file_name().unwrap().to_str().unwrap().replace('+', "/"), content).await;
    }
    cloud.only_load().await
}

#[tokio::test]
async fn a_load_that_reads_its_object_again_is_resumed_by_its_event() {
    let mut cloud = Cloud::new().await;
    let id = restore_work_bucket(&cloud, "direct").await;
    let event = cloud.upload_version("a.csv", "1", rows(120) + ",no key\n").await;
    let report = answer(&cloud.function(""), &event, 60.0).await.report;
    assert_eq!((report.status, counts(&report), report.id), (Status::LoadedWithRejects, [121, 120, 0, 1, 0], id));
    check_that_just_the_rest_was_written(&cloud, "direct").await;
}

#[tokio::test]
async fn a_staged_load_is_resumed_with_what_its_workers_did() {
    let cloud = Cloud::new().await;
    let id = restore_work_bucket(&cloud, "staged").await;
    let report = cloud.run(Load::resume("work", &id)).await;
    assert_eq!((report.status, counts(&report)), (Status::LoadedWithRejects, [121, 120, 0, 1, 0]));
    check_that_just_the_rest_was_written(&cloud, "staged").await;
}
