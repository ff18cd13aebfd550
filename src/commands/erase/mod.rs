//! Deletes all that a table has under some partition keys, with the objects that it points to.
//!
//! The table itself is the only record of what is left to do. An object goes before the item that points to it, so an
//! erasure that has stopped anywhere is finished by running it again. A key counts as erased once a consistent read
//! finds nothing under it.

mod list;
mod objects;
mod pass;
mod receipt;
mod undos;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use receipt::{Erasure, KeyStatus, Receipt};

use super::dry_run::DryRun;
use crate::aws::{Capacity, Clients};
use crate::error::Result;
use crate::load::{Input, Ledger};
use crate::model::{ErasedKeys, Key, Schema, Value};
use crate::readback::ReadPace;
use crate::runtime::unless_stopped;
use crate::settings::Settings;
use objects::Judge;
use pass::{Found, Pass};
use receipt::{Place, places_left};
use undos::{UndoGuard, loads_of_table};

/// A key that still has items after this many passes is being written to.
const MAX_DELETING_PASSES: usize = 4;

pub(crate) struct Eraser {
    clients: Clients,
    schema: Schema,
    capacity: Capacity,
    settings: Settings,
    ledger: Option<Ledger>,
    /// Reads the list of keys. The whole erasure shares its `stop` and its warnings.
    pub(crate) list: DryRun,
    /// The tables whose objects must stay.
    pub(crate) also_check: Vec<String>,
    /// False for a preview.
    pub(crate) deletes: bool,
}

impl Eraser {
    /// A preview of erasing the keys in `input`.
    pub(crate) async fn new(
        clients: &Clients,
        input: Input,
        settings: &Settings,
        rejects: Option<PathBuf>,
    ) -> Result<Self> {
        let (schema, capacity) = clients.describe_table(settings.table.as_deref().unwrap_or_default()).await?;
        let settings = list::settings_for_list(settings, &schema)?;
        Ok(Self {
            clients: clients.clone(),
            schema,
            capacity,
            ledger: Ledger::of(clients, &settings)?,
            list: DryRun::new(clients, vec![(input, settings.clone())], rejects),
            settings,
            also_check: Vec::new(),
            deletes: false,
        })
    }

    pub(crate) async fn run(&self) -> Erasure {
        let erased = self.erase().await;
        let failure = erased.as_ref().err().cloned();
        let (receipts, may_remain) = erased.unwrap_or_default();
        let report = self.list.report(None);
        Erasure {
            source: report.source,
            table: report.table,
            preview: !self.deletes,
            code: failure.as_ref().map(|failure| failure.code.name().to_owned()),
            error: failure.map(|failure| failure.message),
            warnings: report.warnings,
            records: report.records,
            first_rejects: report.first_rejects,
            receipts,
            may_remain,
        }
    }

    async fn erase(&self) -> Result<(Vec<Receipt>, Vec<Place>)> {
        let stop = &self.list.stop;
        let keys = list::read_keys(&self.list, &self.schema).await?;
        let erased_keys = ErasedKeys::of(&keys);
        let mut judge = Judge {
            clients: &self.clients,
            schema: &self.schema,
            work_bucket: self.settings.work_bucket.as_deref(),
            keys: &erased_keys,
            needed_by: HashMap::new(),
        };
        for table in &self.also_check {
            unless_stopped(stop, judge.check_table(table, self.settings.max_rcu)).await?;
        }
        let mut found = self.make_passes(&judge, &keys).await?;
        let receipts = Vec::from_iter(keys.iter().map(|key| self.receipt(key, found.remove(key).unwrap_or_default())));
        self.warn_of(&receipts);
        Ok((receipts, unless_stopped(stop, self.look_at_ledger()).await?))
    }

