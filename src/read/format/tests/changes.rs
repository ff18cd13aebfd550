//! The envelopes of change files.

use super::*;

fn read(envelope: &str, more: &str, name: &str, text: &str) -> Found {
    read_as(&format!("mode = 'changes'\nenvelope = '{envelope}'\n{more}"), name, text).unwrap()
}

fn lines(records: &[Json]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

fn debezium(records: &[Json]) -> Found {
    read("debezium", "", "topic+0+0000", &lines(records))
}

fn reasons(found: &Found) -> Vec<&str> {
    found.rejects.iter().map(|(_, _, reason)| reason.as_str()).collect()
}

#[test]
fn debezium_gives_the_same_changes_however_they_are_laid_out() {
    let row = json!({"pk": "a", "sk": "b", "n": 1});
    let events = [
        json!(null),
        json!({"before": null, "after": row, "op": "r", "source": {"lsn": 7}, "ts_ms": 9}),
        json!({"before": {"pk": "a", "sk": "b"}, "after": null, "op": "d", "source": {"lsn": 8}, "ts_ms": 1}),
        json!(null),
        json!({"op": "m", "source": {"lsn": 9}, "message": {"prefix": "a", "content": ""}}),
    ];
    let wrapped = events.clone().map(|event| json!({"schema": null, "payload": event}));
    let pretty = events[1..].iter().map(|event| format!("{event:#}\n")).collect();
    for text in [lines(&events), lines(&wrapped), json!(events).to_string(), pretty] {
        let found = read("debezium", "", "topic", &text);
        assert_eq!((found.items, found.deletes), (items(&json!([row])), items(&json!([{"pk": "a", "sk": "b"}]))));
        assert_eq!((json!(found.positions), found.rejects), (json!([{"N": "7"}, {"N": "8"}]), Vec::new()));
    }
}

#[test]
fn mysqls_position_rises_with_the_file_then_the_place_and_then_the_row() {
    let places = [(9, 900, 0), (9, 900, 10), (9, 1000, 0), (10, 4, 0), (1_000_000, 4, 0)];
    let event = |(file, pos, row)| json!({"op": "c", "after": {}, "source": {"file": format!("mysql-bin.{file:06}"), "pos": pos, "row": row}});
    let positions = debezium(&places.map(event)).positions;
    assert!(positions.len() == 5 && positions.is_sorted_by(|a, b| a.compare(b).unwrap().is_lt()));
}

#[test]
fn a_schema_gives_decimals_dates_and_times_their_values() {
    let decimal =
        json!({"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}});
    let named = |name: &str| json!({"type": "int64", "name": name});
    let cases = [
        (decimal.clone(), json!("B8Y="), json!({"N": "19.9"})),
        (decimal.clone(), json!("/w=="), json!({"N": "-0.01"})),
        (decimal.clone(), json!(1.5), json!({"N": "1.5"})),
        (json!({"type": "array", "items": decimal}), json!(["ZA==", null]), json!({"L": [{"N": "1"}, {"NULL": true}]})),
        (named("io.debezium.data.VariableScaleDecimal"), json!({"scale": 3, "value": "MDk="}), json!({"N": "12.345"})),
        (named("io.debezium.time.Date"), json!(-1), json!({"S": "1969-12-31"})),
        (named("org.apache.kafka.connect.data.Time"), json!(1500), json!({"S": "00:00:01.5"})),
        (named("io.debezium.time.MicroTime"), json!(3_600_000_001_u64), json!({"S": "01:00:00.000001"})),
        (named("io.debezium.time.Timestamp"), json!(1_801_353_600_000_u64), json!({"S": "2027-01-31T00:00:00"})),
        (named("io.debezium.time.MicroTimestamp"), json!(1), json!({"S": "1970-01-01T00:00:00.000001"})),
        (named("io.debezium.time.NanoTimestamp"), json!(1), json!({"S": "1970-01-01T00:00:00.000000001"})),
        (named("io.debezium.time.MicroDuration"), json!(5), json!({"N": "5"})),
        (json!({"type": "bytes"}), json!("AP8="), json!({"B": "AP8="})),
    ];
    for (mut field, value, expected) in cases {
        field["field"] = json!("v");
        let schema = json!({"type": "struct", "fields": [{"field": "after", "type": "struct", "fields": [field]}]});
        let found = debezium(&[json!({"schema": schema, "payload": {"op": "c", "after": {"v": value}}})]);
        assert_eq!(json!(found.items), json!([{"v": expected}]), "{field}");
    }
}

#[test]
fn the_placeholder_for_an_unchanged_value_rejects_an_update_that_would_store_it() {
    let text = "__debezium_unavailable_value";
    let forms = [
        json!(text),
        json!("X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="),
        json!([text]),
        json!(text.as_bytes()),
        json!(["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]),
        json!({text: text}),
        json!(json!({text: text}).to_string()),
    ];
    for body in forms {
        let row = json!({"pk": "a", "sk": "b", "body": body});
        let file = lines(&[json!({"op": "u", "after": row}), json!({"op": "d", "before": row})]);
        let found = read("debezium", "", "a.json", &file);
        assert!(reasons(&found)[0].starts_with("\"body\" holds Debezium's placeholder"), "{body}");
        assert_eq!(found.deletes.len(), 1);
        assert_eq!(read("debezium", "drop = ['body']", "a.json", &file).items.len(), 1);
    }
    assert_eq!(debezium(&[json!({"op": "u", "after": {"body": format!("on {text}")}})]).items.len(), 1);
}

#[test]
fn what_is_no_change_of_a_row_is_rejected_with_its_cause() {
    let found = debezium(&[json!({"op": "t"}), json!({"op": "d", "before": null}), json!({"pk": "a", "sk": "b"})]);
    let causes = ["truncates", "its key is unknown", "no change event"];
    assert!(reasons(&found).len() == 3 && reasons(&found).iter().zip(causes).all(|(why, it)| why.contains(it)));

    let keys_only = json!({"eventName": "MODIFY", "dynamodb": {"Keys": {"pk": {"S": "a"}}}});
    let found = read("streams", "", "a", &lines(&[json!({"Records": [keys_only]}), keys_only]));
    assert!(reasons(&found)[0].ends_with("--records /Records") && reasons(&found)[1].contains("view type"));
    let failure = read_as("mode = 'changes'\nenvelope = 'streams'", "a.csv", "pk,sk\na,b\n").unwrap_err();
    assert_eq!(failure, "--envelope streams reads only JSON");
}

#[test]
fn a_stream_is_ordered_by_its_sequence_number_or_else_by_its_time() {
    let record = |name: &str, mut details: Json| {
        details["Keys"] = json!({"pk": {"S": "a"}});
        details["NewImage"] = json!({"tags": {"SS": ["x"]}});
        json!({"eventName": name, "dynamodb": details})
    };
    let records = [
        record("INSERT", json!({"ApproximateCreationDateTime": 1_801_353_600, "SequenceNumber": "111"})),
        record("MODIFY", json!({"ApproximateCreationDateTime": 1_801_353_600_123_u64})),
        record(
            "REMOVE",
            json!({"ApproximateCreationDateTime": 1_801_353_600_123_456_u64, "ApproximateCreationDateTimePrecision": "MICROSECOND"}),
        ),
    ];
    let found = read("streams", "", "firehose-1", &lines(&records).replace('\n', ""));
    let positions = json!([{"S": format!("{:040}", 111)}, {"N": "1801353600123000"}, {"N": "1801353600123456"}]);
    assert_eq!(json!(found.positions), positions);
    assert_eq!(json!(found.items[1]), json!({"pk": {"S": "a"}, "tags": {"SS": ["x"]}}));
    assert_eq!(found.deletes, items(&json!([{"pk": "a"}])));
}

#[test]
fn a_binary_from_kinesis_that_is_base64_itself_gives_a_warning() {
    let warnings = |binary: &str| {
        let details = json!({"ApproximateCreationDateTime": 1, "NewImage": {"b": {"B": binary}}});
        read("streams", "", "a", &json!({"eventName": "INSERT", "dynamodb": details}).to_string()).warnings.len()
    };
    assert_eq!([warnings("AP8="), warnings("QVA4PQ==")], [0, 1]);
}

#[test]
fn one_list_of_columns_fits_dmss_full_load_and_its_changes() {
    let with_mark = |mark| json!([{"Op": mark, "pk": "I", "sk": "1"}]);
    let files = [
        ("LOAD00000001.csv", "I,1,NULL\nJ,2,\n", json!([{"pk": "I", "sk": "1"}, {"pk": "J", "sk": "2"}])),
        ("LOAD00000001.csv", "pk,sk,name\nI,1,NULL\n", json!([{"pk": "I", "sk": "1"}])),
        ("LOAD0000000A.csv", "I,I,1,NULL\n", with_mark("I")),
        ("20270131-093000000.csv", "U,I,1,\n", with_mark("U")),
        ("20270131-093000000.csv", "Op,pk,sk,name\nU,I,1,\n", with_mark("U")),
        ("20270131-093000000.csv", "D|I|1\n", with_mark("D")),
        ("20270131-093000000.csv", "D,I,1\nX,I,1\n", json!([with_mark("D")[0], with_mark("X")[0]])),
    ];
    for columns in ["pk,sk,name", "Op,pk,sk,name"] {
        for (name, text, expected) in &files {
            assert_eq!(read("dms", &format!("columns = '{columns}'"), name, text).items, items(expected), "{text}");
        }
    }
    let found = read("dms", "columns = 'Op,pk,sk,added'", "LOAD00000001.csv", "I,I,1\n");
    assert_eq!(found.items, items(&with_mark("I")));
    let found = read("dms", "null = ['']", "LOAD00000001.csv", "pk,sk,name\na,b,NULL\n");
    assert_eq!(found.items, items(&json!([{"pk": "a", "sk": "b", "name": "NULL"}])));
}
