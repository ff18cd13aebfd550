//! Compares the table with the last night's snapshot after the mirrors, and with its earlier state after the undo.

use std::collections::BTreeMap;

use crate::model::{Item, Value, checksum, part};
use crate::readback::Restorer;
use crate::settings::Mode;
use crate::simulation::actors::{ApplicationWrite, NOTE, Run};
use crate::simulation::fakes::{TABLE, WORK_BUCKET};
use crate::simulation::feed::{LIST, Record, text};
use crate::simulation::monitor::describe;

/// Restored items by their sort keys, without parts.
type Items = BTreeMap<String, Item>;

pub(super) async fn check_mirrors(run: &Run, application: &[(usize, ApplicationWrite)]) -> Result<(), String> {
    let (before, mirrored, undone) = {
        let state = run.world.lock();
        let nights = &state.monitor.nights;
        let before = nights.before_last.clone().unwrap_or_else(|| nights.mirrored.clone());
        (before, nights.mirrored.clone(), Vec::from_iter(state.table.items().cloned()))
    };
    let undone = restored(run, undone, true).await?;
    // `gc` may have collected the values that the undo or the application has replaced.
    let before = restored(run, before, false).await?;
    let mirrored = restored(run, mirrored, false).await?;

    let last = run.scenario.files.last().unwrap();
    let noted = keys_of(application, |write| matches!(write, ApplicationWrite::Note(_)));
    let overwritten = keys_of(application, |write| matches!(write, ApplicationWrite::Put(_)));
    let mut expected: Items = before.clone().into_iter().filter(|(key, _)| !key.starts_with('k')).collect();
    expected.extend(last.iter().flat_map(|record| items_of(run, record, &before)));
    // A missing item stays if the application has written to it since it was read.
    let may_stay = |key: &str| noted.contains(&parent_of(key)) && !expected.contains_key(parent_of(key).as_str());
    compare("a wrong mirror", &mirrored, &expected, |key, found| found.is_some() && may_stay(key))?;

    let mut expected = before.clone();
    expected.extend(application.iter().filter_map(|(_, write)| write.apply(None)).map(|item| (sort_key(&item), item)));
    // An undo leaves an item that the last night added, if that has a note.
    let may_differ =
        |key: &str, _: Option<&Item>| noted.contains(&key.to_owned()) && !overwritten.contains(&key.to_owned());
    compare("a wrong undo", &undone, &expected, may_differ)?;
    check_notes(run, &noted, &overwritten, &undone)
}

fn keys_of(application: &[(usize, ApplicationWrite)], is_wanted: impl Fn(&ApplicationWrite) -> bool) -> Vec<String> {
    application.iter().filter(|(_, write)| is_wanted(write)).map(|(key, _)| format!("k{key}")).collect()
}

fn sort_key(item: &Item) -> String {
    let Some(Value::S(key)) = item.get("sk") else { unreachable!() };
    key.to_string()
}

fn parent_of(key: &str) -> String {
    key.split('#').next().unwrap().to_owned()
}

/// Unless all values `must_exist`, an item with one that is gone keeps its pointers.
async fn restored(run: &Run, stored: Vec<Item>, must_exist: bool) -> Result<Items, String> {
    let restorer = Restorer::open(&run.observer, TABLE).await.unwrap().allow_bucket(WORK_BUCKET);
    let mut items = Items::new();
    for item in stored.into_iter().filter(|item| !part::has_data(item)) {
        let restored = match restorer.restore_item(item.clone()).await {
            Err(error) if must_exist => return Err(format!("a lost value: in {}: {error}", describe(&item))),
            restored => restored.unwrap_or(item),
        };
        items.insert(sort_key(&restored), restored);
    }
    Ok(items)
}

/// The item that a record leaves, and those of its list's elements.
fn items_of(run: &Run, record: &Record, before: &Items) -> Vec<(String, Item)> {
    let key = sort_key(&record.item);
    let mut item = before.get(&key).filter(|_| run.scenario.recipe.mode == Mode::Merge).cloned().unwrap_or_default();
    item.extend(record.item.clone());
    let mut items = Vec::new();
    if let Some(Value::L(list)) = item.remove(LIST) {
        item.insert(LIST, Value::N(list.len().into()));
        for (element, number) in list.into_iter().zip(1..) {
            let Value::M(mut element) = element else { unreachable!() };
            element.insert("pk", item.get("pk").unwrap().clone());
            element.insert("sk", text(format!("{key}#{LIST}#{number:06}")));
            items.push((sort_key(&element), element));
        }
    }
    items.push((key, item));
    items
}

fn compare(
    kind: &str,
    found: &Items,
    expected: &Items,
    may_differ: impl Fn(&str, Option<&Item>) -> bool,
) -> Result<(), String> {
    let is_same = |found: &Item, expected: &Item| {
        let is_pointer_to = |name: &str| match found.get(name).zip(expected.get(name)) {
            Some((Value::M(pointer), value)) => pointer.get("sha256") == Some(&text(checksum(value).unwrap())),
            _ => false,
        };
        let mut names = found.iter().chain(expected).map(|(name, _)| name);
        names.all(|name| name == NOTE || found.has_same(name, expected) || is_pointer_to(name))
    };
    // The application adds other entities all along.
    for key in found.keys().chain(expected.keys()).filter(|key| key.starts_with('k') || expected.contains_key(*key)) {
        let found = found.get(key);
        let expected = expected.get(key);
        if !found.zip(expected).is_some_and(|(a, b)| is_same(a, b) || key.starts_with('x')) && !may_differ(key, found) {
            return Err(format!("{kind}: {key} is {:?}, and not {:?}", found.map(describe), expected.map(describe)));
        }
    }
    Ok(())
}

/// A note stays on an item that every night has.
fn check_notes(run: &Run, noted: &[String], overwritten: &[String], undone: &Items) -> Result<(), String> {
    let is_in = |key: &String, records: &Vec<Record>| records.iter().any(|record| sort_key(&record.item) == *key);
    let must_stay =
        |key: &&String| !overwritten.contains(key) && run.scenario.files.iter().all(|night| is_in(key, night));
    match noted.iter().filter(must_stay).find(|key| !undone.get(*key).is_some_and(|item| item.contains_key(NOTE))) {
        Some(key) => Err(format!("a lost note: on {key}")),
        None => Ok(()),
    }
}