    async fn make_passes(&self, judge: &Judge<'_>, keys: &[Key]) -> Result<BTreeMap<Key, Found>> {
        let stop = &self.list.stop;
        let pace = &Arc::new(ReadPace::new(&self.clients, &self.schema.table, &self.capacity, self.settings.max_rcu));
        let mut found = BTreeMap::new();
        if !self.deletes {
            Pass { judge, pace, stop, found: &mut found }.look(keys).await?;
            return Ok(found);
        }
        let mut guard = UndoGuard::new(self.ledger.as_ref(), &self.schema.table, judge.keys);
        let mut open_keys = keys.to_vec();
        unless_stopped(stop, guard.store_notes()).await?;
        for _ in 0..MAX_DELETING_PASSES {
            Pass { judge, pace, stop, found: &mut found }.delete(&open_keys, &self.capacity, &self.settings).await?;
            // A load that began during the pass may have read the items before they went.
            unless_stopped(stop, guard.store_notes()).await?;
            open_keys.retain(|key| found.get(key).is_some_and(|found: &Found| found.left > found.held_back));
            if open_keys.is_empty() {
                return Ok(found);
            }
        }
        Pass { judge, pace, stop, found: &mut found }.look(&open_keys).await?;
        Ok(found)
    }

    fn receipt(&self, key: &Key, found: Found) -> Receipt {
        let Found { items, parts, objects, kept_objects, left, held_back, checked_at } = found;
        let status = if held_back > 0 || (self.deletes && left > 0) {
            KeyStatus::NotErased
        } else if items.is_empty() && parts.is_empty() {
            KeyStatus::NotFound
        } else if self.deletes {
            KeyStatus::Erased
        } else {
            KeyStatus::WouldErase
        };
        let attribute = &self.schema.partition_key;
        let value = attribute.kind.value_of(key.partition_bytes());
        Receipt {
            key: value.map(|value| (attribute.name.clone(), value)).into_iter().collect(),
            status,
            items: items.len() as u64,
            parts: parts.len() as u64,
            objects: objects.len() as u64,
            kept_objects,
            left,
            checked_at: checked_at.to_rfc3339(),
        }
    }

    /// Warns of what a long list of receipts would hide.
    fn warn_of(&self, receipts: &[Receipt]) {
        let not_found = Vec::from_iter(receipts.iter().filter(|receipt| receipt.status == KeyStatus::NotFound));
        if receipts.is_empty() {
            self.warn("the list has no keys");
        } else if not_found.len() == receipts.len() {
            self.warn(
                "no key of the list has an item; check the table, and that --set builds the keys as the loads did",
            );
        }
        if not_found.iter().any(|receipt| receipt.key.iter().any(|(_, value)| may_be_misspelled(value))) {
            self.warn("a key that was not found has a space or a separate accent, and keys must match exactly");
        }
        let kept: usize = receipts.iter().map(|receipt| receipt.kept_objects.len()).sum();
        if kept > 0 {
            self.warn(&format!("objects that the keys' items point to are kept, as their receipts say: {kept}"));
        }
    }

    /// Warns of the loads that may write the keys again, and gives the places that may still hold their data.
    async fn look_at_ledger(&self) -> Result<Vec<Place>> {
        let table = &self.schema.table;
        let Some(ledger) = &self.ledger else {
            self.warn("no work bucket is named, so an undo of a load that had one could bring the keys back");
            return Ok(places_left(&self.schema, None, &self.also_check, &[]));
        };
        let marked = loads_of_table(ledger, ledger.marked_loads().await?.into_keys().collect(), table).await?;
        for load in marked.iter().filter(|load| load.is_active() && load.settings.undoes.is_none()) {
            self.warn(&format!(
                "load {} is running, and may write the keys again; erase once more after it",
                load.name.id
            ));
        }
        let holding = loads_of_table(ledger, ledger.loads_with_holds().await?, table).await?;
        let undo_data =
            Vec::from_iter(holding.iter().filter_map(|load| Some((load.name.id.clone(), load.undo_until()?))));
        Ok(places_left(&self.schema, Some(&ledger.bucket.name), &self.also_check, &undo_data))
    }

    fn warn(&self, warning: &str) {
        self.list.tracker.warn(None, warning);
    }
}

/// Whether a key has characters that editors and spreadsheets add or change unasked.
fn may_be_misspelled(key: &Value) -> bool {
    let is_combining_accent = |character| matches!(character, '\u{300}'..='\u{36f}');
    matches!(key, Value::S(text) if text.chars().any(|it| it.is_whitespace() || is_combining_accent(it)))
}
