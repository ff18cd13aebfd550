//! Finds the files that each of the command's sources stands for, and the settings of each file.

use std::collections::HashMap;
use std::sync::Arc;

use super::account::Account;
use super::folders::{FoundFile, read_folder};
use super::output::Stop;
use super::sources::Arguments;
use crate::error::{FailureCode, Result};
use crate::pipeline::{RejectSources, find_reject_sources};
use crate::read::{Manifest, Pipe, Source, is_side_folder, is_side_name, no_files, split_name};
use crate::report::{Report, Status};
use crate::settings::{Rule, Rules, Settings};

/// The files that one source stands for.
#[derive(Default)]
pub(super) struct Group {
    pub(super) files: Vec<RuledFile>,
    pub(super) is_manifest: bool,
    /// Warnings about the files that were passed over or are missing. Only a load of several files reports them.
    pub(super) warnings: Vec<String>,
    /// A sign that files are still to come.
    pub(super) gap: Option<String>,
}

pub(super) struct RuledFile {
    pub(super) file: FoundFile,
    pub(super) is_named: bool,
    /// The number of the rule that matches the file.
    pub(super) rule: Option<usize>,
    /// The file holds rejects, and has that rule from the file that they came from.
    pub(super) inherits: bool,
    /// Replaces the source if it is a pipe, whose first bytes have already been read.
    pub(super) pipe: Option<Pipe>,
    pub(super) rule_warning: Option<&'static str>,
    pub(super) settings: Arc<Settings>,
}

pub(super) struct Finder<'a> {
    account: &'a Account,
    arguments: &'a Arguments,
    rules: Option<&'a Rules>,
    /// All files are to be one load.
    pub(super) is_together: bool,
    /// The settings worked out so far, by the number of their rule and whether they are for its rejects.
    settings: HashMap<(Option<usize>, bool), Arc<Settings>>,
    /// The result for each pipe, by its address, as a pipe cannot be read twice.
    pipes: HashMap<String, RejectSources>,
    /// A report for each source that was named and holds nothing to load.
    pub(super) ignored: Vec<Report>,
}

impl<'a> Finder<'a> {
    pub(super) fn new(account: &'a Account, arguments: &'a Arguments, rules: Option<&'a Rules>) -> Self {
        Self {
            account,
            arguments,
            rules,
            is_together: false,
            settings: HashMap::new(),
            pipes: HashMap::new(),
            ignored: Vec::new(),
        }
    }

    /// Lists the files of each source on the command line.
    pub(super) async fn groups(&mut self) -> Result<Vec<Group>, Stop> {
        self.ignored.clear();
        let mut groups = Vec::new();
        for source in &self.arguments.sources {
            groups.push(self.group_of(source).await?);
        }
        Ok(groups)
    }

    async fn group_of(&mut self, source: &Source) -> Result<Group, Stop> {
        let clients = &self.account.clients;
        if self.is_side(source) {
            return Ok(self.pass_over(source, "it is a side file, which holds no data to load"));
        }
        let mut group = Group::default();
        let files = if let Some(folder) = read_folder(clients, source, self.is_together).await? {
            group.warnings.extend(folder.warning);
            group.gap = folder.gap;
            self.without_lists(folder.files, &mut group.warnings).await?
        } else if let Some(manifest) = self.manifest(source).await? {
            let (files, warning) = manifest.pin(clients).await?;
            group.warnings.extend(warning);
            group.is_manifest = true;
            files.into_iter().map(FoundFile::of_manifest).collect()
        } else {
            return match self.with_rule(FoundFile::named(clients, source).await, true, true).await? {
                Some(only) => Ok(Group { files: vec![only], ..group }),
                None => Ok(self.pass_over(source, "the rules ignore it, or take it for a marker")),
            };
        };
        for file in files {
            // One load's files share a rule, so after a file with no rejects, the later files need not be opened.
            let may_hold_rejects = !self.is_together || group.files.last().is_none_or(|last| last.inherits);
            group.files.extend(self.with_rule(file, false, may_hold_rejects).await?);
        }
        if group.files.is_empty() {
            return Err(no_files(&source.to_string(), &group.warnings).into());
        }
        Ok(group)
    }

    /// Whether a named source is a side file. A folder such as `_temporary` counts only if it is one of several
    /// sources, as when a shell expands `out/*`.
    fn is_side(&self, source: &Source) -> bool {
        let path = source.name();
        let (_, name) = split_name(&path);
        let is_folder = name.is_empty() || matches!(source, Source::Path(path) if path.is_dir());
        if is_folder {
            return self.arguments.sources.len() > 1 && is_side_folder(name);
        }
        let is_missing = matches!(source, Source::Path(path) if !path.exists());
        let is_meant_as_data = self.arguments.sources.len() == 1 && self.arguments.settings.format.is_some();
        is_side_name(name) && !is_missing && !is_meant_as_data
    }

    fn pass_over(&mut self, source: &Source, why: &str) -> Group {
        let warnings = vec![why.to_owned()];
        self.ignored.push(Report {
            source: source.to_string(),
            status: Status::Ignored,
            warnings,
            ..Report::default()
        });
        Group::default()
    }

