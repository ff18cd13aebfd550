//! Decides which of the objects that an item points to are deleted with it.

use std::collections::{BTreeSet, HashMap};
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, PoisonError};

use crate::aws::{Clients, S3Bucket};
use crate::error::{FailureCode, Result};
use crate::model::{ErasedKeys, Item, Location, Pointer, Schema, Stored, VALUES, for_each_name, parent, table_name};
use crate::read::{S3Object, Source};
use crate::readback::{ReadPace, visit_table};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Delete,
    /// The object is gone already, or was never an offloaded value.
    Nothing,
    /// The object stays, for this reason, and its item goes all the same.
    Keep(String),
    /// The object should go, but lies in a bucket that was not named. Its item stays, so that the pointer is not lost.
    InOtherBucket,
}

/// The objects that an item names, at any depth.
pub(super) fn objects_of(item: &Item) -> BTreeSet<String> {
    let mut addresses = BTreeSet::new();
    for (_, value) in item {
        for_each_name(value, &mut |name| addresses.extend(object_at(name).map(|_| name.to_owned())));
    }
    addresses
}

/// `None` unless the address is one that an offloaded value could have.
pub(super) fn object_at(address: &str) -> Option<S3Object> {
    const MAX_KEY_BYTES: usize = 1024;
    match address.parse() {
        Ok(Source::S3(object)) if object.key.starts_with(VALUES) && object.key.len() <= MAX_KEY_BYTES => Some(object),
        _ => None,
    }
}

/// Whether the item has a pointer into this bucket, and not only text that looks like an address.
fn points_into(item: &Item, bucket: &str) -> bool {
    item.iter().any(|(name, value)| match Stored::recognise(name, value) {
        Ok(Some(Stored::Pointer(Pointer { location: Location::Object { bucket: own, .. }, .. }))) => own == bucket,
        _ => false,
    })
}

pub(super) struct Judge<'a> {
    pub(super) clients: &'a Clients,
    pub(super) schema: &'a Schema,
    pub(super) work_bucket: Option<&'a str>,
    pub(super) keys: &'a ErasedKeys,
    /// For each object that an `--also-check` table points to, the name of that table.
    pub(super) needed_by: HashMap<String, Arc<str>>,
}

impl Judge<'_> {
    /// Notes the objects that a table points to. In the erased table itself, only the other keys count.
    pub(super) async fn check_table(&mut self, table: &str, max_rcu: Option<NonZeroU32>) -> Result<()> {
        let (other, capacity) = self.clients.describe_table(table).await?;
        let is_same_table =
            table_name(table) == table_name(&self.schema.table) && other.table_id == self.schema.table_id;
        let is_erased = |item: &Item| is_same_table && other.key_of(item).is_some_and(|key| self.keys.covers(&key));
        let name = Arc::<str>::from(table);
        let needed_by = Mutex::new(&mut self.needed_by);
        let note_page = async |page: Vec<Item>| {
            let addresses = page.iter().filter(|item| !is_erased(item)).flat_map(objects_of);
            let mut needed_by = needed_by.lock().unwrap_or_else(PoisonError::into_inner);
            needed_by.extend(addresses.map(|address| (address, Arc::clone(&name))));
            Ok(())
        };
        let pace = Arc::new(ReadPace::new(self.clients, table, &capacity, max_rcu));
        visit_table(&pace, &capacity, note_page).await
    }

    /// Whoever can write to the table can forge a pointer, so only the object's own metadata shows whose it is.
    pub(super) async fn judge(&self, address: &str, item: &Item) -> Result<Verdict> {
        let Some(S3Object { bucket, key, .. }) = object_at(address) else { return Ok(Verdict::Nothing) };
        let is_in_work_bucket = self.work_bucket == Some(&bucket);
        if !is_in_work_bucket && !points_into(item, &bucket) {
            return Ok(Verdict::Nothing);
        }
        // S3 answers a HEAD request without an error code, so denied access may arrive as a plain `AwsError`.
        let is_refusal = |code| matches!(code, FailureCode::AccessDenied | FailureCode::AwsError);
        let metadata = match S3Bucket::new(self.clients, &bucket).metadata(&key).await {
            Ok(Some(metadata)) => metadata,
            Ok(None) => return Ok(Verdict::Nothing),
            // An unreadable object in a foreign bucket must not block the erasure, as its pointer may be forged. An
            // unreadable one in the work bucket does.
            Err(failure) if self.work_bucket.is_some() && !is_in_work_bucket && is_refusal(failure.code) => {
                return Ok(Verdict::Keep(format!("it is outside the work bucket, and cannot be looked at: {failure}")));
            }
            Err(failure) => return Err(failure),
        };
        let parent = parent::key_in(&metadata, &self.schema.table, &self.schema.key_attributes(item));
        let is_own = parent.and_then(|parent| self.schema.key_of(&parent)).is_some_and(|key| self.keys.covers(&key));
        Ok(match self.needed_by.get(address) {
            _ if !is_own => Verdict::Keep("it was stored for another table or key".to_owned()),
            Some(table) => Verdict::Keep(format!("table {table} points to it")),
            None if is_in_work_bucket => Verdict::Delete,
            None => Verdict::InOtherBucket,
        })
    }
}
