//! Handles one event, with no knowledge of what delivered it.

use std::time::Instant;

use serde_json::Value;

use super::event::{self, Notice};
use crate::aws::Clients;
use crate::error::{Error, Result};
use crate::job::Load;
use crate::report::{Report, Status};
use crate::rules::{Rules, Settings};
use crate::source::Source;

/// The event handler that the Lambda function and `riffle local` share.
#[derive(Clone, Debug)]
pub struct Function {
    clients: Clients,
    defaults: Settings,
    rules: Option<Source>,
}

impl Function {
    /// A rule that matches an object's key overrides `defaults`. The rules are read for each event.
    pub fn new(clients: Clients, defaults: Settings, rules: Option<Source>) -> Self {
        Self { clients, defaults, rules }
    }

    /// Loads each object of an S3 event in turn. An error means that no load was started.
    pub async fn handle(&self, event: Value, deadline: Option<Instant>) -> Result<Vec<Report>> {
        let notices = event::notices(event)?;
        let rules = self.read_rules(&notices).await?;
        let mut reports = Vec::new();
        for notice in notices {
            let settings = rules.settings_for(&notice.object.key).or(self.defaults.clone());
            // Loading Riffle's own reports would make more of them, without end.
            let is_own = settings.work_bucket.as_ref() == Some(&notice.object.bucket);
            let source = Source::S3(notice.object);
            let untouched = Report {
                source: source.to_string(),
                table: settings.table.clone().unwrap_or_default(),
                ..Report::default()
            };
            reports.push(match notice.ignored {
                Some(why) => Report { status: Status::Ignored, warnings: vec![why.to_owned()], ..untouched },
                None if is_own => {
                    Report { error: Some("the work bucket must not be the upload bucket".to_owned()), ..untouched }
                }
                None => Load::new(source, settings).named_after_object().deadline(deadline).run(&self.clients).await,
            });
        }
        Ok(reports)
    }

    async fn read_rules(&self, notices: &[Notice]) -> Result<Rules> {
        let loaded = || notices.iter().filter(|notice| notice.ignored.is_none());
        match &self.rules {
            Some(Source::S3(rules)) if loaded().any(|notice| notice.object.bucket == rules.bucket) => {
                Err(Error::Input(
                    "the rules must not be in the upload bucket, where an uploader could change them".to_owned(),
                ))
            }
            Some(source) if loaded().next().is_some() => Rules::read(&self.clients, source).await,
            _ => Ok(Rules::default()),
        }
    }
}
