//! A load's result must not depend on the number of cores.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures::future::BoxFuture;
use serde_json::{Value as Json, json};

use super::Segment;
use crate::aws::{Clients, DynamoDb};
use crate::load::{Ledger, Load};
use crate::local::{Local, sdk_config};
use crate::read::Source;
use crate::runtime::{Machine, ThisMachine};
use crate::settings::Settings;

const RECORDS: usize = 7000;
const KEYS: usize = 150;

/// Holds back every other computation, so that batches end out of their order.
#[derive(Debug)]
struct Cores {
    count: usize,
    started: AtomicU64,
}

impl Machine for Cores {
    fn start(&self, work: Box<dyn FnOnce() + Send>) {
        let delay = Duration::from_millis(self.started.fetch_add(1, Ordering::Relaxed) % 2 * 40);
        ThisMachine.start(Box::new(move || {
            std::thread::sleep(delay);
            work();
        }));
    }

    fn cores(&self) -> usize {
        self.count
    }

    fn wait_for_thread<'a>(&self, wait: BoxFuture<'a, ()>) -> BoxFuture<'a, ()> {
        wait
    }

    fn scratch_bytes(&self) -> u64 {
        ThisMachine.scratch_bytes()
    }
}

/// A file, and what a plain map makes of it.
#[derive(Default)]
struct Sample {
    csv: String,
    json_lines: String,
    table: BTreeMap<String, String>,
    /// The number of each record that has no key, and its line in the CSV file.
    rejects: Vec<(usize, usize)>,
}

/// Every record's value has line breaks and quotes, so they lie on both sides of each batch's edge and across each
/// buffer's.
fn sample(seed: u64) -> Sample {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut sample = Sample { csv: "pk,v,version\n".to_owned(), ..Sample::default() };
    let mut line = 2;
    for record in 1..=RECORDS {
        let pieces = (0..random.usize(..12)).map(|_| random.choice(["\n", "\r\n", "\"", ",", "é", "text"]).unwrap());
        let value = format!("\n{record}{}\n", String::from_iter(pieces));
        let key = if random.u8(..100) == 0 { String::new() } else { format!("k{}", random.usize(..KEYS)) };
        sample.csv += &format!("{key},\"{}\",v{record}\r\n", value.replace('"', "\"\""));
        sample.json_lines += &format!("{}\n", json!({"pk": key, "v": value, "version": format!("v{record}")}));
        if key.is_empty() {
            sample.rejects.push((record, line));
        } else {
            sample.table.insert(key, value.clone());
        }
        line += 1 + value.matches('\n').count();
    }
    sample
}

#[derive(Debug, PartialEq)]
struct Outcome {
    table: BTreeMap<String, String>,
    report: Json,
    rejects: Vec<Json>,
    /// Their digests cover each record's number, text and key, from which the write order follows.
    segments: Vec<Segment>,
}

async fn load(name: &str, content: &str, rule: &str, cores: usize) -> Outcome {
    let local = Local::start(([127, 0, 0, 1], 0).into()).await.unwrap();
    local.create_table("things", "pk:S").await.unwrap();
    let machine = Arc::new(Cores { count: cores, started: 0.into() });
    let clients = Clients { machine, ..Clients::new(&sdk_config(&local.endpoint()).await) };
    let ledger = Ledger::new(&clients, "work").unwrap();
    ledger.bucket.store(&crate::model::Object::new(name.to_owned(), "text/plain", content.to_owned())).await.unwrap();
    let source: Source = ledger.bucket.address(name).parse().unwrap();
    let settings: Settings = toml::from_str(&format!("table = 'things'\nwork_bucket = 'work'\n{rule}")).unwrap();
    let report = Load::new(source, settings).run(&clients).await;

    let entry = ledger.known_load(&report.id).await.unwrap();
    let mut rejects = Vec::new();
    for key in entry.rejects_keys() {
        let lines = ledger.bucket.read(&key, None).await.unwrap().unwrap().body;
        rejects.extend(serde_json::Deserializer::from_slice(&lines).into_iter::<Json>().map(Result::unwrap));
    }
    let DynamoDb(dynamodb) = DynamoDb::new(&clients.config, clients.timing);
    let items = dynamodb.scan().table_name("things").send().await.unwrap().items.unwrap();
    let table = items.iter().map(|item| ["pk", "v"].map(|name| item[name].as_s().unwrap().clone()).into()).collect();
    let mut report = json!(report);
    for name in ["id", "seconds", "rejects", "held_back"] {
        report[name].take();
    }
    Outcome { table, report, rejects, segments: entry.order.segments }
}

async fn on_one_core_and_on_many(name: &str, content: &str, rule: &str) -> Outcome {
    let alone = Box::pin(load(name, content, rule, 1)).await;
    let side_by_side = Box::pin(load(name, content, rule, 4)).await;
    assert_eq!(side_by_side.report, alone.report);
    assert!(side_by_side == alone, "{name} gave another table, other rejects or another order");
    alone
}

#[tokio::test(flavor = "multi_thread")]
async fn one_core_and_many_give_the_same_table_report_rejects_and_order() {
    let sample = sample(1);
    let csv = on_one_core_and_on_many("a.csv", &sample.csv, "").await;
    let places = Vec::from_iter(csv.rejects.iter().map(|reject| json!([reject["record"], reject["line"]])));
    assert_eq!(json!(places), json!(sample.rejects));
    assert_eq!(csv.table, sample.table);

    // The versions grow in length, and each that differs from the first has a warning.
    let rule = "mode = 'newer'\nversion_attribute = 'version'";
    let json_lines = on_one_core_and_on_many("a.jsonl", &sample.json_lines, rule).await;
    assert!(json_lines.report["warnings"][0].as_str().unwrap().starts_with("line 10: the version"));
    assert_eq!(json_lines.rejects.len(), sample.rejects.len());
}

#[tokio::test(flavor = "multi_thread")]
async fn the_first_fault_fails_the_file_on_any_number_of_cores() {
    // A worker finds the first fault, and the reading thread the second, which it comes to sooner.
    let rows = |count| "a,b,c\n".repeat(count);
    let csv = format!("pk,v,version\n{}pk,v\n{}\"open\nquote", rows(3000), rows(1500));
    let Outcome { report, table, .. } = on_one_core_and_on_many("a.csv", &csv, "").await;
    assert!(report["error"].as_str().unwrap().starts_with("line 3002: a second header"), "{report}");
    assert_eq!((&report["records"]["read"], table.len()), (&json!(3000), 0));
}
