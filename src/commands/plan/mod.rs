//! Does a load's whole job but the writes, and says what would come of it.

mod estimate;
mod findings;
mod hot_keys;
mod preview;
mod suggest;

use serde::Serialize;

pub(crate) use findings::{Findings, RejectGroup};
pub(crate) use preview::{Change, Preview};

use crate::aws::Clients;
use crate::error::Result;
use crate::load::Rehearsal;
use crate::report::Report;
use findings::Survey;

/// The report that the load would give, and more.
#[derive(Serialize)]
pub(crate) struct Forecast {
    #[serde(flatten)]
    pub(crate) report: Report,
    /// `None` if the file could not be read to its end.
    pub(crate) plan: Option<Findings>,
}

pub(crate) async fn forecast(rehearsal: &Rehearsal, clients: &Clients) -> Forecast {
    let findings = survey(rehearsal, clients).await;
    Forecast { report: rehearsal.report(findings.as_ref().err()), plan: findings.ok() }
}

async fn survey(rehearsal: &Rehearsal, clients: &Clients) -> Result<Findings> {
    let (schema, capacity) = clients.describe_table(&rehearsal.table()?).await?;
    let survey = rehearsal.run(clients, &schema, Survey::new(&schema, &rehearsal.settings())).await?;
    // Only a suggestion hangs on it, so a role that may not ask is no failure.
    let ttl = clients.ttl_attribute(&schema.table).await.ok().flatten();
    let preview = survey.sample.preview(clients, &schema).await.unwrap_or_else(|error| {
        rehearsal.progress.tally().warn(None, &format!("no stored item could be looked at: {error}"));
        None
    });
    preview.as_ref().inspect(|preview| rehearsal.progress.tally().write_units *= preview.units_factor);
    Ok(survey.finish(&capacity, ttl.as_deref(), preview))
}
