//! Loads that take several attempts.

use std::collections::BTreeSet;
use std::io::Read;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::read::GzEncoder;
use riffle::{Load, Source, Status};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::support::command::{Ran, riffle};
use crate::support::proxy::{Fault, Proxy, denied, throttled};
use crate::support::sample::Sample;
use crate::support::{Cloud, LEASE, TABLE, answer, counts, noise, quick_clients, rows, settings, text, until};

#[tokio::test]
async fn the_same_event_resumes_a_load_with_no_write_repeated_and_the_file_read_twice_at_most() {
    let mut cloud = Cloud::new().await;
    let sample = Sample::new(1, 1500, 0);
    let event = cloud.upload("a.csv.gz", sample.gzipped()).await;
    let function = cloud.function("memory = '128KiB'");
    let mut answers = Vec::new();
    while cloud.proxy.landed() < 400 {
        cloud.proxy.allow(200, throttled);
        let answered = answer(&function, &event, 3.0).await;
        assert!(answered.needs_retry && answered.report.status == Status::Running);
        answers.push(answered);
    }
    assert_eq!(cloud.stored_report(&answers[0].report.id).await.status, Status::Running);

    // The second attempt has staged the records, so the last has no need of the object.
    cloud.proxy.inject(|call| if call.operation.starts_with("GET /uploads") { denied() } else { Fault::None });
    let id = cloud.run(Load::resume("work", &answers[0].report.id)).await.id;
    let report = sample.check(&cloud, &id).await;
    assert_eq!((report.attempts as usize, report.items.written), (answers.len() + 1, sample.keys() as u64));
    assert_eq!(cloud.proxy.landed(), sample.keys());
    assert_eq!([cloud.keys("staged/").await, cloud.keys("ledger/active/").await].concat(), [""; 0]);
}

#[tokio::test]
async fn staging_goes_on_from_where_it_was_cut_off() {
    let sample = Sample::new(2, 1500, 0);
    // This gzip file is too small to have an entry point.
    for (name, content, is_entered_midway) in
        [("a.csv", sample.csv.clone().into(), true), ("a.gz", sample.gzipped(), false)]
    {
        let mut cloud = Cloud::new().await;
        let event = cloud.upload(name, content).await;
        let function = cloud.function("memory = '64KiB'\nfan_out = true").state_machine(Some("arn".to_owned()));
        cloud.proxy.inject(|call| if call.operation.ends_with("0001-00003") { denied() } else { Fault::None });
        let failed = answer(&function, &event, 60.0).await.report;
        assert!(failed.retryable && (1..1500).contains(&failed.records.read), "{failed:?}");

        let ranges = Arc::new(AtomicUsize::new(0));
        let counted = Arc::clone(&ranges);
        cloud.proxy.inject(move |call| {
            let is_range = call.operation.starts_with("GET /uploads")
                && call.headers.get("range").is_some_and(|it| !it.as_bytes().starts_with(b"bytes=0-"));
            counted.fetch_add(is_range.into(), Ordering::Relaxed);
            Fault::None
        });
        cloud.run(Load::resume("work", &failed.id)).await;
        sample.check(&cloud, &failed.id).await;
        assert_eq!(ranges.load(Ordering::Relaxed), usize::from(is_entered_midway));
    }
}

#[tokio::test]
async fn a_gzip_file_is_staged_over_many_attempts_without_being_read_again() {
    let record = |number: u64| format!("k{},1,{number}-{}\n", number % 20, noise(2000, number));
    let csv = "pk,sk,v\n".to_owned() + &String::from_iter((0..3000).map(record));
    let mut file = Vec::new();
    GzEncoder::new(csv.as_bytes(), Compression::default()).read_to_end(&mut file).unwrap();
    let mut cloud = Cloud::new().await;
    let event = cloud.upload("a.csv.gz", file.clone()).await;
    let function = cloud.function("memory = '2MiB'\nfan_out = true").state_machine(Some("arn".to_owned()));
    // Each attempt fails at its fourth run.
    let starts = Arc::new(Mutex::new(Vec::new()));
    let noted = Arc::clone(&starts);
    cloud.proxy.inject(move |call| {
        let range = call.headers.get("range").filter(|_| call.operation.starts_with("GET /uploads"));
        let open_range = range.and_then(|range| range.to_str().unwrap().strip_prefix("bytes=")?.strip_suffix('-'));
        noted.lock().unwrap().extend(open_range.map(|start| start.parse::<usize>().unwrap()));
        if call.operation.starts_with("PUT") && call.operation.ends_with("-00003") { denied() } else { Fault::None }
    });
    let mut report = answer(&function, &event, 60.0).await.report;
    while report.retryable {
        report = cloud.run(Load::resume("work", &report.id).deadline(Some(Instant::now() + 600 * LEASE))).await;
    }
    assert_eq!((report.status, counts(&report)), (Status::Loaded, [3000, 20, 2980, 0, 0]), "{:?}", report.error);
    let last_values: BTreeSet<String> =
        (2980..3000).map(|number| format!("{number}-{}", noise(2000, number))).collect();
    assert!(last_values == cloud.stored(TABLE).await.iter().map(|item| text(item, "v").to_owned()).collect());

    let starts = starts.lock().unwrap();
    assert!(report.attempts >= 4 && starts.len() == report.attempts as usize - 1, "{starts:?}");
    assert!(starts.is_sorted() && starts[starts.len() - 1] > file.len() / 10 * 7, "{starts:?} of {}", file.len());
}

