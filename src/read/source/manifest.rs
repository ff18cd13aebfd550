//! Redshift's manifest, which lists the files of an UNLOAD.

use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;

use super::address::{S3Object, Source};
use super::list::{ListedFile, check_count};
use crate::aws::{Clients, S3Bucket};
use crate::error::{FailureCode, Result, quoted};

const MAX_MANIFEST_BYTES: usize = 64 << 20;

pub(crate) struct Manifest {
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
struct ManifestJson<T> {
    entries: Vec<T>,
}

#[derive(Deserialize)]
struct AnyEntry {
    url: Option<String>,
}

#[derive(Deserialize)]
struct EntryJson {
    url: String,
    mandatory: Option<bool>,
    #[serde(default)]
    meta: MetaJson,
}

#[derive(Default, Deserialize)]
struct MetaJson {
    content_length: Option<u64>,
}

struct Entry {
    object: S3Object,
    is_optional: bool,
    length: Option<u64>,
}

impl Manifest {
    /// Whether a file could be a manifest, by its name. UNLOAD's names end in `manifest`, and people often add `.json`.
    pub(crate) fn may_be_named(name: &str) -> bool {
        name.strip_suffix(".json").unwrap_or(name).ends_with("manifest")
    }

    /// `None` if the file has no entry with an `s3://` address, and so may be data.
    pub(crate) async fn read(clients: &Clients, source: &Source) -> Result<Option<Self>> {
        let json = read_start(clients, source).await?;
        let has_address = |entry: &AnyEntry| entry.url.as_ref().is_some_and(|url| url.starts_with("s3://"));
        let loosely_read = serde_json::from_slice::<ManifestJson<AnyEntry>>(&json);
        let is_manifest = loosely_read.is_ok_and(|manifest| manifest.entries.iter().any(has_address));
        is_manifest.then(|| Self::parse(&json, source)).transpose()
    }

    /// Reads a marker as a manifest, or gives `None` if it does not mention `"entries"`. The test is loose so that a
    /// damaged manifest fails, instead of loading its whole folder.
    pub(crate) async fn read_marker(clients: &Clients, source: &Source) -> Result<Option<Self>> {
        let json = read_start(clients, source).await?;
        memchr::memmem::find(&json, b"\"entries\"").map(|_| Self::parse(&json, source)).transpose()
    }

    fn parse(json: &[u8], source: &Source) -> Result<Self> {
        let malformed = |why: String| FailureCode::MalformedFile.because(format!("the manifest {source} {why}"));
        let ManifestJson::<EntryJson> { entries } = serde_json::from_slice(json)
            .map_err(|error| malformed(format!("is not as Redshift writes it, on line {}", error.line())))?;
        check_count(entries.len())?;
        let entry = |EntryJson { url, mandatory, meta }| match url.parse() {
            // UNLOAD leaves `mandatory` out, and COPY would pass over such a file if it were missing.
            Ok(Source::S3(object)) => {
                Ok(Entry { object, is_optional: mandatory == Some(false), length: meta.content_length })
            }
            _ => Err(malformed(format!("lists {}, which is no s3:// address", quoted(&url)))),
        };
        Ok(Self { entries: entries.into_iter().map(entry).collect::<Result<_>>()? })
    }

    pub(crate) fn objects(&self) -> impl Iterator<Item = &S3Object> {
        self.entries.iter().map(|entry| &entry.object)
    }

    /// Pins the files, and warns of any optional ones that are missing.
    pub(crate) async fn pin(self, clients: &Clients) -> Result<(Vec<ListedFile>, Option<String>)> {
        let pinned = stream::iter(self.entries).map(|entry| entry.pin(clients)).buffered(S3Bucket::CALLS_AT_ONCE);
        let pinned: Vec<Option<ListedFile>> = pinned.try_collect().await?;
        let missing = pinned.iter().filter(|file| file.is_none()).count();
        let warning = (missing > 0).then(|| format!("{missing} of the manifest's optional files are missing"));
        Ok((pinned.into_iter().flatten().collect(), warning))
    }
}

/// Reads a file up to the limit for a manifest, and drops any byte-order mark.
async fn read_start(clients: &Clients, source: &Source) -> Result<Vec<u8>> {
    let bytes = source.open(clients).await?.body.read_up_to(clients, MAX_MANIFEST_BYTES).await?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).map(<[u8]>::to_vec).unwrap_or(bytes))
}

impl Entry {
    /// `None` for an optional file that is missing.
    async fn pin(self, clients: &Clients) -> Result<Option<ListedFile>> {
        let file = match ListedFile::pin(clients, Source::S3(self.object)).await {
            Err(failure) if failure.code == FailureCode::SourceNotFound && self.is_optional => return Ok(None),
            pinned => pinned.map_err(|failure| failure.within("a file of the manifest"))?,
        };
        match self.length.zip(file.pinned.length()) {
            Some((listed, actual)) if listed != actual => Err(FailureCode::SourceChanged
                .because(format!("{} has {actual} bytes, and the manifest says {listed}", file.source))),
            _ => Ok(Some(file)),
        }
    }
}
