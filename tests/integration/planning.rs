//! `riffle plan`

use aws_sdk_dynamodb::types::{
    AttributeDefinition, BillingMode, GlobalSecondaryIndex, KeySchemaElement, KeyType, Projection, ProjectionType,
    ScalarAttributeType, TimeToLiveSpecification,
};
use serde_json::{Value, json};

use crate::support::command::run;
use crate::support::proxy::{Fault, denied};
use crate::support::{Cloud, TABLE, noise};

async fn create_indexed_table(cloud: &Cloud) {
    let key = |name: &str, role| KeySchemaElement::builder().attribute_name(name).key_type(role).build().unwrap();
    let text = |name: &str| {
        AttributeDefinition::builder().attribute_name(name).attribute_type(ScalarAttributeType::S).build().unwrap()
    };
    let index = |name: &str, projection| {
        let index = GlobalSecondaryIndex::builder().index_name(name).key_schema(key("day", KeyType::Hash));
        index.projection(Projection::builder().projection_type(projection).build()).build().unwrap()
    };
    let table = cloud.dynamodb.create_table().table_name("indexed").billing_mode(BillingMode::PayPerRequest);
    let table = table.set_attribute_definitions(Some(["pk", "sk", "day"].map(text).into()));
    let table = table.key_schema(key("pk", KeyType::Hash)).key_schema(key("sk", KeyType::Range));
    let indexes = vec![index("all", ProjectionType::All), index("keys", ProjectionType::KeysOnly)];
    table.set_global_secondary_indexes(Some(indexes)).send().await.unwrap();
}

#[tokio::test]
async fn a_plan_writes_nothing_and_gives_the_counts_and_units_of_the_load() {
    let cloud = Cloud::new().await;
    let mut random = fastrand::Rng::with_seed(1);
    create_indexed_table(&cloud).await;
    let mut csv = format!("pk,sk,day,body\nlarge,1,,{}\n,no key,,\n,none,,\n", noise(900_000, 1));
    for row in 0..600 {
        let pk = if row % 3 == 0 { 0 } else { random.u8(..) };
        let day = ["", "mon", "mon", "tue"][row % 4];
        csv += &format!("u{pk},{},{day},{}\n", random.u8(..100), "x".repeat(random.usize(..4000)));
    }
    cloud.file("a.csv", csv);
    let arguments = "a.csv --table indexed --oversize split --work-bucket work --memory 256KiB --json";
    cloud.proxy.inject(|call| if call.operation.starts_with("Describe") { Fault::None } else { denied() });
    let planned = run(&cloud, &format!("plan {arguments}")).await;
    cloud.proxy.behave();
    let loaded = run(&cloud, &format!("load {arguments}")).await;
    let forecast = planned.report();
    let report = loaded.report();
    assert_eq!((planned.status, forecast.status, forecast.records), (loaded.status, report.status, report.records));
    assert_eq!((forecast.items, forecast.write_units), (report.items, report.write_units));
    assert!(report.records.superseded > 50 && report.items.split == 1);

    let plan = &serde_json::from_str::<Value>(&planned.stdout).unwrap()["plan"];
    assert_eq!(
        plan["reject_reasons"],
        json!([{"code": "missing_key", "reason": "the key \"pk\" is missing", "records": 2, "first_line": 3}])
    );
    let hottest = |place: usize, rank: usize| &plan["hottest_keys"][place]["keys"][rank]["key"]["S"];
    assert_eq!([hottest(0, 0), hottest(0, 1), hottest(1, 0), hottest(2, 1)], ["large", "u0", "mon", "tue"]);
    let sum =
        |list: &Value, name: &str| list.as_array().unwrap().iter().map(|it| it[name].as_u64().unwrap()).sum::<u64>();
    assert_eq!(
        (sum(&plan["sizes"], "items"), sum(&plan["hottest_keys"], "write_units")),
        (report.items.written, report.write_units)
    );

    let slow = run(&cloud, &format!("plan {arguments} --max-wcu 10")).await.stdout;
    assert_eq!(
        serde_json::from_str::<Value>(&slow).unwrap()["plan"]["estimate"]["seconds"],
        report.write_units as f64 / 10.0
    );
}

#[tokio::test]
async fn a_type_is_suggested_only_where_no_value_would_lose_by_it() {
    let cloud = Cloud::new().await;
    let ttl = TimeToLiveSpecification::builder().attribute_name("until").enabled(true).build().unwrap();
    cloud.dynamodb.update_time_to_live().table_name(TABLE).time_to_live_specification(ttl).send().await.unwrap();
    let csv = "pk,sk,zip,code,mixed,day,until,n,flag,tags,it's\u{1b}
1,1,75001,12,1,2027-01-31,2027-01-31,1.5,TRUE,[],1
2,2,01100,1E5,NA,2027-01-31,2027-02-01,,no,{},2\n";
    cloud.file("a.csv", csv);
    let shown = run(&cloud, "plan a.csv --table things").await.stdout;
    let expected = r"--type flag=BOOL --type 'it'\''s\u{1b}=N' --type n=N --type tags=JSON --type until=TTL";
    assert_eq!(shown.lines().last().map(str::trim), Some(expected));
}

#[tokio::test]
async fn a_plan_in_another_mode_shows_items_before_and_after() {
    let cloud = Cloud::new().await;
    cloud.load("a.csv", format!("pk,sk,old,v\na,1,{},1\n", "x".repeat(2500)), "").await;
    cloud.file("b.csv", "pk,sk,v\na,1,2\nb,1,2\n");
    let plan = async |mode: &str| {
        let ran = run(&cloud, &format!("plan b.csv --table things --json --allow-deletes --mode {mode}")).await;
        serde_json::from_str::<Value>(&ran.stdout).unwrap()
    };
    for (mode, outcomes, has_bulk_price) in [
        ("insert", json!({"created": 1, "skipped": 1}), true),
        ("delete", json!({"deleted": 1, "unchanged": 1}), false),
        ("update", json!({"changed": 1, "rejected": 1}), false),
    ] {
        let plan = &plan(mode).await["plan"];
        assert_eq!(
            (&plan["preview"]["outcomes"], plan["estimate"]["bulk_put_dollars"].is_f64()),
            (&outcomes, has_bulk_price)
        );
    }
    assert_eq!(plan("merge --type v=N").await["plan"]["preview"]["changes"][0]["reason"], "\"v\" goes from S to N");
    let forecast = plan("merge").await;
    let change = &forecast["plan"]["preview"]["changes"][0];
    assert_eq!([&change["before"]["v"]["S"], &change["after"]["v"]["S"]], ["1", "2"]);
    assert!(change["after"]["old"].is_object() && cloud.proxy.landed() == 1);
    let report = run(&cloud, "load b.csv --table things --json --mode merge").await.report();
    assert_eq!((forecast["write_units"].as_u64(), report.write_units), (Some(4), 4));
}

#[tokio::test]
async fn a_file_that_fails_in_its_first_record_keeps_the_warnings_about_its_header() {
    let cloud = Cloud::new().await;
    cloud.file("a.csv", "A title\npk,sk\na,\"b\n");
    for command in ["plan", "load"] {
        let report = run(&cloud, &format!("{command} a.csv --table {TABLE} --json")).await.report();
        assert_eq!(report.code.as_deref(), Some("malformed_file"), "{command}");
        assert_eq!(report.warnings, ["line 1: a row above the header was passed over"], "{command}");
    }
}
