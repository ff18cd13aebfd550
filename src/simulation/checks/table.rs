//! Compares the table, and each load's counts, with the serial model.

use std::collections::BTreeMap;

use super::model::{apply, apply_group};
use crate::load::Entry;
use crate::model::{Item, Value};
use crate::readback::Restorer;
use crate::report::{Records, Status};
use crate::settings::Mode;
use crate::simulation::actors::{ApplicationWrite, Run};
use crate::simulation::fakes::{TABLE, WORK_BUCKET};
use crate::simulation::feed::{EXPIRES, LIST, Recipe, Record, key_of, number_of, text};
use crate::simulation::monitor::describe;
use crate::simulation::scenario::Story;

/// What each key may hold. It is one item, or none, unless a load stopped for good halfway.
type Possible = BTreeMap<usize, Vec<Option<Item>>>;

pub(super) async fn check_table(run: &Run, application: &[(usize, ApplicationWrite)]) -> Result<(), String> {
    let mut possible: Possible = (0..2 * run.scenario.recipe.keys).map(|key| (key, vec![None])).collect();
    for item in &run.scenario.old_items {
        possible.insert(number_of(item).unwrap(), vec![Some(item.clone())]);
    }
    let mut is_exact = true;
    for (file, records) in files(run).iter().enumerate() {
        let mut loads = run.loads_of(file).await;
        loads.retain(|load| load.state().status() != Status::Ignored);
        match loads.as_slice() {
            [] => {}
            // Every file of a strict run has a warning, so none may change the table.
            _ if run.scenario.settings.strict => {}
            // A raw scan's record is rejected if `gc` deleted its value before the load had borrowed it.
            [load] if is_loaded(load) && !is_scan_with_rejects(run, file, load) => {
                let expected = apply_whole(run.scenario.recipe, records, load, &mut possible);
                check_counts(run, file, load, expected, is_exact)?;
            }
            [_] => {
                is_exact = false;
                apply_partly(run.scenario.recipe, records, &mut possible);
            }
            _ => return Err(format!("a repeated load: file {file} has {} loads", loads.len())),
        }
    }
    for (key, write) in application {
        for item in possible.get_mut(key).unwrap() {
            *item = write.apply(item.take());
        }
    }
    compare(run, possible, is_exact).await
}

pub(super) fn is_loaded(load: &Entry) -> bool {
    matches!(load.state().status(), Status::Loaded | Status::LoadedWithRejects)
}

fn is_scan_with_rejects(run: &Run, file: usize, load: &Entry) -> bool {
    run.scenario.story == Story::Restore && file == 2 && load.state().status() == Status::LoadedWithRejects
}

/// The files' records. Those of a raw scan get the values that their pointers stand for.
fn files(run: &Run) -> Vec<Vec<Record>> {
    let mut files: Vec<_> = run.world.lock().monitor.files.iter().map(|file| file.records.clone()).collect();
    if let (Story::Restore, [first, _, scan]) = (run.scenario.story, files.as_mut_slice()) {
        for record in scan {
            if let Some(original) = first.iter().rfind(|original| original.key == record.key) {
                record.item = original.item.clone();
            }
        }
    }
    files
}

/// Returns the expected counts, which are exact only if each key had one possible state before.
fn apply_whole(recipe: Recipe, records: &[Record], load: &Entry, possible: &mut Possible) -> Records {
    let mut counts = Records::default();
    let mut start = 0;
    let ends = load.order.segments.iter().map(|segment| records.len().min(segment.end.records_before as usize));
    // A comparison has no segment if nothing changes.
    for end in ends.chain([records.len()]) {
        for (key, items) in possible.iter_mut() {
            let group: Vec<&Record> = records[start..end].iter().filter(|record| record.key == *key).collect();
            apply_group(recipe, &group, &mut items[0], &mut counts);
            for item in &mut items[1..] {
                apply_group(recipe, &group, item, &mut Records::default());
            }
        }
        start = end;
    }
    counts
}

