//! The list of a load's files. It is stored once, apart from the entry, which is rewritten with every checkpoint.

use std::sync::Arc;

use serde_json::json;

use super::entry::ListNote;
use super::name::{hash, hash_of_bytes};
use super::store::Ledger;
use super::stored::StoredList;
use crate::aws::Listed;
use crate::error::{FailureCode, Result};
use crate::model::{Object, table_name};
use crate::read::{FileList, beside};

/// A list that is ready to be stored.
#[derive(Clone)]
pub(crate) struct NamedList {
    pub(crate) note: ListNote,
    pub(crate) list: Arc<FileList>,
    object: Object,
}

/// Lists are grouped by their table and their files' folder, so that the sweep can find them.
fn folder_prefix(table: &str, bucket: &str, folder: &str) -> String {
    format!("ledger/lists/{}/", hash(&json!([table_name(table), bucket, folder])))
}

impl NamedList {
    /// The key is a hash of the content, so that no list overwrites another.
    pub(crate) fn new(list: Arc<FileList>, table: &str) -> Result<Self> {
        let (bucket, prefix) = list.shared_prefix().unwrap_or_default();
        let mut object = Object::json(folder_prefix(table, bucket, &beside(prefix, "")), &StoredList::of(&list))?;
        object.key += &format!("{}.json", hash_of_bytes(&object.body));
        let note = ListNote { key: object.key.clone(), files: list.files().len() as u64, bytes: list.bytes() };
        Ok(Self { note, list, object })
    }
}

impl Ledger {
    pub(crate) async fn store_list(&self, list: &NamedList) -> Result<()> {
        self.bucket.store(&list.object).await
    }

    pub(crate) async fn list(&self, key: &str) -> Result<FileList> {
        match self.read_large::<StoredList>(key).await? {
            Some(stored) => stored.into_list(),
            None => Err(FailureCode::CannotResume
                .because(format!("{} was deleted; load the files anew", self.bucket.address(key)))),
        }
    }

    /// The stored lists whose files' nearest shared folder is this one, which is empty or ends with a slash.
    pub(crate) async fn lists_of_folder(&self, table: &str, bucket: &str, folder: &str) -> Result<Vec<Listed>> {
        self.bucket.list(&folder_prefix(table, bucket, folder)).await
    }
}
