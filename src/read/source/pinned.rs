//! One version of a source, described well enough to open it again, or to tell that it is gone.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::s3::Download;
use crate::aws::Clients;
use crate::error::{FailureCode, Result};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Pinned {
    Object(PinnedObject),
    File {
        path: String,
        length: u64,
        modified: Option<Duration>,
    },
    /// What can be read only once, such as a pipe.
    Stream,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PinnedObject {
    pub(crate) bucket: String,
    pub(crate) key: String,
    pub(crate) version: Option<String>,
    pub(crate) e_tag: String,
    /// In seconds since 1970.
    pub(crate) modified: i64,
    pub(crate) length: u64,
}

impl Pinned {
    pub(crate) fn length(&self) -> Option<u64> {
        match self {
            Self::Object(PinnedObject { length, .. }) | Self::File { length, .. } => Some(*length),
            Self::Stream => None,
        }
    }

    /// The bytes in a range, which may end past the last, to be read from a blocking thread.
    pub(crate) async fn reopen(
        &self,
        clients: &Clients,
        range: Range<u64>,
        stop: &CancellationToken,
    ) -> Result<super::Reader> {
        match self {
            Self::Object(object) => Ok(Download::of_range(clients, object, range).into_reader(stop.clone())),
            Self::File { path, .. } => {
                // The file may be on another machine, where the load can still be resumed.
                let cannot_open =
                    |error| FailureCode::SourceUnavailable.because(format!("cannot open {path}: {error}"));
                let (mut file, now) = open_file(path.as_ref()).map_err(cannot_open)?;
                if now != *self {
                    return Err(FailureCode::SourceUnavailable.because(format!(
                        "{path} has another size or time than when the load began; put it back, or load it anew"
                    )));
                }
                file.seek(SeekFrom::Start(range.start)).map_err(cannot_open)?;
                Ok(Box::new(file.take(range.end.saturating_sub(range.start))))
            }
            Self::Stream => {
                Err(FailureCode::CannotResume.because("the source cannot be read a second time; load it anew"))
            }
        }
    }
}

pub(super) fn open_file(path: &Path) -> io::Result<(File, Pinned)> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    let modified = metadata.modified().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    let absolute = path.canonicalize().ok().and_then(|path| path.into_os_string().into_string().ok());
    let pinned =
        absolute.filter(|_| metadata.is_file()).map(|path| Pinned::File { path, length: metadata.len(), modified });
    Ok((file, pinned.unwrap_or(Pinned::Stream)))
}
