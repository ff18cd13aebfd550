//! The benchmark's baseline: the least code that sends a file through the SDK, concurrently and in
//! file order. It reads only CSV without quotes.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::time::Duration;

use aws_config::BehaviorVersion;
use aws_config::retry::RetryConfig;
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::types::{AttributeValue, PutRequest, WriteRequest};
use tokio::task::JoinSet;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const BATCHES_IN_FLIGHT: usize = 64;

#[tokio::main]
async fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let (path, table) = arguments.next().zip(arguments.next()).ok_or("usage: sdk_loop FILE TABLE")?;
    let config = aws_config::defaults(BehaviorVersion::latest()).retry_config(RetryConfig::disabled()).load().await;
    let client = Client::new(&config);
    let mut lines = BufReader::new(File::open(path)?).lines().peekable();
    let header = lines.next().ok_or("the file is empty")??;
    let mut batches = JoinSet::new();
    while lines.peek().is_some() {
        if batches.len() == BATCHES_IN_FLIGHT {
            batches.join_next().await.transpose()?.transpose()?;
        }
        let rows = lines.by_ref().take(25).collect::<std::io::Result<_>>()?;
        batches.spawn(write(client.clone(), table.clone(), header.clone(), rows));
    }
    batches.join_all().await.into_iter().collect()
}

fn request(header: &str, row: &str) -> Result<WriteRequest> {
    let cells = header.split(',').zip(row.split(','));
    let item = cells.map(|(name, cell)| (name.to_owned(), AttributeValue::S(cell.to_owned()))).collect();
    Ok(WriteRequest::builder().put_request(PutRequest::builder().set_item(Some(item)).build()?).build())
}

async fn write(client: Client, table: String, header: String, rows: Vec<String>) -> Result<()> {
    let mut unprocessed: Option<Vec<WriteRequest>> = None;
    for attempt in 0.. {
        let whole_batch = || rows.iter().map(|row| request(&header, row)).collect();
        let requests = unprocessed.clone().map_or_else(whole_batch, Ok)?;
        match client.batch_write_item().request_items(&table, requests).send().await {
            Ok(answer) => match answer.unprocessed_items.and_then(|mut tables| tables.remove(&table)) {
                Some(rest) if !rest.is_empty() => unprocessed = Some(rest),
                _ => break,
            },
            Err(error)
                if error.as_service_error().is_some_and(|it| it.is_provisioned_throughput_exceeded_exception()) => {}
            Err(error) => return Err(error.into()),
        }
        tokio::time::sleep(Duration::from_millis(fastrand::u64(..50 << attempt.min(5)))).await;
    }
    Ok(())
}
