//! What the pipeline needs from its caller: somewhere for the writes to go, and somewhere to save its progress.

use async_trait::async_trait;

use super::write_order::WriteOrder;
use crate::compare::{Difference, OldItems};
use crate::error::Result;
use crate::model::{Reject, Schema};
use crate::order::Bin;
use crate::read::ExportWindow;
use crate::transform::TypeSurvey;

/// Takes the key groups, in their write order.
#[async_trait]
pub(crate) trait Destination: Send + Sync {
    /// The largest bin that it should be given. With `None`, a segment that fits in memory is a single bin.
    fn max_bin_bytes(&self) -> Option<usize>;

    /// Whether `see_types` is to be called. That costs trying types on each value.
    fn wants_types(&self) -> bool {
        false
    }

    /// Sees which types the columns of some records would take.
    fn see_types(&mut self, _: TypeSurvey) {}

    /// Sees a record that was rejected before it was written.
    fn see_reject(&mut self, _: &Reject) {}

    /// Whether `see_differences` is to be told how each item of a comparison differs.
    fn wants_differences(&self) -> bool {
        false
    }

    async fn see_differences(&mut self, _: Vec<Difference>) -> Result<()> {
        Ok(())
    }

    /// Fails unless the source may be cut into several segments, in which the same key can come again.
    fn allow_segments(&self) -> Result<()> {
        Ok(())
    }

    /// Comes between two segments. Every write before it must land before any after it.
    async fn barrier(&mut self) -> Result<()> {
        Ok(())
    }

    async fn write(&mut self, bin: Bin) -> Result<()>;
}

/// Keeps what must outlast the pipeline.
#[async_trait]
pub(crate) trait Journal: Send + Sync {
    /// Fails if this export is out of order for the table. Warns if the order cannot be known.
    async fn admit_export(&self, schema: &Schema, window: &ExportWindow) -> Result<Option<&'static str>>;

    /// Stores an attempt's next batch of old items. If they go into a file of undo data, returns that file's attempt
    /// and number.
    async fn keep_old_items(&self, number: u32, old_items: OldItems) -> Result<Option<(u32, u32)>>;

    /// Fails unless the changes that the comparison has found may be written.
    async fn admit_changes(&self) -> Result<()>;

    /// Stores the tracker's rejects, and then its checkpoint with this write order. A stop does not cut that short.
    /// A small load may only note the order, for the next checkpoint.
    async fn save(&self, order: &WriteOrder) -> Result<()>;
}
