//! The result of the mapping.

use crate::model::{Action, Item, item_size};

/// What a record gives under one primary key.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Mapped {
    /// A delete has only the key, and any version.
    pub(crate) item: Item,
    /// The size of `item`, as DynamoDB counts it.
    pub(crate) size: usize,
    pub(crate) action: Action,
    /// An item for each element of the list that `--split-list` names.
    pub(crate) elements: Vec<Item>,
}

impl Mapped {
    pub(crate) fn new(item: Item, action: Action) -> Self {
        Self { size: item_size(&item), item, action, elements: Vec::new() }
    }
}
