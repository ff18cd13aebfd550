//! A table's exports, full and incremental.

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use riffle::{Load, Report, Status};
use serde_json::{Value, json};

use crate::support::proxy::{Fault, denied, throttled};
use crate::support::{Cloud, LEASE, TABLE, answer, counts, gzip, settings, text};

/// Its files by their paths from the export's folder, the summary last.
pub struct Export(Vec<(String, Vec<u8>)>);

impl Export {
    /// It covers the hours `from` to `to`, or is a full one. Each list is the lines of a data file.
    pub fn new(from: Option<u32>, to: u32, files: &[Vec<String>]) -> Self {
        let mut parts = Vec::new();
        let mut manifest = String::new();
        let (folder, up) = if from.is_some() { ("old/AWSDynamoDB", "../") } else { ("old/AWSDynamoDB/id", "") };
        for (number, lines) in files.iter().enumerate() {
            let name = format!("data/{to}-{number}.json.gz");
            let bytes = gzip(&lines.join("\n"));
            let md5 = BASE64_STANDARD.encode(Md5::digest(&bytes));
            let entry =
                json!({"itemCount": lines.len(), "md5Checksum": md5, "dataFileS3Key": format!("{folder}/{name}")});
            manifest += &format!("{entry}\n");
            parts.push((format!("{up}{name}"), bytes));
        }
        let time = |hour| format!("2026-05-01T{hour:02}:00:00.000Z");
        let is_ion = files.concat().iter().any(|line| line.starts_with('$'));
        let mut summary = json!({
            "tableArn": "arn:aws:dynamodb:us-east-1:1:table/source", "itemCount": files.concat().len(),
            "manifestFilesS3Key": "old/AWSDynamoDB/id/manifest-files.json",
            "outputFormat": if is_ion { "ION" } else { "DYNAMODB_JSON" },
        });
        summary[if from.is_some() { "exportToTime" } else { "exportTime" }] = time(to).into();
        summary["exportFromTime"] = from.map(time).into();
        parts.insert(0, ("manifest-files.json".to_owned(), manifest.into()));
        parts.push(("manifest-summary.json".to_owned(), summary.to_string().into()));
        Self(parts)
    }

    fn edit(mut self, name: &str, from: &str, to: &str) -> Self {
        let (_, bytes) = self.0.iter_mut().find(|(path, _)| path == name).unwrap();
        *bytes = String::from_utf8_lossy(bytes).replace(from, to).into();
        self
    }

    /// Gives the events.
    pub async fn upload(&self, cloud: &mut Cloud, folder: &str) -> Vec<Value> {
        let mut events = Vec::new();
        for (path, bytes) in &self.0 {
            let key = path.strip_prefix("../").map_or(format!("moved/{folder}/{path}"), |path| format!("moved/{path}"));
            events.push(cloud.upload(&key, bytes.clone()).await);
        }
        events
    }

    pub async fn load(&self, cloud: &mut Cloud, rule: &str) -> Report {
        self.upload(cloud, "one").await;
        cloud.run(Load::new(SUMMARY.parse().unwrap(), settings(rule))).await
    }
}

const SUMMARY: &str = "s3://uploads/moved/one/manifest-summary.json";

fn key(pk: &str) -> Value {
    json!({"pk": {"S": pk}, "sk": {"S": "1"}})
}

pub fn item(pk: &str) -> String {
    json!({"Item": key(pk)}).to_string()
}

fn put(pk: &str) -> String {
    json!({"Metadata": {"WriteTimestampMicros": {"N": "1"}}, "Keys": key(pk), "NewImage": key(pk)}).to_string()
}

fn delete(pk: &str) -> String {
    json!({"Metadata": {"WriteTimestampMicros": {"N": "1"}}, "Keys": key(pk)}).to_string()
}

async fn stored_keys(cloud: &Cloud) -> String {
    cloud.stored(TABLE).await.iter().map(|item| text(item, "pk")).collect()
}

#[tokio::test]
async fn only_the_summary_starts_a_load_and_that_waits_for_the_rest() {
    let mut cloud = Cloud::new().await;
    let export = Export::new(None, 1, &[vec![item("a"), item("b")], vec![], vec![item("c")]]);
    let function = cloud.function("");
    let early = cloud.upload("moved/one/manifest-summary.json", export.0.last().unwrap().1.clone()).await;
    assert!(answer(&function, &early, 60.0).await.needs_retry);

    let mut events = Export(export.0[..4].to_vec()).upload(&mut cloud, "one").await;
    for other in ["x/_started", "x/manifest-summary.md5", "x/AWSDynamoDB/data/a.ion.gz"] {
        events.push(cloud.upload(other, "").await);
    }
    for event in &events {
        assert_eq!(answer(&function, event, 60.0).await.report.status, Status::Ignored);
    }
    let report = answer(&function, &early, 60.0).await.report;
    assert_eq!((counts(&report), report.warnings.len(), stored_keys(&cloud).await), ([3, 3, 0, 0, 0], 0, "abc".into()));

    let ordinary = cloud.upload("shop/data/a.json.gz", gzip(&item("d"))).await;
    assert_eq!(answer(&function, &ordinary, 60.0).await.report.status, Status::Loaded);
}

