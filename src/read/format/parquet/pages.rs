//! Fetches a column's pages, and checks each against the memory budget before it is unpacked.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use parquet::basic::{Compression, Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use thrift::protocol::TInputProtocol;

use super::damage::{call, damaged, fetch};
use super::footer::{each_field, thrift};
use crate::error::{FailureCode, Result};
use crate::read::format::input::RandomAccess;

/// The most memory that the open pages of all columns may take together.
const MAX_OPEN_BYTES: u64 = 320 << 20;
const READ_AHEAD_BYTES: u64 = 32 << 20;
const MAX_HEADER_BYTES: u64 = 8 << 20;

#[derive(Clone)]
pub(super) struct Pages(Arc<Chunk>);

struct Chunk {
    file: Arc<dyn RandomAccess>,
    end: u64,
    read_ahead: u64,
    compression: Compression,
    /// The memory of one decoded value, without a string's contents.
    value_bytes: u64,
    /// Whether decoded values point into their page, and so keep it in memory.
    is_borrowed: bool,
    /// Whether `fetched` is the whole row group, which all columns share.
    shares_fetched: bool,
    is_list: bool,
    open_bytes: Arc<AtomicU64>,
    /// The part of `open_bytes` for the pages before the current one, which the current row still uses.
    earlier_bytes: AtomicU64,
    state: Mutex<State>,
}

struct State {
    /// Where the next page's header starts.
    page_start: u64,
    fetched_from: u64,
    fetched: Bytes,
    /// How many bytes the current data page adds to `open_bytes`.
    page_bytes: u64,
}

#[derive(Default)]
struct Header {
    is_dictionary: bool,
    unpacked_bytes: u64,
    values: u64,
    /// In the second version of pages, the levels come first and are not compressed.
    level_bytes: u64,
}

impl Pages {
    /// Gives the pages of each column. A small row group is fetched whole, in one request.
    pub(super) fn of_group(file: &Arc<dyn RandomAccess>, group: &RowGroupMetaData) -> Result<Vec<Self>> {
        let range_of = |chunk: &ColumnChunkMetaData| match call(|| Ok(chunk.byte_range()))? {
            (start, length) if Some(start + length) <= file.length() && chunk.file_path().is_none() => {
                Ok(start..start + length)
            }
            _ => Err(damaged("a column lies outside the file")),
        };
        let ranges = group.columns().iter().map(range_of).collect::<Result<Vec<_>>>()?;
        let start = ranges.iter().map(|range| range.start).min().unwrap_or_default();
        let end = ranges.iter().map(|range| range.end).max().unwrap_or_default();
        let fetched = if end - start <= READ_AHEAD_BYTES { fetch(&**file, start..end)? } else { Bytes::new() };
        let open_bytes = Arc::default();
        let pages = |(chunk, range): (&ColumnChunkMetaData, &Range<u64>)| {
            let state = State { page_start: range.start, fetched_from: start, fetched: fetched.clone(), page_bytes: 0 };
            Self(Arc::new(Chunk {
                file: Arc::clone(file),
                end: range.end,
                read_ahead: READ_AHEAD_BYTES / ranges.len() as u64,
                compression: chunk.compression(),
                value_bytes: value_bytes(chunk),
                is_borrowed: matches!(chunk.column_type(), Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY),
                shares_fetched: !fetched.is_empty(),
                is_list: chunk.column_descr().max_rep_level() > 0,
                open_bytes: Arc::clone(&open_bytes),
                earlier_bytes: AtomicU64::new(0),
                state: Mutex::new(state),
            }))
        };
        Ok(group.columns().iter().zip(&ranges).map(pages).collect())
    }

    /// Counts what the decoder of the current data page allocates beside it.
    pub(super) fn hold(&self, bytes: u64) -> Result<()> {
        check_open_bytes(self.0.open_bytes.load(Ordering::Relaxed).saturating_add(bytes))?;
        self.0.open_bytes.fetch_add(bytes, Ordering::Relaxed);
        self.0.state().page_bytes += bytes;
        Ok(())
    }

    /// Frees the budget of the pages that only the previous row used.
    pub(super) fn release(&self) {
        // This runs for every value, and nearly always has nothing to do.
        if self.0.earlier_bytes.load(Ordering::Relaxed) > 0 {
            self.0.open_bytes.fetch_sub(self.0.earlier_bytes.swap(0, Ordering::Relaxed), Ordering::Relaxed);
        }
    }
}

fn check_open_bytes(bytes: u64) -> Result<()> {
    if bytes > MAX_OPEN_BYTES {
        return Err(FailureCode::LimitExceeded.because(
            "the Parquet file's pages unpack to over 320 MiB at once; write it with smaller pages or row groups",
        ));
    }
    Ok(())
}

fn value_bytes(chunk: &ColumnChunkMetaData) -> u64 {
    let pointer_bytes = size_of::<Bytes>() as u64;
    match chunk.column_type() {
        Type::BOOLEAN => 1,
        Type::INT32 | Type::FLOAT => 4,
        Type::INT64 | Type::DOUBLE => 8,
        Type::INT96 => 12,
        Type::BYTE_ARRAY => pointer_bytes,
        // One encoding allocates the length that the schema claims, whatever the page holds.
        Type::FIXED_LEN_BYTE_ARRAY => pointer_bytes + u64::from(chunk.column_descr().type_length().unsigned_abs()),
    }
}

