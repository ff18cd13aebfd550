//! A file or a table that is replaced while a load is at work.

use std::fs::{self, File};
use std::path::Path;
use std::time::SystemTime;

use riffle::{Load, Report, Source, Status};
use tokio_util::sync::CancellationToken;

use crate::support::proxy::Fault;
use crate::support::{Cloud, TABLE, rows, settings};

/// Loads a file, and changes it after it is opened and before it is read.
async fn load_and_change(cloud: &Cloud, change: fn(&Path)) -> Report {
    let path = cloud.file("a.csv", rows(100));
    File::open(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    let mut unchanged = Some(path.clone());
    cloud.proxy.inject(move |call| {
        if let Some(path) = unchanged.take_if(|_| call.operation.starts_with("PUT /work/ledger")) {
            change(&path);
        }
        Fault::None
    });
    cloud.run(Load::new(Source::Path(path), settings(""))).await
}

#[tokio::test]
async fn a_file_that_is_rewritten_while_it_is_read_fails_before_any_write() {
    let cloud = Cloud::new().await;
    let changes: [fn(&Path); 3] = [
        |path| fs::write(path, rows(100).replace("user", "USER")).unwrap(),
        |path| fs::write(path, rows(50)).unwrap(),
        |path| fs::write(path, rows(150)).unwrap(),
    ];
    for change in changes {
        let report = load_and_change(&cloud, change).await;
        assert_eq!((report.code.as_deref(), cloud.proxy.landed()), (Some("source_changed"), 0));
    }
}

#[tokio::test]
async fn a_file_that_is_replaced_by_a_rename_loads_as_it_was_opened() {
    let cloud = Cloud::new().await;
    let rename_over = |path: &Path| {
        fs::write(path.with_extension("new"), rows(50)).unwrap();
        fs::rename(path.with_extension("new"), path).unwrap();
    };
    let report = load_and_change(&cloud, rename_over).await;
    assert_eq!((report.status, cloud.stored(TABLE).await.len()), (Status::Loaded, 100));
}

#[tokio::test]
async fn a_table_that_is_replaced_between_two_writes_fails_the_load() {
    let cloud = Cloud::new().await;
    let replaced = CancellationToken::new();
    let hold_back = replaced.clone();
    let mut batches = 0;
    cloud.proxy.inject(move |call| {
        batches += usize::from(!call.items.is_empty());
        let is_held = batches > 1 && !call.items.is_empty();
        if is_held { Fault::After(Box::pin(hold_back.clone().cancelled_owned())) } else { Fault::None }
    });
    let replace = async {
        while cloud.stored(TABLE).await.is_empty() {}
        cloud.dynamodb.delete_table().table_name(TABLE).send().await.unwrap();
        cloud.local.create_table(TABLE, "pk:S,sk:S").await.unwrap();
        replaced.cancel();
    };
    let (report, ()) = tokio::join!(cloud.load("a.csv", rows(100), ""), replace);
    assert_eq!(report.code.as_deref(), Some("table_replaced"));
}

/// The test starts itself again, as it needs a standard input of its own.
#[tokio::test]
async fn standard_input_is_read_from_where_the_program_left_it() {
    const IS_CHILD: &str = "READS_A_PREAMBLE";
    let cloud = Cloud::new().await;
    if std::env::var_os(IS_CHILD).is_some() {
        std::io::stdin().read_line(&mut String::new()).unwrap();
        assert_eq!(cloud.run(Load::new(Source::Stdin, settings(""))).await.records.written, 100);
        return;
    }
    let input = File::open(cloud.file("a.csv", format!("a preamble\n{}", rows(100)))).unwrap();
    let mut child = tokio::process::Command::new(std::env::current_exe().unwrap());
    child.arg("standard_input_is_read_from_where").env(IS_CHILD, "1").stdin(input);
    let output = String::from_utf8(child.output().await.unwrap().stdout).unwrap();
    assert!(output.contains("ok. 1 passed"), "{output}");
}
