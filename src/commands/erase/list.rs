//! Reads the list of partition keys to erase, through the pipeline.

use std::collections::BTreeMap;

use async_trait::async_trait;

use crate::commands::dry_run::{DryRun, MAX_BIN_BYTES, assume_landed};
use crate::error::{FailureCode, Result, quoted};
use crate::model::{Key, Schema};
use crate::order::Bin;
use crate::pipeline::{Destination, Tracker};
use crate::settings::{Kind, Mode, Named, Settings, Shape, given_to};

/// Each key has a receipt in memory.
const MAX_KEYS: usize = 100_000;

/// The settings under which each record gives a partition key and nothing else. Whatever the loads' rule says of other
/// columns is left out, so that a list needs none of them.
pub(super) fn settings_for_list(settings: &Settings, schema: &Schema) -> Result<Settings> {
    let key = &schema.partition_key.name;
    let shape = shape_of_key(settings, key)?;
    let in_template = given_to(&shape.set, key).into_iter().flat_map(|template| template.columns());
    let in_filter = settings.filter.iter().flat_map(|filter| filter.0.columns());
    let read = Vec::from_iter(in_template.chain(in_filter).chain(shape.renamed_to(key)).chain([key.as_str()]));
    let is_read = |typed: &&Named<Kind>| {
        let is_inside = |rest: &str| rest.is_empty() || rest.starts_with('.');
        read.iter().any(|column| column.strip_prefix(&typed.name).is_some_and(is_inside))
    };
    Ok(Settings {
        types: settings.types.iter().filter(is_read).cloned().collect(),
        filter: settings.filter.clone(),
        items: vec![shape],
        mode: Some(Mode::Delete),
        allow_deletes: true,
        ..settings.for_reading()
    })
}

/// Fails if a record would give several partition keys, as one of them may well be shared with other people.
fn shape_of_key(settings: &Settings, key: &str) -> Result<Shape> {
    let only_key = |mut shape: Shape| {
        shape.set.retain(|pair| pair.name == key);
        shape.rename.retain(|pair| pair.value == key);
        Shape { only: Some(Vec::new()), set: shape.set, rename: shape.rename, ..Shape::default() }
    };
    let mut shapes = Vec::from_iter(settings.shapes().into_iter().map(only_key));
    shapes.dedup();
    let [shape] = shapes.try_into().map_err(|_| {
        let cure = "erase each with --set, and without the rules";
        FailureCode::InvalidSettings.because(format!("the rule's items build {} in several ways; {cure}", quoted(key)))
    })?;
    Ok(shape)
}

/// The distinct partition keys, in the order of the list.
pub(super) async fn read_keys(list: &DryRun, table: &Schema) -> Result<Vec<Key>> {
    let schema = Schema { sort_key: None, indexes: Vec::new(), ..table.clone() };
    let mut found = FoundKeys { schema: &schema, tracker: &list.tracker, records: BTreeMap::new() };
    list.run(&schema, None, None, &mut found).await?;
    list.tracker.tally().verdict()?;
    let mut keys = Vec::from_iter(found.records);
    keys.sort_by_key(|(_, record)| *record);
    Ok(keys.into_iter().map(|(key, _)| key).collect())
}

struct FoundKeys<'a> {
    schema: &'a Schema,
    tracker: &'a Tracker,
    /// The number of a record that has each key.
    records: BTreeMap<Key, u64>,
}

#[async_trait]
impl Destination for FoundKeys<'_> {
    fn max_bin_bytes(&self) -> Option<usize> {
        Some(MAX_BIN_BYTES)
    }

    async fn write(&mut self, bin: Bin) -> Result<()> {
        assume_landed(bin, self.schema, self.tracker, |mutation, _| {
            // The key is copied, as it shares its bytes with the whole bin.
            let key = Key::from_bytes(mutation.own()?.key.as_bytes().to_vec().into());
            self.records.insert(key, mutation.origin.record);
            if self.records.len() > MAX_KEYS {
                return Err(FailureCode::LimitExceeded.because("the list has more than 100,000 keys; split it"));
            }
            Ok(())
        })
    }
}
