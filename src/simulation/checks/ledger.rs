//! Checks how each load ended, and what it left in the work bucket.

use std::collections::BTreeSet;

use super::table::is_loaded;
use crate::error::FailureCode;
use crate::load::Entry;
use crate::report::{Report, Status};
use crate::simulation::actors::Run;
use crate::simulation::fakes::WORK_BUCKET;

pub(super) async fn check_ledger(run: &Run) -> Result<(), String> {
    let loads = run.loads().await;
    for load in &loads {
        check_report(run, load)?;
        if is_loaded(load) {
            check_rejects(run, load)?;
        }
    }
    check_last_file(run).await?;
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
            _ => is_loaded(load),
        }
    };
    let loads = run.loads_of(last).await;
    if loads.iter().any(has_ended_well) {
        return Ok(());
    }
    Err(format!("a file left out: the last has only {:?}", loads.iter().map(Entry::state).collect::<Vec<_>>()))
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
    let state = run.world.lock();
    let mut records = Vec::new();
    for (key, object) in state.objects.under(WORK_BUCKET, &load.name.rejects_prefix()) {
        // The manual allows an earlier attempt's rejects to land too late to be cleared away.
        if state.monitor.late_rejects.contains(key) && !load.rejects_keys().any(|counted| counted == *key) {
            continue;
        }
        let lines = serde_json::Deserializer::from_slice(&object.body).into_iter::<serde_json::Value>();
        records.extend(lines.map(|line| line.unwrap()["record"].as_u64().unwrap()));
    }
    if records.len() as u64 == rejected && BTreeSet::from_iter(&records).len() == records.len() {
        return Ok(());
    }
    Err(format!("wrong rejects: load {} counts {rejected}, and keeps records {records:?}", load.name.id))
}
