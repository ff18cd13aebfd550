//! Protects from `gc` the large values that a comparison's old items point to.
//!
//! A load stores a hold before it reads the table, and the names of the values before it writes. `gc` looks for holds
//! after its scan. So a value that the load saw named is either named in that scan too, or covered by a hold.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::name::Name;
use super::store::{Ledger, VERSION};
use crate::aws::{Listed, Timestamp};
use crate::error::{FailureCode, Result};
use crate::model::{Object, table_name};

const HOLDS: &str = "ledger/holds/";

/// The names of the large values in some old items, as the ledger stores them.
#[derive(Serialize, Deserialize)]
struct StoredNames {
    version: u32,
    names: BTreeSet<String>,
}

/// The values that loads may point to again.
#[derive(Default)]
pub(crate) struct Held {
    /// The tables that a load is still comparing with. It may yet need any of their values.
    tables: BTreeSet<String>,
    names: BTreeSet<String>,
}

impl Held {
    /// Whether `gc` must keep a value. `name` is the prefix of parts in `table`, or with no table an object's address.
    pub(crate) fn covers(&self, table: Option<&str>, name: &str) -> bool {
        let is_compared = table.map_or(!self.tables.is_empty(), |table| self.tables.contains(table_name(table)));
        is_compared || self.names.contains(name)
    }
}

/// The start of the keys of the current attempt's hold, and of its files of names.
fn attempt_prefix(entry: &Entry) -> String {
    format!("{HOLDS}{}/{:04}-", entry.name.id, entry.attempts)
}

/// A hold's key ends with its load's `--undo-for`, so that a listing tells which holds may have expired.
fn is_within_undo_time(hold: &Listed, now: Timestamp) -> bool {
    let seconds = hold.key.strip_suffix('s').and_then(|key| key.rsplit('-').next()?.parse().ok());
    seconds.is_some_and(|seconds| now < hold.modified + Duration::from_secs(seconds))
}

/// The attempt that stored a hold, a file of names or a file of undo data.
fn attempt_of(key: &str) -> Option<u32> {
    key.rsplit('/').next()?.split('-').next()?.parse().ok()
}

impl Ledger {
    pub(crate) async fn hold_values(&self, entry: &Entry) -> Result<()> {
        let seconds = entry.settings.undo_time().unwrap_or_default().as_secs();
        self.mark(format!("{}{seconds}s", attempt_prefix(entry))).await
    }

    /// Adds to the current attempt's hold the names of the values in one batch of old items.
    pub(super) async fn hold_names(&self, entry: &Entry, number: u32, names: BTreeSet<String>) -> Result<()> {
        let key = format!("{}{number:05}.json", attempt_prefix(entry));
        self.bucket.store(&Object::json(key, &StoredNames { version: VERSION, names })?).await
    }

    /// Each load's holds and files of names, by its id.
    async fn holds(&self) -> Result<BTreeMap<String, Vec<Listed>>> {
        let mut holds = BTreeMap::<_, Vec<_>>::new();
        for object in self.bucket.list(HOLDS).await? {
            let id = object.key.strip_prefix(HOLDS).and_then(|rest| rest.split('/').next()).unwrap_or_default();
            holds.entry(id.to_owned()).or_default().push(object);
        }
        Ok(holds)
    }

    /// The ids of the loads that compare or have compared, and still have a hold.
    pub(crate) async fn loads_with_holds(&self) -> Result<Vec<String>> {
        Ok(self.holds().await?.into_keys().collect())
    }

    pub(crate) async fn held_values(&self) -> Result<Held> {
        let mut held = Held::default();
        for id in self.loads_with_holds().await? {
            let entry = self.entry_unless_long_unreadable(&Name::load(&id)).await?;
            if let Some(entry) = entry.filter(|entry| entry.order.is_comparing && self.may_go_on(entry)) {
                held.tables.insert(table_name(entry.table()).to_owned());
            }
            // The names are listed after the entry is read, as a load stores them before it stops comparing.
            for object in self.bucket.list(&format!("{HOLDS}{id}/")).await?.iter().filter(|object| object.bytes > 0) {
                held.names
                    .extend(self.read_large::<StoredNames>(&object.key).await?.into_iter().flat_map(|it| it.names));
            }
        }
        Ok(held)
    }

    /// Deletes the undo data that has expired, and the holds that no load needs. The load that has `ended` is looked at
    /// even within its undo time, as it may have changed nothing.
    pub(crate) async fn release_holds(&self, ended: Option<&str>) -> Result<()> {
        for (id, holds) in self.holds().await? {
            if ended == Some(&id) || !holds.iter().any(|hold| is_within_undo_time(hold, self.clock.now())) {
                self.release_unless_needed(&Name::load(&id), holds).await?;
            }
        }
        Ok(())
    }

    async fn release_unless_needed(&self, name: &Name, holds: Vec<Listed>) -> Result<()> {
        let last_attempt = match self.entry(name).await {
            Ok(Some(entry)) if self.needs_hold(&entry) => return Ok(()),
            Err(failure) if failure.code == FailureCode::LedgerUnreadable => return Ok(()),
            entry => entry?.map_or(u32::MAX, |entry| entry.attempts),
        };
        // A resume may have begun since, and what it stores bears a later attempt's number.
        let is_expired = |key: &String| attempt_of(key).is_some_and(|attempt| attempt <= last_attempt);
        for objects in [self.bucket.list(&name.undo_prefix()).await?, holds] {
            self.bucket.delete(objects.into_iter().map(|object| object.key).filter(is_expired).collect()).await?;
        }
        Ok(())
    }

    /// Whether a load may resume its comparison. It compares again after `abandonment`, and this allows twice that.
    fn may_go_on(&self, entry: &Entry) -> bool {
        let idle = entry.tally.checkpoint.comparison.as_ref().map_or(Duration::ZERO, |comparison| comparison.idle);
        let is_recent = idle.saturating_add(entry.age) < 2 * self.timing.abandonment;
        let is_outdated = entry.state().failure().is_some_and(|failure| failure.code == FailureCode::BrakeTripped);
        !entry.state().shares().is_empty() || (!entry.state().is_closed() && is_recent && !is_outdated)
    }

    /// An undo that begins at the last moment gets `abandonment` to read its data and borrow the values.
    fn needs_hold(&self, entry: &Entry) -> bool {
        let undo_time = entry.settings.undo_time().filter(|_| entry.undo_until().is_some());
        let may_be_undone = undo_time.is_some_and(|time| entry.age < time.saturating_add(self.timing.abandonment));
        may_be_undone || self.may_go_on(entry) || entry.is_settling(self.clock.now())
    }
}
