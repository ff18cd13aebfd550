//! Runs the same tests on the fakes and on the embedded servers, so that a fake cannot drift.

use std::collections::BTreeMap;

use aws_sdk_dynamodb::types::{
    AttributeDefinition, BillingMode, GlobalSecondaryIndex, KeySchemaElement, KeyType, Projection, ProjectionType,
    ScalarAttributeType,
};
use fastrand::Rng;
use futures::TryStreamExt;
use serde_json::json;

use super::fakes::{RANK, TABLE, WORK_BUCKET};
use super::faults::Faults;
use super::feed::text;
use super::monitor::Monitor;
use super::process::{Kind, Process};
use super::seams::clients_of;
use super::world::World;
use crate::aws::{
    ByteRange, CallErrorKind, Clients, DynamoDb, GetRequest, KeyRange, PageRequest, Precondition, PutOptions, S3Bucket,
};
use crate::local::{Local, sdk_config};
use crate::model::{
    Action, ChangeKind, Item, ItemStats, ItemWrite, MAX_ITEM_BYTES, Object, Schema, TableExpression, item_of,
};

/// Runs a test on the fakes, and then through the SDK on the embedded servers.
async fn on_both(test: impl AsyncFn(&Clients)) {
    println!("on the fakes");
    let world = World::new(Rng::with_seed(0), Faults::default(), Monitor::default());
    test(&clients_of(&Process::start(&world, Kind::Observer))).await;

    println!("on the embedded servers");
    let local = Local::start(([127, 0, 0, 1], 0).into()).await.unwrap();
    let clients = Clients::new(&sdk_config(&local.endpoint()).await);
    create_table(&clients).await;
    test(&clients).await;
}

async fn create_table(clients: &Clients) {
    let attribute =
        |name, kind| AttributeDefinition::builder().attribute_name(name).attribute_type(kind).build().unwrap();
    let key = |name, role| KeySchemaElement::builder().attribute_name(name).key_type(role).build().unwrap();
    let index = GlobalSecondaryIndex::builder()
        .index_name("by-rank")
        .key_schema(key(RANK, KeyType::Hash))
        .projection(Projection::builder().projection_type(ProjectionType::KeysOnly).build());
    let DynamoDb(dynamodb) = DynamoDb::new(&clients.config, clients.timing);
    let request = dynamodb
        .create_table()
        .table_name(TABLE)
        .billing_mode(BillingMode::PayPerRequest)
        .attribute_definitions(attribute("pk", ScalarAttributeType::S))
        .attribute_definitions(attribute("sk", ScalarAttributeType::S))
        .attribute_definitions(attribute(RANK, ScalarAttributeType::N))
        .key_schema(key("pk", KeyType::Hash))
        .key_schema(key("sk", KeyType::Range))
        .global_secondary_indexes(index.build().unwrap());
    request.send().await.unwrap();
}

async fn put(
    clients: &Clients,
    body: &'static str,
    precondition: Option<Precondition<'_>>,
) -> Result<String, CallErrorKind> {
    let object = Object::new("a".to_owned(), "text/plain", body);
    let stored = clients.objects.put(WORK_BUCKET, &object, PutOptions { precondition, tag: None }).await;
    stored.map(Option::unwrap).map_err(|error| error.kind)
}

#[tokio::test]
async fn a_conditional_put_lands_only_over_what_it_names() {
    on_both(async |clients| {
        assert_eq!(put(clients, "one", Some(Precondition::HasETag("\"0\""))).await, Err(CallErrorKind::Missing));
        let first = put(clients, "one", Some(Precondition::Absent)).await.unwrap();
        assert_eq!(put(clients, "two", Some(Precondition::Absent)).await, Err(CallErrorKind::Changed));
        assert_ne!(put(clients, "two", Some(Precondition::HasETag(&first))).await.unwrap(), first);
        assert_eq!(put(clients, "three", Some(Precondition::HasETag(&first))).await, Err(CallErrorKind::Changed));
        assert_eq!(put(clients, "one", None).await, Ok(first), "the same content has the same ETag");
    })
    .await;
}

#[tokio::test]
async fn a_head_gives_the_metadata_that_was_stored() {
    on_both(async |clients| {
        let head = async || clients.objects.head(WORK_BUCKET, "a").await.map_err(|error| error.kind);
        assert_eq!(head().await, Err(CallErrorKind::Missing));
        let metadata = vec![("riffle-key".to_owned(), "{\"S\":\"%C3%A9\"}".to_owned())];
        let object = Object { metadata: metadata.clone(), ..Object::new("a".to_owned(), "text/plain", "") };
        clients.objects.put(WORK_BUCKET, &object, PutOptions::default()).await.unwrap();
        assert_eq!(head().await, Ok(metadata));
    })
    .await;
}

