//! Does all that a load does except write, and predicts the result.

mod estimate;
mod findings;
mod hot_keys;
mod preview;
mod suggest;
mod writes;

use std::sync::Arc;

use serde::Serialize;

pub(crate) use estimate::Estimate;
pub(crate) use findings::{Findings, RejectGroup};
pub(crate) use preview::{Change, Preview};

use super::dry_run::DryRun;
use crate::aws::{Capacity, Clients};
use crate::error::Result;
use crate::model::{Item, Schema};
use crate::report::Report;
use crate::settings::Mode;
use findings::Survey;

/// The report that the load would give, and the plan's own findings.
#[derive(Serialize)]
pub(crate) struct Forecast {
    #[serde(flatten)]
    pub(crate) report: Report,
    /// `None` if the file could not be read to its end.
    pub(crate) plan: Option<Findings>,
}

/// `new_table` is the schema of a table that does not exist yet.
pub(crate) async fn forecast(dry_run: &DryRun, clients: &Clients, new_table: Option<Schema>) -> Forecast {
    let findings = match new_table {
        Some(schema) => survey_for_new_table(dry_run, clients, &schema).await,
        None => survey_for_table(dry_run, clients).await,
    };
    let mut report = dry_run.report(findings.as_ref().err());
    let mut plan = findings.ok();
    if let Some(preview) = plan.as_ref().and_then(|plan| plan.preview.as_ref()) {
        report.write_units = (report.write_units as f64 * preview.units_factor).round() as u64;
    }
    if let Some(plan) = plan.as_mut().filter(|_| report.changes.is_some()) {
        let can_bulk_put = matches!(dry_run.settings().mode, None | Some(Mode::Put | Mode::Insert | Mode::Newer));
        plan.estimate.add_comparison(&report, dry_run.tracker.comparison().findings.full_write_units, can_bulk_put);
    }
    Forecast { report, plan }
}

async fn survey(dry_run: &DryRun, clients: &Clients, schema: &Schema, capacity: Option<&Capacity>) -> Result<Survey> {
    let mut survey = Survey::new(schema, &dry_run.settings(), &dry_run.tracker, Arc::clone(&clients.machine));
    let ran = dry_run.run(schema, capacity, None, &mut survey).await;
    ran.and(survey.wait_until_running(0).await)?;
    Ok(survey)
}

/// The table counts as an empty one on demand, with no index. Nothing is asked of DynamoDB.
async fn survey_for_new_table(dry_run: &DryRun, clients: &Clients, schema: &Schema) -> Result<Findings> {
    let survey = survey(dry_run, clients, schema, None).await?;
    let preview = survey.writes.sample.preview(schema, async |_| Ok(None)).await?;
    Ok(survey.finish(&Capacity::default(), None, preview))
}

async fn survey_for_table(dry_run: &DryRun, clients: &Clients) -> Result<Findings> {
    let (schema, capacity) = clients.describe_table(&dry_run.table()?).await?;
    let survey = survey(dry_run, clients, &schema, Some(&capacity)).await?;
    // Only a suggestion needs the TTL attribute, so a role that may not ask for it is no failure.
    let ttl = clients.ttl_attribute(&schema.table).await.ok().flatten();
    let stored_item = async |key: &Item| clients.get_item(&schema.table, key).await;
    let preview = survey.writes.sample.preview(&schema, stored_item).await.unwrap_or_else(|failure| {
        dry_run.tracker.warn(None, &format!("no stored item could be looked at: {failure}"));
        None
    });
    Ok(survey.finish(&capacity, ttl, preview))
}
