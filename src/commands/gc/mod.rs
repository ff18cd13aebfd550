//! Collects the offloaded objects and split parts that no item points to.
//!
//! A value is stored before the item that points to it, so a value with no pointer may only be early. It is an orphan
//! if a scan finds no pointer to it, and that scan began after the end of the value's load and of every other load
//! whose file points to it. Nothing records when an application has put its item, so an application's objects are
//! judged by their age.

mod borrowers;
mod collector;
mod delete;
mod survey;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};

pub(crate) use collector::Collector;
pub(crate) use survey::StoredValue;

use crate::aws::{S3Bucket, Timestamp};
use crate::error::Result;
use crate::load::{Entry, Held, Name, Retention};
use crate::model::{Schema, application, table_name};
use borrowers::{OpenLoans, is_any_load_borrowing, returned_loans};
use delete::Orphans;
use survey::{Owner, ValueName};

/// Why a value that no item names is left alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Spared {
    Young,
    Unfinished,
    /// The file of an unfinished load points to it, or may turn out to.
    Lent,
    /// An undo may need it, or a comparison that is under way.
    Held,
    Prepared,
    OtherTable,
    UnknownLoad,
}

impl Collector {
    /// Finds the orphans, and counts by reason the other values that no item names.
    pub(crate) async fn find(&self, older_than: Duration) -> Result<(Vec<Orphans>, BTreeMap<Spared, usize>)> {
        let mut suspects = Vec::new();
        let mut spared = BTreeMap::new();
        let with_load =
            |(owner, values): (Owner, _)| async move { self.load_of(&owner).await.map(|load| (owner, values, load)) };
        let mut owners = stream::iter(self.survey().await?).map(with_load).buffered(S3Bucket::CALLS_AT_ONCE);
        while let Some((owner, mut values, (entry, retention))) = owners.try_next().await? {
            values.retain(|name, value| {
                let reason = match &retention {
                    Some(retention) => self.reason_to_keep(retention, name),
                    None if owner.is_application() => self.reason_to_spare_written(value, older_than),
                    None => self.reason_to_spare(&owner, entry.as_ref(), name, older_than),
                };
                if let Some(reason) = reason {
                    *spared.entry(reason).or_default() += 1;
                }
                reason.is_none()
            });
            if !values.is_empty() {
                suspects.push((owner, entry, values));
            }
        }
        if suspects.is_empty() {
            return Ok((Vec::new(), spared));
        } else if suspects.iter().any(|(_, entry, _)| entry.is_none()) {
            // An application, or a load with no ledger entry, is given time to write the items that name its values.
            tokio::time::sleep(self.clients.timing.settling).await;
        }
        let returned = Arc::new(returned_loans(self.ledger.as_ref()).await?);
        let mut still_unnamed = self.survey().await?;
        let held = match &self.ledger {
            Some(ledger) => ledger.held_values().await?,
            None => Held::default(),
        };
        let may_borrow_any = is_any_load_borrowing(self.ledger.as_ref()).await?;
        let loans = OpenLoans::beside(&returned, self.ledger.as_ref()).await?;
        let mut orphans = Vec::new();
        let size = |value: &StoredValue| (value.name.clone(), value.bytes);
        for (owner, entry, suspected) in suspects {
            let values = still_unnamed.remove(&owner).unwrap_or_default();
            // With no entry, only a change between the scans shows that a load is at work.
            let may_be_at_work = entry.is_none() && !owner.is_application();
            if may_be_at_work && !values.values().map(size).eq(suspected.values().map(size)) {
                *spared.entry(Spared::Unfinished).or_default() += values.len();
                continue;
            }
            let values = values.into_values().filter(|value| suspected.contains_key(&value.name));
            let is_orphan = |StoredValue { name, .. }: &StoredValue| {
                let is_lent = may_borrow_any || loans.cover(&owner, name);
                let is_held = held.covers(name.table.as_deref(), &name.place);
                let reason = is_held.then_some(Spared::Held).or(is_lent.then_some(Spared::Lent));
                reason.inspect(|reason| *spared.entry(*reason).or_default() += 1).is_none()
            };
            let values: Vec<_> = values.filter(is_orphan).collect();
            if !values.is_empty() {
                orphans.push(Orphans { owner, entry, returned: Arc::clone(&returned), values });
            }
        }
        Ok((orphans, spared))
    }

