//! Ends as failed the loads that nothing has worked on for a long time.

use std::time::Instant;

use super::answer::Answer;
use crate::aws::Clients;
use crate::error::Result;
use crate::load::{Caller, Ledger, Load, Name, abandoned_for};

pub(super) async fn sweep(clients: &Clients, ledger: &Ledger, deadline: Option<Instant>) -> Result<Answer> {
    let mut answer = Answer::default();
    for (id, marked) in ledger.marked_loads().await? {
        if clients.clock.now() < marked.newest + ledger.timing.abandonment {
            continue;
        }
        let name = Name::load(&id);
        // A crash between storing the marker and the entry leaves only the marker, and then there is no load to
        // fail.
        if !matches!(ledger.entry(&name).await, Ok(None)) {
            let failure = abandoned_for("a long time");
            let load =
                Load::stored(&ledger.bucket.name, name.clone()).caller(Caller::Reaper { execution: None, failure });
            answer.add(load.deadline(deadline).attempt(clients).await);
        }
        if ledger.entry(&name).await.is_ok_and(|entry| entry.is_none_or(|entry| !entry.state().is_running())) {
            ledger.unmark(marked.keys).await;
        }
    }
    Ok(answer)
}
