//! S3 in memory.

use std::collections::BTreeMap;

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;

use crate::aws::{ByteRange, CallError, CallErrorKind, GetRequest, Listed, Listing, Precondition, Timestamp};
use crate::model::Metadata;

/// Far fewer than S3's thousand, so that small loads page too.
const PAGE_OBJECTS: usize = 50;

#[derive(Default)]
pub(crate) struct Objects {
    /// Each object's versions, the current one last, by bucket and key.
    objects: BTreeMap<(String, String), Vec<Version>>,
    pub(crate) versioned_bucket: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Version {
    pub(crate) id: Option<String>,
    /// As in S3, it follows from the content alone.
    pub(crate) e_tag: String,
    /// In whole seconds.
    pub(crate) modified: Timestamp,
    pub(crate) body: Bytes,
    pub(crate) metadata: Metadata,
}

fn refusal(kind: CallErrorKind, key: &str) -> CallError {
    CallError::new(kind, format!("{key}: {kind:?}"))
}

impl Objects {
    fn versions(&self, bucket: &str, key: &str) -> &[Version] {
        self.objects.get(&(bucket.to_owned(), key.to_owned())).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn current(&self, bucket: &str, key: &str) -> Result<&Version, CallError> {
        self.versions(bucket, key).last().ok_or_else(|| refusal(CallErrorKind::Missing, key))
    }

    /// Gives the version with only the bytes that were asked for.
    pub(crate) fn get(&self, request: GetRequest) -> Result<Version, CallError> {
        let GetRequest { bucket, key, version, if_match, range } = request;
        let mut versions = self.versions(bucket, key).iter();
        let found = versions.rfind(|it| version.is_none() || it.id.as_deref() == version);
        let found = found.ok_or_else(|| refusal(CallErrorKind::Missing, key))?;
        if if_match.is_some_and(|e_tag| e_tag != found.e_tag) {
            return Err(refusal(CallErrorKind::Changed, key));
        }
        let length = found.body.len();
        let body = match range {
            None => found.body.clone(),
            Some(ByteRange { first, .. }) if first as usize >= length => {
                return Err(refusal(CallErrorKind::Fatal, key));
            }
            Some(ByteRange { first, last }) => {
                found.body.slice(first as usize..last.map_or(length, |last| length.min(last as usize + 1)))
            }
        };
        Ok(Version { body, ..found.clone() })
    }

    pub(crate) fn check(&self, bucket: &str, key: &str, precondition: Precondition) -> Result<(), CallError> {
        let holds = match precondition {
            Precondition::Absent => self.versions(bucket, key).is_empty(),
            Precondition::HasETag(e_tag) => self.current(bucket, key)?.e_tag == e_tag,
        };
        if holds { Ok(()) } else { Err(refusal(CallErrorKind::Changed, key)) }
    }

    pub(crate) fn put(&mut self, bucket: &str, key: &str, body: Bytes, time: Timestamp) -> Version {
        self.put_with(bucket, key, body, Metadata::new(), time)
    }

    pub(crate) fn put_with(
        &mut self,
        bucket: &str,
        key: &str,
        body: Bytes,
        metadata: Metadata,
        time: Timestamp,
    ) -> Version {
        let is_versioned = self.versioned_bucket.as_deref() == Some(bucket);
        let versions = self.objects.entry((bucket.to_owned(), key.to_owned())).or_default();
        if !is_versioned {
            versions.clear();
        }
        let version = Version {
            id: is_versioned.then(|| format!("v{}", versions.len())),
            e_tag: format!("\"{:016x}\"", xxh3_64(&body)),
            modified: Timestamp(time.0 / 1000 * 1000),
            body,
            metadata,
        };
        versions.push(version.clone());
        version
    }

    pub(crate) fn delete(&mut self, bucket: &str, key: &str) {
        self.objects.remove(&(bucket.to_owned(), key.to_owned()));
    }

    pub(crate) fn under(&self, bucket: &str, prefix: &str) -> impl Iterator<Item = (&String, &Version)> {
        let from_prefix = self.objects.range((bucket.to_owned(), prefix.to_owned())..);
        let inside = from_prefix.take_while(move |((other, key), _)| other == bucket && key.starts_with(prefix));
        inside.filter_map(|((_, key), versions)| Some((key, versions.last()?)))
    }

    pub(crate) fn list(&self, bucket: &str, prefix: &str, token: Option<&str>) -> Listing {
        let rest = self.under(bucket, prefix).filter(|(key, _)| token.is_none_or(|token| key.as_str() > token));
        let mut listed = rest.map(|(key, version)| Listed {
            key: key.clone(),
            e_tag: Some(version.e_tag.clone()),
            bytes: version.body.len() as u64,
            modified: version.modified,
        });
        let objects: Vec<Listed> = listed.by_ref().take(PAGE_OBJECTS).collect();
        let next_token = listed.next().and(objects.last()).map(|last| last.key.clone());
        Listing { objects, next_token }
    }
}
