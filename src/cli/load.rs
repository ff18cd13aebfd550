//! `riffle load`

use std::path::PathBuf;

use super::running::{Runner, check_rejects_file, start_rejects_file};
use super::{Exit, Stop, WORK_BUCKET_VARIABLE, print, summary};
use crate::aws::Clients;
use crate::job::Load;
use crate::rules::{Rules, Settings};
use crate::source::Source;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A path, - for standard input, or s3://BUCKET/KEY; several are loaded in turn
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<Source>,

    /// Write rejected records to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,

    /// Print each report as one line of JSON
    #[arg(long)]
    json: bool,

    /// A TOML file of rules, by path or s3:// address; flags override them
    #[arg(long, value_name = "FILE")]
    config: Option<Source>,

    #[command(flatten)]
    settings: Settings,
}

pub(super) async fn run(arguments: Arguments) -> Result<Exit, Stop> {
    let clients = Clients::from_env().await;
    let rules = match &arguments.config {
        Some(source) => Rules::read(&clients, source).await.map_err(Stop::usage)?,
        None => Rules::default(),
    };
    let mut loads = Vec::new();
    for source in &arguments.sources {
        let mut settings = arguments.settings.clone().or(rules.settings_for(&source.name()));
        settings.work_bucket =
            settings.work_bucket.or(std::env::var(WORK_BUCKET_VARIABLE).ok().filter(|it| !it.is_empty()));
        if settings.table.is_none() {
            return Err(Stop::usage(format!(
                "no table is named for {source}; set --table, or give it a rule in --config"
            )));
        }
        let work_bucket = settings.work_bucket.clone();
        loads.push((Load::new(source.clone(), settings).rejects_file(arguments.rejects.clone()), work_bucket));
    }
    if let Some(path) = &arguments.rejects {
        check_rejects_file(path, arguments.sources.iter().chain(&arguments.config))?;
        start_rejects_file(path)?;
    }
    let (mut exit, runner) = (Exit::Success, Runner::new(clients)?);
    let mut loads = loads.into_iter();
    for (load, work_bucket) in loads.by_ref() {
        let report = runner.run(load).await;
        print(&summary::render(&report, arguments.json, arguments.rejects.as_deref()))?;
        runner.say_how_to_go_on(&report, work_bucket.as_deref()).await;
        exit = exit.max(report.status.into());
        if runner.is_interrupted() {
            break;
        }
    }
    let left = arguments.sources.iter().skip(arguments.sources.len() - loads.len()).map(Source::to_string);
    match left.collect::<Vec<_>>().join(" ") {
        none if none.is_empty() => Ok(exit),
        left => Err(Stop(Exit::Failed, format!("not started: {left}"))),
    }
}
