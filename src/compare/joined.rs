//! What the join of one portion gives.

use std::collections::BTreeSet;

use super::difference::Difference;
use super::findings::Findings;
use super::rules::Rules;
use crate::error::{Result, internal};
use crate::model::{Item, Reversal, for_each_name, part};
use crate::order::{FrameEncoder, KeyResult};

#[derive(Default)]
pub(crate) struct Joined {
    /// The frames of the keys that must be written.
    pub(crate) writes: FrameEncoder,
    /// The frames that delete the missing items.
    pub(crate) deletes: FrameEncoder,
    pub(crate) old_items: OldItems,
    /// What became of the records that need no write.
    pub(crate) unwritten: KeyResult,
    pub(crate) findings: Findings,
    pub(crate) differences: Vec<Difference>,
}

/// The undo data and value names of the items that a load will replace or delete. They are stored before those writes.
#[derive(Default)]
pub(crate) struct OldItems {
    /// Undo data.
    pub(crate) lines: Vec<u8>,
    /// The names of their large values, which an undo or the load's own writes may point to again.
    pub(crate) value_names: BTreeSet<String>,
}

impl OldItems {
    pub(super) fn note(&mut self, found: Option<&Item>, left: Option<&Item>, rules: &Rules) -> Result<()> {
        for (_, value) in found.into_iter().flatten() {
            for_each_name(value, &mut |name| self.value_names.extend([name.to_owned()]));
        }
        let is_unchanged = found.zip(left).is_some_and(|(found, left)| found.is_same(left));
        // An undo leaves parts to `gc`, as other items may have come to point to them.
        let item = found.or(left).filter(|item| !part::has_reserved_key(&rules.schema, item));
        if let Some(item) = item.filter(|_| rules.keeps_old_items && !is_unchanged) {
            let reversal =
                Reversal { key: rules.schema.key_attributes(item), left: left.cloned(), found: found.cloned() };
            serde_json::to_writer(&mut self.lines, &reversal).map_err(internal)?;
            self.lines.push(b'\n');
        }
        Ok(())
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.lines.extend(other.lines);
        self.value_names.extend(other.value_names);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.lines.is_empty() && self.value_names.is_empty()
    }
}
