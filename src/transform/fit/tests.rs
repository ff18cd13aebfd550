use serde_json::json;

use super::*;
use crate::model::Text;
use crate::model::{Index, KeyAttribute, KeyType, item_of};

fn prose(bytes: usize) -> Value {
    Value::S("all work and no play ".chars().cycle().take(bytes).collect())
}

fn noise(bytes: usize) -> Value {
    let mut noise = vec![0; bytes];
    fastrand::Rng::with_seed(bytes as u64).fill(&mut noise);
    Value::B(Binary(noise.into()))
}

/// The keys take 6 bytes.
fn item<Name: ToString>(attributes: impl IntoIterator<Item = (Name, Value)>) -> Item {
    let mut item = item_of(&json!({"pk": "a", "sk": "b"}));
    item.extend(attributes.into_iter().map(|(name, value)| (name.to_string(), value)));
    item
}

fn schema() -> Schema {
    Schema::simple().with_sort_key("sk", KeyType::S)
}

fn settings(toml: &str) -> Settings {
    toml::from_str::<Settings>(toml).unwrap().or(Settings { work_bucket: Some("work".into()), ..Settings::default() })
}

fn fit_in(schema: &Schema, settings: &Settings, item: Item) -> Result<Fitted, String> {
    let fitter = Fitter { schema, settings, load_id: "load", effort: Effort::BySample };
    let size = item_size(&item);
    let fitted = fitter.fit(item, size, 1).map_err(|reason| reason.to_string())?;
    assert_eq!(fitted.stats.bytes, item_size(&fitted.item));
    assert!(schema.limited_size(&fitted.item, fitted.stats.bytes) <= MAX_ITEM_BYTES);
    Ok(fitted)
}

fn fit(toml: &str, item: Item) -> Result<Fitted, String> {
    fit_in(&schema(), &settings(toml), item)
}

/// Names each attribute that is not plain, with its form.
fn changes(fitted: &Fitted) -> String {
    let change = |(name, value): (&Text, &Value)| match Stored::recognise(name, value).unwrap()? {
        Stored::Compressed { .. } => Some(format!("{name} compressed")),
        Stored::Pointer(pointer) if matches!(pointer.location, Location::Object { .. }) => {
            Some(format!("{name} offloaded"))
        }
        Stored::Pointer(_) => Some(format!("{name} split")),
    };
    fitted.item.iter().filter_map(change).collect::<Vec<_>>().join(", ")
}

#[test]
fn only_an_item_past_the_limit_is_changed() {
    let of_size = |bytes: usize| item([("v", prose(bytes - 7))]);
    let untouched = fit("", of_size(409_600)).unwrap();
    assert_eq!((untouched.item, untouched.stats.bytes, untouched.stats.near_limit), (of_size(409_600), 409_600, true));
    assert_eq!(changes(&fit("", of_size(409_601)).unwrap()), "v compressed");
    assert!(!fit("", of_size(327_680)).unwrap().stats.near_limit);
    assert!(fit("near_limit = 50", of_size(204_801)).unwrap().stats.near_limit);
}

#[test]
fn each_policy_changes_as_few_attributes_as_it_can() {
    let mixed = || item([("text", prose(900_000)), ("image", noise(600_000)), ("note", prose(50_000))]);
    assert_eq!(changes(&fit("", mixed()).unwrap()), "image offloaded, text compressed");
    assert_eq!(changes(&fit("oversize = 'offload'", mixed()).unwrap()), "image offloaded, text offloaded");
    assert_eq!(changes(&fit("oversize = 'split'", mixed()).unwrap()), "image split, text split");
    assert!(fit("oversize = 'compress'", mixed()).unwrap_err().contains("compression is not enough"));
    assert!(fit("oversize = 'reject'", mixed()).unwrap_err().starts_with("the item is 1550019 bytes"));
    assert!(fit_in(&schema(), &Settings::default(), mixed()).unwrap_err().contains("--work-bucket"));
}

#[test]
fn named_attributes_change_above_their_size_if_that_helps() {
    let rules = "compress = ['a=1KiB', 'b=1KiB', 'c', 'pk']\noffload = ['d=100', 'e=100']\noversize = 'reject'";
    let named =
        item([("a", prose(1025)), ("b", prose(1024)), ("c", noise(5000)), ("d", prose(101)), ("e", prose(100))]);
    assert_eq!(changes(&fit(rules, named).unwrap()), "a compressed, d offloaded");
}

