//! Looks into a file before its load, to tell whether it holds rejects, and of which files.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::part_bytes::blocking_reader;
use crate::aws::Clients;
use crate::error::{FailureCode, Result};
use crate::read::{Body, Opened, Pinned, Pipe, Reader, Source, read_reject_sources};
use crate::runtime::Producer;
use crate::settings::RejectSource;

#[derive(Clone, Default)]
pub(crate) struct RejectSources {
    /// There are none if the file holds no rejects.
    pub(crate) files: BTreeSet<RejectSource>,
    /// Set if the source cannot be opened again. The load must then read this in its place.
    pub(crate) pipe: Option<Pipe>,
}

/// Treats an unreadable file as holding no rejects, so that the load itself reports the error.
pub(crate) async fn find_reject_sources(clients: &Clients, source: &Source) -> Result<RejectSources> {
    let Opened { pinned, body } = match source.open(clients).await {
        Ok(opened) => opened,
        Err(failure) if is_transient(failure.code) => return Err(failure),
        Err(_) => return Ok(RejectSources::default()),
    };
    let source = source.clone();
    let mut looking = Producer::spawn(Arc::clone(&clients.machine), move |link| {
        let name = source.name();
        link.send(match (pinned, body) {
            (Pinned::Stream, Body::Local(bytes)) => {
                let (pipe, files) = Pipe::after_look(source, bytes, |bytes| sources_in(Box::new(bytes), &name))?;
                RejectSources { files: files?, pipe: Some(pipe) }
            }
            (_, body) => RejectSources { files: sources_in(blocking_reader(body, link), &name)?, pipe: None },
        })
    })?;
    Ok(looking.next().await?.unwrap_or_default())
}

fn sources_in(bytes: Reader, name: &str) -> Result<BTreeSet<RejectSource>> {
    let mut files = BTreeSet::new();
    match read_reject_sources(bytes, name, &mut files) {
        // A damaged file of rejects fails here, or its rule would be chosen from its first lines alone.
        Err(failure) if failure.retryable || !files.is_empty() => Err(failure),
        _ => Ok(files),
    }
}

/// Whether the failure may be transient. The load could then open the file, and load its rejects under the wrong rule.
fn is_transient(code: FailureCode) -> bool {
    matches!(code, FailureCode::Throttled | FailureCode::NoAnswer | FailureCode::AwsError)
}
