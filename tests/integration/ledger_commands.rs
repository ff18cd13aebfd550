//! Ctrl-C, `riffle status`, `riffle cancel` and `riffle resume`.

use std::time::Instant;

use riffle::{Load, Source, Status};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::command::{Ran, interrupt, riffle, run};
use crate::support::mirror::Calls;
use crate::support::proxy::{Fault, denied, throttled};
use crate::support::sample::Sample;
use crate::support::{Cloud, LEASE, answer, rows, settings, until};

const LOAD: &str = "load s3://uploads/a.csv --table things";

async fn start_stuck(cloud: &Cloud, sample: &Sample, more: &str) -> tokio::process::Child {
    cloud.put("uploads", "a.csv", sample.csv.clone()).await;
    cloud.proxy.allow(100, throttled);
    let child = riffle(cloud, &format!("{LOAD} {more}")).env("RIFFLE_WORK_BUCKET", "work").spawn().unwrap();
    until(|| cloud.proxy.landed() >= 100).await;
    child
}

#[tokio::test]
async fn ctrl_c_prints_the_counts_and_a_command_that_finishes_the_load() {
    let cloud = Cloud::new().await;
    let sample = Sample::new(1, 600, 0);
    let stopped = interrupt(start_stuck(&cloud, &sample, "").await).await;
    assert!(stopped.status == 1 && stopped.stdout.starts_with("Stopped loading"), "{}", stopped.stdout);
    assert!(stopped.stdout.contains("600 read, ") && stopped.stdout.contains(" not confirmed"));

    cloud.proxy.behave();
    let line = stopped.stderr.lines().last().unwrap().strip_prefix("riffle: to go on: riffle ").unwrap();
    let resumed = run(&cloud, &format!("{line} --json --rejects rejects.jsonl")).await;
    assert_eq!(resumed.status, 3);
    sample.check(&cloud, &resumed.report().id).await;
    sample.check_reject_lines(&std::fs::read(cloud.folder.path().join("rejects.jsonl")).unwrap());
}

#[tokio::test]
async fn ctrl_c_does_not_wait_for_a_silent_pipe() {
    let cloud = Cloud::new().await;
    let (described, mut has_described) = tokio::sync::mpsc::unbounded_channel();
    cloud.proxy.inject(move |_| described.send(()).map_or(Fault::None, |()| Fault::None));
    let mut child = riffle(&cloud, "load - --table things --json").spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(rows(3).as_bytes()).await.unwrap();
    has_described.recv().await;
    let stopped = interrupt(child).await;
    assert_eq!((stopped.report().status, cloud.proxy.landed()), (Status::Cancelled, 0));
    assert!(stopped.stderr.contains("load it again from the start"));
}

#[tokio::test]
async fn ctrl_c_says_so_and_does_not_wait_for_requests_that_hang() {
    let cloud = Cloud::new().await;
    let child = start_stuck(&cloud, &Sample::new(1, 600, 0), "--json").await;
    cloud.proxy.inject(|_| Fault::Hang);
    let stopped = interrupt(child).await;
    let report = stopped.report();
    assert!(report.status == Status::Cancelled && report.warnings[0].contains("may not be saved"), "{report:?}");
    let resume = format!("riffle: to go on: riffle resume {} --work-bucket work", report.id);
    assert_eq!(Vec::from_iter(stopped.stderr.lines()), ["riffle: stopping; a second Ctrl-C quits at once", &resume]);
}

/// A workbook's opening gives no record, and here it never ends.
#[tokio::test]
async fn the_deadline_and_a_stop_do_not_wait_for_a_workbook_to_open() {
    let cloud = Cloud::new().await;
    let path = cloud.folder.path().join("a.xlsx");
    assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
    for status in [Status::Running, Status::Cancelled] {
        let mut pipe = std::fs::File::options().read(true).write(true).open(&path).unwrap();
        std::io::Write::write_all(&mut pipe, &b"PK\x03\x04".repeat(100)).unwrap();
        let soon = Instant::now() + LEASE;
        let load =
            Load::new(Source::Path(path.clone()), settings("")).deadline((status == Status::Running).then_some(soon));
        let stop = load.stopper();
        let stopping = async {
            tokio::time::sleep(2 * LEASE).await;
            stop();
        };
        assert_eq!(tokio::join!(cloud.run(load), stopping).0.status, status);
    }
}

#[tokio::test]
async fn a_running_load_can_be_watched_and_cancelled_from_elsewhere() {
    let cloud = Cloud::new().await;
    let sample = Sample::new(2, 600, 0);
    let child = start_stuck(&cloud, &sample, "--json").await;
    let running = run(&cloud, "status s3://uploads/a.csv --work-bucket work --json").await.report();
    assert_eq!((running.status, running.records.read), (Status::Running, 600));
    let id = running.id;
    let others_rejects = cloud.file("in-use", "kept");
    let refused = run(&cloud, &format!("resume {id} --work-bucket work --rejects in-use")).await;
    assert_eq!(std::fs::read(others_rejects).unwrap(), b"kept");
    assert!(refused.status == 1 && refused.stdout.contains("another process is at work"), "{}", refused.stdout);

    let cancelled = run(&cloud, &format!("cancel {id} --work-bucket work --json")).await;
    assert_eq!((cancelled.status, cancelled.report().records.written), (0, cloud.proxy.landed() as u64));
    assert_eq!(Ran::from(child.wait_with_output().await.unwrap()).report().status, Status::Cancelled);
    let listed = run(&cloud, "status --work-bucket work").await.stdout;
    let [heading, row] = listed.lines().collect::<Vec<_>>()[..] else { panic!("{listed}") };
    assert!(row.starts_with(&id) && row.find("cancelled") == heading.find("STATUS"), "{listed}");
    for command in ["status", "cancel", "resume"] {
        let unknown = run(&cloud, &format!("{command} 123 --work-bucket work")).await;
        assert_eq!((unknown.status, unknown.stderr.as_str()), (1, "riffle: work bucket work has no load 123\n"));
    }
}

