//! Decides whether a record may delete, and finds the item that an update's old row once gave.

use super::shape::Shaper;
use super::template::Context;
use crate::error::{Reason, RejectCode};
use crate::model::{Item, Schema};
use crate::read::Columns;
use crate::settings::{Mode, Settings};

pub(super) struct Deletes {
    /// The shaper of deletes, which builds only the key and the version. Only mode `changes` has one.
    pub(super) shaper: Option<Shaper>,
    is_allowed: bool,
    mode: Mode,
    /// Whether a delete's key is enough to find the one item that its record once gave.
    is_traceable: bool,
}

impl Deletes {
    /// `for_writes` is the shaper of the records that are not deletes.
    pub(super) fn new(settings: &Settings, for_writes: &Shaper, columns: &Columns, schema: &Schema) -> Self {
        let mode = settings.mode.unwrap_or_default();
        let for_deletes = || for_writes.for_deletes(settings.compared_version(), columns, schema);
        Self {
            shaper: (mode == Mode::Changes).then(for_deletes),
            is_allowed: settings.allow_deletes,
            mode,
            is_traceable: for_writes.can_trace_deletes(schema),
        }
    }

    /// Rejects a record that asks for a delete, if the settings cannot carry that out.
    pub(super) fn admit(&self) -> Result<(), Reason> {
        let obstacle = match self.mode {
            _ if !self.is_allowed => "which needs --allow-deletes",
            Mode::Insert | Mode::Newer => "which modes insert and newer never make",
            _ if !self.is_traceable => "and under these rules its key does not tell of which item",
            _ => return Ok(()),
        };
        Err(RejectCode::DeleteNotAllowed.because(format!("the record asks for a delete, {obstacle}")))
    }

    /// Rejects an update that gives its row another key, if the item under the old key may not be deleted.
    pub(super) fn admit_move(&self) -> Result<(), Reason> {
        if self.is_allowed {
            return Ok(());
        }
        Err(RejectCode::DeleteNotAllowed
            .because("the record moves its item to another key, which needs --allow-deletes"))
    }

    /// Builds the key and the version of a row as it was before an update. The caller checks the key. `None` if the
    /// rules build no key from the old row.
    pub(super) fn old_item(&self, old_row: Item, schema: &Schema, context: &Context) -> Option<Item> {
        let shaper = self.shaper.as_ref().filter(|_| self.is_traceable)?;
        let quietly = &mut Context { record: context.record, file: context.file, warn: &mut |_| {} };
        let (item, _) = shaper.shape(old_row, schema, quietly).ok()?.pop()?;
        Some(item)
    }
}
