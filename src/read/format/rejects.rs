//! A reject as a line of JSON, and how its original is read again once it is mended.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::columns::Columns;
use super::export::Window;
use super::header::{Header, NOTE, Names};
use super::text::Text;
use super::{Fields, Input, Record, Sink, delimited, ion, json, json_lines, xlsx};
use crate::error::Result;
use crate::model::{Value, parse_json, typed_item};
use crate::settings::{Delimiter, Format};

/// How a file's records were read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ReadAs {
    pub(crate) format: Format,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) columns: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) delimiter: Option<Delimiter>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) spaced: bool,
    /// For a table's export, the time that it covers.
    #[serde(skip)]
    pub(crate) export: Option<Window>,
}

impl ReadAs {
    pub(super) fn plain(format: Format) -> Self {
        Self { format, columns: Vec::new(), delimiter: None, spaced: false, export: None }
    }

    /// Whether the columns that the settings name have been looked for already.
    pub(crate) fn has_header(&self) -> bool {
        matches!(self.format, Format::Csv | Format::Xlsx | Format::Parquet | Format::Rejects)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RejectLine<'a> {
    pub(crate) record: u64,
    pub(crate) line: u64,
    pub(crate) reason: Cow<'a, str>,
    pub(crate) source: Cow<'a, str>,
    pub(crate) read_as: Option<Cow<'a, ReadAs>>,
    /// Comes last, so that the start of even a long line shows what it is.
    pub(crate) original: Cow<'a, str>,
}

/// A table that has the reject's own fields for its key gets the rejects themselves.
pub(super) fn is_rejects(head: &[u8], columns: &Columns) -> bool {
    let (mut parser, mut telling) = (jiter::Jiter::new(head), 0);
    let mut name = parser.next_object();
    while let Ok(Some(found)) = name {
        telling += usize::from(["record", "reason", "read_as"].contains(&found));
        name = parser.next_skip().and_then(|()| parser.next_key());
    }
    let is_own = |name: &str| ["record", "line", "reason", "original", "source"].contains(&name);
    telling == 3 && (columns.needed.is_empty() || !columns.needed.iter().all(|column| is_own(&column.name)))
}

pub(super) fn read(text: Text, input: Input, sink: &mut dyn Sink) -> Result<()> {
    sink.begin(ReadAs::plain(Format::Rejects))?;
    let (text, from) = text.into_reader()?;
    json_lines::read(text, from, &mut |line, original, bookmark| {
        let reject = serde_json::from_str::<RejectLine>(original).ok();
        let fields = match &reject {
            Some(RejectLine { original, reason, read_as: Some(read_as), .. }) => {
                reread(original, reason == NOTE, read_as, input, sink)
            }
            _ => Err("the line is not a reject with its record, line, reason, original, source and read_as".to_owned()),
        };
        let first_read = reject.as_ref().map(|reject| (reject.record, &*reject.source));
        sink.record(Record { first_read, ..Record::new(line, original, fields, bookmark) })
    })
}

fn reread(
    original: &str,
    was_note: bool,
    read_as: &ReadAs,
    input: Input,
    sink: &mut dyn Sink,
) -> Result<Fields, String> {
    let header = |names: &[String]| {
        Header::new(names, Names::Written, input.columns, input.settings).map_err(|error| error.to_string())
    };
    let object = || match parse_json(original.as_bytes())? {
        Value::M(record) => Ok(record),
        _ => Err("the original is not a JSON object".to_owned()),
    };
    match read_as.format {
        Format::Csv | Format::Tsv => delimited::reread(original, was_note, read_as, &header(&read_as.columns)?, sink),
        Format::Ion => ion::fields_of(original, input.columns),
        Format::Parquet => typed_item(object()?).map(Fields::Json),
        Format::Xlsx => xlsx::reread(object()?, was_note, &header(&read_as.columns)?, sink),
        format => json::fields_of(original, format, input.columns),
    }
}