impl State {
    /// Frees the fetched bytes of the pages that are done, once that is worth copying the rest.
    fn drop_read_bytes(&mut self) {
        let rest = &self.fetched[(self.page_start - self.fetched_from) as usize..];
        if rest.len() * 2 < self.fetched.len() {
            self.fetched = Bytes::copy_from_slice(rest);
            self.fetched_from = self.page_start;
        }
    }
}

impl Chunk {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the fetched bytes from the start of `range`, which lies in the next page, and fetches more if they do
    /// not reach its end.
    fn bytes_from(&self, range: Range<u64>) -> Result<Bytes> {
        let mut state = self.state();
        if range.end > self.end || range.start < state.page_start {
            return Err(damaged("a page runs past its column's end"));
        } else if range.end > state.fetched_from + state.fetched.len() as u64 {
            let end = (range.end + self.read_ahead).min(self.end);
            state.fetched = Bytes::new();
            state.fetched = fetch(&*self.file, state.page_start..end)?;
            state.fetched_from = state.page_start;
        }
        Ok(state.fetched.slice((range.start - state.fetched_from) as usize..))
    }

    fn page(&self, start: u64, length: usize) -> Result<Bytes> {
        let page_start = self.state().page_start;
        let header = self.bytes_from(page_start..start)?.slice(..(start - page_start) as usize);
        let header = Header::parse(&header).ok_or_else(|| damaged("a page's header is not valid"))?;
        let page_bytes = header.unpacked_bytes.max(length as u64);
        let held = match (header.is_dictionary, self.is_list) {
            (true, _) => header.values * self.value_bytes + if self.is_borrowed { page_bytes } else { 0 },
            // One row can have all of a page's values, each with its two levels.
            (false, true) => page_bytes + header.values * (self.value_bytes + 4),
            (false, false) => page_bytes + self.value_bytes,
        };
        let replaced = if self.is_list || header.is_dictionary { 0 } else { self.state().page_bytes };
        let while_unpacking = length as u64 + if header.is_dictionary && !self.is_borrowed { page_bytes } else { 0 };
        check_open_bytes(self.open_bytes.fetch_add(held, Ordering::Relaxed) + held + while_unpacking - replaced)?;
        let body = self.bytes_from(start..start + length as u64)?.slice(..length);
        self.check_unpacked_size(&body, &header)?;
        let mut state = self.state();
        state.page_start = start + length as u64;
        if !self.shares_fetched {
            state.drop_read_bytes();
        }
        if !header.is_dictionary {
            self.earlier_bytes.fetch_add(std::mem::replace(&mut state.page_bytes, held), Ordering::Relaxed);
        }
        Ok(body)
    }

    /// Fails on a page that unpacks to more than its header says. The crate's gzip and Brotli decoders would unpack
    /// all of it into memory.
    fn check_unpacked_size(&self, body: &[u8], header: &Header) -> Result<()> {
        let packed = body.get(header.level_bytes as usize..).unwrap_or_default();
        let unpacked: Box<dyn Read> = match self.compression {
            Compression::GZIP(_) => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
            Compression::BROTLI(_) => Box::new(brotli::Decompressor::new(packed, 4096)),
            // Old writers used LZ4 frames. Those unpack to at most 255 times their size, so small ones are safe.
            Compression::LZ4 if packed.starts_with(b"\x04\x22\x4d\x18") && packed.len() > 1 << 20 => {
                return Err(FailureCode::LimitExceeded
                    .because("the Parquet file has large pages in LZ4 frames; write it with another codec"));
            }
            _ => return Ok(()),
        };
        match io::copy(&mut unpacked.take(header.unpacked_bytes + 1), &mut io::sink()) {
            Ok(bytes) if bytes > header.unpacked_bytes => Err(damaged("a page unpacks to more than its header says")),
            // The Parquet crate reports any other damage itself.
            _ => Ok(()),
        }
    }
}

impl Header {
    fn parse(mut bytes: &[u8]) -> Option<Self> {
        const DICTIONARY_PAGE: i32 = 2;
        let mut header = Self::default();
        let count = |number: i32| u64::from(number.unsigned_abs());
        let parsed = each_field(&mut thrift(&mut bytes).ok()?, |input, id, _| {
            match id {
                1 => header.is_dictionary = input.read_i32()? == DICTIONARY_PAGE,
                2 => header.unpacked_bytes = count(input.read_i32()?),
                5 | 7 | 8 => each_field(input, |input, inner, _| {
                    match (id, inner) {
                        (_, 1) => header.values = header.values.max(count(input.read_i32()?)),
                        (8, 5 | 6) => header.level_bytes += count(input.read_i32()?),
                        _ => return Ok(false),
                    }
                    Ok(true)
                })?,
                _ => return Ok(false),
            }
            Ok(true)
        });
        parsed.ok().filter(|()| bytes.is_empty()).map(|()| header)
    }
}

impl Length for Pages {
    fn len(&self) -> u64 {
        self.0.end
    }
}

impl ChunkReader for Pages {
    type T = HeaderBytes;

    fn get_read(&self, start: u64) -> Result<HeaderBytes, ParquetError> {
        Ok(HeaderBytes { pages: self.clone(), left: start..start + MAX_HEADER_BYTES })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        self.0.page(start, length).map_err(|error| ParquetError::External(Box::new(error)))
    }
}

pub(super) struct HeaderBytes {
    pages: Pages,
    left: Range<u64>,
}

impl Read for HeaderBytes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Range { start, end } = self.left;
        let count = self.pages.0.bytes_from(start..start + 1)?.as_ref().take(end - start).read(buffer)?;
        self.left.start += count as u64;
        Ok(count)
    }
}
