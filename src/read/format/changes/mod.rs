//! Takes the row, the operation and the order out of the envelopes of change files.

mod debezium;
mod debezium_schema;
mod dms;
mod members;
mod streams;

pub(super) use dms::event_of_mark;
pub(crate) use dms::{open_dms_row, unmarked_dms_row};
pub(super) use streams::may_be_encoded_twice;

use super::columns::Columns;
use super::record::{Fields, Typing};
use crate::error::{Failure, FailureCode, Reason, RejectCode};
use crate::model::{Item, Value, parse_json};
use crate::settings::{Envelope, Settings};

/// Reads a record in an envelope that wraps its row. `None` for one that holds no change, and is passed over.
pub(super) fn open_json(text: &str, envelope: Envelope, columns: &Columns) -> Result<Option<Fields>, Reason> {
    let record = match parse_json(text.as_bytes())? {
        Value::M(record) => record,
        Value::Null if envelope == Envelope::Debezium => return Ok(None),
        _ => return Err(RejectCode::MalformedRecord.because("the record is not a JSON object")),
    };
    match envelope {
        Envelope::Debezium => debezium::open(record, columns),
        Envelope::Streams => streams::open(record).map(Some),
        Envelope::Dms => Ok(Some(Fields::put(record, Typing::Json))),
    }
}

/// Fails if the envelope is one that only JSON can hold. Call it for a file in any other format.
pub(super) fn check_allows_other_formats(settings: &Settings) -> Result<(), Failure> {
    let Some(envelope) = settings.envelope.filter(|envelope| envelope.wraps_row()) else { return Ok(()) };
    Err(FailureCode::UnsupportedFormat.because(format!("--envelope {} reads only JSON", envelope.name())))
}

/// The envelope that a record seems to be in, and the column that holds its operation.
pub(crate) fn likely_envelope(record: &Item) -> Option<(Envelope, &'static str)> {
    if dms::looks_like_change(record) {
        Some((Envelope::Dms, Envelope::DMS_OPERATION))
    } else if debezium::looks_like_change(record) {
        Some((Envelope::Debezium, "op"))
    } else {
        streams::looks_like_change(record).then_some((Envelope::Streams, "eventName"))
    }
}
