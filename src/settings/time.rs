//! Reads times from text, and writes them as text. A time is held as a date and a time of day in UTC, as a jiff
//! `Timestamp` cannot hold 9999-12-31, by which many databases mean "never".

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use crate::error::{Reason, RejectCode};

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

fn wrong(why: &str) -> Reason {
    RejectCode::WrongType.because(why)
}

/// Reads an ISO 8601 date or time as it is written, with its offset from UTC.
pub(super) fn parse_local(text: &str) -> Result<(DateTime, Offset), Reason> {
    let pieces = Pieces::parse(text)
        .map_err(|_| wrong("is not an ISO 8601 date, such as 2027-01-31 or 2027-01-31T09:30:00Z"))?;
    let offset = match pieces.to_numeric_offset() {
        None if pieces.time_zone_annotation().is_some() => return Err(wrong("names a time zone but no offset")),
        offset => offset.unwrap_or(Offset::UTC),
    };
    Ok((pieces.date().to_datetime(pieces.time().unwrap_or_default()), offset))
}

pub(crate) fn parse_iso(text: &str) -> Result<DateTime, Reason> {
    let (local, offset) = parse_local(text)?;
    to_utc(local, offset)
}

fn to_utc(local: DateTime, offset: Offset) -> Result<DateTime, Reason> {
    after_epoch(local.duration_since(EPOCH).as_nanos() - offset.duration_since(Offset::UTC).as_nanos())
}

/// The time that lies this many nanoseconds after 1970.
pub(crate) fn after_epoch(nanoseconds: i128) -> Result<DateTime, Reason> {
    let time = SignedDuration::try_from_nanos_i128(nanoseconds).and_then(|since| EPOCH.checked_add(since).ok());
    time.filter(|time| time.year() >= 0)
        .ok_or_else(|| RejectCode::InvalidValue.because("is a time outside ISO 8601's years of 0 to 9999"))
}

/// The whole seconds since 1970, rounded down.
pub(crate) fn whole_seconds(time: DateTime) -> i64 {
    let since = time.duration_since(EPOCH);
    since.as_secs() - i64::from(since.subsec_nanos() < 0)
}

pub(crate) fn zone_named(name: &str) -> Result<TimeZone, Reason> {
    let zone = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown());
    zone.ok_or_else(|| wrong("is no time zone, such as Europe/Oslo or UTC"))
}

/// Reads a time by a strftime format. `zone` applies unless the text has an offset or a zone of its own.
pub(crate) fn parse_formatted(text: &str, format: &str, zone: &TimeZone) -> Result<DateTime, Reason> {
    // The crate's messages are left out, as they can quote the text.
    let misfit = |_| wrong("does not fit the format, or is no day of the calendar");
    let parsed = BrokenDownTime::parse(format, text).map_err(misfit)?;
    if let Some(timestamp) = parsed.timestamp() {
        return Ok(Offset::UTC.to_datetime(timestamp));
    }
    let local = parsed.to_datetime().map_err(misfit)?;
    if local.year() < 1000 {
        return Err(wrong("has a year of fewer than four digits; %y reads one of two"));
    }
    let offset = match (parsed.offset(), parsed.iana_time_zone()) {
        (Some(offset), _) => offset,
        (None, Some(own_zone)) => offset_in(&zone_named(own_zone)?, local)?,
        (None, None) => offset_in(zone, local)?,
    };
    to_utc(local, offset)
}

fn offset_in(zone: &TimeZone, local: DateTime) -> Result<Offset, Reason> {
    match zone.to_ambiguous_timestamp(local).offset() {
        AmbiguousOffset::Unambiguous { offset } => Ok(offset),
        AmbiguousOffset::Gap { .. } => Err(wrong("is a time that its zone skips when the clocks go forward")),
        AmbiguousOffset::Fold { .. } => Err(wrong("is a time that its zone has twice when the clocks go back")),
    }
}

/// Writes a time by a strftime format, as the clocks of `zone` show it.
pub(crate) fn format_in(time: DateTime, format: &str, zone: &TimeZone) -> Result<String, Reason> {
    let fields = match Offset::UTC.to_timestamp(time) {
        Ok(timestamp) => BrokenDownTime::from(&timestamp.to_zoned_datetime(zone.clone())),
        Err(_) if *zone == TimeZone::UTC => {
            let mut fields = BrokenDownTime::from(time);
            fields.set_offset(Some(Offset::UTC));
            fields
        }
        Err(_) => return Err(wrong("is too late a time for any zone but UTC")),
    };
    fields.to_string(format).map_err(|_| wrong("cannot be written in the format"))
}