#[tokio::test]
async fn a_get_gives_a_range_of_the_version_that_it_names() {
    on_both(async |clients| {
        let get = async |if_match: Option<&str>, range: Option<(u64, Option<u64>)>| {
            let range = range.map(|(first, last)| ByteRange { first, last });
            let request = GetRequest { bucket: WORK_BUCKET, key: "a", version: None, if_match, range };
            let fetched = clients.objects.get(request).await.map_err(|error| error.kind)?;
            assert!((0..60).contains(&(fetched.answered.unwrap() - fetched.modified)));
            let body = fetched.body.try_collect::<Vec<_>>().await.unwrap().concat();
            assert_eq!((fetched.length, fetched.version), (Some(body.len() as u64), None));
            Ok((fetched.range_start, String::from_utf8(body).unwrap()))
        };
        assert_eq!(get(None, None).await, Err(CallErrorKind::Missing));
        let e_tag = put(clients, "012345", None).await.unwrap();
        assert_eq!(get(Some(&e_tag), None).await, Ok((None, "012345".to_owned())));
        assert_eq!(get(None, Some((1, Some(2)))).await, Ok((Some(1), "12".to_owned())));
        assert_eq!(get(None, Some((4, None))).await, Ok((Some(4), "45".to_owned())));
        assert_eq!(get(None, Some((4, Some(99)))).await, Ok((Some(4), "45".to_owned())));
        assert_eq!(get(None, Some((6, None))).await, Err(CallErrorKind::Fatal));
        put(clients, "replaced", None).await.unwrap();
        assert_eq!(get(Some(&e_tag), None).await, Err(CallErrorKind::Changed));
    })
    .await;
}

#[tokio::test]
async fn a_listing_has_what_is_stored_under_its_prefix_in_order() {
    on_both(async |clients| {
        let bucket = S3Bucket::new(clients, WORK_BUCKET);
        let keys: Vec<String> = (0..60).map(|number| format!("in/{number:02}")).collect();
        for key in keys.iter().rev().chain([&"i".to_owned(), &"inside".to_owned()]) {
            bucket.store(&Object::new(key.clone(), "text/plain", "abc")).await.unwrap();
        }
        bucket.delete(vec![keys[0].clone(), "never stored".to_owned()]).await.unwrap();
        assert_eq!([bucket.has(&keys[0]).await, bucket.has(&keys[1]).await], [Some(false), Some(true)]);
        let listed = bucket.list("in/").await.unwrap();
        assert!(listed.iter().all(|object| object.bytes == 3));
        assert_eq!(listed[0].e_tag, bucket.read(&listed[0].key, None).await.unwrap().map(|object| object.e_tag));
        assert_eq!(Vec::from_iter(listed.into_iter().map(|object| object.key)), keys[1..]);
    })
    .await;
}

fn item(sort_key: &str, attributes: serde_json::Value) -> Item {
    let mut item = item_of(&attributes);
    item.extend(item_of(&json!({"pk": sort_key, "sk": sort_key})));
    item
}

fn write(schema: &Schema, action: Action, item: &Item) -> ItemWrite {
    ItemWrite { action, ..ItemWrite::new(item, ItemStats::default(), schema).unwrap() }
}

#[tokio::test]
async fn one_invalid_write_fails_its_whole_batch_and_a_scan_finds_each_item_once() {
    on_both(async |clients| {
        let (schema, _) = clients.describe_table(TABLE).await.unwrap();
        assert_eq!(clients.tables.describe("absent").await.unwrap_err().kind, CallErrorKind::Missing);
        let put_all = async |items: &[Item]| {
            let writes: Vec<_> = items.iter().map(|item| write(&schema, Action::Put, item)).collect();
            let answer = clients.tables.put_batch(&schema, &Vec::from_iter(&writes)).await;
            answer.map(|answer| answer.throttled.len()).map_err(|error| error.kind)
        };
        let good = item("good", json!({}));
        for bad in
            [good.clone(), item("bad", json!({RANK: "text"})), item("bad", json!({"v": "x".repeat(MAX_ITEM_BYTES)}))]
        {
            assert_eq!(put_all(&[good.clone(), bad]).await, Err(CallErrorKind::Invalid));
        }
        let items: Vec<Item> = (10..36).map(|number| item(&number.to_string(), json!({RANK: number}))).collect();
        assert_eq!(put_all(&items).await, Err(CallErrorKind::Invalid));
        assert_eq!(put_all(&items[..25]).await, Ok(0));

        let sorted = |mut items: Vec<Item>| {
            items.sort_by_key(|item| schema.sort_bytes(item).map(Vec::from));
            items
        };
        let read = async |range: KeyRange| {
            let mut found = Vec::new();
            let mut after = None;
            loop {
                let request = PageRequest { table: TABLE, range: &range, after: after.as_ref(), limit: 3 };
                let page = clients.tables.read_page(request).await.unwrap();
                assert!(page.items.len() <= 3);
                found.extend(page.items);
                after = page.last_key;
                if after.is_none() {
                    return found;
                }
            }
        };
        let segment = |number| read(KeyRange::Segment { number, count: 2 });
        assert_eq!(sorted([segment(0).await, segment(1).await].concat()), items[..25]);
        let collection = |prefix: &str| {
            let sort_prefix = Some(("sk".to_owned(), prefix.to_owned()));
            read(KeyRange::Collection { key: ("pk".to_owned(), text("20")), sort_prefix })
        };
        assert_eq!([collection("2").await, collection("0").await], [&items[10..11], &[]]);

        let keys: Vec<Item> = items[23..].iter().map(|item| schema.key_attributes(item)).collect();
        assert_eq!(sorted(clients.tables.get_batch(TABLE, &keys).await.unwrap().items), items[23..25]);
        let repeated = clients.tables.get_batch(TABLE, &[keys[0].clone(), keys[0].clone()]).await;
        assert_eq!(repeated.err().map(|error| error.kind), Some(CallErrorKind::Invalid));
    })
    .await;
}

