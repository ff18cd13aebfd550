//! Protects from `gc` the stored values that a file only points to, as a raw scan of a table does.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use xxhash_rust::xxh3::xxh3_128;

use super::chunk::Produced;
use crate::error::{RejectCode, Result, quoted};
use crate::model::{Item, Location, Pointer, Stored, owner_of};
use crate::runtime::Link;
use crate::transform::TransformError;

/// Keeps stored values from `gc` for as long as the load may name them.
#[async_trait]
pub(crate) trait Lender: Send + Sync {
    /// Protects the objects that the load `owner` stored, and returns the keys of those that still exist.
    async fn lend_objects(&self, owner: &str) -> Result<Vec<String>>;

    /// Protects the parts of all split values, as a pointer does not say which load stored them. No part is deleted
    /// once this has returned.
    async fn lend_parts(&self) -> Result<()>;
}

pub(super) struct Borrowed {
    /// A load with no work bucket has no lender, nor has a plan, which writes nothing.
    lender: Option<Arc<dyn Lender>>,
    work_bucket: Option<String>,
    /// The lock is held while a loan is taken, so that no other thread goes on without it.
    loans: Mutex<Loans>,
}

#[derive(Default)]
struct Loans {
    /// A hash of each object's key, by the load that stored it.
    objects: HashMap<String, HashSet<u128>>,
    /// The loan of all parts has been taken.
    has_parts: bool,
}

impl Borrowed {
    pub(super) fn new(lender: Option<Arc<dyn Lender>>, work_bucket: Option<String>) -> Self {
        Self { lender, work_bucket, loans: Mutex::default() }
    }

    /// Borrows the values that an item points to, and rejects it if one of them is gone.
    pub(super) fn borrow_for(
        &self,
        item: &Item,
        link: &Link<Produced>,
        warn: &mut dyn FnMut(&str),
    ) -> Result<(), TransformError> {
        for (name, value) in item {
            let Ok(Some(Stored::Pointer(Pointer { location, .. }))) = Stored::recognise(name, value) else { continue };
            match location {
                // The parts may come later in the same file, so they cannot be looked for.
                Location::Parts { .. } => self.borrow_parts(link)?,
                Location::Object { bucket, .. } if Some(&bucket) != self.work_bucket.as_ref() => {
                    warn(&outside_work_bucket(&bucket));
                }
                Location::Object { key, .. } if self.is_gone(&key, link)? => {
                    let why = "points to an object that is no longer in the work bucket; riffle gc may have deleted it";
                    return Err(RejectCode::MissingValue.because(why).about(name).into());
                }
                Location::Object { .. } => {}
            }
        }
        Ok(())
    }

    fn loans(&self) -> MutexGuard<'_, Loans> {
        self.loans.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn borrow_parts(&self, link: &Link<Produced>) -> Result<()> {
        let mut loans = self.loans();
        if let Some(lender) = self.lender.clone().filter(|_| !loans.has_parts) {
            link.wait_for(async move { lender.lend_parts().await })?;
            loans.has_parts = true;
        }
        Ok(())
    }

    fn is_gone(&self, key: &str, link: &Link<Produced>) -> Result<bool> {
        let Some((owner, lender)) = owner_of(key).zip(self.lender.clone()) else { return Ok(false) };
        let objects = &mut self.loans().objects;
        if !objects.contains_key(owner) {
            let id = owner.to_owned();
            let keys = link.wait_for(async move { lender.lend_objects(&id).await })?;
            objects.insert(owner.to_owned(), keys.iter().map(|key| xxh3_128(key.as_bytes())).collect());
        }
        Ok(!objects.get(owner).is_some_and(|keys| keys.contains(&xxh3_128(key.as_bytes()))))
    }
}

fn outside_work_bucket(bucket: &str) -> String {
    let risk = "so nothing checks that they exist, or keeps riffle gc from deleting them during the load";
    format!("the file points to objects in {}, which is not the work bucket, {risk}", quoted(bucket))
}
