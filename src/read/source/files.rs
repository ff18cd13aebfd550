//! Reads a source in any order, and the files that lie beside it.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::pinned::Pinned;
use super::{S3Object, s3};
use crate::aws::Clients;
use crate::error::{FailureCode, Result};
use crate::runtime::unless_stopped;

pub(crate) type Reader = Box<dyn Read + Send>;

/// Every call blocks.
pub(crate) trait Files: Send + Sync {
    /// `None` for a source that can be read only once.
    fn length(&self) -> Option<u64>;

    /// The range may end past the source's end.
    fn open(&self, range: Range<u64>) -> Result<Reader>;

    /// Opens a file by its path from the source's folder, which may start with `../`. `None` if it is not there.
    fn open_beside(&self, path: &str) -> Result<Option<Reader>>;
}

pub(crate) struct PinnedFiles {
    pinned: Pinned,
    clients: Clients,
    stop: CancellationToken,
    runtime: Handle,
}

impl PinnedFiles {
    pub(crate) fn new(pinned: &Pinned, clients: &Clients, stop: &CancellationToken) -> Self {
        Self { pinned: pinned.clone(), clients: clients.clone(), stop: stop.clone(), runtime: Handle::current() }
    }
}

impl Files for PinnedFiles {
    fn length(&self) -> Option<u64> {
        self.pinned.length()
    }

    fn open(&self, range: Range<u64>) -> Result<Reader> {
        self.runtime.block_on(unless_stopped(&self.stop, self.pinned.reopen(&self.clients, range, &self.stop)))
    }

    fn open_beside(&self, path: &str) -> Result<Option<Reader>> {
        match &self.pinned {
            Pinned::Object(own) => {
                let object = S3Object { bucket: own.bucket.clone(), key: beside(&own.key, path), version: None };
                match self
                    .runtime
                    .block_on(unless_stopped(&self.stop, s3::open(&self.clients, &object, self.stop.clone())))
                {
                    Err(failure) if failure.code == FailureCode::SourceNotFound => Ok(None),
                    opened => opened.map(|opened| Some(opened.bytes)),
                }
            }
            Pinned::File { path: own, .. } => match File::open(Path::new(own).with_file_name(path)) {
                Ok(file) => Ok(Some(Box::new(file))),
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                Err(error) => Err(FailureCode::SourceUnavailable.because(format!("cannot open {path}: {error}"))),
            },
            Pinned::Stream => Ok(None),
        }
    }
}

/// The key at `path` from the folder of `key`.
pub(crate) fn beside(key: &str, path: &str) -> String {
    let (steps_up, path) = path.strip_prefix("../").map_or((1, path), |path| (2, path));
    let start = key.rmatch_indices('/').nth(steps_up - 1).map_or(0, |(place, _)| place + 1);
    format!("{}{path}", &key[..start])
}
