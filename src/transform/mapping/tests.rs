use serde_json::json;

use super::*;
use crate::model::{Binary, Item, KeyType, Packed, Schema, Value, item_of};
use crate::read::{Fields, Operation, Typing};

fn cells(item: Item) -> Fields {
    Fields::put(item, Typing::Text)
}

fn sheet(item: Item) -> Fields {
    Fields::put(item, Typing::Spreadsheet)
}

fn plain_json(item: Item) -> Fields {
    Fields::put(item, Typing::Json)
}

fn deletion(item: Item) -> Fields {
    Fields { operation: Operation::Delete, ..Fields::put(item, Typing::DynamoDb) }
}

/// The items that the record gives under a rule, and the warnings.
pub(super) fn mapped(rule: &str, fields: Fields, schema: &Schema) -> Result<(Vec<Item>, usize), String> {
    let mapping = Mapping::compile(&toml::from_str(rule).unwrap(), schema).map_err(|error| error.to_string())?;
    let mut warnings = 0;
    let context = &mut Context {
        record: 7,
        file: "in/day=a%2Fb/no=__HIVE_DEFAULT_PARTITION__/2026.05.csv.gz",
        warn: &mut |_| warnings += 1,
    };
    let items = mapping
        .map(fields, schema, context)
        .map_err(|reason| reason.to_string())?
        .into_iter()
        .flat_map(|mapped| [vec![mapped.item], mapped.elements].concat());
    Ok((items.collect(), warnings))
}

fn map(fields: fn(Item) -> Fields, record: serde_json::Value) -> Result<serde_json::Value, String> {
    let schema = Schema::simple().with_sort_key("n", KeyType::N).with_index("hash", KeyType::B, None);
    mapped("", fields(item_of(&record)), &schema).map(|(items, _)| json!(items[0]))
}

#[test]
fn only_key_cells_get_a_type() {
    assert_eq!(
        map(cells, json!({"pk": "007", "n": " 007", "hash": "AP8=", "zip": "01100"})),
        Ok(json!({"pk": {"S": "007"}, "n": {"N": "007"}, "hash": {"B": "AP8="}, "zip": {"S": "01100"}}))
    );
}