#[tokio::test]
async fn an_export_that_differs_from_its_manifest_writes_nothing() {
    let mut cloud = Cloud::new().await;
    let export = || Export::new(None, 1, &[vec![item("a")], vec![item("b"), item("c")]]);
    let mut swapped = export();
    swapped.0[2].1 = gzip(&[item("b"), item("x")].join("\n"));
    let short = || export().edit("manifest-files.json", r#""itemCount":2"#, r#""itemCount":1"#);
    let cases = [
        (swapped, r#""data/1-1.json.gz" does not match its checksum"#),
        (short(), "lists 2 items, and manifest-summary.json counts 3"),
        (short().edit("manifest-summary.json", r#""itemCount":3"#, r#""itemCount":2"#), "holds 2 items"),
    ];
    for (export, cause) in cases {
        let error = export.load(&mut cloud, "").await.error.unwrap();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(cloud.proxy.landed(), 0);
}

#[tokio::test]
async fn incremental_exports_apply_in_order_and_delete_only_when_allowed() {
    let mut cloud = Cloud::new().await;
    let full = Export::new(None, 1, &[vec![item("a"), item("b")]]);
    let first = Export::new(Some(1), 2, &[vec![delete("a"), put("c")]]);
    let in_ion = [r#"$ion_1_0 {Record:{Keys:{pk:"b",sk:"1"},Metadata:{WriteTimestampMicros:1.}}}"#.to_owned()];
    let second = Export::new(Some(2), 3, &[in_ion.into()]);
    assert_eq!(full.load(&mut cloud, "").await.status, Status::Loaded);
    let gap = second.load(&mut cloud, "allow_deletes = true").await.error.unwrap();
    assert!(gap.contains("the changes from 2026-05-01T01:00:00Z to 2026-05-01T02:00:00Z must come first"), "{gap}");

    assert_eq!((counts(&first.load(&mut cloud, "").await), stored_keys(&cloud).await), ([2, 1, 0, 1, 0], "abc".into()));
    cloud.proxy.allow(0, denied);
    let unfinished = first.load(&mut cloud, "allow_deletes = true").await;
    let mut throttles = 1;
    cloud.proxy.inject(move |call| match call.operation.as_str() {
        "DeleteItem" if std::mem::take(&mut throttles) > 0 => Fault::Accept(vec![false]),
        _ => Fault::None,
    });
    let report = cloud.run(Load::resume("work", &unfinished.id)).await;
    assert_eq!((report.items.written, report.items.deleted, report.throttled_writes), (1, 1, 1));

    cloud.proxy.allow(0, denied);
    let unfinished = second.load(&mut cloud, "allow_deletes = true").await;
    cloud.proxy.behave();
    let third = Export::new(Some(3), 4, &[vec![]]);
    third.upload(&mut cloud, "three").await;
    let third = || Load::new(SUMMARY.replace("one", "three").parse().unwrap(), settings(""));
    assert!(cloud.run(third()).await.error.unwrap().contains("has not finished loading"));
    cloud.run(Load::resume("work", &unfinished.id)).await;
    assert_eq!((cloud.run(third()).await.status, stored_keys(&cloud).await), (Status::Loaded, "c".into()));
    for older in [&full, &first] {
        assert!(older.load(&mut cloud, "").await.error.unwrap().starts_with("the export is out of order: it ends at"));
    }
    let unchecked = cloud.run(Load::new(SUMMARY.parse().unwrap(), riffle::Settings::for_table(TABLE))).await;
    assert!(unchecked.records.written == 1 && unchecked.warnings[0].starts_with("with no work bucket"));
}

#[tokio::test]
async fn staging_goes_on_from_the_data_file_that_it_was_in() {
    let mut cloud = Cloud::new().await;
    let files: Vec<Vec<_>> = (0..4).map(|file| (0..250).map(|row| item(&format!("{file}-{row}"))).collect()).collect();
    let event = Export::new(None, 1, &files).upload(&mut cloud, "one").await.pop().unwrap();
    let function = cloud.function("memory = '64KiB'");
    // Only a second attempt stages.
    let mut failed = Report::default();
    for file in ["1-0.json.gz", "1-3.json.gz"] {
        cloud.proxy.inject(move |call| if call.operation.ends_with(file) { denied() } else { Fault::None });
        failed = answer(&function, &event, 60.0).await.report;
    }
    cloud.proxy.inject(|call| if call.operation.ends_with("1-0.json.gz") { denied() } else { Fault::None });
    assert_eq!(counts(&cloud.run(Load::resume("work", &failed.id)).await), [1000, 1000, 0, 0, 0]);
    assert_eq!(cloud.stored(TABLE).await.len(), 1000);
}

#[tokio::test]
async fn an_export_whose_deletes_were_rejected_holds_the_next_back_until_it_is_loaded_with_them() {
    for changes in [vec![delete("a"), put("c")], vec![delete("a")]] {
        let mut cloud = Cloud::new().await;
        Export::new(None, 1, &[vec![item("a"), item("b")]]).load(&mut cloud, "").await;
        let first = Export::new(Some(1), 2, &[changes]);
        let second = Export::new(Some(2), 3, &[vec![put("c")]]);
        let warns = |report: Report| report.warnings.iter().any(|it| it.contains("the next export is refused"));
        let without_flag = first.load(&mut cloud, "").await;
        assert_eq!(without_flag.records.rejected, 1);
        assert!(warns(without_flag));
        let error = second.load(&mut cloud, "").await.error.unwrap_or_default();
        assert!(error.contains("had its deletes rejected, so first load it again with --allow-deletes"), "{error}");

        assert_eq!(first.load(&mut cloud, "allow_deletes = true").await.status, Status::Loaded);
        assert!(!warns(first.load(&mut cloud, "").await), "the export is whole by now");
        assert_eq!(
            (second.load(&mut cloud, "").await.status, stored_keys(&cloud).await),
            (Status::Loaded, "bc".into())
        );
    }
}

#[tokio::test]
async fn an_export_of_deletes_alone_holds_nothing_back_in_a_mode_that_never_deletes() {
    let mut cloud = Cloud::new().await;
    let insert = "mode = 'insert'";
    Export::new(None, 1, &[vec![item("a")]]).load(&mut cloud, insert).await;
    assert_eq!(Export::new(Some(1), 2, &[vec![delete("a")]]).load(&mut cloud, insert).await.records.rejected, 1);
    assert_eq!(Export::new(Some(2), 3, &[vec![put("b")]]).load(&mut cloud, insert).await.status, Status::Loaded);
    assert_eq!(stored_keys(&cloud).await, "ab");
}

#[tokio::test]
async fn the_next_export_waits_for_an_unanswered_write() {
    let mut cloud = Cloud::new().await;
    let full = Export::new(None, 1, &[vec![item("a")]]).upload(&mut cloud, "one").await.pop().unwrap();
    let next = Export::new(Some(1), 2, &[vec![delete("a")]]).upload(&mut cloud, "two").await.pop().unwrap();
    let mut late = Some(Fault::Late(LEASE.mul_f64(0.9)));
    cloud.proxy.inject(move |call| late.take_if(|_| !call.items.is_empty()).unwrap_or(Fault::None));
    for event in [full, next] {
        assert_eq!(answer(&cloud.function("allow_deletes = true"), &event, 60.0).await.report.status, Status::Loaded);
    }
    cloud.proxy.wait_for_late_calls().await;
    assert_eq!(stored_keys(&cloud).await, "");
}

#[tokio::test]
async fn a_full_export_does_not_start_beside_a_running_one() {
    let mut cloud = Cloud::new().await;
    let earlier = Export::new(None, 1, &[vec![item("a")]]).upload(&mut cloud, "earlier").await.pop().unwrap();
    cloud.proxy.allow(0, throttled);
    let id = answer(&cloud.function(""), &earlier, 2.0).await.report.id;
    cloud.proxy.behave();
    let later = Export::new(None, 2, &[vec![item("b")]]);
    let error = later.load(&mut cloud, "").await.error.unwrap_or_default();
    assert!(error.contains(&format!("load {id} of an earlier one is still running")), "{error}");
    cloud.run(Load::cancel("work", &id)).await;
    assert_eq!(later.load(&mut cloud, "").await.status, Status::Loaded);
}

#[tokio::test]
async fn a_summary_that_records_a_projection_gives_a_warning() {
    let mut cloud = Cloud::new().await;
    let filter = r#""filterSpecification":{"projectionExpression":"pk, sk","filterExpression":null},"itemCount""#;
    let export = Export::new(None, 1, &[vec![item("a")]]).edit("manifest-summary.json", r#""itemCount""#, filter);
    assert_eq!(export.load(&mut cloud, "strict = true").await.code.as_deref(), Some("strict_warning"));
    let warnings = export.load(&mut cloud, "").await.warnings;
    assert!(matches!(&warnings[..], [warning] if warning.contains("a put strips")));
    assert_eq!(export.load(&mut cloud, "mode = 'merge'").await.warnings, [""; 0]);
}
