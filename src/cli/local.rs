//! `riffle local`

use std::io::{self, Write};
use std::net::IpAddr;

use super::{Exit, Stop, print, remark, summary};
use crate::aws::Clients;
use crate::lambda::Function;
use crate::local::{Local, REGION, UPLOAD_BUCKET, WORK_BUCKET, sdk_config};
use crate::rules::{Rules, Settings};
use crate::source::Source;

const DEFAULT_TABLE: &str = "riffle";

#[derive(clap::Args)]
#[command(mut_arg("table", |table| table.help("The table to create and load into [default: riffle]")))]
pub(super) struct Arguments {
    /// The address to listen on; whoever can reach it can read and write everything
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    host: IpAddr,

    /// The port; 0 takes any that is free
    #[arg(long, default_value_t = 4577)]
    port: u16,

    /// The table's partition key and sort key, each with its type: S, N or B
    #[arg(long, value_name = "NAME:TYPE[,NAME:TYPE]", default_value = "pk:S,sk:S")]
    key: String,

    /// Only serve, and leave uploads to another loader, such as sam local invoke
    #[arg(long)]
    no_trigger: bool,

    /// Print each report as one line of JSON
    #[arg(long)]
    json: bool,

    /// A TOML file of rules, read again for each upload; as in the function, they override the rest
    #[arg(long, value_name = "FILE")]
    config: Option<Source>,

    #[command(flatten)]
    settings: Settings,
}

pub(super) async fn run(
    Arguments { host, port, key, no_trigger, json, config, mut settings }: Arguments,
) -> Result<Exit, Stop> {
    let cannot_start = |error| Stop(Exit::Failed, format!("cannot serve on port {port} of {host}: {error}"));
    let mut local = Local::start((host, port).into()).await.map_err(cannot_start)?;
    let table = settings.table.get_or_insert_with(|| DEFAULT_TABLE.to_owned()).clone();
    local.create_table(&table, &key).await.map_err(Stop::usage)?;
    local.create_bucket(settings.work_bucket.get_or_insert_with(|| WORK_BUCKET.to_owned()));
    let endpoint = local.endpoint();
    let clients = Clients::new(&sdk_config(&endpoint).await);
    if let Some(source @ Source::Path(_)) = &config {
        Rules::read(&clients, source).await.map_err(Stop::usage)?;
    }
    let trigger = if no_trigger { "are left alone".to_owned() } else { format!("are loaded into {table}") };
    let _ = writeln!(
        io::stderr(),
        "S3 and DynamoDB are at {endpoint}, in memory. Table {table} has the key {key}.\n\
         Files put in s3://{UPLOAD_BUCKET}/ {trigger}. In another terminal:\n\n    \
         export AWS_ENDPOINT_URL={endpoint} AWS_REGION={REGION} AWS_ACCESS_KEY_ID=local AWS_SECRET_ACCESS_KEY=local\n"
    );
    let function = Function::new(clients, settings, config);
    while let Some(event) = local.next_upload().await {
        if no_trigger {
            continue;
        }
        match function.handle(event, None).await {
            Ok(answer) => answer.loads.iter().try_for_each(|report| print(&summary::render(report, json, None)))?,
            Err(error) => remark(&error.to_string()),
        }
    }
    Ok(Exit::Success)
}