#[test]
fn a_bad_key_gives_its_name_and_fault() {
    let reason = |fields, record| map(fields, record).unwrap_err();
    assert_eq!(reason(plain_json, json!({"n": 1})), r#"the key "pk" is missing"#);
    assert!(reason(plain_json, json!({"PK": "a"})).ends_with(r#"the record spells it "PK""#));
    assert_eq!(reason(plain_json, json!({"pk": "", "n": 1})), r#"the key "pk" is empty or null"#);
    assert!(
        reason(plain_json, json!({"pk": 1, "n": 1})).starts_with(r#"the key "pk" has type N, and the table needs S"#)
    );
    assert!(reason(cells, json!({"pk": "a", "n": "6,718"})).starts_with(r#"the key "n" is not a number"#));
    assert_eq!(
        reason(plain_json, json!({"pk": "é".repeat(1025), "n": 1})),
        r#"the key "pk" is 2050 bytes long, and DynamoDB allows 2048"#
    );
    assert_eq!(
        reason(plain_json, json!({"pk": "a", "n": 1, "hash": true})),
        r#"the index key "hash" has type BOOL, and the table needs B"#
    );
}

#[test]
fn an_empty_index_key_is_left_off_with_a_warning() {
    let schema = Schema::simple().with_index("day", KeyType::S, None);
    for empty in [json!(null), json!("")] {
        let record = plain_json(item_of(&json!({"pk": "a", "day": empty})));
        assert_eq!(mapped("", record, &schema), Ok((vec![item_of(&json!({"pk": "a"}))], 1)));
    }
}

#[test]
fn plain_input_may_not_imitate_a_stored_value() {
    let schema = Schema::simple().with_sort_key("sk", KeyType::S);
    let reason = |record| mapped("", plain_json(item_of(&record)), &schema).unwrap_err();
    assert!(reason(json!({"pk": "a", "sk": "b", "body": {"_riffle": 1}})).starts_with(r#""body" looks like"#));
    assert!(reason(json!({"pk": "a", "sk": "b", "_riffle": "x"})).contains("rename it"));
    assert!(reason(json!({"pk": "a", "sk": "~riffle#1"})).contains("marks the parts"));
}

#[test]
fn typed_input_keeps_a_stored_value_only_if_it_is_well_formed() {
    let packed = Packed::new(&Value::S("x".repeat(100).into()), Default::default()).unwrap();
    let load = |value: Value| {
        let item = Item::from_iter([("pk".to_owned(), Value::S("a".into())), ("body".to_owned(), value)]);
        mapped("", Fields::put(item.clone(), Typing::DynamoDb), &Schema::simple())
            .map(|(items, warnings)| (items == [item], warnings))
    };
    assert_eq!(load(Value::B(Binary(packed.body))), Ok((true, 1)));
    assert!(load(Value::M(item_of(&json!({"_riffle": 1})))).unwrap_err().contains("malformed"));
    assert!(load(Value::M(item_of(&json!({"_riffle": 2})))).unwrap_err().contains("does not know"));
}

fn shaped(rule: &str, fields: fn(Item) -> Fields, record: serde_json::Value) -> Result<Vec<Item>, String> {
    let schema = Schema::simple().with_sort_key("sk", KeyType::S).with_index("rank", KeyType::N, None);
    mapped(rule, fields(item_of(&record)), &schema).map(|(items, _)| items)
}

#[test]
fn a_number_gives_one_key_however_its_file_spelled_it() {
    let rule =
        "set = { pk = '{id}', sk = 'N#{id}#{id:03}', rank = '{id}' }\ndrop = ['id']\ntype.id = 'N'\ndecimal = ','";
    let expected = vec![item_of(&json!({"pk": "70", "sk": "N#70#070", "rank": 70}))];
    for (fields, id) in [(cells as fn(_) -> _, json!("070,0")), (plain_json, json!(70.0)), (sheet, json!(70))] {
        assert_eq!(shaped(rule, fields, json!({"id": id})), Ok(expected.clone()));
    }
}

#[test]
fn templates_read_the_record_as_the_file_has_it() {
    let rule = "rename = { a = 'b', b = 'a' }\ndrop = ['m']\ntype = { b = 'N', half = 'N' }\ndecimal = ','
        set = { pk = '{a}{m.l.1}', sk = '{$stem}|{$file}|{$record:03}', copy = '{m.l}', half = '{$record}.5', gone = 'x{c}', on = true }";
    let record = json!({"a": "1,5", "b": "two", "c": "", "gone": 1, "m": {"l": [0, true]}});
    let item = json!({"pk": "1,5true", "sk": "2026.05|2026.05.csv.gz|007", "a": "two", "b": 1.5, "c": "", "copy": [0, true], "half": 7.5, "on": true});
    assert_eq!(shaped(rule, plain_json, record), Ok(vec![item_of(&item)]));
}

#[test]
fn a_record_is_rejected_whole_for_any_of_its_items() {
    let rule = "set.pk = '{id}'\n[[item]]\nset.sk = 'A'\nonly = []\n[[item]]\nwhen = 'n'\nset.sk = '{n:02}'\nrename.id = 'user'";
    let shaped = |record| shaped(rule, cells, record);
    let first = json!({"pk": "a", "sk": "A"});
    let second = json!({"pk": "a", "sk": "05", "user": "a", "n": "5"});
    assert_eq!(shaped(json!({"id": "a", "n": "5"})), Ok(vec![item_of(&first), item_of(&second)]));
    assert_eq!(shaped(json!({"id": "a"})), Ok(vec![item_of(&first)]));
    assert!(shaped(json!({"id": "a", "n": "-5"})).unwrap_err().starts_with(r#"in item 2, "n" is not a whole number"#));
    assert!(shaped(json!({"id": "a", "n": "5", "user": "b"})).unwrap_err().contains("which the record has already"));
    assert_eq!(shaped(json!({})).unwrap_err(), r#"in item 1, the key "pk" needs "id", which is missing or empty"#);
}

#[test]
fn settings_that_break_the_key_are_refused_before_any_record() {
    let refusal = |rule| shaped(rule, cells, json!({"pk": "a", "sk": "b"})).unwrap_err();
    assert!(refusal("drop = ['sk']").contains("cannot be dropped"));
    assert!(refusal("rename.pk = 'id'").contains("copy it with set"));
    assert!(refusal("type.rank = 'S'").contains("is a key of type N"));
    assert!(refusal("[[item]]\n[[item]]\ndrop = ['x']").contains("the same in items 1 and 2"));
}

#[test]
fn only_a_spreadsheets_number_passes_for_a_string_key() {
    let record = json!({"pk": 12, "sk": "a", "n": 12});
    assert_eq!(shaped("", sheet, record.clone()), Ok(vec![item_of(&json!({"pk": "12", "sk": "a", "n": 12}))]));
    assert_eq!(shaped("type.pk = 'S'", plain_json, record.clone()), shaped("", sheet, record));
}

#[test]
fn a_delete_needs_permission_and_keeps_only_the_key() {
    let record = json!({"pk": "a", "sk": "b", "old": 1});
    assert!(shaped("", deletion, record.clone()).unwrap_err().contains("--allow-deletes"));
    assert_eq!(shaped("allow_deletes = true", deletion, record), Ok(vec![item_of(&json!({"pk": "a", "sk": "b"}))]));
}

#[test]
fn a_delete_is_rejected_where_the_rules_hide_which_item_it_means() {
    let rules = ["set.sk = '{$record}'", "[[item]]\nwhen = 'sk'", "[[item]]\n[[item]]\nset.sk = 'PROFILE'"];
    let delete = |rule| shaped(&format!("allow_deletes = true\n{rule}"), deletion, json!({"pk": "a", "sk": "b"}));
    assert!(rules.into_iter().all(|rule| delete(rule).unwrap_err().contains("does not tell of which item")));
    assert_eq!(delete("set.sk = 'S#{sk}'"), Ok(vec![item_of(&json!({"pk": "a", "sk": "S#b"}))]));
}

#[test]
fn text_from_the_file_keeps_its_marks_in_a_template_and_folders_give_values() {
    let rule = "decimal = ','\nthousands = '.'\ntype = { n = 'N', c = 'N' }
        set = { n = '-{n}', c = '1.234', sk = '{$folder.day}', none = '{$folder.no}' }";
    let item = json!({"pk": "a", "sk": "a/b", "n": -1234, "c": 1.234});
    assert_eq!(shaped(rule, cells, json!({"pk": "a", "n": "1.234"})), Ok(vec![item_of(&item)]));
}

#[test]
fn a_merge_leaves_nothing_stale_unsaid() {
    let rule = "mode = 'merge'\nset.full = '{a} {b}'";
    let schema = Schema::simple().with_index("day", KeyType::S, None);
    let merge = |record| mapped(rule, plain_json(item_of(&record)), &schema).map(|(_, warnings)| warnings);
    assert_eq!((merge(json!({"pk": "k"})), merge(json!({"pk": "k", "a": "Ann"}))), (Ok(0), Ok(1)));
    assert!(merge(json!({"pk": "k", "day": null})).unwrap_err().contains("--remove-marker"));
}

#[test]
fn a_record_that_is_left_out_is_not_rejected_for_its_other_columns() {
    let rule = "where = 'on AND doc.n > 1'\ntype = { on = 'BOOL', doc = 'JSON', price = 'N' }\ndrop = ['on', 'doc']";
    let shaped =
        |on, price| shaped(rule, cells, json!({"pk": "a", "sk": "b", "on": on, "doc": r#"{"n": 2}"#, "price": price}));
    assert_eq!(shaped("t", "5"), Ok(vec![item_of(&json!({"pk": "a", "sk": "b", "price": 5}))]));
    assert_eq!(shaped("f", "free"), Ok(Vec::new()));
    assert!(shaped("t", "free").is_err() && shaped("maybe", "5").is_err());
}

#[test]
fn a_delete_is_left_out_only_by_the_values_that_it_has() {
    let count = |condition, fields, record| {
        shaped(&format!("where = '{condition}'\nallow_deletes = true"), fields, record).unwrap().len()
    };
    let conditions = [
        "n > 1",
        "n IS NOT NULL AND n <> 0",
        "NOT coalesce(n, 0) = 0",
        "(n > 1) IS TRUE OR pk = sk",
        "n > 1 AND m > 1",
    ];
    for condition in conditions {
        assert_eq!(count(condition, deletion, json!({"pk": "a", "sk": "b"})), 1, "{condition}");
        assert_eq!(count(condition, deletion, json!({"pk": "a", "sk": "b", "n": 0})), 0, "{condition}");
        assert_eq!(count(condition, plain_json, json!({"pk": "a", "sk": "b"})), 0, "{condition}");
    }
}

#[test]
fn an_items_where_asks_for_true_and_its_when_warns_of_false() {
    let items_and_warnings = |setting: &str, paid: serde_json::Value| {
        let record = plain_json(item_of(&json!({"pk": "a", "paid": paid})));
        let (items, warnings) = mapped(&format!("[[item]]\n{setting} = 'paid'"), record, &Schema::simple()).unwrap();
        (items.len(), warnings)
    };
    for paid in [json!(false), json!("f")] {
        assert_eq!(items_and_warnings("where", paid.clone()), (0, 0));
        assert_eq!(items_and_warnings("when", paid), (1, 1));
    }
    assert_eq!([items_and_warnings("where", json!("t")), items_and_warnings("when", json!("t"))], [(1, 0); 2]);
}

#[test]
fn a_computed_value_takes_a_keys_type_and_the_files_marks() {
    let rule = "decimal = ','\ntype.copy = 'N'
        set = { pk = '{=n * 2}', sk = 'S#{=n * 2:03}', rank = '{=n + 0.25}', copy = '{=trim(n)}', gone = 'x{=absent}' }";
    let item = json!({"pk": "3", "sk": "S#003", "rank": 1.75, "copy": 1.5, "n": "1,5"});
    assert_eq!(shaped(rule, cells, json!({"n": "1,5"})), Ok(vec![item_of(&item)]));
}

#[test]
fn a_column_that_is_named_like_an_expression_comes_first() {
    let record = json!({"=a": "column", "a": "computed", "a|upper": "piped"});
    let items = shaped("set = { pk = '{=a}', sk = '{a|upper}' }\n[[item]]\nonly = []", cells, record);
    assert_eq!(items, Ok(vec![item_of(&json!({"pk": "column", "sk": "piped"}))]));
}