    /// Drops the rules file from a folder's files. Under `--together` it also drops any Redshift manifest, with a
    /// warning.
    async fn without_lists(&self, files: Vec<FoundFile>, warnings: &mut Vec<String>) -> Result<Vec<FoundFile>> {
        let mut kept = Vec::with_capacity(files.len());
        for file in files {
            if self.is_together && self.manifest(&file.source).await?.is_some() {
                warnings.push(format!(
                    "the manifest {} was passed over; name it to load only the files that it lists",
                    file.source
                ));
            } else if !self.arguments.config.as_ref().is_some_and(|rules| is_same(rules, &file.source)) {
                kept.push(file);
            }
        }
        Ok(kept)
    }

    /// `None` if the file is no Redshift manifest, or if its settings say that it holds records itself.
    async fn manifest(&self, source: &Source) -> Result<Option<Manifest>> {
        let name = source.name();
        let is_pipe = || matches!(source, Source::Path(path) if !path.is_file());
        let has_records = || {
            let of_rule = self.rule_for(&[&name]).is_some_and(|rule| rule.settings.records.is_some());
            of_rule || self.arguments.settings.records.is_some()
        };
        if !Manifest::may_be_named(&name) || is_pipe() || has_records() {
            return Ok(None);
        }
        match Manifest::read(&self.account.clients, source).await {
            // A file that cannot be read is taken for data, so that its load reports the failure.
            Err(failure) if failure.code == FailureCode::SourceNotFound || failure.retryable => Ok(None),
            read => read,
        }
    }

    fn rule_for(&self, names: &[&str]) -> Option<&'a Rule> {
        self.rules?.matching(names)
    }

    /// `None` if the rules ignore the file, or take it for a marker.
    async fn with_rule(
        &mut self,
        file: FoundFile,
        is_named: bool,
        may_hold_rejects: bool,
    ) -> Result<Option<RuledFile>, Stop> {
        let own_rule = self.rule_for(&[&file.source.name(), &file.path]);
        let is_passed_over = self.rules.is_some_and(|rules| rules.passes_over(&file.path, own_rule));
        let (inherited, pipe) = match self.rules.filter(|rules| rules.may_differ_for_rejects(own_rule)) {
            Some(rules) if may_hold_rejects && (is_named || !is_passed_over) => {
                let RejectSources { files, pipe } = self.reject_sources(&file.source).await?;
                let inherited = rules.for_rejects(own_rule, &files);
                (inherited.map_err(|failure| failure.within(&file.source.to_string()))?, pipe)
            }
            _ => (None, None),
        };
        let inherits = inherited.is_some();
        if is_passed_over && !inherits {
            return Ok(None);
        }
        let rule = inherited.or(own_rule);
        let settings = self.settings_of(rule, inherits)?;
        // A file that was only found in a folder may lack a rule. It then gets a failed report, and the others
        // still load.
        if settings.table.is_none() && (is_named || self.rules.is_none()) {
            let cure = "set --table or --stack, or give it a rule in --config";
            return Err(Stop::usage(format!("no table is named for {}; {cure}", file.source)));
        }
        let rule_warning = self.rules.and_then(|rules| rules.warning_for(rule));
        Ok(Some(RuledFile {
            file,
            is_named,
            rule: rule.map(|rule| rule.number),
            inherits,
            pipe,
            rule_warning,
            settings,
        }))
    }

    async fn reject_sources(&mut self, source: &Source) -> Result<RejectSources> {
        let address = source.to_string();
        if let Some(known) = self.pipes.get(&address) {
            return Ok(known.clone());
        }
        let found =
            find_reject_sources(&self.account.clients, source).await.map_err(|failure| failure.within(&address))?;
        if found.pipe.is_some() {
            self.pipes.insert(address, found.clone());
        }
        Ok(found)
    }

    fn settings_of(&mut self, rule: Option<&Rule>, is_for_rejects: bool) -> Result<Arc<Settings>, Stop> {
        let purpose = (rule.map(|rule| rule.number), is_for_rejects);
        if let Some(known) = self.settings.get(&purpose) {
            return Ok(Arc::clone(known));
        }
        let mut of_rule = rule.map(Rule::to_settings).unwrap_or_default();
        if is_for_rejects {
            of_rule = of_rule.for_rejects();
        }
        let mut settings = self.arguments.settings.clone().or(of_rule);
        settings.work_bucket = self.account.work_bucket(settings.work_bucket);
        settings.table = self.account.table(settings.table).ok();
        if settings.lists_missing {
            settings = settings.without_mirroring();
        }
        settings.check().map_err(|mistake| Stop::usage(settings.locate(mistake)))?;
        settings.check_mode().map_err(Stop::usage)?;
        Ok(Arc::clone(self.settings.entry(purpose).or_insert(Arc::new(settings))))
    }
}

fn is_same(a: &Source, b: &Source) -> bool {
    match (a, b) {
        (Source::Path(a), Source::Path(b)) => a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b)),
        _ => a == b,
    }
}
