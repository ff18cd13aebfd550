//! Values past the item size limit: stored, and read back.

use std::collections::HashMap;

use aws_sdk_dynamodb::types::{AttributeValue, TimeToLiveSpecification};
use base64::prelude::{BASE64_STANDARD, Engine};
use riffle::{Restorer, Status};
use serde_json::{Value, json};

use crate::support::proxy::Fault;
use crate::support::{Cloud, Item, TABLE, counts, noise, prose, s, text};

#[tokio::test]
async fn an_item_of_exactly_the_limit_is_stored_untouched() {
    let cloud = Cloud::with_key("pk:S").await;
    let report = cloud.load("a.csv", format!("pk,v\na,{}\nb,{}\n", prose(409_596), prose(409_597)), "").await;
    assert_eq!((report.items.compressed, report.items.near_limit, report.largest_items[0].bytes), (1, 1, 409_600));
    let items = cloud.stored(TABLE).await;
    assert!(items[0]["v"] == s(prose(409_596)) && items[1]["v"].is_b());
}

#[tokio::test]
async fn split_values_and_list_elements_live_in_their_parents_collection() {
    let cloud = Cloud::new().await;
    let ttl = TimeToLiveSpecification::builder().enabled(true).attribute_name("expires").build().unwrap();
    cloud.dynamodb.update_time_to_live().table_name(TABLE).time_to_live_specification(ttl).send().await.unwrap();
    let replies: Vec<Value> = (0..30).map(|n| json!({"text": noise(if n == 11 { 600_000 } else { 9 }, n)})).collect();
    let record = json!({"pk": "forum", "sk": "t1", "expires": 4_000_000_000u64, "replies": replies});
    let report = cloud.load("a.jsonl", record.to_string(), "oversize = 'split'\nsplit_list = 'replies'").await;
    assert_eq!((counts(&report), report.items.written, report.items.split), ([1, 1, 0, 0, 0], 33, 1));
    assert!(cloud.stored(TABLE).await.iter().all(|item| text(item, "expires") == "4000000000"));

    let query =
        cloud.dynamodb.query().table_name(TABLE).key_condition_expression("pk = :pk AND begins_with(sk, :list)");
    let query =
        query.expression_attribute_values(":pk", s("forum")).expression_attribute_values(":list", s("t1#replies#"));
    let restorer = Restorer::new(&cloud.clients, TABLE).await.unwrap();
    let mut found = Vec::new();
    for item in query.send().await.unwrap().items.unwrap() {
        found.push(json!({"text": text(&restorer.restore(item).await.unwrap(), "text")}));
    }
    assert!(found == replies);
}

#[tokio::test]
async fn an_element_may_repeat_its_parents_key_in_any_spelling() {
    let cloud = Cloud::with_key("pk:N,sk:S").await;
    let file = r#"{"pk": 7, "sk": "a", "lines": [{"pk": 7.0}]}
        {"pk": 8, "sk": "a", "lines": [{"pk": 8.5}]}"#;
    let report = cloud.load("a.jsonl", file, "split_list = 'lines'").await;
    assert_eq!((counts(&report), report.first_rejects[0].line), ([2, 1, 0, 1, 0], 2));
}

#[tokio::test]
async fn a_binary_sort_key_holds_parts_too() {
    let cloud = Cloud::with_key("pk:N,sk:B").await;
    let report = cloud.load("a.csv", format!("pk,sk,v\n1.0,AP8=,{}\n", noise(600_000, 1)), "oversize = 'split'").await;
    assert_eq!((report.items.written, report.items.split), (3, 1));
    assert!(cloud.restored(TABLE).await[0]["v"] == s(noise(600_000, 1)));
}

#[tokio::test]
async fn a_table_that_cannot_hold_parts_is_refused_before_any_write() {
    for key in ["pk:S", "pk:S,sk:N"] {
        let cloud = Cloud::with_key(key).await;
        let report = cloud.load("a.csv", "pk,sk\na,1\n", "oversize = 'split'").await;
        assert!(report.error.unwrap().starts_with("--oversize split needs a string or binary sort key"));
        assert_eq!(cloud.proxy.batches().len(), 0);
    }
}

