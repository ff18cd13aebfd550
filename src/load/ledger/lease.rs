//! Gives an entry one holder at a time.
//!
//! A holder renews its lease with each checkpoint. Every save is conditional on the entry's ETag, which fences
//! off a holder that has been taken over.

use std::time::{Duration, Instant};

use super::entry::{Entry, LeaseRecord};
use super::name::Name;
use super::store::Ledger;
use crate::aws::Timestamp;
use crate::error::{FailureCode, Result};
use crate::load::state::Event;

pub(crate) const TAKEN_OVER: &str = "another process has taken the load over";

/// What another process can tell about an entry's holder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Holder {
    Nobody,
    Crashed,
    /// The lease has not run out, but no renewal has been seen yet.
    Unknown,
    Alive,
}

/// What a caller wants with an entry that it has looked at.
pub(crate) enum Decision {
    /// Take it as soon as no live holder has it.
    Take,
    /// Take it, and ask any live holder to stop first.
    AskToStop,
    Wait,
    Leave,
}

pub(crate) enum Claim {
    Held(Box<Lease>, Entry),
    Left(Entry),
    Missing,
}

/// Judges a holder by how long its entry has gone unrenewed. The lease's end is by the holder's own clock, so it is
/// never compared with another.
#[derive(Default)]
pub(super) struct LeaseWatch {
    /// The end of the lease as last seen, and when it was first seen so.
    seen: Option<(Timestamp, Instant)>,
    has_renewed: bool,
}

impl LeaseWatch {
    pub(super) fn judge(
        &mut self,
        until: Option<Timestamp>,
        age: Duration,
        instant: Instant,
        lease: Duration,
    ) -> Holder {
        let Some(until) = until else {
            return Holder::Nobody;
        };
        let unchanged_since = match self.seen {
            Some((seen, since)) if seen == until => since,
            earlier => {
                self.has_renewed = earlier.is_some();
                self.seen = Some((until, instant));
                instant
            }
        };
        if age >= lease || instant >= unchanged_since + lease {
            Holder::Crashed
        } else if self.has_renewed {
            Holder::Alive
        } else {
            Holder::Unknown
        }
    }
}

pub(crate) struct Lease {
    pub(crate) ledger: Ledger,
    holder: String,
    e_tag: Option<String>,
    /// Another process has taken the entry.
    pub(crate) is_lost: bool,
}

impl Ledger {
    /// Stores a new entry and holds it, unless there is one of that name.
    pub(crate) async fn create(&self, entry: &mut Entry) -> Result<Option<Lease>> {
        let lease = self.new_lease(entry, None);
        // These come before the entry, as the sweep finds a crashed load by its marker, and `status` by the index.
        let (marked, indexed) = tokio::join!(self.mark(entry.marker_key()), self.mark(entry.index_key()));
        marked.and(indexed)?;
        let lease = lease.take(entry).await?;
        if lease.is_none() {
            self.unmark(vec![entry.marker_key()]).await;
        }
        Ok(lease)
    }

    /// Stores a new entry for another process to take.
    pub(crate) async fn offer(&self, entry: &Entry) -> Result<()> {
        self.swap_entry(entry, None).await?;
        Ok(())
    }

