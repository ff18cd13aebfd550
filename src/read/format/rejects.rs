//! A reject as a line of JSON, and how its original is read again once it is mended.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::header::{Header, Names};
use super::input::Input;
use super::record::{Fields, ReadAs, Record, Sink, Typing};
use super::text::Text;
use super::{delimited, ion, json, json_lines, xlsx};
use crate::error::{Reason, RejectCode, Result};
use crate::model::{Value, parse_json, typed_item};
use crate::settings::Format;

#[derive(Serialize, Deserialize)]
pub(crate) struct RejectLine<'a> {
    pub(crate) record: u64,
    pub(crate) line: u64,
    /// The first release wrote none.
    #[serde(default)]
    pub(crate) code: Option<Cow<'a, str>>,
    pub(crate) reason: Cow<'a, str>,
    pub(crate) source: Cow<'a, str>,
    pub(crate) read_as: Option<Cow<'a, ReadAs>>,
    /// This field comes last, so that `is_rejects` finds the others at the start of even a very long line.
    pub(crate) original: Cow<'a, str>,
}

impl RejectLine<'_> {
    fn is_note(&self) -> bool {
        match &self.code {
            Some(code) => code == RejectCode::Note.name(),
            // A line with no code can only be told by the reason that the first release gave.
            None => self.reason.starts_with("the row seems to be a note"),
        }
    }
}

pub(super) fn read(text: Text, input: Input, sink: &mut dyn Sink) -> Result<()> {
    sink.begin(ReadAs::plain(Format::Rejects))?;
    let (text, from) = text.into_reader()?;
    json_lines::read(text, from, &mut |line, original, bookmark| {
        let reject = serde_json::from_str::<RejectLine>(original).ok();
        let fields = match &reject {
            Some(reject @ RejectLine { original, read_as: Some(read_as), .. }) => {
                reread(original, reject.is_note(), read_as, input, sink)
            }
            _ => Err(RejectCode::MalformedRecord
                .because("the line is not a reject with its record, line, reason, original, source and read_as")),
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
) -> Result<Fields, Reason> {
    let header = |names: &[String]| {
        Header::new(names, Names::Written, input.columns, input.settings)
            .map_err(|failure| RejectCode::MalformedRecord.because(failure.message))
    };
    let object = || match parse_json(original.as_bytes())? {
        Value::M(record) => Ok(record),
        _ => Err(RejectCode::MalformedRecord.because("the original is not a JSON object")),
    };
    match read_as.format {
        Format::Csv | Format::Tsv => delimited::reread(original, was_note, read_as, &header(&read_as.columns)?, sink),
        Format::Ion => ion::fields_of(original, input.columns),
        Format::Parquet => typed_item(object()?).map(|item| Fields::put(item, Typing::Json)),
        Format::Xlsx => xlsx::reread(object()?, was_note, &header(&read_as.columns)?, sink),
        format => json::fields_of(original, format, input.columns),
    }
}
