//! Gives the reading thread a part's bytes. The driver makes the requests, and the thread waits for them.

use std::io::{self, Read};
use std::ops::Range;

use bytes::Bytes;
use md5::{Digest, Md5};

use super::chunk::Produced;
use crate::aws::Clients;
use crate::error::{FailureCode, Result};
use crate::read::{Body, Download, Pinned, RandomAccess, Reader};
use crate::report::Progress;
use crate::runtime::Link;

/// Each request for bytes costs a switch between threads, so it asks for many.
const DOWNLOAD_BYTES: usize = 256 << 10;

pub(super) fn blocking_reader<T: 'static>(body: Body, link: &Link<T>) -> Reader<'static> {
    match body {
        Body::Local(reader) => reader,
        Body::Download(download) => {
            Box::new(DownloadReader { download: Some(download), received: io::Cursor::default(), link: link.clone() })
        }
    }
}

struct DownloadReader<T> {
    /// `None` after a failure, so that no later read can skip the bytes that were lost.
    download: Option<Box<Download>>,
    received: io::Cursor<Vec<u8>>,
    link: Link<T>,
}

impl<T> Read for DownloadReader<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.received.position() == self.received.get_ref().len() as u64 {
            let broken = || FailureCode::SourceUnavailable.because("the download has failed");
            let mut download = self.download.take().ok_or_else(broken)?;
            let (bytes, download) =
                self.link.wait_for(async move { Ok((download.next_bytes(DOWNLOAD_BYTES).await?, download)) })?;
            self.download = Some(download);
            self.received = io::Cursor::new(bytes);
        }
        self.received.read(buffer)
    }
}

/// A pinned file whose readers publish their position to `Progress`.
pub(super) struct PinnedFile {
    pub(super) pinned: Pinned,
    pub(super) clients: Clients,
    pub(super) link: Link<Produced>,
    pub(super) progress: Progress,
    /// The length of the source's files before this one.
    pub(super) bytes_before: u64,
    /// All of its bytes, if they have been fetched already.
    pub(super) fetched: Option<Bytes>,
}

impl PinnedFile {
    /// Opens the whole file for a reader that will most likely read only its head. S3 sends far ahead of a reader, so
    /// the start is requested in short ranges, each only when it is needed.
    pub(super) fn open_for_head(&self) -> Result<Reader<'static>> {
        const ENDS: [u64; 4] = [0, 640 << 10, 1280 << 10, u64::MAX];
        let chain = |bytes: Reader<'static>, ends: &[u64]| Ok(Box::new(bytes.chain(self.open(ends[0]..ends[1])?)) as _);
        ENDS.windows(2).try_fold(Box::new(io::empty()) as _, chain)
    }

    /// `body` starts at `position` of the file.
    pub(super) fn reader(&self, body: Body, position: u64) -> Reader<'static> {
        let position = self.bytes_before.saturating_add(position);
        Box::new(Counted { bytes: blocking_reader(body, &self.link), position, progress: self.progress.clone() })
    }
}

impl RandomAccess for PinnedFile {
    fn length(&self) -> Option<u64> {
        self.pinned.length()
    }

    fn open(&self, range: Range<u64>) -> Result<Reader<'static>> {
        let position = range.start;
        let body = match &self.fetched {
            Some(bytes) => {
                let mut bytes = io::Cursor::new(bytes.clone());
                bytes.set_position(position);
                Body::Local(Box::new(bytes.take(range.end.saturating_sub(position))))
            }
            None => self.pinned.reopen(&self.clients, range)?,
        };
        Ok(self.reader(body, position))
    }
}

struct Counted {
    bytes: Reader<'static>,
    position: u64,
    progress: Progress,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.position += count as u64;
        self.progress.publish_bytes_read(self.position);
        Ok(count)
    }
}

/// Works out the MD5 of what is read through it.
pub(super) struct Md5Reader {
    bytes: Reader<'static>,
    md5: Md5,
}

impl Md5Reader {
    pub(super) fn new(bytes: Reader<'static>) -> Self {
        Self { bytes, md5: Md5::new() }
    }

    pub(super) fn finish(self) -> Vec<u8> {
        self.md5.finalize().to_vec()
    }
}

impl Read for Md5Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.md5.update(&buffer[..count]);
        Ok(count)
    }
}