    /// Polls an entry until it is taken or left, as `decide` says. No decision takes one from a live holder.
    pub(crate) async fn claim(&self, name: &Name, mut decide: impl FnMut(&Entry, Holder) -> Decision) -> Result<Claim> {
        let mut watch = LeaseWatch::default();
        while let Some((mut entry, e_tag)) = self.entry_and_e_tag(name).await? {
            let holder = watch.judge(entry.lease.until, entry.age, self.clock.instant(), self.timing.lease);
            match (decide(&entry, holder), holder) {
                (Decision::Leave, _) => return Ok(Claim::Left(entry)),
                (Decision::Take | Decision::AskToStop, Holder::Nobody | Holder::Crashed) => {
                    if let Some(comparison) = &mut entry.tally.checkpoint.comparison {
                        comparison.idle = comparison.idle.saturating_add(entry.age);
                    }
                    if holder == Holder::Crashed && (entry.order.may_have_been_sent() || entry.may_write_unsaved()) {
                        let since_lease_ended = entry.age.saturating_sub(self.timing.lease);
                        let settling = self.timing.settling.saturating_sub(since_lease_ended);
                        entry.apply(Event::HolderCrashed { settling }, self.clock.now());
                    }
                    if let Some(lease) = self.new_lease(&mut entry, Some(e_tag)).take(&mut entry).await? {
                        return Ok(Claim::Held(Box::new(lease), entry));
                    }
                }
                (Decision::AskToStop, _) if !entry.lease.asked_to_stop => {
                    entry.lease.asked_to_stop = true;
                    self.swap_entry(&entry, Some(&e_tag)).await?;
                }
                _ => {}
            }
            tokio::time::sleep(self.timing.heartbeat() / 4).await;
        }
        Ok(Claim::Missing)
    }

    /// Names a new holder in the entry, which is not saved yet.
    fn new_lease(&self, entry: &mut Entry, e_tag: Option<String>) -> Lease {
        let holder = self.clock.new_id();
        entry.lease = LeaseRecord { holder: holder.clone(), until: None, asked_to_stop: false };
        Lease { ledger: self.clone(), holder, e_tag, is_lost: false }
    }
}

/// How a save ended.
enum Saved {
    Stored { e_tag: String, asked_to_stop: bool },
    TakenOver,
}

impl Lease {
    /// Saves the entry for the first time. `None` if another process came first.
    async fn take(mut self, entry: &mut Entry) -> Result<Option<Self>> {
        match self.renew(entry).await {
            Ok(()) => Ok(Some(self)),
            Err(_) if self.is_lost => Ok(None),
            Err(failure) => Err(failure),
        }
    }

    /// Saves the entry, and extends the lease.
    pub(crate) async fn renew(&mut self, entry: &mut Entry) -> Result<()> {
        entry.lease.until = Some(self.ledger.clock.now() + self.ledger.timing.lease);
        self.save(entry).await
    }

    /// Saves the entry, and leaves it for others to take.
    pub(crate) async fn release(&mut self, entry: &mut Entry) -> Result<()> {
        entry.lease.until = None;
        self.save(entry).await
    }

    async fn save(&mut self, entry: &mut Entry) -> Result<()> {
        let saved = match self.ledger.swap_entry(entry, self.e_tag.as_deref()).await? {
            Some(e_tag) => Saved::Stored { e_tag, asked_to_stop: entry.lease.asked_to_stop },
            None => self.ledger.until_swapped(&entry.name.key(), || self.save_over_current(entry)).await?,
        };
        match saved {
            Saved::Stored { e_tag, asked_to_stop } => {
                self.e_tag = Some(e_tag);
                entry.lease.asked_to_stop = asked_to_stop;
                Ok(())
            }
            Saved::TakenOver => {
                self.is_lost = true;
                Err(FailureCode::LedgerConflict.because(TAKEN_OVER))
            }
        }
    }

    /// Retries a save that lost a race. The winning write need not be a takeover: it can be a request to stop, or this
    /// holder's own write whose answer was lost.
    async fn save_over_current(&self, entry: &Entry) -> Result<Option<Saved>> {
        let current = self.ledger.entry_and_e_tag(&entry.name).await?;
        let Some((current, e_tag)) = current.filter(|(current, _)| current.lease.holder == self.holder) else {
            return Ok(Some(Saved::TakenOver));
        };
        let mut entry = entry.clone();
        entry.lease.asked_to_stop |= current.lease.asked_to_stop;
        let stored = self.ledger.swap_entry(&entry, Some(&e_tag)).await?;
        Ok(stored.map(|e_tag| Saved::Stored { e_tag, asked_to_stop: entry.lease.asked_to_stop }))
    }
}
