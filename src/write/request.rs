//! Sends one request of writes, and judges its answer.

use super::queued::Queued;
use crate::aws::{CallError, Consumed, FailedCondition, TableStore, WriteAnswer};
use crate::error::{Reason, RejectCode, Result};
use crate::model::{Action, Outcome, Schema, item_size, write_units};

/// Only plain puts share a request. A batch could hold deletes too, but they go singly, so that a role
/// without `dynamodb:DeleteItem` stops them.
pub(super) async fn send(
    tables: &dyn TableStore,
    schema: &Schema,
    writes: &[Queued],
) -> Result<WriteAnswer, CallError> {
    match writes {
        [write] if write.is_single() => tables.write_one(schema, &write.item).await,
        _ => tables.put_batch(schema, &writes.iter().map(|write| &write.item).collect::<Vec<_>>()).await,
    }
}

/// The outcome of a request's writes that were not throttled, and what the request cost.
pub(super) fn judge(
    writes: &[Queued],
    failed_condition: Option<FailedCondition>,
    consumed: Option<Consumed>,
) -> Result<(Outcome, Option<Consumed>)> {
    let (Some(failed), [write]) = (failed_condition, writes) else { return Ok((Outcome::Landed, consumed)) };
    let stored = failed.stored.as_ref();
    let item = write.item.to_item()?;
    let landed_unanswered = write.unanswered > 0 && stored.is_some_and(|stored| stored.is_same(&item));
    let outcome = match write.item.action.judge(&item, stored) {
        _ if matches!(&write.item.action, Action::Guarded(guarded) if guarded.is_done(&item, stored)) => {
            Outcome::Landed
        }
        Outcome::Landed | Outcome::Skipped if landed_unanswered => Outcome::Landed,
        Outcome::Landed => Outcome::Skipped,
        outcome => outcome,
    };
    // A failed condition is billed, but the error omits the cost. AWS's guides name either item, so take the larger.
    let billed_bytes = stored.map_or(0, item_size).max(write.item.stats.bytes);
    Ok((outcome, Some(Consumed { total: write_units(billed_bytes).into(), ..Consumed::default() })))
}

/// Why the record of a write that the table finds invalid is rejected.
pub(super) fn reason_for_invalid(writes: &[Queued], message: String) -> Reason {
    RejectCode::RejectedByTable.because(match writes {
        // The size is the one thing about a merge that could not be checked before it was sent.
        [write] if matches!(write.item.action, Action::Merge { .. }) => {
            format!("the table refused the merge, as it does if the stored item would pass 400 KB ({message})")
        }
        _ => message,
    })
}
