//! Workers that stage a folder, an export or Parquet side by side.

use std::sync::Arc;

use futures::future::join_all;
use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use riffle::{Report, Status};
use serde_json::{Value, json};

use crate::exports::Export;
use crate::support::{Cloud, Item, TABLE, answer, gzip};

const PIECES: usize = 5;
const ROWS: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Folder,
    Export,
    Parquet,
}

/// Each piece's keys and values. Keys repeat across the pieces, and some records have none.
fn pieces() -> Vec<Vec<[String; 2]>> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut record = |number: usize| {
        [
            if number.is_multiple_of(23) { String::new() } else { format!("k{}\u{1}", random.usize(..60)) },
            number.to_string(),
        ]
    };
    (0..PIECES).map(|piece| (1..=ROWS).map(|row| record(piece * ROWS + row)).collect()).collect()
}

fn parquet() -> Vec<u8> {
    let fields = ["pk", "v", "sk"].map(|name| format!("required binary {name} (STRING);")).concat();
    let schema = parse_message_type(&format!("message row {{ {fields} }}")).unwrap();
    let mut file = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::default()).unwrap();
    for piece in pieces() {
        let mut group = file.next_row_group().unwrap();
        for place in 0..3 {
            let cell = |record: &[String; 2]| ByteArray::from(record.get(place).map_or("1", String::as_str));
            let mut column = group.next_column().unwrap().unwrap();
            column.typed::<ByteArrayType>().write_batch(&Vec::from_iter(piece.iter().map(cell)), None, None).unwrap();
            column.close().unwrap();
        }
        group.close().unwrap();
    }
    file.into_inner().unwrap()
}

/// Gives the event that starts the load.
async fn upload(cloud: &mut Cloud, kind: Kind) -> Value {
    match kind {
        Kind::Parquet => cloud.upload("day=1/a.parquet", parquet()).await,
        Kind::Export => {
            let line = |[pk, v]: &[String; 2]| json!({"Item": {"pk": {"S": pk}, "sk": {"S": "1"}, "v": {"S": v}}});
            let files = Vec::from_iter(pieces().iter().map(|it| it.iter().map(|it| line(it).to_string()).collect()));
            Export::new(None, 1, &files).upload(cloud, "one").await.pop().unwrap()
        }
        Kind::Folder => {
            for (number, piece) in pieces().iter().enumerate() {
                let rows = String::from_iter(piece.iter().map(|[pk, v]| format!("{pk},1,{v}\n")));
                cloud.upload(&format!("out/part-{number}.csv.gz"), gzip(&format!("PK,sk,v\n{rows}"))).await;
            }
            cloud.upload("out/_SUCCESS", "").await
        }
    }
}

/// Runs the load as the state machine would. The workers at the places `absent` never run.
async fn run(cloud: &Cloud, event: &Value, rule: &str, absent: &[usize]) -> Report {
    let function = cloud.ruled_function(&format!("[[rule]]\n{rule}")).state_machine(Some("arn".to_owned()));
    let report = answer(&function, event, 60.0).await.report;
    if report.status != Status::Running {
        return report;
    }
    let step = cloud.proxy.executions().pop().unwrap();
    let shares = answer(&function, &step, 60.0).await.json["shares"].as_array().unwrap().clone();
    let present = shares.iter().enumerate().filter(|(place, _)| !absent.contains(place));
    join_all(present.map(|(_, share)| answer(&function, share, 60.0))).await;
    assert_eq!(cloud.proxy.landed(), 0, "workers that stage write nothing");
    answer(&function, &step, 60.0).await.report
}

async fn load(kind: Kind, rule: &str, absent: &[usize]) -> (Report, Vec<Item>, Vec<String>) {
    let mut cloud = Cloud::new().await;
    let event = upload(&mut cloud, kind).await;
    let marker = if kind == Kind::Folder { "match = 'out/*.csv.gz'\nwait_for = '_SUCCESS'" } else { "match = '**'" };
    let report = run(&cloud, &event, &format!("{marker}\n{rule}"), absent).await;
    let mut rejects = Vec::new();
    for key in cloud.keys(&format!("loads/{}/rejects-", report.id)).await {
        let lines = String::from_utf8(cloud.object(&format!("s3://work/{key}")).await).unwrap();
        rejects.extend(lines.lines().map(str::to_owned));
    }
    assert_eq!([cloud.keys("staged/").await, cloud.keys("ledger/shares/").await].concat(), [""; 0]);
    (report, cloud.stored(TABLE).await, rejects)
}

/// What a report says of the source and the table.
fn findings(report: &Report) -> Value {
    let mut report = json!(report);
    for name in ["id", "seconds", "rejects", "attempts", "workers", "held_back"] {
        report[name].take();
    }
    report
}

async fn check_beside_one_reader(kind: Kind) {
    let (alone, table, rejects) = load(kind, "fan_out = false", &[]).await;
    assert_eq!((alone.status, alone.workers, rejects.len()), (Status::LoadedWithRejects, 0, PIECES * ROWS / 23));
    for absent in [&[][..], &[0], &[2]] {
        let (report, their_table, their_rejects) = load(kind, "fan_out = true", absent).await;
        assert_eq!(report.workers as usize, PIECES);
        assert_eq!(findings(&report), findings(&alone), "without {absent:?}");
        assert_eq!((&their_table, &their_rejects), (&table, &rejects), "without {absent:?}");
    }
}

#[tokio::test]
async fn a_folder_is_staged_side_by_side_with_the_same_result() {
    check_beside_one_reader(Kind::Folder).await;
}

#[tokio::test]
async fn an_export_is_staged_side_by_side_with_the_same_result() {
    check_beside_one_reader(Kind::Export).await;
}

#[tokio::test]
async fn row_groups_are_staged_side_by_side_with_the_same_result() {
    check_beside_one_reader(Kind::Parquet).await;
}

#[tokio::test]
async fn max_rejects_holds_for_the_sum_of_the_stretches_before_any_write() {
    let mut cloud = Cloud::new().await;
    let event = upload(&mut cloud, Kind::Parquet).await;
    let report = run(&cloud, &event, "match = '**'\nfan_out = true\nmax_rejects = 5", &[]).await;
    assert_eq!((report.code.as_deref(), cloud.proxy.landed()), (Some("too_many_rejects"), 0));

    let afresh = run(&cloud, &event, "match = '**'\nfan_out = false", &[]).await;
    assert_eq!((afresh.id, afresh.status, afresh.records.read), (report.id, Status::LoadedWithRejects, 200));
}

#[tokio::test]
async fn versions_that_differ_in_length_between_stretches_give_a_warning() {
    let mut cloud = Cloud::new().await;
    for (name, version) in [("a", "v9"), ("b", "v10")] {
        cloud.upload(&format!("out/{name}.jsonl"), json!({"pk": "a", "sk": "1", "at": version}).to_string()).await;
    }
    let event = cloud.upload("out/_SUCCESS", "").await;
    let rule = "match = 'out/*'\nwait_for = '_SUCCESS'\nfan_out = true\nmode = 'newer'\nversion_attribute = 'at'";
    let report = run(&cloud, &event, rule, &[]).await;
    assert!(report.workers == 2 && report.warnings[0].contains("9 beats 10"), "{report:?}");
}
