//! Ends as failed the loads that nothing has worked on for a long time, and announces the ends that a crash cut short.

use std::time::Instant;

use super::answer::Answer;
use crate::aws::Clients;
use crate::error::Result;
use crate::load::{Caller, Entry, Ledger, Load, Name, abandoned_for};

pub(super) async fn sweep(clients: &Clients, ledger: &Ledger, deadline: Option<Instant>) -> Result<Answer> {
    let mut answer = Answer::default();
    for (id, marked) in ledger.marked_loads().await? {
        let age = clients.clock.now().since(marked.newest);
        let is_abandoned = age >= ledger.timing.abandonment;
        if age < ledger.timing.lease {
            continue;
        }
        let name = Name::load(&id);
        let needs_attention = match ledger.entry(&name).await {
            // A crash between storing the marker and the entry leaves only the marker.
            Ok(None) => false,
            Ok(Some(entry)) => is_abandoned || !entry.state().is_running(),
            Err(_) => is_abandoned,
        };
        if needs_attention {
            let failure = abandoned_for("a long time");
            let load =
                Load::stored(&ledger.bucket.name, name.clone()).caller(Caller::Reaper { execution: None, failure });
            answer.add(load.deadline(deadline).attempt(clients).await);
        }
        // A younger marker may be that of a holder which is about to resume the load.
        let is_done_with = |entry: Entry| {
            let has_own_marker = marked.keys.contains(&entry.marker_key());
            let is_announced = !entry.is_unannounced || (entry.state().is_closed() && !has_own_marker);
            !entry.state().is_running() && is_announced
        };
        if is_abandoned && ledger.entry(&name).await.is_ok_and(|entry| entry.is_none_or(is_done_with)) {
            ledger.unmark(marked.keys).await;
        }
    }
    Ok(answer)
}
