//! Gives an entry one holder at a time.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Ledger;
use super::entry::{Entry, Name};
use crate::aws::{MAX_TRIES, Timestamp};
use crate::error::{FailureCode, Result};
use crate::model::Object;
use crate::report::Status;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Hold {
    /// Stays after a release, so that a holder knows its own write when the answer was lost.
    holder: String,
    /// `None` once it is released.
    until: Option<Timestamp>,
    asked_to_stop: bool,
}

/// What an onlooker can tell about an entry's holder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Holder {
    Nobody,
    Crashed,
    /// Its lease runs, but it has not been seen to renew it.
    Unknown,
    Alive,
}

pub(crate) enum Verdict {
    Take,
    Wait,
    AskToStop,
    Leave,
}

pub(crate) enum Claim {
    Held(Lease, Entry),
    Left(Entry),
    Missing,
}

/// Judges a holder by watching it too, as its clock may be ahead.
#[derive(Default)]
pub(super) struct Watch {
    seen: Option<(Timestamp, Instant)>,
    has_renewed: bool,
}

impl Watch {
    pub(super) fn judge(&mut self, until: Option<Timestamp>, now: (Timestamp, Instant), lease: Duration) -> Holder {
        let Some(until) = until else {
            return Holder::Nobody;
        };
        let since = match self.seen {
            Some((seen, since)) if seen == until => since,
            other => {
                self.has_renewed = other.is_some();
                self.seen.insert((until, now.1)).1
            }
        };
        match self.has_renewed {
            _ if now.0 >= until || now.1 >= since + lease => Holder::Crashed,
            true => Holder::Alive,
            false => Holder::Unknown,
        }
    }
}

pub(crate) struct Lease {
    pub(crate) ledger: Ledger,
    holder: String,
    e_tag: Option<String>,
    pub(crate) is_lost: bool,
}

impl Entry {
    /// `None` when no process has taken the entry.
    pub(crate) fn held_until(&self) -> Option<Timestamp> {
        self.hold.until
    }

    pub(crate) fn is_asked_to_stop(&self) -> bool {
        self.hold.asked_to_stop
    }
}

impl Ledger {
    /// Stores a new entry and holds it, unless there is one of that name.
    pub(crate) async fn create(&self, entry: &mut Entry) -> Result<Option<Lease>> {
        self.take(entry, None).await
    }

    /// Stores an entry that no other process knows of yet, for one to take.
    pub(crate) async fn offer(&self, entry: &Entry) -> Result<()> {
        self.bucket.swap(&Object::json(entry.name.key(), entry)?, None).await.map(drop)
    }

    /// Looks at an entry until `decide` has it taken or left. No verdict takes one from a live holder.
    pub(crate) async fn claim(&self, name: &Name, mut decide: impl FnMut(&Entry, Holder) -> Verdict) -> Result<Claim> {
        let mut watch = Watch::default();
        while let Some((mut entry, e_tag)) = self.read::<Entry>(&name.key()).await? {
            let holder = watch.judge(entry.hold.until, (Timestamp::now(), Instant::now()), self.timing.lease);
            match (decide(&entry, holder), holder) {
                (Verdict::Leave, _) => return Ok(Claim::Left(entry)),
                (Verdict::Take | Verdict::AskToStop, Holder::Nobody | Holder::Crashed) => {
                    if holder == Holder::Crashed && entry.status == Status::Running && !entry.plan.segments.is_empty() {
                        entry.tally.unsettle_for(self.timing.settling);
                    }
                    if let Some(lease) = self.take(&mut entry, Some(e_tag)).await? {
                        return Ok(Claim::Held(lease, entry));
                    }
                }
                (Verdict::AskToStop, _) if !entry.hold.asked_to_stop => {
                    entry.hold.asked_to_stop = true;
                    self.bucket.swap(&Object::json(name.key(), &entry)?, Some(&e_tag)).await?;
                }
                _ => {}
            }
            tokio::time::sleep(self.timing.heartbeat() / 4).await;
        }
        Ok(Claim::Missing)
    }

    async fn take(&self, entry: &mut Entry, e_tag: Option<String>) -> Result<Option<Lease>> {
        let holder = uuid::Uuid::now_v7().simple().to_string();
        entry.hold = Hold { holder: holder.clone(), until: None, asked_to_stop: false };
        let mut lease = Lease { ledger: self.clone(), holder, e_tag, is_lost: false };
        match lease.renew(entry).await {
            Err(_) if lease.is_lost => Ok(None),
            renewed => renewed.map(|()| Some(lease)),
        }
    }
}

impl Lease {
    /// Saves the entry, and holds it for another while.
    pub(crate) async fn renew(&mut self, entry: &mut Entry) -> Result<()> {
        entry.hold.until = Some(Timestamp::now() + self.ledger.timing.lease);
        self.save(entry).await
    }

    /// Saves the entry, and leaves it for others to take.
    pub(crate) async fn release(&mut self, entry: &mut Entry) -> Result<()> {
        entry.hold.until = None;
        self.save(entry).await
    }

    async fn save(&mut self, entry: &mut Entry) -> Result<()> {
        let (key, bucket) = (entry.name.key(), &self.ledger.bucket);
        for _ in 0..MAX_TRIES {
            if let Some(e_tag) = bucket.swap(&Object::json(key.clone(), entry)?, self.e_tag.as_deref()).await? {
                self.e_tag = Some(e_tag);
                return Ok(());
            }
            // What came first may be this holder's own write, or a request to stop.
            match self.ledger.read::<Entry>(&key).await? {
                Some((stored, e_tag)) if stored.hold.holder == self.holder => {
                    entry.hold.asked_to_stop |= stored.hold.asked_to_stop;
                    self.e_tag = Some(e_tag);
                }
                _ => {
                    self.is_lost = true;
                    return Err(FailureCode::LedgerConflict.because("another process has taken the load over"));
                }
            }
        }
        Err(FailureCode::LedgerConflict.because(format!("{} keeps changing", bucket.address(&key))))
    }
}
