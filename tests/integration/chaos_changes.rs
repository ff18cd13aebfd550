//! A source's history is cut into files that come in any order, at once, twice and through faults. `make chaos` runs
//! more seeds.

use std::collections::BTreeMap;

use fastrand::Rng;
use futures::future::join_all;
use riffle::{Load, Source, Status};
use serde_json::{Value, json};

use crate::support::proxy::{Fault, throttled};
use crate::support::world::seeds;
use crate::support::{Cloud, TABLE, noise, settings, text};

const KEYS: u8 = 15;
/// Each writer's name here, and the settings for it.
const WRITERS: [(&str, &str); 6] = [
    ("dms", "envelope = 'dms'\ncolumns = 'v,id,name'"),
    ("dms by time", "envelope = 'dms'"),
    ("postgres", "envelope = 'debezium'"),
    ("mysql", "envelope = 'debezium'"),
    ("streams", "envelope = 'streams'"),
    ("kinesis", "envelope = 'streams'"),
];

/// One row's change. Those at step 0 are the rows that the table had at the start.
struct Change {
    step: u64,
    id: String,
    before: Option<String>,
    after: Option<String>,
}

/// Also gives the source's rows at the end.
fn history(random: &mut Rng) -> (Vec<Change>, BTreeMap<String, String>) {
    let mut rows = BTreeMap::new();
    let mut changes = Vec::new();
    let first_rows = (0..KEYS / 2).map(|key| (0, key));
    let later: Vec<_> = (1..120).map(|step| (step, random.u8(..KEYS))).collect();
    for (step, key) in first_rows.chain(later) {
        let id = key.to_string();
        let before = rows.remove(&id);
        let after = (before.is_none() || random.u8(..3) > 0).then(|| noise(random.usize(1..300), random.u64(..)));
        rows.extend(after.clone().map(|name| (id.clone(), name)));
        changes.push(Change { step, id, before, after });
    }
    (changes, rows)
}

impl Change {
    /// Picks the word for a first row, an insert, an update or a delete.
    fn word<'a>(&self, words: [&'a str; 4]) -> &'a str {
        match (self.step, &self.before, &self.after) {
            (0, ..) => words[0],
            (_, None, _) => words[1],
            (.., Some(_)) => words[2],
            _ => words[3],
        }
    }

    fn as_written_by(&self, writer: &str) -> String {
        let Self { step, id, before, after } = self;
        let mark = self.word(["", "I,", "U,", "D,"]);
        let name = after.as_deref().unwrap_or("NULL");
        match writer {
            "dms" if *step == 0 => format!(",{id},{name}\n"),
            "dms" => format!("{mark}20270131{step:027},{id},{name}\n"),
            "dms by time" => format!("{mark}2027-01-31 09:30:00.{step:06},{id},{name}\n"),
            "postgres" | "mysql" => {
                let file = format!("bin.{:06}", 1 + step / 50);
                let of_mysql = json!({"file": file, "pos": step % 50 / 3 * 700, "row": step % 50 % 3});
                let event = json!({
                    "op": self.word(["r", "c", "u", "d"]),
                    "source": if writer == "mysql" { of_mysql } else { json!({"lsn": 960 + step * 8}) },
                    "before": after.is_none().then(|| json!({"id": id})),
                    "after": after.as_ref().map(|name| json!({"id": id, "name": name})),
                    "ts_ms": 1000 - step,
                });
                format!("{event}\n{}", if after.is_none() { "null\n" } else { "" })
            }
            _ => {
                let image = |name: &String| json!({"id": {"S": id}, "name": {"S": name}});
                let mut details = json!({
                    "Keys": {"id": {"S": id}},
                    "OldImage": before.as_ref().map(image),
                    "NewImage": after.as_ref().map(image),
                    "ApproximateCreationDateTime": 1_801_353_600_000 + step,
                });
                if writer == "streams" {
                    details["ApproximateCreationDateTime"] = json!(1_801_353_600);
                    details["SequenceNumber"] = Value::from(format!("{}{}", 1 + step, "0".repeat(37)));
                }
                json!({"eventName": self.word(["INSERT", "INSERT", "MODIFY", "REMOVE"]), "dynamodb": details})
                    .to_string()
            }
        }
    }
}

/// Gives each file's name and text.
fn cut(changes: &[Change], writer: &str, random: &mut Rng) -> Vec<(String, String)> {
    let mut files = Vec::new();
    let (first_rows, mut rest) = changes.split_at(usize::from(KEYS / 2));
    let mut add = |name: String, header: &str, changes: &[Change]| {
        let header = if writer == "dms by time" { header } else { "" };
        files.push((name, changes.iter().fold(header.to_owned(), |file, it| file + &it.as_written_by(writer))));
    };
    add("LOAD00000001".to_owned(), "v,id,name\n", first_rows);
    while let Some(first) = rest.first() {
        let (own, later) = rest.split_at(random.usize(1..40).min(rest.len()));
        add(format!("20270131-{:09}", first.step), "Op,v,id,name\n", own);
        rest = later;
    }
    files
}

async fn check(seed: u64) {
    let (writer, envelope) = WRITERS[seed as usize % WRITERS.len()];
    let mut random = Rng::with_seed(seed);
    let (changes, rows) = history(&mut random);
    let cloud = Cloud::with_key("pk:S").await;
    cloud.set_ttl(true).await;
    let mut deliveries = Vec::new();
    for (name, text) in cut(&changes, writer, &mut random) {
        deliveries.extend(std::iter::repeat_n(cloud.file(&name, text), random.usize(1..=2)));
    }
    random.shuffle(&mut deliveries);
    cloud.proxy.inject(move |call| match random.u8(..40) {
        _ if call.items.is_empty() => Fault::None,
        0 => Fault::LoseAnswer,
        1 => Fault::Reset,
        2 => Fault::Late(std::time::Duration::from_millis(300)),
        3 => Fault::Error(500, "InternalError"),
        4 => throttled(),
        _ => Fault::None,
    });
    let rule = "mode = 'changes'\nallow_deletes = true\nversion_attribute = 'v'\ntombstone = '1d'
        set.pk = 'ROW#{id}'\noffload = ['name=250']";
    for at_once in deliveries.chunks(4) {
        let load = |path| cloud.run(Load::new(Source::Path(path), settings(&format!("{rule}\n{envelope}"))));
        for report in join_all(at_once.iter().cloned().map(load)).await {
            assert_eq!(report.status, Status::Loaded, "seed {seed}, {writer}: {report:?}");
        }
    }
    let items = cloud.restored(TABLE).await;
    let table = BTreeMap::from_iter(items.iter().map(|it| (text(it, "id").to_owned(), text(it, "name").to_owned())));
    assert_eq!(table, rows, "seed {seed}, {writer}");
}

#[tokio::test]
async fn with_tombstones_the_table_ends_as_the_source_did() {
    let seeds = seeds(6);
    for first in (0..seeds).step_by(3) {
        join_all((first..seeds.min(first + 3)).map(check)).await;
    }
}
