//! Runs the mirrors of one table and scope one at a time, and never an earlier one after a later one.
//!
//! Every attempt and every worker takes the turn anew before it reads or writes the table. So a turn can be taken from
//! a load once none of its leases is held.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::entry::Entry;
use super::lease::{Claim, Decision, Holder};
use super::name::{Name, hash};
use super::store::{Ledger, VERSION};
use crate::error::{FailureCode, Result, internal};
use crate::model::{Object, Schema, table_name};

/// An empty object, whose time is read to learn S3's.
const CLOCK: &str = "ledger/clock";

/// Whose turn it is among the mirrors of one scope, as the ledger stores it.
#[derive(Serialize, Deserialize)]
struct StoredTurn {
    version: u32,
    /// The id of the load whose turn it is.
    holder: String,
    /// A new id each time the turn is taken, so that the ETag changes.
    taken_by: String,
    /// The mirror that last began to write.
    writer: Option<Rank>,
    /// How many times an attempt or a worker has begun to write.
    writes: u64,
}

/// What puts a mirror in order among the others. It is part of a stored format.
#[derive(Serialize, Deserialize)]
struct Rank {
    id: String,
    /// In seconds since 1970 by S3's clock: when the source was uploaded, or when a command began.
    time: i64,
    /// The source's address, if an event began the load.
    upload: Option<String>,
    /// In milliseconds since 1970, by the load's own clock.
    started_at: u64,
}

/// What came of asking for the turn.
pub(crate) enum Turn {
    /// The load has the turn. The number is how often a mirror of this scope has begun to write.
    Taken(u64),
    /// The load with this id has the turn, and may still write.
    WithOther(String),
}

impl Rank {
    fn of(entry: &Entry) -> Self {
        let time = entry.upload.as_ref().map(|upload| upload.modified).or(entry.ordered_at);
        Self {
            id: entry.name.id.clone(),
            time: time.unwrap_or(entry.started_at.seconds()),
            upload: entry.upload.as_ref().map(|_| entry.source.clone()),
            started_at: entry.started_at.0,
        }
    }

    fn is_before(&self, other: &Self) -> bool {
        match (&self.upload, &other.upload) {
            _ if self.id == other.id => false,
            // `line_up` has already ordered the uploads of one key, by more than their times.
            (Some(own), Some(others)) => own != others && (self.time, own) < (other.time, others),
            _ => (self.time, self.started_at) < (other.time, other.started_at),
        }
    }
}

/// Two scopes are the same if they differ only in the length of their white space.
fn key_for(entry: &Entry, schema: &Schema) -> String {
    let scope = entry.settings.scope.as_ref().map(|scope| Vec::from_iter(scope.0.text().split_whitespace()));
    format!("ledger/mirrors/{}.json", hash(&json!([table_name(&schema.table), schema.table_id, scope])))
}

impl Ledger {
    /// The time by S3's clock, in seconds since 1970.
    pub(crate) async fn s3_time(&self) -> Result<i64> {
        self.mark(CLOCK.to_owned()).await?;
        let listed = self.bucket.list(CLOCK).await?;
        listed
            .first()
            .map(|object| object.modified.seconds())
            .ok_or_else(|| internal("S3 did not list what it had stored"))
    }

    /// Takes the turn unless another load may still write. It fails if a later mirror has begun to write.
    pub(crate) async fn take_turn(&self, entry: &Entry, schema: &Schema, will_write: bool) -> Result<Turn> {
        let key = key_for(entry, schema);
        self.until_swapped(&key, || self.try_to_take_turn(&key, entry, will_write)).await
    }

    async fn try_to_take_turn(&self, key: &str, entry: &Entry, will_write: bool) -> Result<Option<Turn>> {
        let (stored, e_tag) = self.read::<StoredTurn>(key).await?.unzip();
        let rank = Rank::of(entry);
        let mut turn = StoredTurn {
            version: VERSION,
            holder: rank.id.clone(),
            taken_by: self.clock.new_id(),
            writer: None,
            writes: 0,
        };
        if let Some(stored) = stored {
            if let Some(later) = stored.writer.as_ref().filter(|writer| rank.is_before(writer)) {
                let cure = "to go back to this source all the same, load it anew with riffle load";
                return Err(FailureCode::MirrorOutOfOrder.because(format!(
                    "load {} is a later mirror of the same scope, and has gone ahead; {cure}",
                    later.id
                )));
            }
            if stored.holder != rank.id && !self.has_left_turn(&stored.holder).await? {
                return Ok(Some(Turn::WithOther(stored.holder)));
            }
            turn.writer = stored.writer;
            turn.writes = stored.writes;
        }
        if will_write {
            turn.writer = Some(rank);
            turn.writes += 1;
        }
        let swapped = self.bucket.swap(&Object::json(key.to_owned(), &turn)?, e_tag.as_deref()).await?;
        Ok(swapped.map(|_| Turn::Taken(turn.writes)))
    }

    /// Whether no write of a load can land until it takes the turn again. A load that is between two attempts keeps the
    /// turn for a while.
    async fn has_left_turn(&self, id: &str) -> Result<bool> {
        let Some(entry) = self.entry(&Name::load(id)).await? else { return Ok(true) };
        let names = [vec![entry.name.clone()], entry.share_names()].concat();
        let entry = self.with_shares(entry).await?;
        if entry.is_active() && entry.age < self.timing.lease + self.timing.settling {
            return Ok(false);
        }
        for name in names {
            if self.fence(&name).await?.is_none_or(|left| !left.is_zero()) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Takes an entry from a crashed or frozen holder, and returns how long its writes may still land. `None` if the
    /// holder is alive.
    async fn fence(&self, name: &Name) -> Result<Option<Duration>> {
        let decide = |_: &Entry, holder| if holder == Holder::Crashed { Decision::Take } else { Decision::Leave };
        let entry = match self.claim(name, decide).await? {
            Claim::Held(mut lease, mut entry) => lease.release(&mut entry).await.map(|()| entry)?,
            Claim::Left(entry) if entry.held_until().is_some() => return Ok(None),
            Claim::Left(entry) => entry,
            Claim::Missing => return Ok(Some(Duration::ZERO)),
        };
        Ok(Some(entry.left_to_settle(self.clock.now())))
    }
}
