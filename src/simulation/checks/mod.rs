//! What must hold once everything has ended. `monitor` checks what must hold all along.

mod ledger;
mod mirrors;
mod model;
mod table;

use super::actors::{ApplicationWrite, Run};

/// Gives the first breach. Each starts with its kind and a colon.
pub(super) async fn check_end(run: &Run, application: &[(usize, ApplicationWrite)]) -> Result<(), String> {
    if run.scenario.story.is_of_mirrors() {
        mirrors::check_mirrors(run, application).await?;
    } else {
        table::check_table(run, application).await?;
    }
    ledger::check_ledger(run).await
}