#[tokio::test]
async fn each_action_meets_its_condition_and_leaves_its_item() {
    let newer = || Action::Newer("v".to_owned());
    let change = |kind| Action::Change("v".to_owned(), kind);
    let buried = || json!({"v": 3, "_riffle_deleted": true});
    let merge = |removals: &[&str], creates| Action::Merge {
        removals: removals.iter().map(|it| it.to_string()).collect(),
        creates,
    };
    let put_if = |text: &str, values| {
        Action::PutIf(Box::new(TableExpression {
            text: text.to_owned(),
            names: BTreeMap::new(),
            values: item_of(&values),
        }))
    };
    // Each step has an action, its attributes, whether it lands, and the attributes that are then stored.
    let steps = [
        (merge(&[], false), json!({"v": 0}), Ok(false), None),
        (put_if("attribute_exists(pk)", json!({})), json!({"v": 0}), Ok(false), None),
        (Action::Insert, json!({"v": 2}), Ok(true), Some(json!({"v": 2}))),
        (Action::Insert, json!({"v": 3}), Ok(false), Some(json!({"v": 2}))),
        (newer(), json!({"v": 2, "a": 1}), Ok(false), Some(json!({"v": 2}))),
        (newer(), json!({"v": "9"}), Ok(false), Some(json!({"v": 2}))),
        (newer(), json!({"v": 10, "a": 1}), Ok(true), Some(json!({"v": 10, "a": 1}))),
        (merge(&["a"], false), json!({"b": 1}), Ok(true), Some(json!({"v": 10, "b": 1}))),
        (merge(&[], true), json!({RANK: "text"}), Err(CallErrorKind::Invalid), Some(json!({"v": 10, "b": 1}))),
        (put_if("b = :b", json!({":b": 2})), json!({}), Ok(false), Some(json!({"v": 10, "b": 1}))),
        (put_if("b = :b", json!({":b": 1})), json!({"c": 1}), Ok(true), Some(json!({"c": 1}))),
        (put_if("b =", json!({})), json!({}), Err(CallErrorKind::Invalid), Some(json!({"c": 1}))),
        (newer(), json!({"v": 1}), Ok(true), Some(json!({"v": 1}))),
        (change(ChangeKind::Put), json!({"v": 1, "a": 1}), Ok(true), Some(json!({"v": 1, "a": 1}))),
        (change(ChangeKind::Put), json!({}), Ok(false), Some(json!({"v": 1, "a": 1}))),
        (change(ChangeKind::Delete), json!({"v": 0}), Ok(false), Some(json!({"v": 1, "a": 1}))),
        (change(ChangeKind::Delete), json!({"v": 1}), Ok(true), None),
        (change(ChangeKind::Tombstone), buried(), Ok(true), Some(buried())),
        (change(ChangeKind::Put), json!({"v": 2}), Ok(false), Some(buried())),
        (merge(&[], true), json!({"a": 1}), Ok(false), Some(buried())),
        (merge(&["a"], false), json!({}), Ok(false), Some(buried())),
        (Action::Insert, json!({"a": 1}), Ok(true), Some(json!({"a": 1}))),
        (Action::Delete, json!({}), Ok(true), None),
        (Action::Delete, json!({}), Ok(true), None),
        (merge(&[], true), json!({"v": "last"}), Ok(true), Some(json!({"v": "last"}))),
    ];
    on_both(async |clients| {
        let (schema, _) = clients.describe_table(TABLE).await.unwrap();
        let key = item("a", json!({}));
        for (action, attributes, lands, left) in steps.clone() {
            let answer =
                clients.tables.write_one(&schema, &write(&schema, action.clone(), &item("a", attributes))).await;
            let left = left.map(|attributes| item("a", attributes));
            let failed = answer.map(|answer| answer.failed_condition.map(|failed| failed.stored));
            assert_eq!(
                failed.map_err(|error| error.kind),
                lands.map(|lands| (!lands).then(|| left.clone())),
                "{action:?}"
            );
            assert_eq!(clients.get_item(TABLE, &key).await.unwrap(), left, "{action:?}");
        }
        for (value, stays) in [("other", true), ("last", false), ("last", false)] {
            clients.tables.delete_if(TABLE, &key, "v", &text(value)).await.unwrap();
            assert_eq!(clients.get_item(TABLE, &key).await.unwrap().is_some(), stays);
        }
    })
    .await;
}
