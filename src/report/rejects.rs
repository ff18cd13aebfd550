//! Turns rejected records into JSON Lines, and keeps them in a file.

use std::path::{Path, PathBuf};

use serde::Serialize;
use tokio::fs::{File, OpenOptions};
use tokio::io::AsyncWriteExt;

use crate::error::{Error, Result};
use crate::prepared::Origin;

#[derive(Clone, Debug)]
pub(crate) struct Reject {
    pub(crate) origin: Origin,
    pub(crate) reason: String,
}

#[derive(Serialize)]
struct Line<'a> {
    record: u64,
    line: u64,
    reason: &'a str,
    original: &'a str,
    source: &'a str,
}

impl Reject {
    pub(crate) fn to_lines(rejects: Vec<Self>, source: &str) -> Result<Vec<u8>> {
        let mut lines = Vec::new();
        for Self { origin, reason } in rejects {
            let line =
                Line { record: origin.record, line: origin.line, reason: &reason, original: &origin.original, source };
            serde_json::to_writer(&mut lines, &line).map_err(|error| Error::Environment(error.to_string()))?;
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

fn cannot_write(path: &Path, error: &std::io::Error) -> Error {
    Error::Environment(format!("cannot write rejects to {}: {error}", path.display()))
}
