//! Finds the files that a marker stands for: those of its folder, or those that it lists if it is a manifest.

use crate::aws::Clients;
use crate::error::{Failure, FailureCode, Result};
use crate::read::{
    FileList, Lake, ListedFile, Manifest, PinnedObject, S3Object, Source, beside, comes_first, hidden_data_warning,
    is_hidden, lake_above, list_for_one_load,
};
use crate::settings::{Rule, Rules, rule_name};

pub(super) struct Folder<'a> {
    pub(super) rule: &'a Rule,
    /// The files, or why they cannot be loaded.
    pub(super) list: Result<FileList>,
    pub(super) warning: Option<String>,
}

impl<'a> Folder<'a> {
    fn failed(rule: &'a Rule, failure: Failure) -> Self {
        Self { rule, list: Err(failure), warning: None }
    }
}

pub(super) struct FolderSearch<'a, 'm> {
    pub(super) clients: &'a Clients,
    pub(super) rules: &'a Rules,
    /// The function may read only the keys under this prefix.
    pub(super) prefix: &'a str,
    pub(super) marker: &'m PinnedObject,
}

impl<'a> FolderSearch<'a, '_> {
    /// `None` if the marker stands for no files that wait for it.
    pub(super) async fn run(&self) -> Result<Option<Folder<'a>>> {
        // If the search fails, a rule that expects this marker names the table under which a load reports the failure.
        self.find().await.or_else(|failure| match self.rules.expecting(&self.marker.key) {
            Some(rule) => Ok(Some(Folder::failed(rule, failure))),
            None => Err(failure),
        })
    }

    async fn find(&self) -> Result<Option<Folder<'a>>> {
        if Manifest::may_be_named(&self.marker.key)
            && let Some(manifest) = Manifest::read_marker(self.clients, &Source::S3(self.marker.address())).await?
        {
            return Ok(self.of_manifest(manifest).await);
        }
        self.of_listing().await
    }

    async fn of_manifest(&self, manifest: Manifest) -> Option<Folder<'a>> {
        let rule = self.rule_for(manifest.objects().map(|object| object.key.as_str()))?;
        // An uploader must not make the function read what only its role may read, such as the work bucket.
        let is_outside = |it: &&S3Object| it.bucket != self.marker.bucket || !it.key.starts_with(self.prefix);
        let outside = manifest.objects().find(is_outside).cloned().map(Source::S3);
        let pinned = match outside {
            Some(outside) => Err(FailureCode::InvalidSettings
                .because(format!("the manifest lists {outside}, which is not among the function's uploads"))),
            None => manifest.pin(self.clients).await,
        };
        Some(match pinned {
            Ok((files, _)) if files.is_empty() => {
                Folder::failed(rule, FailureCode::FolderIncomplete.because("the manifest lists no files"))
            }
            Ok((files, warning)) => Folder { rule, list: self.check(rule, files), warning },
            Err(failure) => Folder::failed(rule, failure),
        })
    }

    async fn of_listing(&self) -> Result<Option<Folder<'a>>> {
        let PinnedObject { bucket, key: marker, .. } = self.marker;
        let folder = beside(marker, "");
        let listed_prefix = if folder.len() < self.prefix.len() { self.prefix } else { &folder };
        let mut listed = list_for_one_load(self.clients, bucket, listed_prefix).await?;
        let lake =
            listed.iter().find_map(|object| Lake::of_log(object.key.strip_prefix(&folder)?)).map(|(lake, _)| lake);
        let is_passed_over = |key: &str| key == marker || self.rules.passes_over(key, self.rules.matching(&[key]));
        listed.retain(|object| !is_passed_over(&object.key));
        let warning = hidden_data_warning(listed.iter().filter_map(|object| object.key.strip_prefix(&folder)));
        listed.retain(|object| !object.key.strip_prefix(&folder).is_some_and(is_hidden));
        // Only S3's general buckets list keys in their order.
        listed.sort_by(|a, b| a.key.cmp(&b.key));
        let Some(rule) = self.rule_for(listed.iter().map(|object| object.key.as_str())) else { return Ok(None) };
        listed.sort_by_key(|object| !comes_first(&object.key, &rule.settings));
        let files: Vec<ListedFile> = listed.into_iter().map(|object| ListedFile::of_object(bucket, object)).collect();
        let lake = match (lake, files.first()) {
            (None, Some(first)) => lake_above(self.clients, &first.source).await,
            _ => lake,
        };
        let list = lake.map_or_else(|| self.check(rule, files), |lake| Err(lake.refusal()));
        Ok(Some(Folder { rule, list, warning }))
    }

    /// The first rule of these keys that waits for the marker. With no keys, any rule that expects files beside the
    /// marker.
    fn rule_for<'k>(&self, keys: impl Iterator<Item = &'k str>) -> Option<&'a Rule> {
        let mut keys = keys.peekable();
        if keys.peek().is_none() {
            return self.rules.expecting(&self.marker.key);
        }
        keys.filter_map(|key| self.rules.matching(&[key])).find(|rule| rule.waits_for(&self.marker.key))
    }

    /// Fails unless there are files, all of this rule, and none newer than the marker.
    fn check(&self, rule: &Rule, files: Vec<ListedFile>) -> Result<FileList> {
        if files.is_empty() {
            return Err(incomplete("the marker's folder is empty"));
        }
        for file in &files {
            let own_rule = self.rules.matching(&[&file.source.name()]).map(|own| own.number);
            if own_rule != Some(rule.number) {
                let rules = format!("{}, and other files rule {}", rule_name(own_rule), rule.number);
                let cure = "move it, or give it a rule with ignore = true, and upload the marker again";
                return Err(FailureCode::InvalidSettings.because(format!("{} matches {rules}; {cure}", file.source)));
            } else if file.object().is_some_and(|object| object.modified > self.marker.modified) {
                return Err(incomplete(&format!("{} is newer than the marker", file.source)));
            }
        }
        FileList::new(files)
    }
}

fn incomplete(why: &str) -> Failure {
    let cure = "upload the marker again, after all of the files; aws s3 sync tends to upload it first";
    FailureCode::FolderIncomplete.because(format!("{why}; {cure}"))
}
