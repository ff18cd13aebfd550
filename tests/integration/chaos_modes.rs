//! Every mode against a plain map that takes the records one by one. `make chaos` runs more seeds.

use std::collections::BTreeMap;

use futures::future::join_all;
use riffle::Load;
use serde_json::{Map, Value, json};

use crate::support::world::{World, seeds};
use crate::support::{Cloud, TABLE, noise, text};

const MODES: [&str; 6] = ["put", "insert", "newer", "merge", "update", "delete"];
const WAYS: [&str; 3] = ["", "memory = '64KiB'\nfan_out = true", "memory = '64KiB'"];
const KEYS: u8 = 60;
const MARKER: &str = "<remove>";

type Record = Map<String, Value>;

fn record(random: &mut fastrand::Rng) -> Record {
    let key = random.u8(..KEYS);
    let mut record =
        Map::from_iter([("pk".to_owned(), json!(format!("u{}", key % 7))), ("sk".to_owned(), json!(key.to_string()))]);
    record.extend((random.u8(..20) > 0).then(|| ("version".to_owned(), json!(random.u8(5..15)))));
    for name in ["size", "a.b", "#é :0"] {
        let value = match random.u8(..8) {
            0 => MARKER.to_owned(),
            1 => noise(300, random.u64(..)),
            2..5 => random.u32(..).to_string(),
            _ => continue,
        };
        record.insert(name.to_owned(), value.into());
    }
    record
}

#[derive(Default)]
struct Model {
    table: BTreeMap<String, Record>,
    rejected: u64,
}

impl Model {
    fn apply(&mut self, mode: &str, record: &Record) {
        let key = record["sk"].as_str().unwrap();
        let version = |it: &Record| it.get("version").and_then(Value::as_u64);
        let mut item = match (mode, self.table.get(key)) {
            ("newer", _) if version(record).is_none() => return self.rejected += 1,
            ("update", None) => return self.rejected += 1,
            ("delete", Some(stored)) if version(record).is_some() && version(stored) > version(record) => return,
            ("delete", _) => return drop(self.table.remove(key)),
            ("insert", Some(_)) => return,
            ("newer", Some(stored)) if version(stored) >= version(record) => return,
            ("merge" | "update", Some(stored)) => stored.clone(),
            _ => Record::new(),
        };
        item.extend(record.clone());
        item.retain(|_, value| value != MARKER);
        self.table.insert(key.to_owned(), item);
    }
}

async fn check(seed: u64) {
    let mode = MODES[seed as usize % 6];
    let way = WAYS[(seed + seed / 6) as usize % 3];
    let mut cloud = Cloud::new().await;
    let mut random = fastrand::Rng::with_seed(seed);
    let mut model = Model::default();
    let mut file = |mode: &str, count: usize| -> String {
        let records = std::iter::repeat_with(|| record(&mut random)).take(count);
        records.inspect(|record| model.apply(mode, record)).map(|record| format!("{}\n", json!(record))).collect()
    };
    let common = format!("remove_marker = '{MARKER}'\nversion_attribute = 'version'\noffload = ['size=200']");
    cloud.s3.create_bucket().bucket("earlier").send().await.unwrap();
    cloud
        .load("a.jsonl", file("put", 50), &format!("mode = 'put'\nremove_marker = '{MARKER}'\nwork_bucket = 'earlier'"))
        .await;
    let count = if mode == "delete" { 40 } else { 200 };
    let event = cloud.upload("b.jsonl", file(mode, count)).await;

    let world = World::new(cloud, &format!("mode = '{mode}'\nallow_deletes = true\n{common}\n{way}"), seed, event);
    for is_rough in [true, true, true, true, false] {
        world.round(is_rough).await;
    }
    let cloud = &world.cloud;
    let report = cloud.run(Load::resume("work", &cloud.only_load().await)).await;
    let records = report.records;
    assert_eq!(
        (report.error, records.read, records.rejected, records.pending),
        (None, count as u64, model.rejected, 0),
        "seed {seed}"
    );
    let as_record = |item: &crate::support::Item| -> Record {
        let value = |name: &String| text(item, name).parse().ok().filter(|_| item[name].is_n());
        item.keys().map(|name| (name.clone(), value(name).unwrap_or_else(|| text(item, name).into()))).collect()
    };
    let table: BTreeMap<_, _> =
        cloud.restored(TABLE).await.iter().map(|it| (text(it, "sk").to_owned(), as_record(it))).collect();
    assert_eq!(table, model.table, "seed {seed}, mode {mode}");
}

#[tokio::test]
async fn through_faults_and_resumes_each_mode_gives_what_one_by_one_would() {
    let seeds = seeds(6);
    for first in (0..seeds).step_by(3) {
        join_all((first..seeds.min(first + 3)).map(check)).await;
    }
}
