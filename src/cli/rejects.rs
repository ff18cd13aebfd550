//! `riffle rejects`

use std::io::{self, Write};

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};

use super::account::Account;
use super::output::{Exit, Stop, check_output, inert_json, remark};
use crate::error::{FailureCode, Result};
use crate::load::{Entry, Ledger};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The load's id, which riffle status lists
    id: String,

    /// The bucket that holds the ledger; by default the stack's, or RIFFLE_WORK_BUCKET
    #[arg(long, value_name = "NAME")]
    work_bucket: Option<String>,
}

pub(super) async fn run(account: Account, Arguments { id, work_bucket }: Arguments) -> Result<Exit, Stop> {
    let ledger = account.ledger(work_bucket)?;
    let entry = ledger.known_load(&id).await?;
    let mut objects = std::pin::pin!(stored_rejects(&ledger, &entry));
    while let Some(lines) = objects.try_next().await? {
        let lines =
            str::from_utf8(&lines).map_err(|_| Stop(Exit::Failed, "the stored rejects are damaged".to_owned()))?;
        check_output(io::stdout().write_all(inert_json(lines).as_bytes()))?;
    }
    if entry.is_active() {
        remark(&format!("load {id} is still running, so more rejects may come"));
    } else if entry.reject_objects.is_empty() {
        remark(&format!("load {id} has no rejects"));
    }
    Ok(Exit::Success)
}

/// The objects of rejects that a load's counts cover, each as whole lines. A crash may have left others beside them.
pub(super) fn stored_rejects(ledger: &Ledger, entry: &Entry) -> impl Stream<Item = Result<Bytes>> {
    stream::iter(entry.rejects_keys()).then(move |key| async move {
        let address = ledger.bucket.address(&key);
        let expired = || FailureCode::CannotResume.because(format!("the rejects in {address} have expired"));
        Ok(ledger.bucket.read_large(&key).await?.ok_or_else(expired)?.body)
    })
}
