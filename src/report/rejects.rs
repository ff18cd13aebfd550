//! Turns rejected records into JSON Lines, and keeps them in a file.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use tokio::fs::{File, OpenOptions};
use tokio::io::AsyncWriteExt;

use crate::error::{Failure, FailureCode, Reason, Result, internal};
use crate::model::Origin;
use crate::read::{ReadAs, RejectLine};
use crate::settings::Format;

#[derive(Clone, Debug)]
pub(crate) struct Reject {
    pub(crate) origin: Origin,
    pub(crate) reason: Reason,
}

impl Reject {
    pub(crate) fn to_lines(rejects: Vec<Self>, source: &str, read_as: Option<&ReadAs>) -> Result<Vec<u8>> {
        let mut lines = Vec::new();
        for Self { origin: Origin { record, line, original }, reason } in rejects {
            // One that is rejected again keeps its first place, and can be mended in the same way.
            let again =
                read_as.filter(|it| it.format == Format::Rejects).and_then(|_| serde_json::from_str(&original).ok());
            let (original, read_as) = (original.into(), read_as.map(Cow::Borrowed));
            let first =
                RejectLine { record, line, code: None, reason: "".into(), original, source: source.into(), read_as };
            let line = RejectLine {
                code: Some(reason.code().name().into()),
                reason: reason.to_string().into(),
                ..again.unwrap_or(first)
            };
            serde_json::to_writer(&mut lines, &line).map_err(internal)?;
            lines.push(b'\n');
        }
        Ok(lines)
    }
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
