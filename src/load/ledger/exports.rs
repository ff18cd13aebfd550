//! Remembers how far into a table's history its exports have brought another table.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Ledger, VERSION, hash};
use crate::error::{FailureCode, Result};
use crate::model::{Object, Schema};
use crate::read::Window;

/// Times in the exported table's history, in milliseconds since 1970.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Applied {
    version: u32,
    /// The end of the latest export that may have written, and of the latest that was loaded to its end.
    begun: i64,
    done: Option<i64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step {
    Look,
    Begin,
    Finish,
}

/// Refuses an export that is out of order, and warns of one whose order cannot be known.
pub(crate) async fn order_export(
    ledger: Option<&Ledger>,
    schema: &Schema,
    window: &Window,
    step: Step,
) -> Result<Option<&'static str>> {
    let Some(ledger) = ledger else {
        return Ok(window
            .from
            .map(|_| "with no work bucket, nothing checks that incremental exports are applied in order"));
    };
    let key = format!("ledger/exports/{}.json", hash(&json!([schema.table, schema.table_id, window.table])));
    loop {
        let (applied, e_tag) = ledger.read::<Applied>(&key).await?.unzip();
        if let Some(applied) = applied.filter(|_| step != Step::Finish) {
            applied.admit(window, &ledger.bucket.address(&key))?;
        }
        let done = applied.and_then(|applied| applied.done).max((step == Step::Finish).then_some(window.to));
        let now = Applied { version: VERSION, begun: applied.map_or(window.to, |it| it.begun.max(window.to)), done };
        if step == Step::Look
            || ledger.bucket.swap(&Object::json(key.clone(), &now)?, e_tag.as_deref()).await?.is_some()
        {
            let unchecked = "the work bucket knows of no earlier export in this table, so the order was not checked";
            return Ok(window.from.filter(|_| done.is_none()).map(|_| unchecked));
        }
        tokio::time::sleep(ledger.timing.heartbeat() / 20).await;
    }
}

impl Applied {
    fn admit(self, window: &Window, address: &str) -> Result<()> {
        let time =
            |millis| jiff::Timestamp::from_millisecond(millis).map_or(millis.to_string(), |time| time.to_string());
        let refusal = |why| format!("the export is out of order: {why}; to apply it all the same, delete {address}");
        let (begun, to) = (time(self.begun), time(window.to));
        match (window.from, self.done) {
            _ if window.to < self.begun => Err(FailureCode::ExportOutOfOrder
                .because(refusal(format!("it ends at {to}, and the table has had one that ends at {begun}")))),
            (Some(from), _) if from > self.begun => Err(FailureCode::ExportOutOfOrder
                .because(refusal(format!("the changes from {begun} to {} must come first", time(from))))),
            // Another try may come after that one's end.
            (Some(_), done) if window.to > self.begun && done != Some(self.begun) => Err(FailureCode::ExportNotReady
                .because(refusal(format!("the one that ends at {begun} has not finished loading")))),
            _ => Ok(()),
        }
    }
}
