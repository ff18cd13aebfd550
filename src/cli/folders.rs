//! Lists the files to load in a folder or under an S3 prefix.

use std::collections::HashMap;

use crate::aws::{Clients, S3Bucket};
use crate::error::{FailureCode, Result};
use crate::read::{
    InExport, Lake, ListedFile, Pinned, S3Object, Source, beside, files_in, hidden_data_warning, in_export,
    is_export_summary, is_hidden, lake_above, list_for_one_load, unfinished_job,
};

pub(super) struct FoundFile {
    pub(super) source: Source,
    /// Its path from the folder in which it was found, or all of its path if it was named.
    pub(super) path: String,
    /// Its version, if a listing gave that.
    pub(super) pinned: Option<Pinned>,
    /// The table that it is a part of.
    pub(super) lake: Option<Lake>,
}

pub(super) struct Folder {
    /// In the order of their paths.
    pub(super) files: Vec<FoundFile>,
    /// A warning about the files that were passed over.
    pub(super) warning: Option<String>,
    /// A sign that files are still to come.
    pub(super) gap: Option<String>,
}

impl FoundFile {
    fn new(source: Source, path: String, pinned: Option<Pinned>) -> Self {
        Self { source, path, pinned, lake: None }
    }

    pub(super) async fn named(clients: &Clients, source: &Source) -> Self {
        Self { lake: lake_above(clients, source).await, ..Self::new(source.clone(), source.name(), None) }
    }

    pub(super) fn of_manifest(ListedFile { source, pinned }: ListedFile) -> Self {
        Self::new(source.clone(), source.name(), Some(pinned))
    }
}

/// The files to load in a folder or under a prefix. `None` if the source is one file.
pub(super) async fn read_folder(clients: &Clients, source: &Source, is_one_load: bool) -> Result<Option<Folder>> {
    let mut files = match source {
        Source::Path(folder) if folder.is_dir() => {
            let files = files_in(folder)
                .map_err(|error| FailureCode::SourceNotFound.because(format!("cannot read the folder: {error}")))?;
            files.into_iter().map(|(file, path)| FoundFile::new(Source::Path(file), path, None)).collect()
        }
        Source::S3(object) => match under_prefix(clients, object, is_one_load).await? {
            Some(files) => files,
            None => return Ok(None),
        },
        _ => return Ok(None),
    };
    files.sort_by(|a, b| a.path.cmp(&b.path));
    let paths: Vec<String> = files.iter().map(|file| file.path.clone()).collect();
    let is_export_data = |file: &FoundFile| match in_export(&file.source.name()) {
        InExport::IfBeside(other) => paths.binary_search(&beside(&file.path, other)).is_ok(),
        part => part == InExport::Yes,
    };
    // With no summary to load them, an export's data files are files like any other.
    let has_summary = paths.iter().any(|path| is_export_summary(path));
    files.retain(|file| !(has_summary && is_export_data(file)));
    let warning = hidden_data_warning(files.iter().map(|file| file.path.as_str()));
    files.retain(|file| !is_hidden(&file.path));
    mark_lakes(clients, &mut files, &paths).await;
    Ok(Some(Folder { files, warning, gap: unfinished_job(&paths) }))
}

/// Marks the files of the tables whose logs are among `paths`, or lie above the folder.
async fn mark_lakes(clients: &Clients, files: &mut [FoundFile], paths: &[String]) {
    let mut lakes: HashMap<&str, Lake> =
        paths.iter().filter_map(|path| Lake::of_log(path)).map(|(lake, root)| (root, lake)).collect();
    if let Some(first) = files.first().filter(|_| lakes.is_empty()) {
        lakes.extend(lake_above(clients, &first.source).await.map(|lake| ("", lake)));
    }
    for FoundFile { path, lake, .. } in files {
        let mut folders = path.match_indices('/').map(|(slash, _)| &path[..=slash]).chain([""]);
        *lake = folders.find_map(|folder| lakes.get(folder).copied());
    }
}

/// Lists the objects under a prefix. A key with no slash at its end counts as a prefix only if no object has that
/// key and some lie under it.
async fn under_prefix(
    clients: &Clients,
    S3Object { bucket, key, .. }: &S3Object,
    is_one_load: bool,
) -> Result<Option<Vec<FoundFile>>> {
    let is_prefix = key.is_empty() || key.ends_with('/');
    if !is_prefix && S3Bucket::new(clients, bucket).has(key).await != Some(false) {
        return Ok(None);
    }
    let prefix = if is_prefix { key.clone() } else { format!("{key}/") };
    let listed = match is_one_load {
        true => list_for_one_load(clients, bucket, &prefix).await,
        false => S3Bucket::new(clients, bucket).list(&prefix).await,
    };
    let listed = match listed {
        Ok(listed) if is_prefix || !listed.is_empty() => listed,
        Err(error) if is_prefix || error.code == FailureCode::LimitExceeded => return Err(error),
        _ => return Ok(None),
    };
    let found = |ListedFile { source, pinned }| {
        let path = source.name().strip_prefix(&prefix).unwrap_or_default().to_owned();
        FoundFile::new(source, path, Some(pinned).filter(|pinned| *pinned != Pinned::Stream))
    };
    Ok(Some(listed.into_iter().map(|object| found(ListedFile::of_object(bucket, object))).collect()))
}