    /// What the ledger has of the load, or of the prepared files, that stored some values.
    async fn load_of(&self, owner: &Owner) -> Result<(Option<Entry>, Option<Retention>)> {
        let Some(ledger) = self.ledger.as_ref().filter(|ledger| ledger.bucket.name == owner.work_bucket) else {
            return Ok((None, None));
        };
        let name = Name::load(&owner.id);
        tokio::try_join!(ledger.entry(&name), ledger.retention(&owner.id))
    }

    fn reason_to_spare(
        &self,
        owner: &Owner,
        entry: Option<&Entry>,
        name: &ValueName,
        older_than: Duration,
    ) -> Option<Spared> {
        let now = self.clients.clock.now();
        let loaded_at = match entry {
            // A table that was made anew under the same name is another table.
            Some(entry)
                if name.table.is_none()
                    && !entry.schema.as_ref().is_some_and(|it| self.collects(&it.table, it.table_id.as_ref())) =>
            {
                return Some(Spared::OtherTable);
            }
            Some(entry) if entry.state().is_running() || entry.is_settling(now) => {
                return Some(Spared::Unfinished);
            }
            Some(entry)
                if !entry.state().shares().is_empty()
                    || (entry.tally.checkpoint.has_loose_parts && !entry.state().is_closed()) =>
            {
                return Some(Spared::Unfinished);
            }
            Some(entry) => entry.worked_at,
            None => match start_of(&owner.id).filter(|_| owner.work_bucket.is_empty()) {
                Some(start) => start,
                None => return Some(Spared::UnknownLoad),
            },
        };
        (now < loaded_at + older_than).then_some(Spared::Young)
    }

    /// Why an object that an application's writer stored must stay, if it must.
    fn reason_to_spare_written(&self, value: &StoredValue, older_than: Duration) -> Option<Spared> {
        let Some((key, stored_at)) = &value.object else { return Some(Spared::UnknownLoad) };
        if !self.tables.iter().any(|table| table.is_collected && application::is_of_table(key, &table.schema)) {
            return Some(Spared::OtherTable);
        }
        (self.clients.clock.now() < *stored_at + older_than).then_some(Spared::Young)
    }

    fn reason_to_keep(&self, Retention { table, table_id, until, .. }: &Retention, name: &ValueName) -> Option<Spared> {
        if name.table.is_none() && !self.collects(table, table_id.as_ref()) {
            return Some(Spared::OtherTable);
        }
        (self.clients.clock.now() < Timestamp(*until)).then_some(Spared::Prepared)
    }

    /// Whether this table's orphans are being collected. Files prepared for a new table have no `id`, so the name
    /// alone decides.
    fn collects(&self, name: &str, id: Option<&String>) -> bool {
        let is_same = |table: &Schema| {
            table_name(&table.table) == table_name(name) && (id.is_none() || id == table.table_id.as_ref())
        };
        self.tables.iter().any(|table| table.is_collected && is_same(&table.schema))
    }
}

/// When a load began, if it has an id from the command, which is a UUID that holds the time.
fn start_of(id: &str) -> Option<Timestamp> {
    let id = uuid::Uuid::try_parse(id).ok().filter(|id| id.get_version() == Some(uuid::Version::SortRand))?;
    let (seconds, nanoseconds) = id.get_timestamp()?.to_unix();
    Some(Timestamp::default() + Duration::new(seconds, nanoseconds))
}
