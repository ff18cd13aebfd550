//! Remembers how far into a table's history its exports have brought another table.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::name::hash;
use super::store::{Ledger, VERSION};
use crate::error::{FailureCode, Result};
use crate::model::{Object, Schema};
use crate::read::ExportWindow;

/// A stored format. Its times are in the exported table's history, in milliseconds since 1970.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Applied {
    version: u32,
    /// The end of the latest export that may have written.
    begun: i64,
    /// The end of the latest export that was loaded whole.
    done: Option<i64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ExportStep {
    /// Checks the order, and records nothing.
    Look,
    /// Checks the order, and records that the export may write.
    Begin,
    /// Records that the export is all written.
    Finish,
}

/// Fails on an export that is out of order, and warns of one whose order cannot be known.
pub(crate) async fn order_export(
    ledger: Option<&Ledger>,
    schema: &Schema,
    window: &ExportWindow,
    step: ExportStep,
) -> Result<Option<&'static str>> {
    let is_incremental = window.from.is_some();
    let Some(ledger) = ledger else {
        return Ok(is_incremental
            .then_some("with no work bucket, nothing checks that incremental exports are applied in order"));
    };
    let key = format!("ledger/exports/{}.json", hash(&json!([schema.table, schema.table_id, window.table])));
    let applied = ledger.until_swapped(&key, || try_step(ledger, &key, window, step)).await?;
    let is_unchecked = is_incremental && applied.done.is_none();
    Ok(is_unchecked.then_some("the work bucket knows of no earlier export in this table, so the order was not checked"))
}

async fn try_step(ledger: &Ledger, key: &str, window: &ExportWindow, step: ExportStep) -> Result<Option<Applied>> {
    let (stored, e_tag) = ledger.read::<Applied>(key).await?.unzip();
    if let Some(stored) = stored
        && step != ExportStep::Finish
    {
        stored.admit(window, &ledger.bucket.address(key))?;
    }
    let mut applied = stored.unwrap_or(Applied { version: VERSION, begun: window.to, done: None });
    applied.begun = applied.begun.max(window.to);
    match step {
        ExportStep::Look => return Ok(Some(applied)),
        ExportStep::Begin => {}
        ExportStep::Finish => applied.done = applied.done.max(Some(window.to)),
    }
    let swapped = ledger.bucket.swap(&Object::json(key.to_owned(), &applied)?, e_tag.as_deref()).await?;
    Ok(swapped.map(|_| applied))
}

impl Applied {
    fn admit(self, window: &ExportWindow, address: &str) -> Result<()> {
        let time =
            |millis| jiff::Timestamp::from_millisecond(millis).map_or(millis.to_string(), |time| time.to_string());
        let refusal = |why| format!("the export is out of order: {why}; to apply it all the same, delete {address}");
        let begun = time(self.begun);
        let to = time(window.to);
        match (window.from, self.done) {
            _ if window.to < self.begun => Err(FailureCode::ExportOutOfOrder
                .because(refusal(format!("it ends at {to}, and the table has had one that ends at {begun}")))),
            (Some(from), _) if from > self.begun => Err(FailureCode::ExportOutOfOrder
                .because(refusal(format!("the changes from {begun} to {} must come first", time(from))))),
            // This failure can be retried, as the earlier export may be loading right now.
            (Some(_), done) if window.to > self.begun && done != Some(self.begun) => Err(FailureCode::ExportNotReady
                .because(refusal(format!("the one that ends at {begun} has not finished loading")))),
            _ => Ok(()),
        }
    }
}
