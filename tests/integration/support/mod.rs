//! A table and buckets for one test, behind a proxy that can inject faults.

pub mod command;
pub mod mirror;
pub mod proxy;
pub mod sample;
pub mod world;

use std::collections::HashMap;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use aws_sdk_dynamodb::types::{AttributeValue, TimeToLiveSpecification};
use riffle::lambda::Function;
use riffle::local::{Local, sdk_config};
use riffle::{Clients, Load, Report, Restorer, Settings, Source, Timing};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use proxy::Proxy;

pub type Item = HashMap<String, AttributeValue>;

pub const TABLE: &str = "things";
pub const SECRET_KEY: &str = "other";

pub struct Cloud {
    pub local: Local,
    pub proxy: Proxy,
    /// These go through the proxy.
    pub clients: Clients,
    /// These two go around it.
    pub dynamodb: aws_sdk_dynamodb::Client,
    pub s3: aws_sdk_s3::Client,
    pub folder: TempDir,
}

impl Cloud {
    pub async fn with_key(key: &str) -> Self {
        let local = Local::start(([127, 0, 0, 1], 0).into()).await.unwrap();
        local.create_table(TABLE, key).await.unwrap();
        let proxy = Proxy::start(local.endpoint()).await;
        let direct = sdk_config(&local.endpoint()).await;
        Self {
            clients: quick_clients(&proxy).await,
            dynamodb: aws_sdk_dynamodb::Client::new(&direct),
            s3: aws_sdk_s3::Client::from_conf(
                aws_sdk_s3::config::Builder::from(&direct).force_path_style(true).build(),
            ),
            folder: TempDir::new().unwrap(),
            local,
            proxy,
        }
    }

    pub async fn new() -> Self {
        Self::with_key("pk:S,sk:S").await
    }

    /// Turns the table's TTL on or off, for the attribute `expires`.
    pub async fn set_ttl(&self, is_on: bool) {
        let ttl = TimeToLiveSpecification::builder().attribute_name("expires").enabled(is_on).build().unwrap();
        self.dynamodb.update_time_to_live().table_name(TABLE).time_to_live_specification(ttl).send().await.unwrap();
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// `rule` holds settings in TOML, beside the table and the work bucket.
    pub async fn load(&self, name: &str, content: impl AsRef<[u8]>, rule: &str) -> Report {
        self.run(Load::new(Source::Path(self.file(name, content)), settings(rule))).await
    }

    pub async fn run(&self, load: Load) -> Report {
        let clients = self.clients.clone();
        let report = tokio::spawn(async move { load.run(&clients).await }).await.unwrap();
        let [read, rest @ ..] = counts(&report);
        assert_eq!(read, rest.iter().sum::<u64>() + report.records.skipped);
        report
    }

    pub async fn put(&self, bucket: &str, key: &str, content: impl Into<Vec<u8>>) -> Source {
        self.s3.put_object().bucket(bucket).key(key).body(content.into().into()).send().await.unwrap();
        format!("s3://{bucket}/{key}").parse().unwrap()
    }

    /// Gives the event.
    pub async fn upload(&mut self, key: &str, content: impl Into<Vec<u8>>) -> Value {
        self.put("uploads", key, content).await;
        self.local.next_upload().await.unwrap()
    }

    /// The same, as in a versioned bucket.
    pub async fn upload_version(&mut self, key: &str, version: &str, content: impl Into<Vec<u8>>) -> Value {
        let mut event = self.upload(&format!("{key}.{version}"), content).await;
        let object = &mut event["Records"][0]["s3"]["object"];
        (object["key"], object["versionId"]) = (key.into(), version.into());
        event
    }

    pub fn function(&self, rule: &str) -> Function {
        Function::new(self.clients.clone(), settings(rule), None)
    }

    /// A function with a rules file.
    pub fn ruled_function(&self, rules: &str) -> Function {
        Function::new(self.clients.clone(), settings(""), Some(Source::Path(self.file("rules.toml", rules))))
    }

    /// Those in the work bucket.
    pub async fn keys(&self, prefix: &str) -> Vec<String> {
        let pages = self.s3.list_objects_v2().bucket("work").prefix(prefix).into_paginator().send().try_collect().await;
        pages.unwrap().into_iter().flat_map(|page| page.contents.unwrap_or_default()).filter_map(|it| it.key).collect()
    }

    /// The id of the one load that the ledger has.
    pub async fn only_load(&self) -> String {
        let [key] = self.keys("ledger/loads/").await.try_into().unwrap();
        key.trim_start_matches("ledger/loads/").trim_end_matches(".json").to_owned()
    }

    pub async fn stored_report(&self, id: &str) -> Report {
        serde_json::from_slice(&self.object(&format!("s3://work/loads/{id}/report.json")).await).unwrap()
    }

    pub async fn object(&self, address: &str) -> Vec<u8> {
        let (bucket, key) = address.strip_prefix("s3://").unwrap().split_once('/').unwrap();
        self.s3.get_object().bucket(bucket).key(key).send().await.unwrap().body.collect().await.unwrap().to_vec()
    }

    pub async fn stored(&self, table: &str) -> Vec<Item> {
        let mut items =
            self.dynamodb.scan().table_name(table).into_paginator().items().send().try_collect().await.unwrap();
        items.sort_by_cached_key(|item| format!("{:?} {:?}", item.get("pk"), item.get("sk")));
        items
    }

    pub async fn restored(&self, table: &str) -> Vec<Item> {
        let direct = Clients::new(&sdk_config(&self.local.endpoint()).await);
        let restorer = Restorer::new(&direct, table).await.unwrap().allow_bucket("work");
        let mut items = Vec::new();
        for item in self
            .stored(table)
            .await
            .into_iter()
            .filter(|item| !Restorer::is_part(item) && !Restorer::is_tombstone(item))
        {
            items.push(restorer.restore(item).await.unwrap());
        }
        items
    }

    /// A binary that knows nothing of the developer's own AWS settings.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(self.folder.path()).kill_on_drop(true).envs([
            ("AWS_ENDPOINT_URL", self.proxy.endpoint.as_str()),
            ("AWS_REGION", "us-east-1"),
            ("AWS_ACCESS_KEY_ID", "dummy"),
            ("AWS_SECRET_ACCESS_KEY", SECRET_KEY),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_CONFIG_FILE", "none"),
            ("AWS_SHARED_CREDENTIALS_FILE", "none"),
        ]);
        command
    }
}

