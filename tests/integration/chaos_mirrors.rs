//! Two random nights in every mode and stored form, against a plain load into a second table. `make chaos` runs more
//! seeds.

use std::collections::BTreeMap;

use aws_sdk_dynamodb::types::AttributeValue;
use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use futures::{StreamExt, stream};
use riffle::Status;
use serde_json::{Map, Value, json};

use crate::support::command::run;
use crate::support::mirror::{Calls, changes};
use crate::support::world::seeds;
use crate::support::{Cloud, Item, TABLE, lines, noise, prose, text};

const MODES: [&str; 7] = ["put", "merge", "newer", "insert", "update", "delete", "changes"];
const POLICIES: [&str; 5] = ["auto", "split", "offload", "compress", "reject"];
const KEYS: u64 = 24;

/// The `content` decides the value, and the `spelling` only how it is written.
fn value(kind: usize, content: &mut Rng, spelling: &mut Rng) -> Value {
    let mut number = |n: u8| format!("{n}{}", ["", ".0", "e0"][spelling.usize(..3)]);
    let mut set: Vec<String> = match kind {
        0 => return json!({"S": prose(content.usize(..600))}),
        1 => return json!({"N": number(content.u8(1..))}),
        2 => return json!({"B": BASE64_STANDARD.encode(noise(content.usize(1..400), 1))}),
        3 => return json!({"BOOL": content.bool()}),
        4 => return json!({"NULL": true}),
        5 => return json!({"L": Vec::from_iter([0, 1, 8, 4].map(|kind| value(kind, content, spelling)))}),
        6 => {
            return json!({"M": Map::from_iter([0, 5, 7, 9].map(|kind| (format!("#{kind}"), value(kind, content, spelling))))});
        }
        7 => (0..content.u64(1..9)).map(|n| noise(40, n)).collect(),
        8 => (1..content.u8(2..9)).map(number).collect(),
        _ => (0..content.u64(1..9)).map(|n| BASE64_STANDARD.encode(noise(40, n))).collect(),
    };
    spelling.shuffle(&mut set);
    json!({["SS", "NS", "BS"][kind - 7]: set})
}

/// The record of a key in one of its editions. The first key's is too large, and the second's has too many attributes.
fn record(seed: u64, key: u64, edition: u64, spelling: &mut Rng) -> Value {
    let content = &mut Rng::with_seed(seed << 16 | key << 8 | edition);
    let mut item = Map::new();
    for kind in (0..10).filter(|kind| !(key + kind + edition).is_multiple_of(4)) {
        item.insert(format!("t{kind}"), value(kind as usize, content, spelling));
    }
    let elements = (0..content.usize(..4)).map(|_| value(content.usize(..10), content, spelling));
    item.insert("list".to_owned(), json!({"L": Vec::from_iter(elements)}));
    match key {
        0 => drop(item.insert("huge".to_owned(), json!({"S": prose(405_000) + &noise(8000, seed % 2 * edition)}))),
        1 => item.extend(
            (0..120).map(|n| (format!("w{n}"), json!({"L": [value(1, content, spelling), {"S": prose(3500)}]}))),
        ),
        _ => {}
    }
    item.insert("pk".to_owned(), json!({"S": format!("p{}", key % 5)}));
    item.insert("sk".to_owned(), json!({"S": key.to_string()}));
    item.insert("version".to_owned(), json!({"N": content.u8(..4).to_string()}));
    item.insert("gone".to_owned(), json!({"BOOL": content.u8(..4) == 0}));
    json!({"Item": item})
}

/// A text that is the same for equal values.
fn normal(value: &AttributeValue) -> String {
    let sorted = |mut members: Vec<String>| {
        members.sort();
        format!("{members:?}")
    };
    let number = |text: &String| text.parse::<f64>().unwrap().to_string();
    match value {
        AttributeValue::N(text) => number(text),
        AttributeValue::L(list) => format!("L{:?}", Vec::from_iter(list.iter().map(normal))),
        AttributeValue::M(map) => {
            format!("M{}", sorted(map.iter().map(|(name, it)| format!("{name}={}", normal(it))).collect()))
        }
        AttributeValue::Ss(set) => format!("SS{}", sorted(set.clone())),
        AttributeValue::Ns(set) => format!("NS{}", sorted(set.iter().map(number).collect())),
        AttributeValue::Bs(set) => format!("BS{}", sorted(set.iter().map(|it| format!("{it:?}")).collect())),
        other => format!("{other:?}"),
    }
}

/// Each item by its sort key, as a hash that keeps a failure's message short.
fn by_key(items: Vec<Item>) -> BTreeMap<String, u64> {
    let entry = |item: Item| {
        (text(&item, "sk").to_owned(), xxhash_rust::xxh3::xxh3_64(normal(&AttributeValue::M(item)).as_bytes()))
    };
    items.into_iter().map(entry).collect()
}