#[tokio::test]
async fn a_file_of_several_segments_keeps_its_last_records_through_resumes() {
    let cloud = Cloud::new().await;
    let sample = Sample::new(3, 1500, 0);
    cloud.file("a.csv", &sample.csv);
    let without_scratch =
        async |line: &str| Ran::from(riffle(&cloud, line).env("TMPDIR", "absent").output().await.unwrap());
    cloud.proxy.allow(300, denied);
    let id = without_scratch("load a.csv --table things --work-bucket work --memory 64KiB --json").await.report().id;
    cloud.proxy.allow(300, denied);
    assert_eq!(without_scratch(&format!("resume {id} --work-bucket work")).await.status, 1);

    cloud.proxy.behave();
    let report = cloud.run(Load::resume("work", &id).deadline(Some(Instant::now() + Duration::from_secs(600)))).await;
    assert!(report.warnings[0].contains("several segments"));
    assert_eq!(
        (report.records.read, report.records.pending, report.records.written),
        (1500, 0, cloud.proxy.landed() as u64)
    );
    sample.check_table(&cloud).await;
    sample.check_rejects(&cloud, &id).await;
}

#[tokio::test]
async fn a_holder_that_cannot_renew_its_lease_stops_writing_and_is_taken_over() {
    let cloud = Cloud::new().await;
    let sample = Sample::new(4, 1500, 0);
    let cut_off = Proxy::start(cloud.local.endpoint()).await;
    let mut has_written = false;
    cut_off.inject(move |call| {
        has_written |= !call.items.is_empty();
        if has_written && call.operation.starts_with("PUT /work/ledger/loads") { Fault::Hang } else { Fault::None }
    });
    let load = Load::new(Source::Path(cloud.file("a.csv", &sample.csv)), settings("max_wcu = 100"));
    let clients = quick_clients(&cut_off).await;
    let first = tokio::spawn(async move { load.run(&clients).await });
    until(|| cut_off.landed() > 0).await;

    let id = cloud.only_load().await;
    let second = Load::resume("work", &id).max_wcu(std::num::NonZeroU32::new(100_000));
    assert_eq!(cloud.run(second).await.status, Status::LoadedWithRejects);
    let landed = cut_off.landed();
    tokio::time::sleep(LEASE / 2).await;
    assert_eq!(cut_off.landed(), landed);
    cut_off.behave();
    assert!(first.await.unwrap().warnings.contains(&"another process has taken the load over".to_owned()));
    sample.check(&cloud, &id).await;
}

#[tokio::test]
async fn a_holder_that_wakes_after_the_loads_end_leaves_no_reject_twice() {
    let cloud = Cloud::new().await;
    let sample = Sample::new(5, 300, 0);
    let frozen = Proxy::start(cloud.local.endpoint()).await;
    let thaw = CancellationToken::new();
    let thawed = thaw.clone();
    let has_frozen = CancellationToken::new();
    let freeze = has_frozen.clone();
    frozen.inject(move |call| match call.operation.contains("rejects-") {
        true => {
            freeze.cancel();
            Fault::After(Box::pin(thawed.clone().cancelled_owned()))
        }
        false => Fault::None,
    });
    let load = Load::new(Source::Path(cloud.file("a.csv", &sample.csv)), settings(""));
    let clients = quick_clients(&frozen).await;
    let (first, ()) = tokio::join!(load.run(&clients), async {
        has_frozen.cancelled().await;
        cloud.run(Load::resume("work", &cloud.only_load().await)).await;
        thaw.cancel();
    });
    sample.check(&cloud, &first.id).await;
}

