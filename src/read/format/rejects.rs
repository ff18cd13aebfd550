//! A reject as a line of JSON, and how its original is read again once it is mended.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::header::{Header, Names};
use super::input::Input;
use super::record::{Fields, ReadAs, Record, Sink, Typing};
use super::text::Text;
use super::unused::read_past_unused;
use super::{delimited, ion, json, json_lines, xlsx};
use crate::error::{FailureCode, Reason, RejectCode, Result};
use crate::model::{Value, parse_json, typed_item};
use crate::settings::Format;

/// The long headers of one file of rejects are kept in memory and in the ledger.
const MAX_HEADERS: usize = 100;
const MAX_HEADER_BYTES: usize = 4 << 20;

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
    fn code(&self) -> Option<RejectCode> {
        match &self.code {
            Some(code) => code.parse().ok(),
            // The first release wrote no code, so its notes can be recognised only by their reason.
            None => self.reason.starts_with("the row seems to be a note").then_some(RejectCode::Note),
        }
    }
}

pub(super) fn read(text: Text, input: Input, sink: &mut dyn Sink) -> Result<()> {
    let mut reader = RejectReader { input, own: ReadAs::plain(Format::Rejects), header_bytes: 0, last_header: None };
    sink.begin(reader.own.clone())?;
    let (text, from) = text.into_reader()?;
    json_lines::read(text, from, &mut |line, original, bookmark| {
        // Reading cannot start again below a long header, as any later line may need it.
        let bookmark = bookmark.filter(|_| reader.own.headers.is_empty());
        let reject = serde_json::from_str::<RejectLine>(original).ok();
        let fields = match &reject {
            Some(reject @ RejectLine { original, read_as: Some(read_as), .. }) => {
                reader.remember_header(read_as, sink)?;
                reader.reread(original, reject.code(), read_as, sink)
            }
            _ => Err(RejectCode::MalformedRecord
                .because("the line is not a reject with its record, line, reason, original, source and read_as")),
        };
        let first_read = reject.as_ref().map(|reject| (reject.record, &*reject.source));
        sink.record(Record { first_read, ..Record::new(line, original, fields, bookmark) })
    })
}

struct RejectReader<'a> {
    input: Input<'a>,
    /// How the file of rejects itself is read, with its long headers so far.
    own: ReadAs,
    header_bytes: usize,
    /// The header of the last reject, with that reject's `read_as`. The next one most likely has the same.
    last_header: Option<(ReadAs, Header)>,
}

impl RejectReader<'_> {
    fn remember_header(&mut self, read_as: &ReadAs, sink: &mut dyn Sink) -> Result<()> {
        let Some(name) = &read_as.header else { return Ok(()) };
        if read_as.columns.is_empty() || self.own.headers.contains_key(name) {
            return Ok(());
        }
        self.header_bytes += name.len() + read_as.columns.iter().map(|column| column.len() + 1).sum::<usize>();
        if self.header_bytes > MAX_HEADER_BYTES || self.own.headers.len() == MAX_HEADERS {
            return Err(FailureCode::LimitExceeded.because(format!(
                "the rejects have more than {MAX_HEADERS} long headers, or 4 MiB of them; split the file"
            )));
        }
        self.own.headers.insert(name.clone(), read_as.columns.clone());
        // A record that is rejected again needs its header, even if the reject that carried the header now loads.
        sink.begin(self.own.clone())
    }

    fn header(&mut self, read_as: &ReadAs) -> Result<&Header, Reason> {
        let last = match self.last_header.take() {
            Some(last) if last.0 == *read_as => last,
            _ => {
                let names = match &read_as.header {
                    Some(name) if read_as.columns.is_empty() => self.own.headers.get(name).ok_or_else(|| {
                        RejectCode::MalformedRecord.because(
                            "no line above has this reject's columns; put back the first reject with the same \"header\"",
                        )
                    })?,
                    _ => &read_as.columns,
                };
                let header = Header::new(names, Names::Written, self.input.columns, self.input.settings);
                (read_as.clone(), header.map_err(|failure| RejectCode::MalformedRecord.because(failure.message))?)
            }
        };
        Ok(&self.last_header.insert(last).1)
    }

    fn reread(
        &mut self,
        original: &str,
        was: Option<RejectCode>,
        read_as: &ReadAs,
        sink: &mut dyn Sink,
    ) -> Result<Fields, Reason> {
        let input = self.input;
        let object = |text: &str| match parse_json(text.as_bytes())? {
            Value::M(record) => Ok(record),
            _ => Err(RejectCode::MalformedRecord.because("the original is not a JSON object")),
        };
        match read_as.format {
            Format::Csv | Format::Tsv => {
                delimited::reread(original, was, read_as, self.header(read_as)?, input.settings, sink)
            }
            Format::Ion => ion::fields_of(original, input.columns),
            Format::Parquet => read_past_unused(original, input.columns, |text| {
                Ok(Fields::put(typed_item(object(text)?)?, Typing::Json))
            }),
            Format::Xlsx => xlsx::reread(object(original)?, was == Some(RejectCode::Note), self.header(read_as)?, sink),
            format => json::fields_of(original, format, input)?
                .ok_or_else(|| RejectCode::MalformedRecord.because("the original holds no change")),
        }
    }
}
