//! Finds, reads and stores loads' entries.
//!
//! Processes' clocks can disagree, so a stored `settled_at` is only compared with the `worked_at` beside it. In memory
//! it is by this process's clock.

use std::cmp::Reverse;
use std::time::Duration;

use futures::future::try_join_all;

use super::entry::Entry;
use super::name::{LOADS, Name};
use super::store::Ledger;
use super::stored::{entry_from_json, entry_to_json};
use crate::aws::Timestamp;
use crate::error::{Failure, FailureCode, Result, internal};
use crate::model::Object;

impl Ledger {
    pub(crate) async fn entry(&self, name: &Name) -> Result<Option<Entry>> {
        Ok(self.entry_and_e_tag(name).await?.map(|(entry, _)| entry))
    }

    /// Like `entry`, for `gc`. An unreadable entry is a failure only while its load may be at work. After that it
    /// counts as absent, so that one damaged file does not stop every later collection.
    pub(crate) async fn entry_unless_long_unreadable(&self, name: &Name) -> Result<Option<Entry>> {
        match self.entry(name).await {
            Err(failure) if failure.code == FailureCode::LedgerUnreadable => {
                let stored = self.bucket.read(&name.key(), None).await?;
                let may_be_at_work = stored.is_some_and(|stored| stored.age < 2 * self.timing.abandonment);
                if may_be_at_work { Err(failure) } else { Ok(None) }
            }
            entry => entry,
        }
    }

    pub(super) async fn entry_and_e_tag(&self, name: &Name) -> Result<Option<(Entry, String)>> {
        let key = name.key();
        let Some(stored) = self.bucket.read(&key, None).await? else {
            return Ok(None);
        };
        let mut entry = Entry { age: stored.age, ..self.parse_with(&key, &stored, entry_from_json)? };
        let settled_at = &mut entry.tally.checkpoint.settled_at;
        let left_when_saved = settled_at.since(entry.worked_at).min(self.timing.settling);
        *settled_at = unless_settled(self.clock.now(), left_when_saved.saturating_sub(stored.age));
        Ok(Some((entry, stored.e_tag)))
    }

    /// Stores an entry over the version `e_tag`, or where there is none. `None` if another write came first.
    pub(super) async fn swap_entry(&self, entry: &Entry, e_tag: Option<&str>) -> Result<Option<String>> {
        let mut stored = entry.clone();
        stored.tally.checkpoint.settled_at = unless_settled(entry.worked_at, entry.left_to_settle(self.clock.now()));
        let json = entry_to_json(stored).map_err(internal)?;
        self.bucket.swap(&Object::new(entry.name.key(), "application/json", json), e_tag).await
    }

    /// Adds to an entry what its workers have done so far. The result is for showing, and must never be saved.
    pub(crate) async fn with_shares(&self, mut entry: Entry) -> Result<Entry> {
        let names = entry.share_names();
        for share in try_join_all(names.iter().map(|name| self.entry(name))).await?.into_iter().flatten() {
            entry.worked_at = entry.worked_at.max(share.worked_at);
            entry.age = entry.age.min(share.age);
            entry.add_tally_of(share);
        }
        Ok(entry)
    }

    /// The loads that have changed since a time, the latest first.
    pub(crate) async fn loads_changed(&self, since: Timestamp) -> Result<Vec<Name>> {
        let mut listed = self.bucket.list(LOADS).await?;
        listed.retain(|object| object.modified >= since);
        listed.sort_by_key(|object| Reverse(object.modified));
        let name_of = |key: &str| Some(Name::load(key.strip_prefix(LOADS)?.strip_suffix(".json")?));
        Ok(listed.iter().filter_map(|object| name_of(&object.key)).collect())
    }

    pub(crate) async fn known_load(&self, id: &str) -> Result<Entry> {
        self.entry(&Name::load(id)).await?.ok_or_else(|| self.no_such_load(id))
    }

    pub(crate) fn no_such_load(&self, id: &str) -> Failure {
        let hint = if id.contains(['/', '.']) { "; riffle status lists each load's id" } else { "" };
        FailureCode::CannotResume.because(format!("work bucket {} has no load {id}{hint}", self.bucket.name))
    }
}

/// The time at which `left` runs out. If it is zero, returns 1970, which is past by any clock.
fn unless_settled(now: Timestamp, left: Duration) -> Timestamp {
    if left.is_zero() { Timestamp::default() } else { now + left }
}
