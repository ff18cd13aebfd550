//! Tracks the columns that the settings name but no record has had. A format with no header has no other check.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::columns::{Column, Columns, how_to_compute};
use crate::error::{Result, quoted};
use crate::model::Item;

const MOST_NAMES: usize = 1000;

pub(crate) struct UnseenColumns {
    columns: Arc<Columns>,
    unseen: Vec<Column>,
    /// The first names that records had, which stand in for a header.
    names: BTreeSet<String>,
}

impl UnseenColumns {
    pub(crate) fn new(columns: Arc<Columns>) -> Self {
        Self { unseen: columns.named.clone(), columns, names: BTreeSet::new() }
    }

    /// Stops looking, because a header or an earlier attempt has checked the columns.
    pub(crate) fn forget(&mut self) {
        self.unseen.clear();
    }

    /// A copy that can see some records on another thread, and then be merged.
    pub(crate) fn fork(&self) -> Self {
        Self { columns: Arc::clone(&self.columns), unseen: self.unseen.clone(), names: BTreeSet::new() }
    }

    pub(crate) fn merge(&mut self, fork: Self) {
        self.unseen.retain(|column| fork.unseen.contains(column));
        for name in fork.names {
            if self.names.len() < MOST_NAMES {
                self.names.insert(name);
            }
        }
    }

    pub(crate) fn see(&mut self, record: &Item) {
        const LONGEST_NAME: usize = 999;
        self.unseen.retain(|column| !column.spellings().any(|name| record.contains_key(name)));
        if self.unseen.is_empty() {
            return;
        }
        for (name, _) in record {
            if self.names.len() < MOST_NAMES && name.len() <= LONGEST_NAME && !self.names.contains(name.as_str()) {
                self.names.insert(name.to_string());
            }
        }
    }

    /// Warns of each column that no record has had so far, and fails on one that looks like a typo.
    pub(crate) fn warnings(&self) -> Result<Vec<String>> {
        if self.unseen.is_empty() || self.names.is_empty() {
            return Ok(Vec::new());
        }
        let names = Vec::from_iter(self.names.iter().cloned());
        let warning = |Column { name, .. }: &Column| {
            if self.columns.near_miss(name, &names).is_some() || how_to_compute(name, &names).is_some() {
                return Err(self.columns.lacking(name, &names));
            }
            let note = self.columns.note_on_quotes(name);
            Ok(format!("the settings name {}, which no record had when writing began{note}", quoted(name)))
        };
        self.unseen.iter().map(warning).collect()
    }
}
