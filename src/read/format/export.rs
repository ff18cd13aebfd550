//! A table's export: every data file that its manifest names, held to that manifest's counts and checksums.

use std::io::{self, BufReader, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use serde::Deserialize;

use super::guard::Guard;
use super::input::Input;
use super::record::{Bookmark, ReadAs, Record, Sink, Window};
use super::{ion, json, text};
use crate::error::{Failure, FailureCode, Result, quoted};
use crate::read::source::Reader;
use crate::settings::{Format, Settings};

const SUMMARY: &str = "manifest-summary.json";
const MANIFEST: &str = "manifest-files.json";
/// Room for a quarter of a million data files.
const MAX_MANIFEST_BYTES: u64 = 64 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    #[serde(default)]
    table_arn: String,
    export_time: Option<String>,
    export_from_time: Option<String>,
    export_to_time: Option<String>,
    manifest_files_s3_key: String,
    item_count: u64,
    output_format: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DataFile {
    item_count: u64,
    md5_checksum: String,
    data_file_s3_key: String,
}

fn split_name(path: &str) -> (&str, &str) {
    path.rsplit_once(['/', std::path::MAIN_SEPARATOR]).unwrap_or(("", path))
}

pub(crate) fn is_summary(name: &str) -> bool {
    split_name(name).1 == SUMMARY
}

/// Whether a file is part of an export without being its summary.
#[derive(PartialEq, Eq)]
pub(crate) enum Part {
    Yes,
    No,
    /// It is if this file lies beside it.
    IfBeside(&'static str),
}

pub(crate) fn is_part(path: &str) -> Part {
    let (folder, name) = split_name(path);
    let (above, folder) = split_name(folder);
    let stem = name.strip_suffix(".json.gz").or(name.strip_suffix(".ion.gz")).filter(|_| folder == "data");
    let is_checksum = |name: &str| name.ends_with(".md5") || name.ends_with(".checksum");
    // DynamoDB names each data file by 26 characters of base32.
    let is_dynamodbs = |stem: &str| stem.len() == 26 && stem.bytes().all(|it| matches!(it, b'a'..=b'z' | b'2'..=b'7'));
    match stem {
        _ if name == MANIFEST || name == "_started" || (name.starts_with("manifest-") && is_checksum(name)) => {
            Part::Yes
        }
        Some(stem) if is_dynamodbs(stem) || above.rsplit(['/', '\\']).take(2).any(|it| it == "AWSDynamoDB") => {
            Part::Yes
        }
        Some(_) => Part::IfBeside("../manifest-files.json"),
        None => Part::No,
    }
}

pub(super) fn read(summary: Reader, input: Input, guard: &Guard, sink: &mut dyn Sink) -> Result<()> {
    let summary: Summary = serde_json::from_reader(BufReader::new(summary.take(MAX_MANIFEST_BYTES)))
        .map_err(|error| unreadable(SUMMARY, error))?;
    let format = match summary.output_format.as_str() {
        "DYNAMODB_JSON" => Format::DynamoDbJson,
        "ION" => Format::Ion,
        other => {
            return Err(FailureCode::UnsupportedFormat
                .because(format!("the export's format is {}, which is unknown", quoted(other))));
        }
    };
    sink.begin(ReadAs { export: Some(summary.window()?), ..ReadAs::plain(format) })?;
    let manifest = BufReader::new(open(input, MANIFEST)?.take(MAX_MANIFEST_BYTES));
    let files = serde_json::Deserializer::from_reader(manifest).into_iter().collect::<Result<Vec<DataFile>, _>>();
    let files = files.map_err(|error| unreadable(MANIFEST, error))?;
    let listed = files.iter().fold(0, |sum: u64, file| sum.saturating_add(file.item_count));
    if listed != summary.item_count {
        let expected = summary.item_count;
        return Err(FailureCode::ExportMismatch
            .because(format!("{MANIFEST} lists {listed} items, and {SUMMARY} counts {expected}")));
    }
    let (settings, first) = (Settings::default(), input.from.map_or(0, |from| from.offset));
    for (file, number) in files.iter().zip(0..).filter(|(_, number)| *number >= first) {
        let path = summary.path_of(file);
        let mut bytes = Summed { bytes: open(input, &path)?, md5: Md5::new() };
        let mut counted = Counted { sink, number, records: 0, failure: None };
        let inner = Input { from: None, settings: &settings, ..input };
        let read = text::open(&mut bytes, inner, guard).and_then(|text| match format {
            Format::Ion => ion::read(text, input.columns, &mut counted),
            _ => json::read(text, format, inner, &mut counted),
        });
        counted.failure.map_or(read.map_err(|error| error.within(&quoted(&path))), Err)?;
        if BASE64_STANDARD.encode(bytes.md5.finalize()) != file.md5_checksum {
            return Err(FailureCode::ExportMismatch
                .because(format!("{} does not match its checksum in {MANIFEST}", quoted(&path))));
        } else if counted.records != file.item_count {
            let (path, found, expected) = (quoted(&path), counted.records, file.item_count);
            return Err(FailureCode::ExportMismatch
                .because(format!("{path} holds {found} items, and {MANIFEST} counts {expected}")));
        }
    }
    Ok(())
}

fn unreadable(name: &str, error: serde_json::Error) -> Failure {
    if error.is_io() {
        io::Error::from(error).into()
    } else {
        FailureCode::MalformedFile.because(format!("{name} is not as DynamoDB writes it: {error}"))
    }
}

/// A copy can bring the summary before the rest, so another try may find the file.
fn open(input: Input, path: &str) -> Result<Reader> {
    let missing = || {
        FailureCode::ExportNotReady
            .because(format!("the export has no {} beside its summary; is it still being copied?", quoted(path)))
    };
    input.files.open_beside(path)?.ok_or_else(missing)
}

impl Summary {
    fn window(&self) -> Result<Window> {
        let invalid = || FailureCode::MalformedFile.because(format!("{SUMMARY} does not say when the export was made"));
        let millis =
            |time: &String| time.parse::<jiff::Timestamp>().map(jiff::Timestamp::as_millisecond).map_err(|_| invalid());
        let to = self.export_to_time.as_ref().or(self.export_time.as_ref()).ok_or_else(invalid)?;
        Ok(Window {
            table: self.table_arn.clone(),
            from: self.export_from_time.as_ref().map(millis).transpose()?,
            to: millis(to)?,
        })
    }

    /// The keys are those from before any move, so they only tell which of the two folders it is.
    /// Incremental exports share the one above.
    fn path_of(&self, file: &DataFile) -> String {
        let (folder, name) = file.data_file_s3_key.rsplit_once(['/', '\\']).unwrap_or(("data", &file.data_file_s3_key));
        let is_own = split_name(folder).0 == split_name(&self.manifest_files_s3_key).0;
        format!("{}data/{name}", if is_own { "" } else { "../" })
    }
}

struct Summed {
    bytes: Reader,
    md5: Md5,
}

impl Read for Summed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.md5.update(&buffer[..count]);
        Ok(count)
    }
}

/// A later reading starts a data file again, as its checksum covers all of it.
struct Counted<'a> {
    sink: &'a mut dyn Sink,
    number: u64,
    records: u64,
    /// The sink's own, which is not about this file.
    failure: Option<Failure>,
}

impl Sink for Counted<'_> {
    fn begin(&mut self, _: ReadAs) -> Result<()> {
        Ok(())
    }

    fn record(&mut self, record: Record) -> Result<()> {
        self.records += 1;
        let bookmark = (self.records == 1).then_some(Bookmark { offset: self.number, ..Bookmark::START });
        self.sink.record(Record { bookmark, ..record }).inspect_err(|error| self.failure = Some(error.clone()))
    }

    fn warn(&mut self, line: u64, warning: &str) {
        self.sink.warn(line, warning);
    }
}