pub const LEASE: Duration = Duration::from_secs(1);

/// With short waits, and through a proxy.
pub async fn quick_clients(proxy: &Proxy) -> Clients {
    let mut timing = Timing::default();
    (timing.answer, timing.lease, timing.settling, timing.abandonment) = (3 * LEASE, LEASE, LEASE, 2 * LEASE);
    Clients::with_timing(&sdk_config(&proxy.endpoint).await, timing)
}

pub struct Answered {
    /// The last of the answer's loads.
    pub report: Report,
    pub needs_retry: bool,
    pub json: Value,
}

pub async fn answer(function: &Function, event: &Value, seconds: f64) -> Answered {
    let deadline = Instant::now() + Duration::from_secs_f64(seconds);
    let answer = function.handle(event.clone(), Some(deadline)).await.unwrap();
    let report = answer.loads.last().cloned().unwrap_or_default();
    Answered { report, needs_retry: answer.needs_retry(), json: json!(answer) }
}

pub async fn until(condition: impl Fn() -> bool) {
    while !condition() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

pub fn settings(rule: &str) -> Settings {
    let mut defaults = Settings::for_table(TABLE);
    defaults.work_bucket = Some("work".to_owned());
    toml::from_str::<Settings>(rule).unwrap().or(defaults)
}

/// Read, written, superseded, rejected and pending.
pub fn counts(report: &Report) -> [u64; 5] {
    let records = report.records;
    [records.read, records.written, records.superseded, records.rejected, records.pending]
}

/// Written, superseded, skipped and rejected.
pub fn ends(report: &Report) -> [u64; 4] {
    [report.records.written, report.records.superseded, report.records.skipped, report.records.rejected]
}

pub fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

pub async fn exported(cloud: &Cloud) -> Value {
    let printed = command::run(cloud, "export --table things --work-bucket work").await.stdout;
    let mut items: Vec<Value> = printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    items.sort_by_key(|item| item["pk"].to_string());
    items.into()
}

pub fn text<'a>(item: &'a Item, name: &str) -> &'a str {
    item[name].as_s().or(item[name].as_n()).unwrap()
}

pub fn s(text: impl Into<String>) -> AttributeValue {
    AttributeValue::S(text.into())
}

/// A CSV file of distinct keys.
pub fn rows(count: usize) -> String {
    (0..count).fold("pk,sk\n".to_owned(), |file, row| file + &format!("user{row},{row}\n"))
}

pub fn prose(bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(bytes as u64);
    let words = ["river ", "stone ", "over ", "the ", "runs ", "quick ", "and ", "clear "];
    std::iter::repeat_with(|| words[random.usize(..words.len())]).flat_map(str::chars).take(bytes).collect()
}

/// Text that gzip shrinks by only a quarter.
pub fn noise(bytes: usize, seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    std::iter::repeat_with(|| random.alphanumeric()).take(bytes).collect()
}

pub fn gzip(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    flate2::read::GzEncoder::new(text.as_bytes(), flate2::Compression::fast()).read_to_end(&mut bytes).unwrap();
    bytes
}

pub fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(*name, zip::write::SimpleFileOptions::DEFAULT.compression_level(Some(1))).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn gunzip(bytes: &[u8]) -> String {
    let mut text = String::new();
    flate2::read::GzDecoder::new(bytes).read_to_string(&mut text).unwrap();
    text
}
