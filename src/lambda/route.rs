//! Decides what an uploaded object is: data, rejects, a marker, a file that waits for one, or nothing to load.

use super::folder::{Folder, FolderSearch};
use crate::aws::{Clients, S3Bucket};
use crate::error::{Failure, FailureCode, Result};
use crate::load::Marker;
use crate::pipeline::find_reject_sources;
use crate::read::{
    InExport, Opened, Pinned, S3Object, Source, Standing, beside, in_export, is_side_file, is_side_folder, lake_above,
};
use crate::settings::{Rule, Rules};

pub(super) enum Route<'a> {
    Ignored(&'static str),
    /// The object loads by itself, with any warning about where it lies.
    File(Option<String>),
    /// The object holds rejects, which take this rule from their file.
    Rejects(&'a Rule),
    /// The object holds rejects that can take no rule.
    Refused(Failure),
    /// The object is left for the marker of this name.
    Waits(&'a str),
    /// The object is a marker.
    Folder(Marker, Folder<'a>),
}

pub(super) struct Router<'a> {
    pub(super) clients: &'a Clients,
    pub(super) rules: &'a Rules,
    /// The function may read only the keys under this prefix.
    pub(super) prefix: &'a str,
}

impl<'a> Router<'a> {
    /// `rule` is the one that matches the object.
    pub(super) async fn route(&self, object: &S3Object, rule: Option<&'a Rule>) -> Result<Route<'a>> {
        let Self { clients, rules, prefix } = *self;
        // Folders in the prefix never count as side or hidden folders, as the user chose them.
        let path = object.key.strip_prefix(&beside(prefix, "")).unwrap_or(&object.key);
        let may_be_marker = rules.may_wait_for(&object.key) && !path.rsplit('/').skip(1).any(is_side_folder);
        if may_be_marker && let Some(route) = self.route_marker(object).await? {
            return Ok(route);
        }
        Ok(if is_side_file(path) {
            Route::Ignored("the object is a side file, which holds no data to load")
        } else if let Some(route) = self.route_rejects(object, rule).await? {
            route
        } else if rule.is_some_and(|rule| rule.ignores) {
            Route::Ignored("the object's rule ignores it")
        } else if rule.is_some_and(|rule| rule.waits_for(&object.key)) {
            Route::Ignored("the object is a marker, and no file that it stands for has a rule that waits for it")
        } else if self.is_part_of_export(object).await {
            Route::Ignored("the object is part of a table's export, which its summary loads")
        } else if let Some(marker) = rule.and_then(Rule::marker) {
            // A name that starts with an underscore may be data, so the sweep must still report it.
            let has_dot = path.split('/').any(|step| step.starts_with('.'));
            if has_dot {
                Route::Ignored("the object is hidden, so its marker will pass it over")
            } else {
                Route::Waits(marker)
            }
        } else {
            Route::File(lake_above(clients, &Source::S3(object.clone())).await.map(|lake| lake.warning()))
        })
    }

    /// `None` if the object holds no rejects, or if they are a file like any other.
    async fn route_rejects(&self, object: &S3Object, own: Option<&Rule>) -> Result<Option<Route<'a>>> {
        if !self.rules.may_differ_for_rejects(own) || in_export(&object.key) == InExport::Yes {
            return Ok(None);
        }
        let sources = find_reject_sources(self.clients, &Source::S3(object.clone())).await;
        match sources.and_then(|sources| self.rules.for_uploaded_rejects(&object.key, &sources.files)) {
            Ok(rule) => Ok(rule.map(Route::Rejects)),
            Err(failure) if failure.retryable => Err(failure),
            Err(failure) => Ok(Some(Route::Refused(failure))),
        }
    }

    /// `None` if no file waits for the object.
    async fn route_marker(&self, object: &S3Object) -> Result<Option<Route<'a>>> {
        let Self { clients, rules, prefix } = *self;
        let stale = || Ok(Some(Route::Ignored("the marker has since been replaced or deleted")));
        let marker = match Source::S3(object.clone()).open(clients).await {
            Ok(Opened { pinned: Pinned::Object(object), body }) => Marker { object, is_under_kms: body.is_under_kms() },
            Err(failure) if failure.code != FailureCode::SourceNotFound => return Err(failure),
            _ => return stale(),
        };
        let Some(folder) = (FolderSearch { clients, rules, prefix, marker: &marker.object }).run().await? else {
            return Ok(None);
        };
        // If the marker is still current, the files that were found are its own, and not a later one's.
        match marker.object.standing(clients).await? {
            Standing::Current => Ok(Some(Route::Folder(marker, folder))),
            Standing::Replaced | Standing::Deleted => stale(),
        }
    }

    async fn is_part_of_export(&self, S3Object { bucket, key, .. }: &S3Object) -> bool {
        match in_export(key) {
            InExport::IfBeside(path) => S3Bucket::new(self.clients, bucket).has(&beside(key, path)).await == Some(true),
            part => part == InExport::Yes,
        }
    }
}
