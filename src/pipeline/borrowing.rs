//! Looks after the values that a file points to and does not hold, as a table's raw scan does.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use xxhash_rust::xxh3::xxh3_128;

use super::chunk::Produced;
use crate::error::{RejectCode, Result};
use crate::model::{Item, Location, Pointer, Stored, owner_of};
use crate::runtime::Link;
use crate::transform::TransformError;

/// Keeps stored values from `gc` for as long as the load may name them.
#[async_trait]
pub(crate) trait Lender: Send + Sync {
    /// Keeps the objects of the load with this id, and gives the keys of those that are left.
    async fn lend_objects(&self, owner: &str) -> Result<Vec<String>>;

    /// Keeps the parts of one split value.
    async fn lend_parts(&self, prefix: &str) -> Result<()>;
}

pub(super) struct Borrowed {
    lender: Arc<dyn Lender>,
    work_bucket: String,
    /// A hash of each object's key, by the load that stored it.
    objects: HashMap<String, HashSet<u128>>,
}

impl Borrowed {
    pub(super) fn new(lender: Arc<dyn Lender>, work_bucket: String) -> Self {
        Self { lender, work_bucket, objects: HashMap::new() }
    }

    /// Borrows the values that an item points to, and rejects it if one of them is gone.
    pub(super) fn borrow_for(&mut self, item: &Item, link: &Link<Produced>) -> Result<(), TransformError> {
        for (name, value) in item {
            let Ok(Some(Stored::Pointer(Pointer { location, .. }))) = Stored::recognise(name, value) else { continue };
            match location {
                // The parts may come later in the same file, so they cannot be looked for.
                Location::Parts { prefix, .. } => {
                    let lender = Arc::clone(&self.lender);
                    link.wait_for(async move { lender.lend_parts(&prefix).await })?;
                }
                Location::Object { bucket, key } if bucket == self.work_bucket && self.is_gone(&key, link)? => {
                    let why = "points to an object that is no longer in the work bucket; riffle gc may have deleted it";
                    return Err(RejectCode::MissingValue.because(why).about(name).into());
                }
                Location::Object { .. } => {}
            }
        }
        Ok(())
    }

    fn is_gone(&mut self, key: &str, link: &Link<Produced>) -> Result<bool> {
        let Some(owner) = owner_of(key) else { return Ok(false) };
        if !self.objects.contains_key(owner) {
            let lender = Arc::clone(&self.lender);
            let id = owner.to_owned();
            let keys = link.wait_for(async move { lender.lend_objects(&id).await })?;
            self.objects.insert(owner.to_owned(), keys.iter().map(|key| xxh3_128(key.as_bytes())).collect());
        }
        Ok(!self.objects.get(owner).is_some_and(|keys| keys.contains(&xxh3_128(key.as_bytes()))))
    }
}
