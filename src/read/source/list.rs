//! The files of a load of several, each pinned before the first is read.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};

use super::address::{S3Object, Source};
use super::pinned::{Pinned, PinnedObject};
use crate::aws::{Clients, Listed, S3Bucket};
use crate::error::{Failure, FailureCode, Result};
use crate::read::names::{MAX_FILES, is_export_summary};

/// A listing also has side files, such as a checksum beside each data file.
const MAX_LISTED_OBJECTS: usize = 4 * MAX_FILES;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ListedFile {
    pub(crate) source: Source,
    pub(crate) pinned: Pinned,
}

/// Files in the order in which their records count.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct FileList(Vec<ListedFile>);

impl ListedFile {
    /// Pins an object by the ETag that a listing gave, with no further request.
    pub(crate) fn of_object(bucket: &str, Listed { key, e_tag, bytes, modified }: Listed) -> Self {
        let source = Source::S3(S3Object::current(bucket, &key));
        let pin = |e_tag| {
            let modified = modified.seconds();
            Pinned::Object(PinnedObject {
                bucket: bucket.to_owned(),
                key,
                version: None,
                e_tag,
                modified,
                length: bytes,
            })
        };
        Self { source, pinned: e_tag.map_or(Pinned::Stream, pin) }
    }

    /// Pins the current version of a file.
    pub(crate) async fn pin(clients: &Clients, source: Source) -> Result<Self> {
        let pinned = match &source {
            // A named pipe is not opened here: that would wait for its writer, and closing it again would cut the
            // writer off.
            Source::Path(path) if path.metadata().is_ok_and(|file| !file.is_file()) => Pinned::Stream,
            _ => source.open(clients).await?.pinned,
        };
        Ok(Self { source, pinned })
    }

    pub(crate) fn object(&self) -> Option<&PinnedObject> {
        if let Pinned::Object(object) = &self.pinned { Some(object) } else { None }
    }
}

impl FileList {
    pub(crate) fn new(files: Vec<ListedFile>) -> Result<Self> {
        check_count(files.len())?;
        for ListedFile { source, pinned } in &files {
            let obstacle = match pinned {
                Pinned::Stream => "can be read only once",
                _ if is_export_summary(&source.name()) => "is a table's export",
                _ => continue,
            };
            return Err(
                FailureCode::InvalidSettings.because(format!("{source} {obstacle}, so it must be loaded by itself"))
            );
        }
        Ok(Self(files))
    }

    /// Makes a list of sources, and pins the current version of each that is not pinned yet.
    pub(crate) async fn pin(clients: &Clients, sources: Vec<(Source, Option<Pinned>)>) -> Result<Self> {
        check_count(sources.len())?;
        let pin = async |(source, pinned)| match pinned {
            Some(pinned) => Ok(ListedFile { source, pinned }),
            None => ListedFile::pin(clients, source).await,
        };
        Self::new(stream::iter(sources).map(pin).buffered(S3Bucket::CALLS_AT_ONCE).try_collect().await?)
    }

    pub(crate) fn files(&self) -> &[ListedFile] {
        &self.0
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.0.iter().filter_map(|file| file.pinned.length()).fold(0, u64::saturating_add)
    }

    /// The bucket, and the longest start that all keys share. `None` unless all files are in one bucket.
    pub(crate) fn shared_prefix(&self) -> Option<(&str, &str)> {
        let first = self.0.first()?.object()?;
        let mut prefix = first.key.as_str();
        for file in &self.0 {
            let object = file.object().filter(|object| object.bucket == first.bucket)?;
            while !object.key.starts_with(prefix) {
                prefix = prefix.strip_suffix(|_| true)?;
            }
        }
        Some((&first.bucket, prefix))
    }

    /// Fails if one of the files, which must share a bucket, has been replaced or deleted since it was listed.
    pub(crate) async fn check_unchanged(&self, clients: &Clients) -> Result<()> {
        let Some((bucket, prefix)) = self.shared_prefix() else { return Ok(()) };
        let listed = S3Bucket::new(clients, bucket).list(prefix).await?;
        let e_tags: HashMap<String, Option<String>> = listed.into_iter().map(|it| (it.key, it.e_tag)).collect();
        for PinnedObject { key, e_tag, .. } in self.0.iter().filter_map(ListedFile::object) {
            let change = match e_tags.get(key) {
                Some(current) if current.as_ref() == Some(e_tag) => continue,
                Some(_) => "replaced",
                None => "deleted",
            };
            let cure = "upload the marker again once the folder is complete";
            return Err(
                FailureCode::SourceChanged.because(format!("s3://{bucket}/{key} was {change} during the load; {cure}"))
            );
        }
        Ok(())
    }
}

/// The objects under a prefix, for one load. It gives up early on far too many.
pub(crate) async fn list_for_one_load(clients: &Clients, bucket: &str, prefix: &str) -> Result<Vec<Listed>> {
    let listed = S3Bucket::new(clients, bucket).list_until_over(prefix, MAX_LISTED_OBJECTS).await?;
    if listed.len() > MAX_LISTED_OBJECTS { Err(too_many()) } else { Ok(listed) }
}

pub(super) fn check_count(files: usize) -> Result<()> {
    if files > MAX_FILES { Err(too_many()) } else { Ok(()) }
}

fn too_many() -> Failure {
    FailureCode::LimitExceeded
        .because(format!("one load takes at most {MAX_FILES} files; load each subfolder by itself"))
}