#[test]
fn what_dynamodb_or_the_user_depends_on_never_changes() {
    let schema = schema().with_index("day", KeyType::S, Some(vec!["included".into()]));
    let schema = Schema { vector_attributes: vec!["vector".into()], ttl_attribute: Some("ttl".into()), ..schema };
    let settings = settings("keep = ['kept']\nversion_attribute = 'version'");
    let fixed = [
        ("day", prose(2000)),
        ("vector", prose(90_000)),
        ("kept", prose(90_000)),
        ("ttl", prose(9)),
        ("version", prose(9)),
        ("included", prose(9)),
    ];
    let mut crowded = item((0..50_000).map(|number| (number, prose(10))));
    crowded.extend(item(fixed.clone()));
    let mut fitted = fit_in(&schema, &settings, crowded).unwrap();
    assert_eq!(changes(&fitted), "_riffle compressed");
    fitted.item.remove(MARK);
    assert_eq!(fitted.item, item(fixed));
    assert!(fit_in(&schema, &settings, item([("kept", prose(500_000))])).unwrap_err().contains("never changed"));
}

#[test]
fn many_values_are_gathered_rather_than_moved_one_by_one() {
    let small_and_large =
        item((0..300).map(|number| (number, noise(if number == 0 { 500_000 } else { 2000 + number }))));
    assert_eq!(changes(&fit("", small_and_large).unwrap()), "0 offloaded, _riffle offloaded");
    let middling = fit("oversize = 'offload'", item((0..300).map(|number| (number, noise(5000))))).unwrap();
    assert_eq!((changes(&middling).as_str(), middling.objects.len()), ("_riffle offloaded", 1));
}

#[test]
fn a_local_index_lowers_the_limit_for_what_it_copies() {
    let with_index = |projected| {
        let keys = vec![KeyAttribute::partition("pk", KeyType::S), KeyAttribute::sort("at", KeyType::S)];
        Schema { indexes: vec![Index { name: "by-time".into(), global: false, keys, projected }], ..schema() }
    };
    let changed = |schema: Schema, indexed: &str| {
        changes(&fit_in(&schema, &settings(""), item([(indexed, prose(1)), ("v", prose(250_000))])).unwrap())
    };
    assert_eq!(changed(with_index(None), "at"), "v compressed");
    assert_eq!(changed(with_index(Some(vec!["v".into()])), "at"), "v compressed");
    assert_eq!(changed(with_index(Some(Vec::new())), "at"), "");
    assert_eq!(changed(with_index(None), "not indexed"), "");
}

#[test]
fn parts_sort_in_order_and_carry_only_their_load_and_the_ttl() {
    let schema = Schema { ttl_attribute: Some("ttl".into()), ..schema().with_index("day", KeyType::S, None) };
    let large = item([("v", noise(3_000_000)), ("day", prose(3)), ("ttl", Value::N(9.into()))]);
    let parts = fit_in(&schema, &settings("oversize = 'split'"), large).unwrap().parts;
    assert_eq!(parts.len(), 12);
    assert!(parts.is_sorted_by(|a, b| schema.sort_bytes(a) < schema.sort_bytes(b)));
    assert!(parts.iter().all(|item| item.iter().map(|(name, _)| name).eq([
        "_riffle_load",
        part::DATA,
        "pk",
        "sk",
        "ttl"
    ]) && part::is_part(&schema, item)));
}

#[test]
fn objects_name_their_parent_and_are_never_shared() {
    let object = |load_id, key: &str| {
        let fitter =
            Fitter { schema: &schema(), settings: &settings("offload = ['v']"), load_id, effort: Effort::BySample };
        let item = item([("pk", Value::S(key.into())), ("v", prose(9))]);
        let size = item_size(&item);
        fitter.fit(item, size, 1).unwrap().objects.remove(0)
    };
    let metadata = |key: &str| {
        object("load", key).metadata.into_iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>()
    };
    assert_eq!(metadata("é \n"), ["riffle-table=things", r#"riffle-key={"pk":{"S":"%C3%A9%20\n"},"sk":{"S":"b"}}"#]);
    let long = "é".repeat(1024);
    let digest = hex::encode(Sha256::digest(format!(r#"{{"pk":{{"S":"{long}"}},"sk":{{"S":"b"}}}}"#)));
    assert_eq!(metadata(&long)[1], format!("riffle-key-sha256={digest}"));

    let keys = [object("load", "a").key, object("load", &long).key, object("else", "a").key];
    assert!(keys.iter().all(|key| key.len() == keys[0].len()) && keys[0] != keys[1] && keys[0] != keys[2]);
    assert_eq!(object("load", "a").key, keys[0]);
}

#[test]
fn impossible_settings_are_refused_at_once() {
    let refusal = |schema: &Schema, settings: &Settings| {
        Fitter { schema, settings, load_id: "", effort: Effort::BySample }.check_settings().unwrap_err().to_string()
    };
    assert!(refusal(&Schema::simple(), &settings("oversize = 'split'")).contains("table things has none"));
    assert!(
        refusal(&Schema::simple().with_sort_key("n", KeyType::N), &settings("split_list = 'a'"))
            .contains("has a number")
    );
    assert!(
        refusal(&schema(), &Settings { work_bucket: None, ..settings("offload = ['a']") }).contains("--work-bucket")
    );
}