async fn check(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let mode = MODES[seed as usize % MODES.len()];
    let mirrors = MODES[..3].contains(&mode);
    let splits_list = MODES[..2].contains(&mode) && seed / 7 % 2 == 1;
    let mut form = |policy: u64| {
        let policy = POLICIES[policy as usize % POLICIES.len()];
        let [compressed, offloaded] = [(); 2].map(|()| format!("['t{}', 't{}']", random.u8(..10), random.u8(5..10)));
        let list = if splits_list { "split_list = 'list'" } else { "" };
        format!("oversize = '{policy}'\ncompress = {compressed}\noffload = {offloaded}\n{list}\n")
    };
    let first_form = form(seed % 3);
    let second_form = form(seed);
    let mut plain = format!("{second_form}mode = '{mode}'\nallow_deletes = true\n");
    plain += match mode {
        "newer" => "version_attribute = 'version'\n",
        "changes" => "version_attribute = 'version'\ndelete_when = 'gone'\n",
        _ => "",
    };
    let comparing = if mirrors { "delete_missing = true\nmax_deletes = '100%'" } else { "undo_for = '1d'" };
    let rule = format!(
        "{plain}scope = \"begins_with(pk, 'p')\"\n{comparing}\nmemory = '{}'",
        ["256KiB", "64MiB"][random.usize(..2)]
    );

    let mut night = |editions: u64| {
        let keys = (0..KEYS).chain(2..6).filter(|key| *key < 2 || random.u8(..5) > 0).collect::<Vec<_>>();
        let records = keys.iter().map(|key| record(seed, *key, random.u64(..editions).saturating_sub(1), &mut random));
        (lines(records.collect::<Vec<_>>()), keys)
    };
    let others = lines(
        (0..5).map(|n| json!({"pk": format!("user{n}"), "sk": format!("u{n}"), "body": prose(410_000 * (n / 4))})),
    );
    let (first, _) = night(1);
    let (second, keys) = night(4);
    let cloud = Cloud::new().await;
    cloud.local.create_table("model", "pk:S,sk:S").await.unwrap();
    for table in [TABLE, "model"] {
        cloud.load("others.jsonl", &others, &format!("table = '{table}'\noversize = 'split'")).await;
        cloud.load("first.jsonl", &first, &format!("table = '{table}'\n{first_form}")).await;
    }
    let before = by_key(cloud.restored(TABLE).await);
    let modelled = cloud.load("second.jsonl", &second, &format!("table = 'model'\n{plain}")).await;
    let model = cloud.restored("model").await;
    let counts = BTreeMap::from_iter(
        model.iter().filter_map(|it| Some((text(it, "sk").to_owned(), it.get("list")?.as_n().ok()?.parse().ok()?))),
    );
    let mut expected = by_key(model);
    expected.retain(|sort, _| {
        let (parent, number) = sort.split_once("#list#").map_or((sort.as_str(), 0), |(it, n)| (it, n.parse().unwrap()));
        !mirrors
            || parent.parse().map_or(true, |key| keys.contains(&key) && number <= *counts.get(parent).unwrap_or(&0))
    });

    let report = cloud.load("second.jsonl", &second, &rule).await;
    let seen = format!("seed {seed}: {report:?}");
    assert!(report.error.is_none() && report.records.rejected == modelled.records.rejected, "{seen}");
    assert_eq!(by_key(cloud.restored(TABLE).await), expected, "{seen}");
    let differs = |key: &&u64| {
        let is_own = |sort: &&String| sort.split('#').next() == Some(&key.to_string());
        let is_lost = before.contains_key(&key.to_string()) && !expected.contains_key(&key.to_string());
        is_lost || expected.keys().filter(is_own).any(|sort| before.get(sort) != expected.get(sort))
    };
    let distinct = std::collections::BTreeSet::from_iter(&keys);
    assert_eq!(
        (changes(&report)[0] + changes(&report)[1]) as usize,
        distinct.into_iter().filter(differs).count(),
        "{seen}"
    );

    cloud.file("rules.toml", format!("[[rule]]\n{rule}"));
    let ran = run(&cloud, "diff second.jsonl --table things --work-bucket work --config rules.toml --json").await;
    let [added, changed, _, missing] = changes(&ran.report());
    assert!(added + changed == 0 && (missing == 0 || !mirrors), "seed {seed}: {}", ran.stdout);
    assert_eq!(ran.status, if missing + report.records.rejected == 0 { 0 } else { 4 }, "seed {seed}");
    let calls = Calls::watch(&cloud);
    assert_eq!(cloud.load("second.jsonl", &second, &rule).await.records.written, 0, "seed {seed}");
    assert_eq!(calls.writes() + calls.count("PUT /work/values/"), 0, "seed {seed}");

    assert_eq!(cloud.undo(&report).await.status, Status::Loaded, "{seen}");
    assert_eq!(by_key(cloud.restored(TABLE).await), before, "{seen}");
}

#[tokio::test]
async fn a_comparison_leaves_what_a_plain_load_would_and_an_undo_what_was_there() {
    stream::iter(0..seeds(14)).for_each_concurrent(2, check).await;
}
