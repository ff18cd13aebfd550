//! Turns the command's sources into loads, each with its settings.

use std::sync::Arc;

use super::account::Account;
use super::finder::{Finder, Group, RuledFile};
use super::output::Stop;
use super::sources::{Arguments, check_output_file, start_rejects_file};
use crate::error::{FailureCode, Result};
use crate::load::Input;
use crate::read::{FileList, Source, comes_first, is_export_summary};
use crate::report::Report;
use crate::settings::{Rules, Settings, rule_name};

/// One load to run, plan or prepare.
pub(super) struct Job {
    pub(super) input: Input,
    pub(super) settings: Arc<Settings>,
    /// Warnings for the load's report, such as that no rule matches its file.
    pub(super) warnings: Vec<String>,
}

pub(super) struct Jobs {
    pub(super) to_do: Vec<Job>,
    /// A report for each source that was named and holds nothing to load.
    pub(super) ignored: Vec<Report>,
    /// The first such source, even if it has no report.
    pub(super) first_ignored: Option<String>,
    /// Every file that will be read.
    pub(super) inputs: Vec<Source>,
    /// Whether `--together` would take the same files.
    pub(super) could_be_together: bool,
}

/// Lists the loads, and empties the `--rejects` file.
pub(super) async fn find_jobs(account: &Account, arguments: &Arguments) -> Result<Jobs, Stop> {
    let rules = match &arguments.config {
        Some(source) => Some(Rules::fetch(&account.clients, source).await.map_err(Stop::usage)?),
        None => None,
    };
    let mut finder = Finder::new(account, arguments, rules.as_ref());
    finder.is_together = arguments.together || arguments.settings.finds_missing();
    let mut groups = finder.groups().await?;
    // Loaded apart, each file of a mirror would delete the items of the others.
    if !finder.is_together && groups.iter().flat_map(|group| &group.files).any(|file| file.settings.delete_missing) {
        finder.is_together = true;
        groups = finder.groups().await?;
    }
    let files = || groups.iter().flat_map(|group| &group.files);
    let inputs = Vec::from_iter(files().map(|ruled| &ruled.file.source).chain(&arguments.config).cloned());
    if let Some(path) = &arguments.rejects {
        check_output_file("--rejects", path, inputs.iter())?;
        start_rejects_file(path)?;
    }
    let is_apart = |ruled: &RuledFile| ruled.file.source == Source::Stdin || is_export_summary(&ruled.file.path);
    let could_be_together = !finder.is_together && check_alike(files()).is_ok() && !files().any(is_apart);
    let first_ignored = finder.ignored.first().map(|report| report.source.clone());
    let mut to_do = Vec::new();
    if finder.is_together {
        let address = match arguments.sources.as_slice() {
            [only] => only.to_string(),
            _ => format!("{} files", files().count()),
        };
        to_do.extend(one_job(account, address, groups).await);
        // `--together` prints one report, so ignored sources get their own only if there is nothing to load.
        finder.ignored.retain(|_| to_do.is_empty());
    } else {
        for (group, source) in groups.into_iter().zip(&arguments.sources) {
            match group.is_manifest {
                true => to_do.extend(one_job(account, source.to_string(), vec![group]).await),
                false => to_do.extend(group.files.into_iter().map(RuledFile::into_job)),
            }
        }
    }
    to_do.sort_by_key(|job| !matches!(&job.input, Input::File(file) if comes_first(&file.name(), &job.settings)));
    Ok(Jobs { to_do, ignored: finder.ignored, first_ignored, inputs, could_be_together })
}

/// `None` if there are no files.
async fn one_job(account: &Account, address: String, groups: Vec<Group>) -> Option<Job> {
    let gap = groups.iter().find_map(|group| group.gap.clone());
    let (files, warnings): (Vec<_>, Vec<_>) = groups.into_iter().map(|group| (group.files, group.warnings)).unzip();
    let mut files: Vec<RuledFile> = files.into_iter().flatten().collect();
    files.sort_by_key(|ruled| !comes_first(&ruled.file.path, &ruled.settings));
    // A file that is alone needs no list, and so may be a pipe or an export.
    let is_plain = |only: &RuledFile| only.file.lake.is_none() && (only.is_named || is_export_summary(&only.file.path));
    if matches!(files.as_slice(), [only] if is_plain(only)) {
        return files.pop().map(RuledFile::into_job);
    }
    // Settings that name a table are preferred, or "no table is named" would hide that the files' rules differ.
    // Settings inherited by rejects come last, so that a mirror refuses a folder that holds rejects.
    let first = files.iter().min_by_key(|ruled| (ruled.settings.table.is_none(), ruled.inherits))?;
    let settings = Arc::clone(&first.settings);
    let warnings = first.rule_warning.map(str::to_owned).into_iter().chain(warnings.into_iter().flatten()).collect();
    let is_whole = gap.map_or(Ok(()), |sign| settings.tolerate_gap(sign));
    let list = match check_alike(files.iter()).and(is_whole) {
        Ok(()) => {
            let sources = files.into_iter().map(|ruled| (ruled.file.source, ruled.file.pinned)).collect();
            FileList::pin(&account.clients, sources).await.map(Arc::new)
        }
        Err(failure) => Err(failure),
    };
    Some(Job { input: Input::Files { address, list }, settings, warnings })
}

/// Fails unless the files can be one load.
fn check_alike<'a>(files: impl Iterator<Item = &'a RuledFile>) -> Result<()> {
    let mut first = None;
    for ruled in files {
        let first: &RuledFile = first.get_or_insert(ruled);
        if let Some(lake) = ruled.file.lake {
            return Err(lake.refusal());
        } else if ruled.rule != first.rule {
            let [first, other] = [first, ruled].map(|it| format!("{} matches {}", it.file.source, rule_name(it.rule)));
            let cure = "load them apart, or give one a rule with ignore = true";
            return Err(FailureCode::InvalidSettings
                .because(format!("the files of one load must match one rule, but {first} and {other}; {cure}")));
        }
    }
    Ok(())
}

impl RuledFile {
    fn into_job(self) -> Job {
        let warnings =
            self.rule_warning.map(str::to_owned).into_iter().chain(self.file.lake.map(|lake| lake.warning()));
        let input = self.pipe.map_or(Input::File(self.file.source), Input::Pipe);
        Job { input, settings: self.settings, warnings: warnings.collect() }
    }
}