#[tokio::test]
async fn a_killed_process_is_resumed_once_its_lease_has_run_out() {
    let cloud = Cloud::new().await;
    let sample = Sample::new(3, 600, 0);
    start_stuck(&cloud, &sample, "").await.kill().await.unwrap();
    cloud.proxy.behave();
    let id = run(&cloud, "status --work-bucket work --json").await.report().id;
    assert_eq!(run(&cloud, &format!("resume {id} --work-bucket work")).await.status, 3);
    sample.check(&cloud, &id).await;
}

#[tokio::test]
async fn status_waits_for_the_load_of_an_objects_current_version_and_exits_as_that_did() {
    const WAIT: &str = "status s3://uploads/a.csv --work-bucket work --wait";
    let mut cloud = Cloud::new().await;
    let (looked, mut has_looked) = tokio::sync::mpsc::unbounded_channel();
    cloud.proxy.inject(move |_| looked.send(()).map_or(Fault::None, |()| Fault::None));
    let mut early = riffle(&cloud, WAIT).spawn().unwrap();
    for _ in 0..2 {
        has_looked.recv().await;
    }
    let first = cloud.upload("a.csv", rows(1)).await;
    answer(&cloud.function(""), &first, 60.0).await;
    assert!(early.wait().await.unwrap().success());

    let second = cloud.upload("a.csv", rows(60) + ",no key\n").await;
    let impatient = run(&cloud, &format!("{WAIT} --timeout 1s")).await;
    assert!(impatient.status == 1 && impatient.stderr.contains("--timeout"));
    let function = cloud.function("max_wcu = 30");
    cloud.proxy.allow(0, denied);
    assert!(answer(&function, &second, 60.0).await.needs_retry);
    cloud.proxy.behave();
    let mut waiting = riffle(&cloud, WAIT).spawn().unwrap();
    waiting.stderr.as_mut().unwrap().read_u8().await.unwrap();
    answer(&function, &second, 60.0).await;
    let waited = Ran::from(waiting.wait_with_output().await.unwrap());
    assert!(waited.status == 3 && waited.stdout.contains("60 written"), "{}", waited.stdout);
}

#[tokio::test]
async fn status_names_each_entry_that_it_cannot_read_and_goes_on() {
    let cloud = Cloud::new().await;
    let source = cloud.put("uploads", "a.csv", rows(1)).await;
    let id = cloud.run(Load::new(source, settings(""))).await.id;
    let entry = String::from_utf8(cloud.object(&format!("s3://work/ledger/loads/{id}.json")).await).unwrap();
    cloud.put("work", "ledger/loads/cut.json", &entry[..40]).await;
    cloud
        .put("work", "ledger/loads/later.json", entry.replace(r#""settings":{"#, r#""settings":{"teleport":"x","#))
        .await;
    for line in ["status --work-bucket work --json", "status s3://uploads/a.csv --work-bucket work --json"] {
        let ran = run(&cloud, line).await;
        assert_eq!((ran.status, ran.report().id), (0, id.clone()));
    }
    let remarks = run(&cloud, "status --work-bucket work").await.stderr;
    assert!(remarks.contains("s3://work/ledger/loads/cut.json is damaged"), "{remarks}");
    assert!(
        remarks.contains(r#"later.json has a setting that needs a later release of Riffle: "teleport""#),
        "{remarks}"
    );
    assert_eq!(run(&cloud, "resume later --work-bucket work").await.status, 1);
}

#[tokio::test]
async fn status_finds_a_source_through_the_index_and_an_earlier_releases_load_without_it() {
    let cloud = Cloud::new().await;
    let mut ids = Vec::new();
    for number in [0, 0].into_iter().chain(1..30) {
        let source = cloud.put("uploads", &format!("{number}.csv"), rows(1)).await;
        ids.push(cloud.run(Load::new(source, settings(""))).await.id);
    }
    let status_of = async |key: &str| {
        let calls = Calls::watch(&cloud);
        let report = run(&cloud, &format!("status s3://uploads/{key} --work-bucket work --json")).await.report();
        (report.id, calls.count(" /work"))
    };
    assert_eq!(status_of("0.csv").await, (ids[1].clone(), 3), "a listing, and the source's two entries");

    for key in cloud.keys("ledger/sources/").await.iter().filter(|key| key.ends_with(&ids[2])) {
        cloud.s3.delete_object().bucket("work").key(key).send().await.unwrap();
    }
    assert_eq!(status_of("1.csv").await, (ids[2].clone(), 4), "three listings, and the one entry outside the index");
}
