//! Reads one version of a local file, and fails if the file changes meanwhile.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::time::{Duration, SystemTime};

use crate::error::FailureCode;

/// What tells one version of a file from the next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct FileVersion {
    pub(super) length: u64,
    pub(super) modified: Option<Duration>,
}

impl FileVersion {
    /// `None` for anything but a regular file, such as a pipe.
    fn of(metadata: &Metadata) -> Option<Self> {
        let modified = metadata.modified().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        metadata.is_file().then_some(Self { length: metadata.len(), modified })
    }
}

pub(super) struct LocalFile {
    pub(super) file: File,
    pub(super) version: Option<FileVersion>,
    is_stdin: bool,
}

impl LocalFile {
    pub(super) fn new(file: File) -> io::Result<Self> {
        Ok(Self { version: FileVersion::of(&file.metadata()?), file, is_stdin: false })
    }

    /// Standard input is a regular file too, when the shell has redirected it.
    pub(super) fn stdin() -> io::Result<Self> {
        #[cfg(unix)]
        let handle = std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned()?;
        #[cfg(windows)]
        let handle = std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned()?;
        Ok(Self { is_stdin: true, ..Self::new(handle.into())? })
    }
}

impl Read for LocalFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // If the program has read from standard input before, the next bytes wait in the standard library's buffer.
        let count = if self.is_stdin { io::stdin().read(buffer)? } else { self.file.read(buffer)? };
        // A write sets the file's time before it changes any byte, so checking after the read catches every write.
        if self.version.is_some() && FileVersion::of(&self.file.metadata()?) != self.version {
            let cure = "load it once it is complete";
            return Err(FailureCode::SourceChanged
                .because(format!("the file changed while it was being read; {cure}"))
                .into());
        }
        Ok(count)
    }
}
