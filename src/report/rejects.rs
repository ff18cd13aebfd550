//! Turns rejected records into JSON Lines, and keeps them in a file.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use tokio::fs::{File, OpenOptions};
use tokio::io::AsyncWriteExt;

use crate::error::{Failure, FailureCode, Result, internal};
use crate::model::Reject;
use crate::read::{ReadAs, RejectLine};
use crate::settings::Format;

/// Appends a line of JSON for a reject of `source`, which was read as `read_as` says.
pub(crate) fn append_reject(
    lines: &mut Vec<u8>,
    Reject { origin, reason }: &Reject,
    source: &str,
    read_as: Option<&ReadAs>,
) -> Result<()> {
    // A reject that is rejected again keeps its first place and original, so that it can be mended in the same way.
    let earlier = match read_as {
        Some(ReadAs { format: Format::Rejects, .. }) => serde_json::from_str(&origin.original).ok(),
        _ => None,
    };
    let mut line = earlier.unwrap_or_else(|| RejectLine {
        record: origin.record,
        line: origin.line,
        code: None,
        reason: "".into(),
        source: source.into(),
        read_as: read_as.map(Cow::Borrowed),
        original: origin.original.as_str().into(),
    });
    line.code = Some(reason.code().name().into());
    line.reason = reason.to_string().into();
    serde_json::to_writer(&mut *lines, &line).map_err(internal)?;
    lines.push(b'\n');
    Ok(())
}

pub(crate) struct RejectsFile {
    path: PathBuf,
    file: File,
}

impl RejectsFile {
    pub(crate) async fn open(path: &Path) -> Result<Self> {
        let file = OpenOptions::new().create(true).append(true).open(path).await;
        Ok(Self { path: path.to_owned(), file: file.map_err(|error| cannot_write(path, &error))? })
    }

    pub(crate) async fn append(&mut self, lines: &[u8]) -> Result<()> {
        let written = async { self.file.write_all(lines).await.and(self.file.flush().await) };
        written.await.map_err(|error| cannot_write(&self.path, &error))
    }
}

fn cannot_write(path: &Path, error: &std::io::Error) -> Failure {
    FailureCode::LocalIo.because(format!("cannot write rejects to {}: {error}", path.display()))
}
