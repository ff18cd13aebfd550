//! What a new load reads.

use std::sync::Arc;

use crate::error::{Failure, Result};
use crate::read::{FileList, PinnedObject, Pipe, S3Object, Source};

/// What a new load reads. If a `list` is an error, the load fails with it.
#[derive(Clone, Debug)]
pub(crate) enum Input {
    File(Source),
    /// A pipe whose first bytes have already been inspected.
    Pipe(Pipe),
    /// A file that may not be loaded. It gets a failed load, so that `riffle status` can say why.
    Refused(Source, Failure),
    /// Several files, which the report names by `address`.
    Files {
        address: String,
        list: Result<Arc<FileList>>,
    },
    /// The files that a marker stands for. An event's load is named after the marker.
    Marked {
        marker: Marker,
        list: Result<Arc<FileList>>,
    },
}

/// The version of a marker that was current while its files were listed.
#[derive(Clone, Debug)]
pub(crate) struct Marker {
    pub(crate) object: PinnedObject,
    pub(crate) is_under_kms: bool,
}

impl Input {
    /// The object by which an event would name the load.
    pub(super) fn object(&self) -> Option<S3Object> {
        match self {
            Self::File(Source::S3(object)) | Self::Refused(Source::S3(object), _) => Some(object.clone()),
            Self::Marked { marker, .. } => Some(marker.object.address()),
            Self::File(_) | Self::Pipe(_) | Self::Refused(..) | Self::Files { .. } => None,
        }
    }

    /// The report's `source`.
    pub(crate) fn address(&self) -> String {
        match self {
            Self::File(source) | Self::Pipe(Pipe { source, .. }) | Self::Refused(source, _) => source.to_string(),
            Self::Marked { marker, .. } => Source::S3(marker.object.address()).to_string(),
            Self::Files { address, .. } => address.clone(),
        }
    }
}
