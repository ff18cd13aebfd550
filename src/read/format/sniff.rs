//! Tells a file's compression and format from its first bytes and its name.

use super::columns::Columns;
use super::input::Input;
use crate::settings::{Envelope, Format};

pub(super) const MAGIC_BYTES: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Container {
    None,
    Gzip,
    Zstd,
    Zip,
    Parquet,
}

/// Tells the compression or binary format by a file's first bytes. `format` is the value of `--format`.
pub(super) fn container(magic: &[u8], format: Option<Format>) -> Container {
    match (magic, format) {
        ([0x1f, 0x8b, ..], _) => Container::Gzip,
        // The second pattern is a skippable frame, with which pzstd starts its files.
        ([0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..], _) => Container::Zstd,
        // The second pattern is an archive with no members.
        ([b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..], _) => Container::Zip,
        ([b'P', b'A', b'R', b'1', next @ ..=0x1f, ..], _) if !next.is_ascii_whitespace() => Container::Parquet,
        // A column that is encrypted starts with its length, and only the footer is plain.
        ([b'P', b'A', b'R', b'1', _, _, _, 0, ..], _) => Container::Parquet,
        ([b'P', b'A', b'R', b'1', ..], Some(Format::Parquet)) => Container::Parquet,
        _ => Container::None,
    }
}

pub(super) fn text_format(head: &[u8], Input { name, settings, columns, .. }: Input) -> Format {
    let start = head.trim_ascii_start();
    let by_content = match start.first() {
        _ if start.starts_with(b"$ion_1_0") => Format::Ion,
        Some(b'{' | b'[') => Format::Json,
        _ => Format::Csv,
    };
    let as_rejects = is_rejects(start, columns).then_some(Format::Rejects);
    let is_delimited = settings.delimiter.is_some()
        || settings.dialect.is_some()
        || settings.header_line.is_some()
        || !settings.columns.is_empty();
    let is_json = settings.records.is_some() || settings.envelope.is_some_and(Envelope::wraps_row);
    let by_settings = is_delimited.then_some(Format::Csv).or(is_json.then_some(Format::Json));
    // Rejects are loaded with their original file's flags, so `--format` does not overrule a file that is recognised
    // as rejects.
    let given = settings.format.filter(|format| as_rejects.is_none() || matches!(format, Format::Rejects));
    given.or(as_rejects).or(format_by_name(name)).or(by_settings).unwrap_or(by_content)
}

pub(crate) fn without_compression(name: &str) -> &str {
    let is_compression = |ending: &str| ["gz", "gzip", "zst", "zstd"].iter().any(|it| it.eq_ignore_ascii_case(ending));
    name.rsplit_once('.').filter(|(_, ending)| is_compression(ending)).map_or(name, |(rest, _)| rest)
}

/// The ending of a file's name before any for compression, in lower case: `csv` for `A.CSV.gz`.
pub(super) fn ending_of(name: &str) -> Option<String> {
    Some(without_compression(name).rsplit_once('.')?.1.to_ascii_lowercase())
}

pub(super) fn is_named_as_workbook(name: &str) -> bool {
    ending_of(name).is_some_and(|ending| ["xlsx", "xlsm"].contains(&ending.as_str()))
}

fn format_by_name(name: &str) -> Option<Format> {
    match ending_of(name)?.as_str() {
        "csv" => Some(Format::Csv),
        "tsv" | "tab" => Some(Format::Tsv),
        // People use these endings loosely, so the first bytes settle the layout.
        "json" | "jsonl" | "ndjson" => Some(Format::Json),
        "ion" => Some(Format::Ion),
        _ => None,
    }
}

/// The names and values of a path's `name=value` folders, into which Spark and others move a column. A null is
/// `None`.
pub(crate) fn folder_values(path: &str) -> impl Iterator<Item = (String, Option<String>)> {
    let decode =
        |text: &str| percent_encoding::percent_decode_str(text).decode_utf8().map_or(text.to_owned(), String::from);
    let pairs = path.rsplit(['/', std::path::MAIN_SEPARATOR]).skip(1).filter_map(|folder| folder.split_once('='));
    pairs.map(move |(name, value)| {
        (decode(name), (!["", "__HIVE_DEFAULT_PARTITION__"].contains(&value)).then(|| decode(value)))
    })
}

/// Whether the file holds Riffle's own rejects. If the table's key is made of a reject's own fields, such as
/// `record`, the lines are data to store and not rejects to read again.
pub(super) fn is_rejects(head: &[u8], columns: &Columns) -> bool {
    let mut parser = jiter::Jiter::new(head);
    let mut reject_fields = 0;
    let mut name = parser.next_object();
    while let Ok(Some(found)) = name {
        reject_fields += usize::from(["record", "reason", "read_as"].contains(&found));
        name = parser.next_skip().and_then(|()| parser.next_key());
    }
    let is_own = |name: &str| ["record", "line", "reason", "original", "source"].contains(&name);
    reject_fields == 3 && (columns.key.is_empty() || !columns.key.iter().all(|column| is_own(&column.name)))
}
