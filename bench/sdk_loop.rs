//! The benchmark's baseline: the least code that sends a file through the SDK, concurrently and in
//! file order. It reads only CSV without quotes, whose key is `pk` and `sk`.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::time::Duration;

use aws_config::BehaviorVersion;
use aws_config::retry::RetryConfig;
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::types::{AttributeValue, PutRequest, WriteRequest};
use tokio::task::JoinSet;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const REQUESTS_IN_FLIGHT: usize = 64;

#[tokio::main]
async fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let (path, table) = arguments.next().zip(arguments.next()).ok_or("usage: sdk_loop FILE TABLE [--mode MODE]")?;
    let mode = arguments.nth(1);
    let config = aws_config::defaults(BehaviorVersion::latest()).retry_config(RetryConfig::disabled()).load().await;
    let client = Client::new(&config);
    let mut lines = BufReader::new(File::open(path)?).lines().peekable();
    let header = lines.next().ok_or("the file is empty")??;
    let mut requests = JoinSet::new();
    while lines.peek().is_some() {
        if requests.len() == REQUESTS_IN_FLIGHT {
            requests.join_next().await.transpose()?.transpose()?;
        }
        let call = (client.clone(), table.clone());
        match mode.as_deref() {
            Some("insert") => requests.spawn(insert(call, item(&header, &lines.next().ok_or("no row")??))),
            Some("merge") => requests.spawn(merge(call, item(&header, &lines.next().ok_or("no row")??))),
            _ => requests.spawn(write(call, header.clone(), lines.by_ref().take(25).collect::<std::io::Result<_>>()?)),
        };
    }
    requests.join_all().await.into_iter().collect()
}

fn item(header: &str, row: &str) -> HashMap<String, AttributeValue> {
    let cells = header.split(',').zip(row.split(','));
    cells.map(|(name, cell)| (name.to_owned(), AttributeValue::S(cell.to_owned()))).collect()
}

fn request(header: &str, row: &str) -> Result<WriteRequest> {
    Ok(WriteRequest::builder().put_request(PutRequest::builder().set_item(Some(item(header, row))).build()?).build())
}

/// This and `merge` do not retry, so they are for a table that never throttles.
async fn insert((client, table): (Client, String), item: HashMap<String, AttributeValue>) -> Result<()> {
    let request = client.put_item().table_name(table).set_item(Some(item));
    request.condition_expression("attribute_not_exists(pk)").send().await?;
    Ok(())
}

async fn merge((client, table): (Client, String), item: HashMap<String, AttributeValue>) -> Result<()> {
    let mut request = client.update_item().table_name(table);
    let mut clauses = Vec::new();
    for (place, (name, value)) in item.into_iter().enumerate() {
        if ["pk", "sk"].contains(&name.as_str()) {
            request = request.key(name, value);
        } else {
            clauses.push(format!("#{place}=:{place}"));
            request = request.expression_attribute_names(format!("#{place}"), name);
            request = request.expression_attribute_values(format!(":{place}"), value);
        }
    }
    request.update_expression(format!("SET {}", clauses.join(","))).send().await?;
    Ok(())
}

async fn write((client, table): (Client, String), header: String, rows: Vec<String>) -> Result<()> {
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
