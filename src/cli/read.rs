//! `riffle get` and `riffle export`

use std::io::{self, BufWriter, Write};
use std::num::NonZeroU32;

use tokio::sync::mpsc;

use super::account::Account;
use super::output::{Exit, Stop, check_output, inert_json};
use crate::model::{Item, Plain, Value, is_tombstone};
use crate::readback::Restorer;
use crate::settings::parse_units;
use crate::transform::key_from_text;

#[derive(clap::Args)]
pub(super) struct GetArguments {
    /// The partition key's value, in base64 if it is binary
    #[arg(value_name = "PK", allow_negative_numbers = true)]
    partition_key: String,

    /// The sort key's value, if the table has one
    #[arg(value_name = "SK", allow_negative_numbers = true)]
    sort_key: Option<String>,

    #[command(flatten)]
    reading: Reading,
}

#[derive(clap::Args)]
pub(super) struct ExportArguments {
    #[command(flatten)]
    reading: Reading,

    /// The most read units a second; by default 80% of any limit that the table has
    #[arg(long, value_name = "N", value_parser = parse_units)]
    max_rcu: Option<NonZeroU32>,
}

#[derive(clap::Args)]
struct Reading {
    /// The table to read; by default the stack's
    #[arg(long, value_name = "NAME")]
    table: Option<String>,

    /// A bucket from which offloaded values may be fetched; repeatable; by default the stack's, or RIFFLE_WORK_BUCKET
    #[arg(long, value_name = "NAME")]
    work_bucket: Vec<String>,

    /// How to print items
    #[arg(long, value_name = "FORMAT", default_value = "json")]
    output: Output,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    /// Plain JSON, with binaries in base64 and sets as arrays
    Json,
    /// {"Item": ...} with every type named, which loads again without loss
    DynamodbJson,
}

#[derive(serde::Serialize)]
struct Typed<'a> {
    #[serde(rename = "Item")]
    item: &'a Item,
}

impl Reading {
    async fn restorer(&self, account: &Account) -> Result<Restorer, Stop> {
        let restorer = Restorer::open(&account.clients, &account.table(self.table.clone())?).await?;
        let default = account.work_bucket(None).filter(|_| self.work_bucket.is_empty());
        Ok(self.work_bucket.iter().chain(&default).fold(restorer, Restorer::allow_bucket))
    }
}

impl Output {
    fn print(self, items: impl Iterator<Item = Item>) -> io::Result<()> {
        let mut out = BufWriter::new(io::stdout().lock());
        for item in items {
            let json = match self {
                Self::Json => serde_json::to_string(&Plain(&item))?,
                Self::DynamodbJson => serde_json::to_string(&Typed { item: &item })?,
            };
            writeln!(out, "{}", inert_json(&json))?;
        }
        out.flush()
    }
}

pub(super) async fn get(
    account: Account,
    GetArguments { partition_key, sort_key, reading }: GetArguments,
) -> Result<Exit, Stop> {
    let restorer = reading.restorer(&account).await?;
    let schema = &restorer.schema;
    if sort_key.is_some() && schema.sort_key.is_none() {
        return Err(Stop::usage(format!("table {} has no sort key", schema.table)));
    }
    let values = std::iter::once(partition_key).chain(sort_key).map(|text| Value::S(text.into()));
    let cells = schema.table_keys().map(|key| key.name.clone()).zip(values).collect();
    let key = key_from_text(cells, schema).map_err(Stop::usage)?;
    let stored = restorer.get(key).await?.filter(|item| !is_tombstone(item));
    let stored =
        stored.ok_or_else(|| Stop(Exit::Failed, format!("table {} has no item with that key", schema.table)))?;
    check_output(reading.output.print(std::iter::once(restorer.restore_item(stored).await?)))?;
    Ok(Exit::Success)
}

pub(super) async fn export(
    account: Account,
    ExportArguments { reading, max_rcu }: ExportArguments,
) -> Result<Exit, Stop> {
    let restorer = reading.restorer(&account).await?;
    let (sender, mut items) = mpsc::channel(8);
    let printing =
        tokio::task::spawn_blocking(move || reading.output.print(std::iter::from_fn(|| items.blocking_recv())));
    let scanned = restorer.export(max_rcu, sender).await;
    check_output(printing.await.unwrap_or_else(|error| Err(error.into())))?;
    scanned.map_err(|error| error.within("the export is incomplete"))?;
    Ok(Exit::Success)
}
