//! Checks how each load ended, and what it left in the work bucket.

use std::collections::BTreeSet;

use super::table::is_loaded;
use crate::error::FailureCode;
use crate::load::Entry;
use crate::read::RejectLine;
use crate::report::{Report, Status};
use crate::settings::Format;
use crate::simulation::actors::{Run, STRAY};
use crate::simulation::fakes::{UPLOAD_BUCKET, WORK_BUCKET};
use crate::simulation::feed::{ORIGIN, Record};
use crate::simulation::pieces::start_of;

pub(super) async fn check_ledger(run: &Run) -> Result<(), String> {
    let loads = run.loads().await;
    for load in &loads {
        check_report(run, load)?;
        if is_loaded(load) && load.settings.undoes.is_none() {
            check_rejects(run, load)?;
        }
    }
    check_last_file(run).await?;
    check_waiting_files(run, &loads)?;
    let monitor = &run.world.lock().monitor;
    if let Some(end) = monitor.ends.difference(&monitor.announced).next() {
        return Err(format!("an unannounced end: {end:?}"));
    }
    // A load that fails before its first write starts afresh.
    let may_repeat = monitor.is_rough || monitor.ends.iter().any(|(_, _, status)| *status == "failed");
    match monitor.files.iter().position(|file| file.repeats > 0) {
        Some(file) if !may_repeat => Err(format!("a repeated write: of file {file}, with only clean stops")),
        _ => Ok(()),
    }
}

/// Whatever became of the earlier files, the last must load unless its own rejects fail it.
async fn check_last_file(run: &Run) -> Result<(), String> {
    let last = run.world.lock().monitor.files.len() - 1;
    let has_ended_well = |load: &Entry| {
        let records = load.tally.counts.records();
        match load.state().failure().map(|failure| failure.code) {
            Some(FailureCode::TooManyRejects) => run.scenario.settings.tolerate(records.rejected).is_err(),
            Some(FailureCode::AllRejected) => records.rejected == records.read,
            // With too little scratch space, `--strict` fails a load before it gets to the warning.
            Some(FailureCode::StrictWarning | FailureCode::LimitExceeded) => run.scenario.settings.strict,
            _ => is_loaded(load) && !run.scenario.settings.strict,
        }
    };
    let loads = run.loads_of(last).await;
    if loads.iter().any(has_ended_well) {
        return Ok(());
    }
    Err(format!("a file left out: the last has only {:?}", loads.iter().map(Entry::state).collect::<Vec<_>>()))
}

/// The file for which no marker came must be reported, and none that a load has taken.
fn check_waiting_files(run: &Run, loads: &[Entry]) -> Result<(), String> {
    let is_alarm = |load: &&Entry| load.state().failure().is_some_and(|it| it.code == FailureCode::NeverLoaded);
    let reported: BTreeSet<&str> = loads.iter().filter(is_alarm).map(|load| load.source.as_str()).collect();
    let stray = format!("s3://{UPLOAD_BUCKET}/{STRAY}");
    let expected = BTreeSet::from_iter(run.scenario.waits_for_markers().then_some(stray.as_str()));
    if reported == expected { Ok(()) } else { Err(format!("wrong waiting files: {reported:?} were reported")) }
}

fn check_report(run: &Run, load: &Entry) -> Result<(), String> {
    let objects = &run.world.lock().objects;
    let stored = objects.current(WORK_BUCKET, &load.name.report_key()).ok();
    let stored = stored.map(|object| serde_json::from_slice::<Report>(&object.body).unwrap());
    let summary = |report: &Report| (report.status, report.records);
    let expected = summary(&load.to_report());
    if stored.as_ref().map(summary) == Some(expected) || expected.0 == Status::Running {
        return Ok(());
    }
    Err(format!("a stale report: load {} ended as {expected:?}, not {:?}", load.name.id, stored.as_ref().map(summary)))
}

fn check_rejects(run: &Run, load: &Entry) -> Result<(), String> {
    let rejected = load.tally.counts.records().rejected;
    if run.scenario.settings.tolerate(rejected).is_err() {
        return Err(format!("too many rejects: load {} passed with {rejected}", load.name.id));
    }
    let file = run.file_of(load).unwrap();
    let state = run.world.lock();
    let mut records = Vec::new();
    for (key, object) in state.objects.under(WORK_BUCKET, &load.name.rejects_prefix()) {
        // The manual allows an earlier attempt's rejects to land too late to be cleared away.
        if state.monitor.late_rejects.contains(key) && !load.rejects_keys().any(|counted| counted == *key) {
            continue;
        }
        for line in object.body.split_inclusive(|byte| *byte == b'\n') {
            let reject: RejectLine = serde_json::from_slice(line).unwrap();
            let place = start_of(&reject.source) + reject.record as usize - 1;
            if !state.monitor.files[file].records.get(place).is_some_and(|record| describes(&reject, record)) {
                return Err(format!("a misplaced reject: record {} of {}", reject.record, reject.source));
            }
            records.push(place);
        }
    }
    if records.len() as u64 == rejected && BTreeSet::from_iter(&records).len() == records.len() {
        return Ok(());
    }
    Err(format!("wrong rejects: load {} counts {rejected}, and keeps records {records:?}", load.name.id))
}

/// Whether a reject has the text of this record, and says how its own file is read.
fn describes(reject: &RejectLine, record: &Record) -> bool {
    let has_text =
        ["sk", ORIGIN].into_iter().filter_map(|name| record.cell(name)).all(|it| reject.original.contains(&it));
    let format = reject.read_as.as_ref().map(|read_as| read_as.format);
    let is_read_rightly = match reject.source.trim_end_matches(".gz").rsplit('.').next() {
        Some("csv") => format == Some(Format::Csv),
        Some("parquet") => format == Some(Format::Parquet),
        _ => format.is_some_and(|format| format != Format::Parquet),
    };
    has_text && is_read_rightly
}