/// A load that did not finish has applied, for each key, the records up to some place.
fn apply_partly(recipe: Recipe, records: &[Record], possible: &mut Possible) {
    for (key, items) in possible {
        let own: Vec<&Record> = records.iter().filter(|record| record.key == *key).collect();
        for mut item in items.clone() {
            let mut as_one_group = item.clone();
            apply_group(recipe, &own, &mut as_one_group, &mut Records::default());
            let mut states = vec![as_one_group];
            for record in &own {
                apply(recipe, record, &mut item);
                states.push(item.clone());
            }
            for state in states {
                if !items.contains(&state) {
                    items.push(state);
                }
            }
        }
    }
}

fn check_counts(run: &Run, file: usize, load: &Entry, expected: Records, is_exact: bool) -> Result<(), String> {
    let counted = load.tally.counts.records();
    let state = run.world.lock();
    let watched = &state.monitor.files[file];
    let recipe = run.scenario.recipe;
    let is_conditional =
        recipe.has_conditions || recipe.has_versions || matches!(recipe.mode, Mode::Insert | Mode::Newer);
    let is_right = match is_exact {
        _ if counted.read != watched.records.len() as u64 || counted.pending > 0 => false,
        false => true,
        // A write that would change nothing is skipped, as is one that landed before the load compared again.
        true if load.settings.compares() => {
            counted.rejected <= expected.rejected && counted.written <= expected.written || run.scenario.has_application
        }
        true if !is_conditional => counted == expected,
        true if counted.rejected != expected.rejected => false,
        // The application's writes decide which records are skipped.
        true if run.scenario.has_application && !recipe.has_conditions => true,
        true if watched.repeats == 0 => counted == expected,
        // A write that had landed without an answer may count as skipped.
        true => (expected.written.saturating_sub(watched.repeats)..=expected.written).contains(&counted.written),
    };
    if is_right {
        Ok(())
    } else {
        Err(format!("wrong counts: file {file} has {counted:?}, and the model {expected:?}"))
    }
}

async fn compare(run: &Run, possible: Possible, is_exact: bool) -> Result<(), String> {
    let restorer = Restorer::open(&run.observer, TABLE).await.unwrap().allow_bucket(WORK_BUCKET);
    for (key, mut items) in possible {
        let mut found = restorer.get(key_of(key)).await.unwrap();
        if let Some(mut stored) = found {
            stored.remove(EXPIRES);
            let restored = restorer.restore_item(stored).await;
            found = Some(join_list(run, key, restored.map_err(|error| format!("a lost value: in k{key}: {error}"))?));
        }
        // An unfinished load may have written a list's elements without their parent.
        for item in items.iter_mut().chain([&mut found]).flatten().filter(|_| !is_exact) {
            item.remove(LIST);
        }
        if !items.contains(&found) {
            let expected: Vec<_> = items.iter().map(|item| item.as_ref().map(describe)).collect();
            let found = found.as_ref().map(describe);
            return Err(format!("a wrong item: k{key} is {found:?}, which differs from each of {expected:?}"));
        }
    }
    Ok(())
}

/// Puts the elements of a split list back in the place of their count.
fn join_list(run: &Run, key: usize, mut item: Item) -> Item {
    let Some(Value::N(count)) = item.get(LIST) else { return item };
    let count: usize = count.clone().into_text().parse().unwrap();
    let table = &run.world.lock().table;
    let element = |number: usize| {
        let mut element_key = key_of(key);
        element_key.insert("sk".to_owned(), text(format!("k{key}#{LIST}#{number:06}")));
        let attributes = table.get(&element_key).cloned().into_iter().flatten();
        Value::M(attributes.filter(|(name, _)| !table.schema.is_table_key(name)).collect())
    };
    item.insert(LIST.to_owned(), Value::L((1..=count).map(element).collect()));
    item
}
