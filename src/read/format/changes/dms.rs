//! The rows that AWS Database Migration Service writes to S3. A change has a column `Op`, and the full load need not.

use super::members::text;
use crate::error::{Reason, RejectCode};
use crate::model::{Item, Value};
use crate::read::format::record::{Change, Event, Fields};
use crate::read::names::is_full_load;
use crate::settings::Envelope;

const OPERATION: &str = Envelope::DMS_OPERATION;
/// Glue and Athena change the case of names.
const SPELLINGS: [&str; 3] = [OPERATION, "op", "OP"];

/// What a value of `Op` stands for.
pub(crate) fn event_of_mark(mark: &str) -> Option<Event> {
    match mark.trim() {
        "I" => Some(Event::Insert),
        "U" => Some(Event::Update),
        "D" => Some(Event::Delete),
        _ => None,
    }
}

pub(super) fn looks_like_change(row: &Item) -> bool {
    text(row, OPERATION).and_then(event_of_mark).is_some()
}

/// A warning, if a row of the file at `path` can only be guessed to belong to the full load.
pub(crate) fn unmarked_dms_row(row: &Item, path: &str) -> Option<&'static str> {
    let mark = SPELLINGS.iter().find_map(|name| row.get(name));
    let is_guess = mark.is_none_or(Value::is_empty_or_null) && !is_full_load(path);
    is_guess.then_some(
        "a row has no Op, and counts as part of the full load, though its file's name does not start with LOAD",
    )
}

/// Marks a row of the file at `path` with its operation. `Op` stays in the row, for expressions to read.
pub(crate) fn open_dms_row(fields: Fields, path: &str) -> Result<Fields, Reason> {
    let Fields { item: mut row, typing, .. } = fields;
    let is_full_load = is_full_load(path);
    // In a full load, a column with another spelling is the table's own.
    if !is_full_load
        && !row.contains_key(OPERATION)
        && let Some(mark) = SPELLINGS.iter().find_map(|name| row.remove(name))
    {
        row.insert(OPERATION.to_owned(), mark);
    }
    let event = match row.get(OPERATION).filter(|mark| !mark.is_empty_or_null()) {
        None => Event::Snapshot,
        Some(Value::S(mark)) if let Some(event) = event_of_mark(mark) => {
            if is_full_load && event == Event::Insert {
                Event::Snapshot
            } else {
                event
            }
        }
        Some(_) => return Err(RejectCode::MalformedRecord.because("is not I, U or D").about(OPERATION)),
    };
    Ok(Fields::of_change(row, typing, Change { event, position: None, before: None }))
}
