//! Records how far one table's exports have been applied to another, so that they are applied in order.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::entry::Entry;
use super::name::{Name, hash};
use super::store::{Ledger, VERSION};
use crate::error::{Failure, FailureCode, Result};
use crate::model::{Object, Schema, table_name};
use crate::read::ExportWindow;

/// A stored format. Its times are in the exported table's history, in milliseconds since 1970.
#[derive(Clone, Serialize, Deserialize)]
struct Applied {
    version: u32,
    /// The end of the latest export that may have written.
    begun: i64,
    /// The end of the latest export that was loaded whole.
    done: Option<i64>,
    /// Why the export that ends at `begun` does not count as whole, though its load is over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rejected: Option<Rejected>,
    /// The ids of that export's loads. Each has its attempt's number, so that a resume changes the ETag.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    loads: BTreeMap<String, u32>,
}

/// What a load of an export left out.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Rejected {
    Deletes,
    Everything,
}

#[derive(Clone, Copy)]
pub(crate) enum ExportStep<'a> {
    /// Checks the order, and records nothing.
    Look,
    /// Checks the order, waits for the late writes of earlier loads, and records that this attempt may write.
    Begin { id: &'a str, attempt: u32 },
    /// Records that the export is written.
    Finish(Option<Rejected>),
}

/// Fails on an export that is out of order. Returns a warning if its order cannot be checked, or if it blocks the next.
pub(crate) async fn order_export(
    ledger: Option<&Ledger>,
    schema: &Schema,
    window: &ExportWindow,
    step: ExportStep<'_>,
) -> Result<Option<&'static str>> {
    let needs_check = window.from.is_some() && !matches!(step, ExportStep::Finish(_));
    let Some(ledger) = ledger else {
        return Ok(
            needs_check.then_some("with no work bucket, nothing checks that incremental exports are applied in order")
        );
    };
    let key = key_for(table_name(&schema.table), schema, window);
    let applied = ledger.until_swapped(&key, || try_step(ledger, &key, schema, window, step)).await?;
    if matches!(step, ExportStep::Finish(Some(Rejected::Deletes))) && applied.done < Some(window.to) {
        return Ok(Some("the next export is refused until this one is loaded again with --allow-deletes"));
    }
    let is_unchecked = needs_check && applied.done.is_none();
    Ok(is_unchecked.then_some("the work bucket knows of no earlier export in this table, so the order was not checked"))
}

fn key_for(table: &str, schema: &Schema, window: &ExportWindow) -> String {
    format!("ledger/exports/{}.json", hash(&json!([table, schema.table_id, window.table])))
}

async fn try_step(
    ledger: &Ledger,
    key: &str,
    schema: &Schema,
    window: &ExportWindow,
    step: ExportStep<'_>,
) -> Result<Option<Applied>> {
    let (stored, e_tag) =
        ledger.read_of_table::<Applied>(&schema.table, |table| key_for(table, schema, window)).await?;
    let address = ledger.bucket.address(key);
    if let (Some(stored), ExportStep::Look | ExportStep::Begin { .. }) = (&stored, step) {
        stored.admit(window, &address)?;
    }
    let first = Applied { version: VERSION, begun: window.to, done: None, rejected: None, loads: BTreeMap::new() };
    let mut applied = stored.unwrap_or(first);
    match step {
        ExportStep::Look => return Ok(Some(applied)),
        ExportStep::Begin { id, attempt } => {
            if window.to > applied.begun {
                applied.wait_for_loads(ledger, &address).await?;
                applied.loads.clear();
                applied.begun = window.to;
            }
            applied.rejected = None;
            applied.loads.insert(id.to_owned(), attempt);
        }
        ExportStep::Finish(None) => applied.done = applied.done.max(Some(window.to)),
        ExportStep::Finish(rejected) if window.to == applied.begun => applied.rejected = rejected,
        ExportStep::Finish(_) => {}
    }
    let swapped = ledger.bucket.swap(&Object::json(key.to_owned(), &applied)?, e_tag.as_deref()).await?;
    Ok(swapped.map(|_| applied))
}

impl Applied {
    fn admit(&self, window: &ExportWindow, address: &str) -> Result<()> {
        let begun = time(self.begun);
        let (code, why) = match window.from {
            _ if window.to < self.begun => (
                FailureCode::ExportOutOfOrder,
                format!("it ends at {}, and the table has had one that ends at {begun}", time(window.to)),
            ),
            Some(from) if from > self.begun => {
                (FailureCode::ExportOutOfOrder, format!("the changes from {begun} to {} must come first", time(from)))
            }
            // This failure can be retried, as the earlier export may be loading right now.
            Some(_) if window.to > self.begun && self.done != Some(self.begun) => {
                let shortfall = match self.rejected {
                    None => "has not finished loading",
                    Some(Rejected::Deletes) => "had its deletes rejected, so first load it again with --allow-deletes",
                    Some(Rejected::Everything) => "had every record rejected, so first mend that and load it again",
                };
                (FailureCode::ExportNotReady, format!("the one that ends at {begun} {shortfall}"))
            }
            _ => return Ok(()),
        };
        Err(refusal(code, &why, address))
    }

    /// Fails while a load of the latest export may still send a write, and waits for those that it has sent.
    async fn wait_for_loads(&self, ledger: &Ledger, address: &str) -> Result<()> {
        for id in self.loads.keys() {
            let Some(entry) = ledger.entry(&Name::load(id)).await? else { continue };
            if may_write(&entry) {
                let why = format!("load {id} of an earlier one is still running, so finish or cancel that first");
                return Err(refusal(FailureCode::ExportNotReady, &why, address));
            }
            tokio::time::sleep(entry.left_to_settle(ledger.clock.now())).await;
        }
        Ok(())
    }
}

/// A stopped load needs no waiting for, as its resume is refused once a later export has begun.
fn may_write(entry: &Entry) -> bool {
    entry.is_active() && !entry.is_all_written()
}

fn time(millis: i64) -> String {
    jiff::Timestamp::from_millisecond(millis).map_or(millis.to_string(), |time| time.to_string())
}

fn refusal(code: FailureCode, why: &str, address: &str) -> Failure {
    code.because(format!("the export is out of order: {why}; to apply it all the same, delete {address}"))
}
