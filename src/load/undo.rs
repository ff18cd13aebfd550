//! Builds the load that undoes another. Its source is the other's undo data.

use std::sync::Arc;

use super::caller::Caller;
use super::input::Input;
use super::ledger::{Entry, Ledger};
use super::options::{Options, RunAttempt, Subject};
use crate::aws::Clients;
use crate::error::{Failure, FailureCode, Result};
use crate::read::{FileList, ListedFile};
use crate::settings::{Format, Mode, Settings};

pub(super) struct Undo {
    pub(super) input: Input,
    pub(super) settings: Settings,
    pub(super) warning: Option<String>,
}

/// Closes the load with this id, so that it never writes again, and gives its undo.
pub(super) async fn prepare_undo(clients: &Clients, ledger: &Ledger, id: &str, run: RunAttempt) -> Result<Undo> {
    let mut first = ledger.known_load(id).await?;
    check(&first, ledger)?;
    if let Some(schema) = &first.schema {
        let (current, _) = clients.describe_table(first.table()).await?;
        schema.check_is_same_table(&current).map_err(|_| refusal(id, "its table has been replaced"))?;
    }
    if !first.state().is_closed() {
        let subject = Subject::Stored { work_bucket: ledger.bucket.name.clone(), name: first.name.clone() };
        let closing = run(clients.clone(), subject, Options { caller: Caller::Undo, ..Options::default() }).await;
        first = ledger.known_load(id).await?;
        if !first.state().is_closed() {
            let cause = closing.report.error.unwrap_or_else(|| "it has been resumed".to_owned());
            return Err(
                FailureCode::LedgerConflict.because(format!("load {id} could not be closed for its undo: {cause}"))
            );
        }
    }
    tokio::time::sleep(first.left_to_settle(ledger.clock.now())).await;

    let files = ledger.undo_files(&first).await?;
    if files.is_empty() {
        return Err(refusal(id, "its undo data has expired or was deleted"));
    }
    let is_partial = files.len() < first.order.undo.iter().count();
    let warning =
        is_partial.then(|| "some of the undo data has expired, so not all of the load is taken back".to_owned());
    let list =
        FileList::new(files.into_iter().map(|object| ListedFile::of_object(&ledger.bucket.name, object)).collect());
    let input = Input::Files { address: ledger.bucket.address(&first.name.undo_prefix()), list: list.map(Arc::new) };
    Ok(Undo { input, settings: settings_for(&first), warning })
}

fn check(first: &Entry, ledger: &Ledger) -> Result<()> {
    let why = match (first.settings.undo_time(), first.undo_until()) {
        (None, _) => "it kept no old items; --undo-for keeps them".to_owned(),
        _ if first.state().is_running() => "it is still running; wait for its end, or cancel it".to_owned(),
        (_, None) => "it has changed nothing".to_owned(),
        (Some(time), Some(until)) if first.is_silent_for(time, ledger.clock.now()) => {
            format!("its old items were kept until {}", until.to_rfc3339())
        }
        _ => return Ok(()),
    };
    Err(refusal(&first.name.id, &why))
}

fn refusal(id: &str, why: &str) -> Failure {
    FailureCode::CannotUndo.because(format!("load {id} cannot be undone, as {why}"))
}

/// An undo compares too, as a condition cannot tell that an item has gained an attribute.
fn settings_for(first: &Entry) -> Settings {
    let Settings { table, work_bucket, memory, max_wcu, max_rcu, .. } = first.settings.clone();
    Settings {
        table,
        work_bucket,
        memory,
        max_wcu,
        max_rcu,
        mode: first.settings.merges().then_some(Mode::Merge),
        format: Some(Format::DynamoDbJson),
        allow_deletes: true,
        skip_unchanged: true,
        undoes: Some(first.name.id.clone()),
        ..Settings::default()
    }
}
