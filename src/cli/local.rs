//! `riffle local`

use std::io::{self, Write};
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use super::output::{Exit, Stop, inert, print, remark};
use super::summary;
use crate::aws::Clients;
use crate::lambda::Function;
use crate::load::{Entry, Ledger, Load, Name};
use crate::local::{Local, REGION, UPLOAD_BUCKET, WORK_BUCKET, Watcher, sdk_config};
use crate::read::Source;
use crate::settings::{Rules, Settings};

const DEFAULT_TABLE: &str = "riffle";
const DEFAULT_KEY: &str = "pk:S,sk:S";
const WATCHING: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(mut_arg("table", |table| table.help("The table to create and load into [default: riffle]")))]
pub(super) struct Arguments {
    /// The address to listen on; whoever can reach it can read and write everything
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    host: IpAddr,

    /// The port; 0 takes any that is free
    #[arg(long, default_value_t = 4577)]
    port: u16,

    /// The table's partition key and sort key, each with its type: S, N or B [default: pk:S,sk:S]
    #[arg(long, value_name = "NAME:TYPE[,NAME:TYPE]")]
    key: Option<String>,

    /// A further table and its key, such as posts=id:N; repeatable
    #[arg(long, value_name = "TABLE=KEY")]
    create: Vec<String>,

    /// Keep the tables and buckets in this folder from one run to the next
    #[arg(long, value_name = "FOLDER")]
    data: Option<PathBuf>,

    /// Upload each file that is dropped into this folder
    #[arg(long, value_name = "FOLDER")]
    watch: Option<PathBuf>,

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

pub(super) async fn run(arguments: Arguments) -> Result<Exit, Stop> {
    let Arguments { host, port, key, create, data, watch, no_trigger, json, config, mut settings } = arguments;
    let absolute = |folder: &Option<PathBuf>| std::path::absolute(folder.as_ref()?).ok();
    if absolute(&data).zip(absolute(&watch)).is_some_and(|(data, watch)| data.starts_with(watch)) {
        return Err(Stop::usage("--data must lie outside the watched folder, or its own files would be loaded"));
    } else if settings.work_bucket.as_deref() == Some(UPLOAD_BUCKET) {
        return Err(Stop::usage("the work bucket must not be the upload bucket"));
    } else if config.is_none() {
        settings.check_mode().map_err(Stop::usage)?;
    }
    let kept = data.as_ref().map_or("in memory".to_owned(), |folder| inert(&format!("kept in {}", folder.display())));
    let cannot_start =
        |error| Stop(Exit::Failed, format!("cannot serve on port {port} of {host}, with data {kept}: {error}"));
    let mut local = Local::start_in((host, port).into(), data.as_deref()).await.map_err(cannot_start)?;
    let table = settings.table.get_or_insert_with(|| DEFAULT_TABLE.to_owned()).clone();
    let key = local.provide_table(&table, key.as_deref(), DEFAULT_KEY).await.map_err(Stop::usage)?;
    for pair in create {
        let (table, key) =
            pair.split_once('=').ok_or_else(|| Stop::usage("--create takes a pair such as posts=id:N"))?;
        local.provide_table(table, Some(key), key).await.map_err(Stop::usage)?;
    }
    let work_bucket = settings.work_bucket.get_or_insert_with(|| WORK_BUCKET.to_owned()).clone();
    local.create_bucket(&work_bucket);
    let endpoint = local.endpoint();
    let clients = Clients::new(&sdk_config(&endpoint).await);
    if let Some(source @ Source::Path(_)) = &config {
        Rules::fetch(&clients, source).await.map_err(Stop::usage)?;
    }
    let mut places = format!("s3://{UPLOAD_BUCKET}/");
    if let Some(folder) = &watch {
        let watcher = local.watch(folder).map_err(|error| Stop::usage(format!("cannot watch the folder: {error}")))?;
        std::thread::spawn(move || keep_watching(watcher));
        places += &inert(&format!(" or {}", folder.display()));
    }
    let trigger = if no_trigger { "are left alone".to_owned() } else { format!("are loaded into {table}") };
    let _ = writeln!(
        io::stderr(),
        "S3 and DynamoDB are at {endpoint}, {kept}. Table {table} has the key {key}.\n\
         Files put in {places} {trigger}. In another terminal:\n\n    \
         export AWS_ENDPOINT_URL={endpoint} AWS_REGION={REGION} AWS_DEFAULT_REGION={REGION} \
         AWS_ACCESS_KEY_ID=local AWS_SECRET_ACCESS_KEY=local\n"
    );
    if !no_trigger {
        finish_earlier_loads(&clients, &work_bucket, json).await?;
    }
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

/// Resumes the loads that were cut short when `riffle local` last stopped, as their events will not come again.
async fn finish_earlier_loads(clients: &Clients, work_bucket: &str, json: bool) -> Result<(), Stop> {
    let ledger = Ledger::new(clients, work_bucket)?;
    for id in ledger.marked_loads().await?.into_keys() {
        let is_cut_short = |entry: Entry| entry.state().is_running() && entry.upload.is_some();
        if ledger.entry(&Name::load(&id)).await?.is_some_and(is_cut_short) {
            print(&summary::render(&Load::resume(work_bucket, &id).run(clients).await, json, None))?;
        }
    }
    Ok(())
}

fn keep_watching(mut watcher: Watcher) {
    let mut last_fault = None;
    loop {
        std::thread::sleep(WATCHING);
        let fault = watcher.look().err().map(|error| format!("cannot upload from the watched folder: {error}"));
        if let Some(message) = &fault
            && fault != last_fault
        {
            remark(message);
        }
        last_fault = fault;
    }
}