#[tokio::test]
async fn a_load_is_not_resumed_on_another_file_or_table() {
    let cloud = Cloud::new().await;
    let stop_midway = async |source: Source| {
        cloud.proxy.allow(1, denied);
        let id = cloud.run(Load::new(source, settings(""))).await.id;
        cloud.proxy.behave();
        id
    };
    let file = |value: &str| rows(100).replacen("sk", "sk,v", 1) + &format!("a,b,{value}\n");
    let of_file = stop_midway(Source::Path(cloud.file("a.csv", file("old")))).await;
    let of_object = stop_midway(cloud.put("uploads", "a.csv", rows(100)).await).await;
    let of_table = stop_midway(cloud.put("uploads", "b.csv", rows(100)).await).await;
    let error_of = async |id: &str| cloud.run(Load::resume("work", id)).await.error.unwrap();
    let landed = cloud.proxy.landed();

    let time = std::fs::metadata(cloud.folder.path().join("a.csv")).unwrap().modified().unwrap();
    cloud.file("a.csv", file("newer"));
    assert!(error_of(&of_file).await.contains("has another size or time"));
    std::fs::File::open(cloud.file("a.csv", file("new"))).unwrap().set_modified(time).unwrap();
    assert!(error_of(&of_file).await.starts_with("the file reads differently"));
    cloud.put("uploads", "a.csv", rows(101)).await;
    assert!(error_of(&of_object).await.ends_with("was replaced while it was being read"));
    cloud.dynamodb.delete_table().table_name(TABLE).send().await.unwrap();
    cloud.local.create_table(TABLE, "pk:S,sk:S").await.unwrap();
    assert!(error_of(&of_table).await.starts_with("table things was replaced"));
    assert_eq!(cloud.proxy.landed(), landed);
}

#[tokio::test]
async fn a_load_that_gets_no_further_fails_and_can_still_be_resumed() {
    let mut cloud = Cloud::new().await;
    let event = cloud.upload("a.csv", rows(10)).await;
    cloud.proxy.allow(0, throttled);
    let function = cloud.function("");
    let mut answered = answer(&function, &event, 1.0).await;
    while answered.needs_retry {
        assert!(answered.report.attempts < 8);
        answered = answer(&function, &event, 1.0).await;
    }
    assert!(answered.report.error.unwrap().starts_with("3 attempts in a row got no further"));
    cloud.proxy.behave();
    assert_eq!(counts(&cloud.run(Load::resume("work", &answered.report.id)).await), [10, 10, 0, 0, 0]);
}

#[tokio::test]
async fn the_sweep_fails_a_load_that_nothing_resumes() {
    let mut cloud = Cloud::new().await;
    let event = cloud.upload("a.csv", rows(10)).await;
    cloud.proxy.allow(0, throttled);
    let function = cloud.function("");
    let sweep = json!({"riffle": "sweep"});
    let running = tokio::spawn({
        let function = function.clone();
        async move { answer(&function, &event, 4.0).await.report }
    });
    tokio::time::sleep(3 * LEASE).await;
    assert_ne!(answer(&function, &sweep, 60.0).await.json["loads"][0]["status"], "failed");
    let id = running.await.unwrap().id;

    cloud.put("work", "ledger/loads/damaged.json", "{").await;
    cloud.put("work", "ledger/active/table/damaged", "").await;
    tokio::time::sleep(2 * LEASE).await;
    let swept = answer(&function, &sweep, 60.0).await.json.to_string();
    assert!(swept.contains("nothing has worked on the load") && swept.contains("is damaged"), "{swept}");
    assert_eq!(cloud.stored_report(&id).await.status, Status::Failed);
    assert_eq!(cloud.keys("ledger/active/").await, ["ledger/active/table/damaged"]);
}

#[tokio::test]
async fn loads_of_one_table_share_its_ceiling() {
    let cloud = Cloud::new().await;
    let source = Source::Path(cloud.file("a.csv", rows(2000)));
    let started = Instant::now();
    let load = || Load::new(source.clone(), settings("max_wcu = 100")).deadline(Some(started + 4 * LEASE));
    futures::future::join_all((0..4).map(|_| cloud.run(load()))).await;
    // Each alone would have written 400. Until they see each other, they go faster.
    assert!((1..800).contains(&cloud.proxy.landed()), "{}", cloud.proxy.landed());
}
