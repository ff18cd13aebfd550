//! `riffle local`, with a folder for its data and one to watch.

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use crate::support::command::{riffle, run};
use crate::support::{Cloud, noise, rows};

const LOCAL: &str = "local --port 0 --data data --watch inbox --json";

/// Also gives its endpoint.
async fn start(cloud: &Cloud, flags: &str) -> (Child, String) {
    let mut child = riffle(cloud, &format!("{LOCAL} {flags}")).spawn().unwrap();
    let mut greeting = String::new();
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut greeting).await.unwrap();
    let endpoint = greeting.split([' ', ',']).find(|word| word.starts_with("http://127.0.0.1:"));
    (child, endpoint.unwrap_or_else(|| panic!("{greeting}")).to_owned())
}

async fn next_source(child: &mut Child) -> String {
    let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next_line().await.unwrap().unwrap();
    serde_json::from_str::<riffle::Report>(&line).unwrap().source
}

#[tokio::test]
async fn dropped_files_are_loaded_once_and_what_they_stored_outlives_the_process() {
    let cloud = Cloud::new().await;
    let value = noise(600_000, 1);
    cloud.file("inbox/first.csv", format!("pk,v\nlarge,{value}\n"));
    cloud.file("inbox/~$first.xlsx", "a lock");
    let (mut first, _) = start(&cloud, "--key pk:S --create posts=id:N").await;
    assert_eq!(next_source(&mut first).await, "s3://uploads/first.csv");
    assert!(run(&cloud, LOCAL).await.stderr.contains("another riffle local has data"));
    first.kill().await.unwrap();
    assert!(run(&cloud, &format!("{LOCAL} --key id:N")).await.stderr.contains("exists already, with the key pk:S"));

    let (mut second, endpoint) = start(&cloud, "").await;
    cloud.file("inbox/may/second.csv", rows(1));
    assert_eq!(next_source(&mut second).await, "s3://uploads/may/second.csv");
    let found = run(&cloud, &format!("get --table riffle large --work-bucket work --endpoint-url {endpoint}")).await;
    assert!(found.stdout.contains(&value), "{}", found.stderr);
    assert_eq!(run(&cloud, &format!("export --table posts --endpoint-url {endpoint}")).await.status, 0);
}

#[tokio::test]
async fn a_load_that_was_cut_short_is_finished_by_the_next_run() {
    let cloud = Cloud::new().await;
    cloud.file("inbox/a.csv", rows(40));
    let (mut first, endpoint) = start(&cloud, "--max-wcu 10").await;
    while run(&cloud, &format!("export --table riffle --endpoint-url {endpoint}")).await.stdout.is_empty() {}
    first.kill().await.unwrap();
    let (mut second, endpoint) = start(&cloud, "").await;
    assert_eq!(next_source(&mut second).await, "s3://uploads/a.csv");
    assert_eq!(
        run(&cloud, &format!("export --table riffle --endpoint-url {endpoint}")).await.stdout.lines().count(),
        40
    );
    assert_eq!(run(&cloud, "local --port 0 --watch inbox --data inbox/data").await.status, 2);
}

/// The folder holds a finished load with an offloaded value, and a load of 30 rows that a kill cut short.
#[tokio::test]
async fn a_released_data_folder_opens_whole() {
    let cloud = Cloud::new().await;
    let archive = std::fs::File::open(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/local-data-1.zip")).unwrap();
    zip::ZipArchive::new(archive).unwrap().extract(cloud.folder.path()).unwrap();
    let (mut local, endpoint) = start(&cloud, "").await;
    assert_eq!(next_source(&mut local).await, "s3://uploads/second.csv");
    let items = run(&cloud, &format!("export --table riffle --work-bucket work --endpoint-url {endpoint}")).await;
    assert_eq!(items.stdout.lines().count(), 31);
    assert!(items.stdout.contains(r#""body":"an offloaded value""#));
}
