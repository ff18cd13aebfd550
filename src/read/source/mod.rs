//! Where a load's bytes come from.

mod files;
#[cfg(feature = "cli")]
pub(crate) mod folder;
mod pinned;
mod s3;

use std::fmt;
use std::io::{self, Read};
use std::path::PathBuf;
use std::str::FromStr;

use tokio_util::sync::CancellationToken;

pub(crate) use files::{Files, PinnedFiles, Reader, beside};
#[cfg(feature = "cli")]
pub(crate) use folder::{files_in, is_hidden};
pub(crate) use pinned::{Pinned, PinnedObject};
pub(crate) use s3::fetch;

use crate::aws::Clients;
use crate::error::{FailureCode, Result};

/// A file to load.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// A local file.
    Path(PathBuf),
    /// Standard input.
    Stdin,
    /// An object in S3.
    S3(S3Object),
}

/// The address of an object in S3.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct S3Object {
    /// The bucket's name.
    pub bucket: String,
    /// The key, with nothing percent-encoded.
    pub key: String,
    /// The version to read, or `None` for the one that is current when the load starts.
    pub version: Option<String>,
}

/// Takes `-`, an `s3://` address or a path.
impl FromStr for Source {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some(address) = text.strip_prefix("s3://") else {
            return Ok(if text == "-" { Self::Stdin } else { Self::Path(text.into()) });
        };
        match address.split_once('/') {
            Some((bucket, key)) if !bucket.is_empty() && !key.is_empty() => {
                Ok(Self::S3(S3Object { bucket: bucket.to_owned(), key: key.to_owned(), version: None }))
            }
            _ => Err("expected s3://BUCKET/KEY".to_owned()),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(out),
            Self::Stdin => out.write_str("-"),
            Self::S3(object) => write!(out, "s3://{}/{}", object.bucket, object.key),
        }
    }
}

/// One version of a source, ready to be read from a blocking thread.
pub(crate) struct Opened {
    pub(crate) bytes: Reader,
    pub(crate) pinned: Pinned,
}

impl Source {
    /// The key or path, from which rules and the format are chosen.
    pub fn name(&self) -> String {
        match self {
            Self::S3(object) => object.key.clone(),
            other => other.to_string(),
        }
    }

    /// Reads a small text file whole.
    pub(crate) async fn read_text(&self, clients: &Clients) -> Result<String> {
        const MAX_BYTES: u64 = 1 << 20;
        let bytes = self.open(clients, &CancellationToken::new()).await?.bytes;
        match tokio::task::spawn_blocking(|| io::read_to_string(bytes.take(MAX_BYTES + 1)))
            .await
            .map_err(io::Error::other)??
        {
            text if text.len() as u64 > MAX_BYTES => {
                Err(FailureCode::LimitExceeded.because("the file is larger than 1 MiB"))
            }
            text => Ok(text),
        }
    }

    /// `stop` interrupts a read that is waiting for S3.
    pub(crate) async fn open(&self, clients: &Clients, stop: &CancellationToken) -> Result<Opened> {
        match self {
            Self::Path(path) => pinned::open_file(path)
                .map(|(file, pinned)| Opened { bytes: Box::new(file), pinned })
                .map_err(|error| FailureCode::SourceNotFound.because(format!("cannot open {self}: {error}"))),
            Self::Stdin => Ok(Opened { bytes: Box::new(io::stdin()), pinned: Pinned::Stream }),
            Self::S3(object) => s3::open(clients, object, stop.clone()).await,
        }
    }
}
