//! Holds Riffle's size rule against the embedded server's.

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::support::{Cloud, TABLE, s};

const TYPES: [&str; 10] = ["S", "N", "B", "BOOL", "NULL", "SS", "NS", "BS", "L", "M"];

fn text(random: &mut Rng) -> String {
    (0..random.usize(1..9)).map(|_| *random.choice(&['a', 'é', '€', '😀', '"']).unwrap()).collect()
}

fn number(random: &mut Rng) -> String {
    let digits: String =
        (0..random.usize(1..30)).map(|_| *random.choice(&['0', '0', '1', '5', '9']).unwrap()).collect();
    let (whole, fraction) = digits.split_at(random.usize(1..=digits.len()));
    format!("{}{whole}1.{fraction}10", if random.bool() { "-" } else { "" })
}

fn value(kind: &str, random: &mut Rng, depth: usize) -> Value {
    let nested = |random: &mut Rng| value(TYPES[random.usize(..if depth < 3 { 10 } else { 8 })], random, depth + 1);
    let count = random.usize(..4);
    let content = match kind {
        "S" => text(random).into(),
        "N" => number(random).into(),
        "B" => BASE64_STANDARD.encode(text(random)).into(),
        "BOOL" | "NULL" => true.into(),
        "SS" => (0..=count).map(|n| format!("{n}{}", text(random))).collect(),
        "NS" => json!([number(random), "1e100", "-7e-101", "0"]),
        "BS" => (0..=count).map(|n| BASE64_STANDARD.encode(format!("{n}{}", text(random)))).collect(),
        "L" => (0..count).map(|_| nested(random)).collect(),
        _ => (0..count).map(|_| (text(random), nested(random))).collect::<Map<_, _>>().into(),
    };
    json!({kind: content})
}

/// Whether the server takes the item padded to what Riffle counts as the limit, and to a byte more.
async fn verdicts(cloud: &Cloud, mut item: Map<String, Value>) -> (bool, bool) {
    item.insert("pk".into(), json!({"S": "a"}));
    let report = cloud.load("a.jsonl", json!({"Item": item}).to_string(), "").await;
    let room = 409_600 - report.largest_items[0].bytes - "pad".len();
    let put = cloud.dynamodb.put_item().table_name(TABLE).set_item(cloud.stored(TABLE).await.pop());
    let padded = |bytes| put.clone().item("pad", s("x".repeat(bytes))).send();
    (padded(room).await.is_ok(), padded(room + 1).await.is_ok())
}

#[tokio::test]
async fn the_server_takes_what_riffle_says_fits_and_not_a_byte_more() {
    let cloud = Cloud::with_key("pk:S").await;
    let mut random = Rng::with_seed(1);
    for kind in TYPES.iter().cycle().take(30) {
        let item: Map<_, _> = (0..5).map(|_| (text(&mut random), value(kind, &mut random, 0))).collect();
        assert_eq!(verdicts(&cloud, item.clone()).await, (true, false), "{}", json!(item));
    }
}

/// No published measurement settles whether numbers such as 110 and 0.015 take two bytes or three.
#[tokio::test]
async fn a_number_far_from_its_point_is_never_undercounted() {
    let cloud = Cloud::with_key("pk:S").await;
    let mut random = Rng::with_seed(2);
    for _ in 0..20 {
        let far = format!("{}e{}", number(&mut random), random.i32(-80..80));
        assert!(verdicts(&cloud, Map::from_iter([("n".to_owned(), json!({"N": far}))])).await.0, "{far}");
    }
}