#[tokio::test]
async fn wherever_a_reload_fails_a_reader_sees_the_old_value_or_the_new() {
    let version = |version: u64, key: u64| noise(560_000, version * 10 + key);
    let file = |it| (0..3).fold("pk,sk,v\n".to_owned(), |file, key| file + &format!("{key},a,{}\n", version(it, key)));
    let old = file(1);
    let new = file(2);
    let mut outcomes = [0; 2];
    for policy in ["oversize = 'split'", "oversize = 'offload'"] {
        let cloud = Cloud::new().await;
        for seed in 0..5 {
            cloud.proxy.inject(|_| Fault::None);
            assert_eq!(cloud.load("a.csv", &old, policy).await.status, Status::Loaded);
            let mut random = fastrand::Rng::with_seed(seed);
            cloud.proxy.inject(move |call| match random.u8(..10) {
                _ if call.items.is_empty() && !call.operation.starts_with("PUT /work/values/") => Fault::None,
                0 | 1 => Fault::Error(403, "AccessDenied"),
                2 => Fault::Error(400, "ValidationException"),
                3 => Fault::LoseAnswer,
                _ => Fault::None,
            });
            cloud.load("a.csv", &new, policy).await;
            for (item, key) in cloud.restored(TABLE).await.iter().zip(0..) {
                outcomes[[1, 2].iter().position(|&it| text(item, "v") == version(it, key)).unwrap()] += 1;
            }
        }
    }
    assert!(outcomes.iter().all(|&count| count > 0) && outcomes.iter().sum::<u32>() == 30, "{outcomes:?}");
}

fn item_from(json: &Value) -> Item {
    json.as_object().unwrap().iter().map(|(name, value)| (name.clone(), value_from(value))).collect()
}

fn value_from(json: &Value) -> AttributeValue {
    let (kind, content) = json.as_object().unwrap().iter().next().unwrap();
    let text = |it: &Value| it.as_str().unwrap().to_owned();
    let blob = |it: &Value| BASE64_STANDARD.decode(text(it)).unwrap().into();
    let members = || content.as_array().unwrap().iter();
    match kind.as_str() {
        "S" => AttributeValue::S(text(content)),
        "N" => AttributeValue::N(text(content)),
        "B" => AttributeValue::B(blob(content)),
        "BOOL" => AttributeValue::Bool(content == true),
        "NULL" => AttributeValue::Null(true),
        "L" => AttributeValue::L(members().map(value_from).collect()),
        "M" => AttributeValue::M(item_from(content)),
        "SS" => AttributeValue::Ss(members().map(text).collect()),
        "NS" => AttributeValue::Ns(members().map(text).collect()),
        _ => AttributeValue::Bs(members().map(blob).collect()),
    }
}

/// The Python and Node readers are held to the same file.
#[tokio::test]
async fn the_restorer_agrees_with_the_shared_vectors() {
    let vectors: Value = serde_json::from_str(include_str!("../../readers/tests/vectors.json")).unwrap();
    let cloud = Cloud::new().await;
    cloud.local.create_bucket("elsewhere");
    for (path, body) in vectors["objects"].as_object().unwrap() {
        let (bucket, key) = path.split_once('/').unwrap();
        cloud.put(bucket, key, BASE64_STANDARD.decode(body.as_str().unwrap()).unwrap()).await;
    }
    for part in vectors["parts"].as_array().unwrap().iter().map(item_from) {
        assert!(Restorer::is_part(&part));
        cloud.dynamodb.put_item().table_name(TABLE).set_item(Some(part)).send().await.unwrap();
    }
    let restorer = Restorer::new(&cloud.clients, TABLE).await.unwrap().allow_bucket("work");
    let restorer = restorer.max_bytes(vectors["max_bytes"].as_u64().unwrap() as usize);
    let cases: HashMap<String, Value> = serde_json::from_value(vectors["cases"].clone()).unwrap();
    assert!(cases.len() > 20);
    for (name, case) in cases {
        match (restorer.restore(item_from(&case["stored"])).await, case["error"].as_str()) {
            (Ok(item), None) => assert_eq!(item, item_from(&case["restored"]), "{name}"),
            (Err(error), Some(expected)) => assert!(error.to_string().contains(expected), "{name}: {error}"),
            (outcome, _) => panic!("{name}: {outcome:?}"),
        }
    }
}
