//! What the readers' tests share. Parquet and workbooks are tested on other programs' files, in `tests/formats`.

mod bombs;
mod bookmarks;
mod changes;
mod columns;
mod damage;
mod dialects;
mod entry_points;
mod headers;
mod ion;
mod json;
mod not_text;
mod text;

use std::io::{self, Cursor, Read, Write};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value as Json, json};

use super::record::{Operation, Record};
use super::*;
use crate::model::{Item, KeyType, Schema, Value, item_of};
use crate::transform::Mapping;

#[derive(Debug, Default, PartialEq)]
struct Found {
    items: Vec<Item>,
    lines: Vec<u64>,
    deletes: Vec<Item>,
    /// Of the records that have a place in their source's log.
    positions: Vec<Value>,
    /// Each with its line and original.
    rejects: Vec<(u64, String, String)>,
    warnings: Vec<String>,
}

impl Sink for Found {
    fn begin(&mut self, _: ReadAs) -> Result<()> {
        Ok(())
    }

    fn enter_member(&mut self, _: &str) {}

    fn record(&mut self, Record { line, original, content, .. }: Record) -> Result<()> {
        let fields = content.parse(line, original, self)?.fields;
        self.positions.extend(fields.iter().filter_map(|fields| fields.change.as_ref()?.position.clone()));
        match fields {
            Ok(Fields { item: key, operation: Operation::Delete, .. }) => self.deletes.push(key),
            Ok(fields) => {
                self.items.push(fields.item);
                self.lines.push(line);
            }
            Err(reason) => self.rejects.push((line, original.to_owned(), reason.to_string())),
        }
        Ok(())
    }
}

impl Warn for Found {
    fn warn(&mut self, _: u64, warning: &str) {
        self.warnings.push(warning.to_owned());
    }
}

#[derive(Default)]
struct InMemory {
    bytes: Vec<u8>,
    was_opened: AtomicBool,
}

impl RandomAccess for InMemory {
    fn length(&self) -> Option<u64> {
        None
    }

    fn open(&self, range: Range<u64>) -> Result<Reader<'static>> {
        self.was_opened.store(true, Ordering::Relaxed);
        Ok(Box::new(Cursor::new(self.bytes[range.start as usize..].to_vec())))
    }
}

/// Gives one byte at a time, as a slow pipe might.
struct Trickle(Cursor<Vec<u8>>);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&mut self.0).take(1).read(buffer)
    }
}

fn read_with(bytes: impl Read + Send + 'static, name: &str, rule: &str) -> Result<Found, String> {
    let mut found = Found::default();
    let settings = &toml::from_str(rule).unwrap();
    let mapping = Mapping::compile(settings, &Schema::simple().with_sort_key("sk", KeyType::S)).unwrap();
    let columns = mapping.columns();
    let input = Input {
        file: &(Arc::new(InMemory::default()) as _),
        name,
        from: None,
        entry_point: None,
        until_group: None,
        settings,
        columns,
    };
    read_file(Box::new(bytes), input, &Guard::default(), &mut found).map(|()| found).map_err(|error| error.to_string())
}

fn read_as(rule: &str, name: &str, bytes: impl AsRef<[u8]>) -> Result<Found, String> {
    let bytes = Cursor::new(bytes.as_ref().to_vec());
    let found = read_with(bytes.clone(), name, rule);
    assert_eq!(read_with(Trickle(bytes), name, rule), found, "read byte by byte");
    found
}

fn try_read(name: &str, bytes: impl AsRef<[u8]>) -> Result<Found, String> {
    read_as("", name, bytes)
}

fn items(records: &Json) -> Vec<Item> {
    records.as_array().unwrap().iter().map(item_of).collect()
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn zstd(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    zstd::encode_all(bytes.as_ref(), 1).unwrap()
}

fn utf16(text: &str) -> Vec<u8> {
    "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}
