//! One pass over some keys: reads their items, deletes the objects that those point to, and then the items.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::objects::{Judge, Verdict, object_at, objects_of};
use crate::aws::{Capacity, KeyRange, S3Bucket, Timestamp};
use crate::compare::delete_of;
use crate::error::{Result, internal};
use crate::model::{Item, Key, Mutation, Schema, item_size, part};
use crate::order::{Bin, FrameEncoder, ItemOrder, Positions};
use crate::pipeline::{Destination, TableDestination, TableSetup, Tally, Tracker};
use crate::readback::{ReadPace, UnreadRange, read_ranges};
use crate::report::Progress;
use crate::runtime::unless_stopped;
use crate::settings::Settings;
use crate::write::Permit;

/// About this many bytes of items are read before any is deleted, so that a bin spreads over many keys.
const BIN_BYTES: usize = 1 << 20;

/// What has been found under one partition key.
#[derive(Default)]
pub(super) struct Found {
    /// Hashes of the primary keys, as a later pass finds an item again if it changed before its delete.
    pub(super) items: HashSet<u64>,
    pub(super) parts: HashSet<u64>,
    pub(super) objects: BTreeSet<String>,
    pub(super) kept_objects: BTreeMap<String, String>,
    /// How many items the last pass found, and how many of them it kept because they point into another bucket.
    pub(super) left: u64,
    pub(super) held_back: u64,
    pub(super) checked_at: Timestamp,
}

pub(super) struct Pass<'a> {
    pub(super) judge: &'a Judge<'a>,
    pub(super) pace: &'a Arc<ReadPace>,
    pub(super) stop: &'a CancellationToken,
    /// By partition key.
    pub(super) found: &'a mut BTreeMap<Key, Found>,
}

impl Pass<'_> {
    /// Only reads.
    pub(super) async fn look(mut self, keys: &[Key]) -> Result<()> {
        self.read(keys, None).await
    }

    pub(super) async fn delete(mut self, keys: &[Key], capacity: &Capacity, settings: &Settings) -> Result<()> {
        let Judge { clients, schema, .. } = *self.judge;
        let stop = self.stop;
        // An erasure has no ledger entry, so it needs no lease, and no write waits for a save.
        let permit = watch::Sender::new(Permit { until: Timestamp::NEVER, sharers: 1, saved: u64::MAX });
        let tracker = Tracker::new(Tally::default(), "", Progress::default());
        let (table, writer) = TableDestination::new(TableSetup {
            clients,
            schema,
            capacity: capacity.clone(),
            settings,
            has_deadline: false,
            permit: permit.subscribe(),
            tracker: &tracker,
            stop,
        });
        let writing = async { writer.run().await.inspect_err(|_| stop.cancel()) };
        let (read, written) = tokio::join!(self.read(keys, Some(Deletes { table, bins: 0, count: 0 })), writing);
        written.and(read)
    }

    async fn read(&mut self, keys: &[Key], mut deletes: Option<Deletes>) -> Result<()> {
        let Judge { clients, schema, .. } = *self.judge;
        let mut collections = Vec::with_capacity(keys.len());
        for key in keys {
            collections.push(UnreadRange::whole(collection_of(key, schema)?));
            let found = self.found.entry(key.clone()).or_default();
            found.left = 0;
            found.held_back = 0;
            found.checked_at = clients.clock.now();
        }
        let mut pages = read_ranges(self.pace, collections, CancellationToken::new());
        loop {
            let mut items = Vec::new();
            let mut bytes = 0;
            while bytes < BIN_BYTES
                && let Some((_, page)) = unless_stopped(self.stop, pages.try_next()).await?
            {
                bytes += page.items.iter().map(item_size).sum::<usize>();
                items.extend(page.items);
            }
            let (to_delete, objects) = unless_stopped(self.stop, self.judge_items(items)).await?;
            if let Some(deletes) = &mut deletes {
                // The objects go first, so that after a crash every one that is left still has its pointer.
                unless_stopped(self.stop, self.delete_objects(objects)).await?;
                deletes.send(&to_delete, schema).await?;
            }
            if bytes < BIN_BYTES {
                return Ok(());
            }
        }
    }

    /// Counts the items, and returns those to delete, with the keys of their objects in the work bucket.
    async fn judge_items(&mut self, items: Vec<Item>) -> Result<(Vec<Item>, Vec<String>)> {
        let judge = self.judge;
        let judge_item = |item: Item| async move {
            let mut verdicts = Vec::new();
            for address in objects_of(&item) {
                verdicts.push((judge.judge(&address, &item).await?, address));
            }
            Result::<_>::Ok((item, verdicts))
        };
        let mut judged = stream::iter(items).map(judge_item).buffered(S3Bucket::CALLS_AT_ONCE);
        let mut to_delete = Vec::new();
        let mut objects = Vec::new();
        while let Some((item, verdicts)) = judged.try_next().await? {
            let key = judge.schema.key_of(&item).ok_or_else(|| internal("a stored item has no key"))?;
            let found = self.found.entry(key.with_sort(&[])).or_default();
            found.left += 1;
            if verdicts.iter().any(|(verdict, _)| *verdict == Verdict::InOtherBucket) {
                found.held_back += 1;
            } else {
                let seen = if part::is_part(judge.schema, &item) { &mut found.parts } else { &mut found.items };
                seen.insert(key.whole_hash());
                to_delete.push(item);
            }
            objects.extend(verdicts.into_iter().filter_map(|(verdict, address)| found.note_object(verdict, address)));
        }
        Ok((to_delete, objects))
    }

    async fn delete_objects(&self, keys: Vec<String>) -> Result<()> {
        match self.judge.work_bucket {
            Some(bucket) => S3Bucket::new(self.judge.clients, bucket).delete(keys).await,
            None => Ok(()),
        }
    }
}

impl Found {
    /// Gives the object's key, if it is to be deleted.
    fn note_object(&mut self, verdict: Verdict, address: String) -> Option<String> {
        let object = object_at(&address)?;
        let reason = match verdict {
            Verdict::Nothing => return None,
            Verdict::Delete => {
                self.objects.insert(address);
                return Some(object.key);
            }
            Verdict::Keep(reason) => reason,
            Verdict::InOtherBucket => {
                format!("its item stays too, until you erase with --work-bucket {}", object.bucket)
            }
        };
        self.kept_objects.insert(address, reason);
        None
    }
}

fn collection_of(key: &Key, schema: &Schema) -> Result<KeyRange> {
    let attribute = &schema.partition_key;
    let value = attribute.kind.value_of(key.partition_bytes()).ok_or_else(|| internal("a key has lost its type"))?;
    Ok(KeyRange::Collection { key: (attribute.name.clone(), value), sort_prefix: None })
}

/// Sends deletes to the table's writer, which ends once this is dropped.
struct Deletes {
    table: TableDestination,
    bins: u32,
    count: u32,
}

impl Deletes {
    /// Each item is deleted only if it is still as it was read, as it could have got a new pointer.
    async fn send(&mut self, items: &[Item], schema: &Schema) -> Result<()> {
        let mut frames = FrameEncoder::default();
        for item in items {
            // The writer tells mutations apart by their record and sibling, and these have no record.
            self.count = self.count.wrapping_add(1);
            let stages = vec![vec![delete_of(item, schema)?]];
            frames.push(Mutation { stages, sibling: Some(self.count), ..Mutation::default() })?;
        }
        let bin = Bin::order(frames.into_bytes(), ItemOrder::of(schema), self.bins, Positions::default());
        self.bins += 1;
        self.table.write(bin.map_err(internal)?).await
    }
}
